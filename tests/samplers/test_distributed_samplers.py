"""libtorch's samplers: its recorded behaviour, and none of its defects."""

import json
from pathlib import Path

import pytest

import unisample as us
from tests.reading import flat, items, saved

CASES = json.loads((Path(__file__).parents[1] / "data/libtorch_distributed.json").read_text())[
    "cases"
]
KINDS = [us.DistributedSequentialSampler, us.DistributedRandomSampler]


def recorded(kind):
    chosen = [case for case in CASES if case["type"] == kind]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case["id"])


@recorded("grid")
def test_grid(case):
    sampler = us.DistributedSequentialSampler(
        case["size"], case["num_replicas"], case["rank"], case["allow_duplicates"]
    )
    batches, positions = [], [sampler.index()]
    while (batch := sampler.next(case["batch_size"])) is not None:
        batches.append(batch)
        positions.append(sampler.index())
    assert (batches, positions, sampler.epoch) == (case["batches"], case["index"], 0)
    assert list(sampler) == flat(batches)


@recorded("script")
def test_script(case):
    sampler = us.DistributedSequentialSampler(*case["args"])
    for operation, argument, expected in case["steps"]:
        if operation == "new":
            sampler = us.DistributedSequentialSampler(*argument)
        elif operation == "save":
            archive = json.loads(json.dumps(sampler.save()))
        elif operation == "load":
            sampler.load(archive)
        elif operation == "epoch":
            assert sampler.epoch == expected
        else:
            assert getattr(sampler, operation)(*[] if argument is None else [argument]) == expected


@recorded("random_coverage")
def test_random_counts(case):
    size, ranks = case["size"], case["num_replicas"]
    shards = [
        us.DistributedRandomSampler(size, ranks, r, case["allow_duplicates"]) for r in range(ranks)
    ]
    assert [shard.index() for shard in shards] == case["start_index"]
    drawn = [shard.next(999) or [] for shard in shards]
    assert list(map(len, drawn)) == case["counts"]
    assert set(flat(drawn)) <= set(range(size))
    assert len(set(flat(drawn))) == min(size, sum(case["counts"]))


@pytest.mark.parametrize("kind", KINDS)
def test_ranks_and_batch_sizes_are_checked(kind):
    for ranks, rank in [(0, 0), (3, 3)]:
        with pytest.raises(ValueError, match="num_replicas"):
            kind(10, ranks, rank)
    sampler = kind(10)
    with pytest.raises(ValueError, match="batch_size must be at least 1"):
        sampler.next(0)
    sampler.next(3)
    assert len(sampler.next(2**64 - 1)) == 7


@pytest.mark.parametrize("kind", KINDS)
def test_a_foreign_archive_is_refused(kind):
    sampler = kind(10, 2, 1)
    sampler.next(1)
    before = sampler.save()
    for archive, message in [
        (kind(10, 2, 0).save(), "rank is 0"),
        (kind(10, 3, 1).save(), "num_replicas is 3"),
        (sampler.state_dict(), "not from unisample's save"),
        (before | {"taken": 99}, "damaged"),
    ]:
        with pytest.raises(ValueError, match=message):
            sampler.load(archive)
    assert sampler.save() == before


@pytest.mark.parametrize("kind", KINDS)
def test_size_epoch_and_a_pending_set_epoch_survive(kind):
    first, second, archive = kind(10, 2, 1), kind(10, 2, 1), {}
    first.set_epoch(2)
    first.reset(16)
    first.next(3)
    first.set_epoch(5)
    first.save(archive)
    second.load(archive)
    assert (second.size, len(second), second.epoch, second.index()) == (16, 8, 5, 11)
    assert second.next(99) == first.next(99)
    second.reset()
    assert second.next(99) == list(first)


def test_the_rows_repeated_or_left_out_change_with_the_epoch():
    left_out, repeated = set(), set()
    cut = [us.DistributedRandomSampler(10, 3, rank, False) for rank in range(3)]
    padded = [us.DistributedRandomSampler(10, 3, rank) for rank in range(3)]
    for _ in range(100):
        left_out |= set(range(10)) - set(flat([list(shard) for shard in cut]))
        shards = [list(shard) for shard in padded]
        assert all(len(set(shard)) == 4 for shard in shards)
        repeated |= {row for row in range(10) if flat(shards).count(row) == 2}
    assert left_out == repeated == set(range(10))


@pytest.mark.parametrize("kind", KINDS)
def test_iteration_and_the_cursor_do_not_disturb_each_other(kind):
    sampler = kind(12, 2, 1)
    order, head = sampler.indices().tolist(), sampler.next(2)
    assert list(sampler) == order == head + sampler.next(9)


@pytest.mark.parametrize("kind", KINDS)
def test_state_resumes_on_other_ranks(kind):
    before, after = (
        [kind(12, 2, rank) for rank in range(2)],
        [kind(12, 4, rank) for rank in range(4)],
    )
    rows = [items(shard, 2) for shard in before]
    for shard in after:
        shard.load_state_dict(saved(before[0]))
    assert sorted(flat(rows + [list(shard) for shard in after])) == list(range(12))


def test_a_new_size_reaches_batches_made_earlier():
    sampler = us.DistributedSequentialSampler(4, 2, 1)
    batches = sampler.batch(2)
    sampler.reset(6)
    assert items(batches) == [[3, 4], [5]]
