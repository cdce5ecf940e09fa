"""Steps, masks, state and counts under `skip_errors`."""

import copy
import io
import pickle
from functools import partial

import pytest

import unisample as us
from tests.bad_rows import check, failing, skipped
from tests.chunks import Numbers, SizedNumbers
from tests.reading import flat, items, one_state, plain, real_rows, saved

GAPS = {
    "first": (0, 1, 5),
    "middle": (2, 3, 4, 5, 7),
    "last": (1, 8, 9),
    "ends": (0, 1, 6, 7, 8, 9),
}
every_gap = pytest.mark.parametrize("bad", GAPS.values(), ids=GAPS)
every_kind = pytest.mark.parametrize("kind", [range, SizedNumbers, Numbers])


def make(bad, kind=range, **options):
    """Ten rows in order, two to a batch."""
    data = (
        us.wrap(range(10)) if kind is range else us.ChunkDataset(kind([3, 4, 3]), 2, shuffle=False)
    )
    return us.Loader(data.map(partial(check, bad)), 2, **{"skip_errors": len(bad)} | options)


def good_batches(bad):
    return list(filter(None, ([n for n in (m, m + 1) if n not in bad] for m in range(0, 10, 2))))


@every_gap
@every_kind
def test_empty_batches_are_passed_over_in_every_epoch(bad, kind):
    loader, expected = make(bad, kind), good_batches(bad)
    for epoch in range(1, 3):
        assert plain(loader.peek()) == expected[0]
        assert items(loader) == expected
        assert (loader.epoch, len(loader.skipped)) == (epoch, len(bad))
    stats = loader.stats()
    assert (stats.batches, stats.rows) == (2 * len(expected), 20 - stats.skipped)
    assert stats.skipped == 2 * len(bad)
    items(clean := make((), kind))
    items(clean)
    assert saved(loader) == saved(clean)


@every_gap
@every_kind
@pytest.mark.parametrize("last_batch", ["short", "pad"])
def test_resume_and_peek_at_every_step(bad, kind, last_batch):
    new = partial(make, bad, kind, last_batch=last_batch)
    loader, expected = new(), items(new().steps(14))
    for done in range(11):
        (resumed := new()).load_state_dict(saved(loader))
        assert plain(resumed.peek()) == expected[done]
        assert items(resumed.steps(3)) == expected[done : done + 3]
        assert items(loader.steps(1)) == [expected[done]]


@every_gap
def test_a_first_look_is_free_and_consumed_counts_batches_received(bad):
    loader, expected = make(bad), good_batches(bad)
    assert plain(next(iter(loader))) == expected[0]
    states = [saved(loader) for _ in loader]
    assert (len(states), loader.epoch, skipped(loader)) == (len(expected), 1, list(bad))
    assert [saved(loader, consumed=n) for n in range(1, len(states))] == states[:-1]


@every_gap
def test_info_and_the_progress_bar(bad):
    steps = list(make(bad, with_info=True).progress(file=(bar := io.StringIO())))
    assert [info.indices.tolist() for _, info in steps] == good_batches(bad)
    assert [info.step for _, info in steps] == [batch[0] // 2 for batch in good_batches(bad)]
    assert "5/5" in bar.getvalue()


@every_gap
def test_pad_masks_each_bad_row_in_its_place(bad, backend):
    loader = make(bad, last_batch="pad", with_info=True, backend=backend)
    batches, masks, infos = zip(*items(loader), strict=True)
    assert flat(list(masks)) == [row not in bad for row in range(10)]
    assert list(batches) == [info[0] for info in infos]
    assert not set(flat(list(batches))) & set(bad)
    assert (skipped(loader), loader.stats().rows) == (list(bad), 10 - len(bad))


def test_fully_masked_batches_own_their_memory():
    (first, _), (second, _) = make((0, 1, 2, 3), last_batch="pad").steps(2)
    first += 1
    assert second.tolist() == [4, 4]


@pytest.mark.parametrize("kind", [range, SizedNumbers])
def test_ranks_keep_equal_steps_and_padding_is_not_counted(kind):
    bad = (0, 1, 2, 3, 9)
    ranks = [make(bad, kind, last_batch="pad", num_replicas=3, rank=rank) for rank in range(3)]
    first = [items(loader.steps(1)) for loader in ranks]
    one_state(ranks)
    steps = [head + items(loader.steps(1)) for head, loader in zip(first, ranks, strict=True)]
    assert sorted(real_rows(steps, True)) == [4, 5, 6, 7, 8]
    assert sorted(flat(list(map(skipped, ranks)))) == list(bad)
    assert one_state(ranks)["epoch"] == 1


def test_with_several_ranks_an_empty_batch_is_an_error():
    assert items(make((1,), num_replicas=2, last_batch="drop")) == [[0], [4, 5]]
    shard = us.SequentialSampler(10).shard(2, 0, uneven="drop")
    for options in ({"num_replicas": 2}, {"sampler": shard}):
        with pytest.raises(ValueError, match="last_batch='pad'"):
            items(make((0, 1, 2), **options))


def test_an_epoch_of_bad_rows():
    loader = make(range(10))
    assert (items(loader), loader.epoch) == ([], 1)
    for read in (loader.peek, lambda: next(loader.steps())):
        with pytest.raises(ValueError, match="only rows that fail"):
            read()
    with pytest.raises(ValueError, match="no good row"):
        items(make(range(10), last_batch="pad"))


def test_only_what_is_received_counts():
    from unisample.adapters.jax import batches

    loader = make((1, 2, 3, 4, 8), skip_errors=4, num_workers=2, workers="threads", prefetch=5)
    loader.peek()
    assert loader.skipped == []
    steps = batches(loader, prefetch=4)
    seen = [(plain(next(steps)), skipped(loader), loader.stats().skipped) for _ in range(2)]
    assert seen == [([0], [1], 1), ([5], [1, 2, 3, 4], 4)]
    assert plain(next(steps)) == [6, 7]
    with pytest.raises(ValueError, match="used up"):
        next(steps)


def test_batches_passed_over_before_an_error_stay_behind():
    loader = us.Loader(failing(4, 0, 1, 2), 1, skip_errors=2)
    for _ in range(2):
        with pytest.raises(ValueError, match="row 2 of the dataset is failure 3"):
            items(loader)
        assert (skipped(loader), saved(loader)["position"]) == ([0, 1], 2)


def test_the_count_spans_calls_of_steps_and_starts_anew_after_a_resume():
    loader = make((1, 3, 5), skip_errors=2)
    assert items(loader.steps(1)) + items(loader.steps(1)) == [[0], [2]]
    with pytest.raises(ValueError, match="used up"):
        items(loader.steps(1))
    copies = [copy.copy(loader), pickle.loads(pickle.dumps(loader))]
    loader.load_state_dict(saved(loader))
    for other in (loader, *copies):
        assert other.skipped == []
        assert (items(other), skipped(other)) == ([[4], [6, 7], [8, 9]], [5])
    assert (items(loader.steps(1)), skipped(loader)) == ([[0]], [1])


def test_a_look_at_a_loaded_position_is_counted_once():
    items((first := make((3,))).steps(1))
    (loader := make((3,))).load_state_dict(saved(first))
    next(iter(loader))
    assert (items(loader)[0], skipped(loader)) == ([2], [3])
