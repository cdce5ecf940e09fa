"""Stop anywhere, go on with other ranks, batch sizes or backends."""

import io

import numpy as np
import orbax.checkpoint as ocp
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import unisample as us
from tests.reading import flat, items, one_state, real_rows, saved
from unisample.samplers.checkpoint.progress import Point, Progress
from unisample.samplers.checkpoint.state import encode

LISTED = [[0, 1, 2], [3], [4, 5, 6, 7, 8], [9, 10], [11]]


def loaders(size, batch_size, ranks, state=None, **options):
    made = [
        us.Loader(range(size), batch_size, num_replicas=ranks, rank=rank, **options)
        for rank in range(ranks)
    ]
    for loader in made if state else []:
        loader.load_state_dict(state)
    return made


@pytest.mark.parametrize("last_batch", ["short", "drop", "pad"])
@pytest.mark.parametrize(
    ("size", "batch_size", "ranks"), [(13, 2, 3), (25, 4, 3), (17, 4, 2), (9, 3, 1), (3, 4, 2)]
)
def test_every_step_resumes_as_the_unbroken_run(size, batch_size, ranks, last_batch):
    shape, options = (size, batch_size, ranks), {"shuffle": True, "last_batch": last_batch}
    unbroken = [[items(loader), items(loader)] for loader in loaders(*shape, **options)]
    for stop in range(len(unbroken[0][0]) + 1):
        first = loaders(*shape, **options)
        heads = [items(loader, stop) for loader in first]
        second = loaders(*shape, one_state(first), **options)
        for head, loader, expected in zip(heads, second, unbroken, strict=True):
            loader.set_epoch(0)
            assert [head + items(loader), items(loader)] == expected


@pytest.mark.parametrize("last_batch", ["short", "drop", "pad"])
@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_batches_of_varying_size_resume_and_share_out(ranks, last_batch):
    options = {"batch_sampler": LISTED, "last_batch": last_batch}
    unbroken = [items(loader) for loader in loaders(12, None, ranks, **options)]
    kept = LISTED[: 5 - 5 % ranks] if last_batch == "drop" else LISTED
    assert real_rows(unbroken, last_batch == "pad") == flat(kept)
    for stop in range(len(unbroken[0])):
        first = loaders(12, None, ranks, **options)
        heads = [items(loader, stop) for loader in first]
        second = loaders(12, None, ranks, one_state(first), **options)
        assert [h + items(loader) for h, loader in zip(heads, second, strict=True)] == unbroken


STAGE = st.tuples(st.integers(1, 5), st.integers(1, 4), st.integers(0, 3), st.booleans())


@settings(max_examples=300)
@given(st.integers(1, 60), st.lists(STAGE, min_size=1, max_size=4))
def test_loaders_of_any_shape_continue_one_global_order(size, stages):
    state, rows = None, []
    for number, (batch_size, ranks, steps, padded) in enumerate(stages, 1):
        last_batch = "pad" if padded else "short"
        try:
            stage = loaders(size, batch_size, ranks, state, shuffle=True, last_batch=last_batch)
        except ValueError as error:
            assume("'pad'" not in str(error))
            raise
        if stage[0].epoch:
            break
        count = steps if number < len(stages) else None
        rows += real_rows([items(loader, count) for loader in stage], padded)
        state = one_state(stage)
    assert rows == list(us.RandomSampler(size))


SHARDING = st.tuples(
    st.integers(1, 5),
    st.sampled_from(["strided", "contiguous"]),
    st.sampled_from(["pad", "drop", "exact"]),
    st.integers(0, 4),
)


