"""One contract for every sampler, bare and under each way to shard and batch it."""

import copy
import pickle
import random
from collections import Counter
from itertools import product

import numpy as np
import pytest

import unisample as us
from tests.reading import flat, items, one_state, real_rows, saved

KINDS = {
    "sequential": lambda: us.SequentialSampler(20, 3, 14),
    "random": lambda: us.RandomSampler(14, seed=1),
    "repeated": lambda: us.RandomSampler(5, seed=1, num_samples=14),
    "replacement": lambda: us.RandomSampler(9, seed=1, replacement=True, num_samples=14),
    "subset": lambda: us.SubsetSampler(range(30, 2, -2)),
    "subset_random": lambda: us.SubsetRandomSampler(range(30, 2, -2), seed=1),
    "weighted": lambda: us.WeightedRandomSampler(range(9), 14, seed=1),
    "weighted_distinct": lambda: us.WeightedRandomSampler(range(15), replacement=False, seed=1),
    "distributed_sequential": lambda: us.DistributedSequentialSampler(14),
    "distributed_random": lambda: us.DistributedRandomSampler(14, seed=1),
    "mixture": lambda: us.MixtureSampler([2, 0, 30, 5], [1, 1, 3, 2], num_samples=14, seed=1),
    "mixture_once": lambda: us.MixtureSampler([2, 7, 5], [3, 1, 2], stop="once", seed=1),
    "class_balanced": lambda: us.ClassBalancedSampler(list("abbcbbbcbbbbcb"), seed=1),
}
LENGTHS = [row * row % 17 for row in range(41)]
BATCH_KINDS = {
    "pk": lambda: us.PKSampler([length % 5 for length in LENGTHS], 2, 3, num_batches=12, seed=1),
    "token_budget": lambda: us.TokenBudgetSampler(LENGTHS, 40, seed=1),
    "token_multiple": lambda: us.TokenBudgetSampler(LENGTHS, 40, multiple_of=2, seed=1),
    "token_boundaries": lambda: us.TokenBudgetSampler(LENGTHS, 40, boundaries=[4, 9, 16], seed=1),
    "bucket": lambda: us.BucketSampler(LENGTHS, 4, seed=1),
    "bucket_boundaries": lambda: us.BucketSampler(LENGTHS, 4, boundaries=3, seed=1),
    "packing": lambda: us.PackingSampler(LENGTHS, 30, seed=1),
    "packing_several": lambda: us.PackingSampler(LENGTHS, 16, packs=3, seed=1),
    "packing_in_order": lambda: us.PackingSampler(LENGTHS, 30, keep_order=True),
}
BATCH_STACKS = {
    "bare": lambda s: s,
    "shard_exact": lambda s: s.shard(3, 1, uneven="exact"),
    "shard_pad": lambda s: s.shard(3, 2, uneven="pad"),
    "shard_drop": lambda s: s.shard(3, 2, uneven="drop"),
}
STACKS = {
    "bare": lambda s: s,
    "batch": lambda s: s.batch(4),
    "batch_drop": lambda s: s.batch(4, drop_last=True),
    "shard_pad": lambda s: s.shard(3, 2, uneven="pad"),
    "shard_drop": lambda s: s.shard(3, 1, uneven="drop"),
    "shard_exact": lambda s: s.shard(3, 0, uneven="exact"),
    "contiguous_pad": lambda s: s.shard(3, 2, uneven="pad", layout="contiguous"),
    "contiguous_exact": lambda s: s.shard(3, 1, uneven="exact", layout="contiguous"),
    "shard_batch": lambda s: s.shard(3, 2, uneven="pad").batch(2),
    "batch_shard_exact": lambda s: s.batch(2).shard(3, 1, uneven="exact"),
    "batch_shard_pad": lambda s: s.batch(2).shard(3, 2, uneven="pad"),
    "batch_shard_drop": lambda s: s.batch(2).shard(3, 2, uneven="drop"),
    "batch_contiguous": lambda s: s.batch(2).shard(2, 1, uneven="pad", layout="contiguous"),
    "nested": lambda s: s.shard(2, 1, uneven="pad").shard(2, 1, uneven="pad", nested=True),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.fixture(params=BATCH_KINDS)
def batch_kind(request):
    return BATCH_KINDS[request.param]


@pytest.fixture(params=[*product(KINDS, STACKS), *product(BATCH_KINDS, BATCH_STACKS)], ids="-".join)
def make(request):
    kind, stack = request.param
    kinds, stacks = (KINDS, STACKS) if kind in KINDS else (BATCH_KINDS, BATCH_STACKS)
    return lambda: stacks[stack](kinds[kind]())


def test_len_indices_types_and_epochs(make):
    sampler = make()
    for epoch in range(3):
        length, indices = len(sampler), sampler.indices()
        assert (sampler.epoch, indices.dtype) == (epoch, np.int64)
        assert np.array_equal(sampler.indices(1, 3), indices[1:3])
        got = list(sampler)
        assert len(got) == length
        assert flat(items(got)) == indices.tolist()
        assert all(type(item) is int or item.dtype == np.int64 for item in got)


def test_set_epoch_reaches_the_innermost_sampler(make):
    stepped, pinned = make(), make()
    epochs = [items(stepped) for _ in range(4)]
    pinned.set_epoch(3)
    assert items(pinned) == epochs[3]
    pinned.set_epoch(0)
    assert items(pinned) == epochs[0]


def test_resume_at_every_step(make):
    unbroken = make()
    _, second, third = (items(unbroken) for _ in range(3))
    for stop in range(len(second) + 1):
        first, resumed = make(), make()
        first.set_epoch(1)
        head = items(first, stop)
        resumed.load_state_dict(saved(first))
        assert resumed.state_dict() == first.state_dict()
        assert len(resumed) == len(second)
        resumed.set_epoch(1)
        assert head + items(resumed) == second
        assert items(resumed) == third


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_a_copy_made_mid_pass_is_independent(make, clone):
    sampler = make()
    running = iter(sampler)
    items(running, 2)
    other, state = clone(sampler), sampler.state_dict()
    items(running)
    assert other.state_dict() == state
    assert items(other) == items(sampler)


@pytest.mark.parametrize("ranks", [1, 2, 3, 5, 14, 31])
@pytest.mark.parametrize("layout", ["strided", "contiguous"])
@pytest.mark.parametrize("uneven", ["pad", "drop", "exact"])
def test_shards_cover_the_order(kind, ranks, layout, uneven):
    whole = kind()
    order = whole.indices().tolist()
    shards = [list(whole.shard(ranks, r, uneven=uneven, layout=layout)) for r in range(ranks)]
    total = {"pad": 14 + -14 % ranks, "drop": 14 - 14 % ranks, "exact": 14}[uneven]
    expected = (order * 3)[:total]
    if layout == "strided":
        assert shards == [expected[rank::ranks] for rank in range(ranks)]
    else:
        assert shards == [part.tolist() for part in np.array_split(np.array(expected, int), ranks)]


@pytest.mark.parametrize("ranks", [1, 2, 3, 7])
@pytest.mark.parametrize("size", [2, 3, 20])
def test_exact_shards_of_batches_have_equal_steps(kind, ranks, size):
    batches = kind().batch(size)
    shards = [items(batches.shard(ranks, rank, uneven="exact")) for rank in range(ranks)]
    steps = [list(step) for step in zip(*shards, strict=True)]
    assert flat(steps) == batches.indices().tolist()
    assert all(0 < len(batch) <= size for step in steps for batch in step)


def test_editing_a_batch_or_the_indices_changes_nothing(kind):
    sampler = kind().batch(4)
    before = sampler.indices().tolist()
    sampler.indices()[:] = -1
    for batch in sampler:
        batch[:] = -1
    sampler.set_epoch(0)
    assert Counter(flat(items(sampler))) == Counter(before)


def test_global_generators_are_neither_read_nor_changed(kind):
    orders = []
    for seed in (1, 2):
        np.random.seed(seed)
        random.seed(seed)
        before = np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate()
        orders.append(list(kind()))
        assert (
            np.random.get_state()[1].tolist(),
            np.random.get_state()[2],
            random.getstate(),
        ) == before
    assert orders[0] == orders[1]


def loaders(make, ranks, last_batch, state=None):
    options = {"num_replicas": ranks, "last_batch": last_batch}
    made = [us.Loader(range(41), batch_sampler=make(), rank=r, **options) for r in range(ranks)]
    for loader in made if state else []:
        loader.load_state_dict(state)
    return made


@pytest.mark.parametrize("last_batch", ["short", "drop", "pad"])
@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_a_batch_sampler_in_loaders(batch_kind, ranks, last_batch):
    order, group = batch_kind().indices().tolist(), loaders(batch_kind, ranks, last_batch)
    unbroken = [items(loader) for loader in group]
    assert {len(steps) for steps in unbroken} == {len(loader) for loader in group}
    assert all(len(step) for steps in unbroken for step in steps)
    rows = real_rows(unbroken, last_batch == "pad")
    assert rows == (order[: len(rows)] if last_batch == "drop" else order)
    for stop in range(len(unbroken[0])):
        first = loaders(batch_kind, ranks, last_batch)
        heads = [items(loader, stop) for loader in first]
        second = loaders(batch_kind, ranks, last_batch, one_state(first))
        assert [h + items(loader) for h, loader in zip(heads, second, strict=True)] == unbroken


@pytest.mark.parametrize(("before", "after"), [(1, 3), (4, 1), (3, 2)])
def test_a_batch_sampler_resumes_on_other_ranks(batch_kind, before, after):
    for stop in range(len(loaders(batch_kind, before, "short")[0])):
        first = loaders(batch_kind, before, "short")
        head = real_rows([items(loader, stop) for loader in first], False)
        second = loaders(batch_kind, after, "pad", one_state(first))
        rest = real_rows([items(loader) for loader in second], True)
        assert head + rest == batch_kind().indices().tolist()


def test_a_batch_sampler_has_a_new_order_each_epoch(batch_kind):
    sampler = batch_kind()
    orders = {str(items(sampler)) for _ in range(4)}
    assert len(orders) == (1 if getattr(sampler, "keep_order", False) else 4)


def test_chosen_batches_are_not_cut_into_spans(batch_kind):
    with pytest.raises(ValueError, match="layout must be 'strided'"):
        batch_kind().shard(2, 0, uneven="pad", layout="contiguous")


def test_editing_a_chosen_batch_changes_nothing(batch_kind):
    sampler = batch_kind()
    for batch in sampler:
        batch[:] = -1
    sampler.set_epoch(0)
    assert items(sampler) == items(batch_kind())