@settings(max_examples=400)
@given(st.integers(1, 60), st.lists(SHARDING, max_size=4), SHARDING)
def test_shards_of_any_layout_lose_and_repeat_nothing(size, stages, last):
    state, rows = saved(us.RandomSampler(size)), []
    for ranks, layout, uneven, steps in [*stages, (*last[:2], "exact", None)]:
        whole = us.RandomSampler(size)
        whole.load_state_dict(state)
        shards = [whole.shard(ranks, rank, uneven=uneven, layout=layout) for rank in range(ranks)]
        if steps is not None:
            # Stop short of the tail, where "pad" repeats rows and "drop" loses some by design.
            steps = min(steps, max((size - len(rows)) // ranks - ranks, 0))
        rows += flat([items(shard, steps) for shard in shards])
        state = one_state(shards)
    assert sorted(rows) == list(range(size))


def test_the_shorter_exact_shard_saves_what_the_others_have_left():
    shards = [us.SequentialSampler(10).shard(3, rank, uneven="exact") for rank in range(3)]
    for shard in shards:
        items(shard, 3)
    whole = us.SequentialSampler(10)
    whole.load_state_dict(one_state(shards))
    assert list(whole) == [9]


def test_another_rank_count():
    first = loaders(12, 2, 2)
    [items(loader, 1) for loader in first]
    rest = [items(loader) for loader in loaders(12, 2, 3, one_state(first))]
    assert real_rows(rest, False) == list(range(4, 12))


def test_another_backend_and_a_later_epoch(backend):
    first, reference = us.Loader(range(10), 2, shuffle=True), us.RandomSampler(10)
    first.set_epoch(2)
    reference.set_epoch(2)
    items(first, 2)
    second = us.Loader(range(10), 3, shuffle=True, backend=backend)
    second.load_state_dict(saved(first))
    assert flat([items(second), items(second)]) == list(reference)[4:] + list(reference)


def test_a_loader_and_its_sampler_read_each_others_state():
    loader, sampler = us.Loader(range(10), 2, shuffle=True, seed=4), us.RandomSampler(10, seed=4)
    items(loader, 2)
    sampler.load_state_dict(saved(loader))
    items(sampler, 3)
    loader.load_state_dict(saved(sampler))
    assert flat(items(loader)) == sampler.indices(7).tolist()


def test_no_row_is_read_to_skip_ahead():
    class Billion:
        reads = 0

        def __len__(self):
            return 10**9

        def __getitem__(self, index):
            self.reads += 1
            return index

    sampler, data = us.RandomSampler(10**9), Billion()
    loader = us.Loader(data, 4, shuffle=True)
    loader.load_state_dict(encode(Point(0, Progress(9 * 10**8)), sampler.identity(), {}))
    assert items(loader, 1) == [sampler.indices(9 * 10**8, 9 * 10**8 + 4).tolist()]
    assert data.reads == 4


def test_a_remainder_too_small_for_the_ranks_is_refused():
    first = us.Loader(range(12), 5)
    items(first, 2)
    second = us.Loader(range(12), 2, num_replicas=3, rank=0)
    with pytest.raises(ValueError, match=r"'pad'.*'drop'"):
        second.load_state_dict(saved(first))
    assert items(second) == [[0, 1], [6, 7]]


def good_state():
    loader = us.Loader(range(10), 2, shuffle=True, seed=1)
    items(loader, 2)
    return saved(loader)


REFUSED = [
    (None, "must be the dict"),
    ('{"epoch": 1}', "must be the dict"),
    ({}, "not from unisample"),
    ({"_num_yielded": 3}, "not from unisample"),
    (good_state() | {"version": 2}, "version 2, newer"),
    (good_state() | {"version": 0}, "damaged"),
    (good_state() | {"position": 6}, "damaged or was edited"),
    (good_state() | {"position": -1}, "damaged.*position"),
    (good_state() | {"epoch": 1.5}, "damaged.*epoch"),
    (good_state() | {"epoch": True}, "damaged.*epoch"),
    *[({k: v for k, v in good_state().items() if k != key}, "damaged") for key in good_state()],
    (saved(us.RandomSampler(11, seed=1)), "size is 11 in the state and 10 here"),
    (saved(us.RandomSampler(10, seed=2)), "seed is 2 in the state and 1 here"),
    (saved(us.SequentialSampler(10)), "kind is 'sequential' in the state and 'random' here"),
    (saved(us.Loader(range(11), 2, sampler=us.RandomSampler(10, seed=1), seed=1)), "size is 11"),
]


@pytest.mark.parametrize(("state", "message"), REFUSED)
def test_refused_state_changes_nothing(state, message):
    loader = us.Loader(range(10), 2, shuffle=True, seed=1)
    loader.load_state_dict(good_state())
    with pytest.raises((ValueError, TypeError), match=message):
        loader.load_state_dict(state)
    assert loader.state_dict() == good_state()
    assert len(items(loader)) == 3


@pytest.mark.parametrize(
    "kind", [us.SubsetSampler, us.SubsetRandomSampler, us.WeightedRandomSampler]
)
def test_other_indices_or_weights_are_refused(kind):
    with pytest.raises(ValueError, match=r"(indices|weights) is"):
        kind([1, 2, 3]).load_state_dict(kind([1, 3, 2]).state_dict())


def test_state_is_small_whatever_the_data():
    assert len(str(us.WeightedRandomSampler(np.ones(10**5), seed=2**100).state_dict())) < 400


def test_state_survives_torch_save():
    file = io.BytesIO()
    torch.save({"loader": good_state()}, file)
    file.seek(0)
    assert torch.load(file, weights_only=True)["loader"] == good_state()


def test_state_sits_in_an_orbax_checkpoint(tmp_path):
    with ocp.CheckpointManager(tmp_path) as manager:
        parts = {
            "params": ocp.args.StandardSave({"w": np.ones(2)}),
            "loader": ocp.args.JsonSave(good_state()),
        }
        manager.save(1, args=ocp.args.Composite(**parts))
        manager.wait_until_finished()
        restored = manager.restore(1, args=ocp.args.Composite(loader=ocp.args.JsonRestore()))
    loader = us.Loader(range(10), 2, shuffle=True, seed=1, backend="jax")
    loader.load_state_dict(restored["loader"])
    assert flat(items(loader)) == list(us.RandomSampler(10, seed=1))[4:]
