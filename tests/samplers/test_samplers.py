from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch

import unisample as us
from tests.reading import flat, items, real_rows

NAN, INF = float("nan"), float("inf")
TEN = us.RandomSampler(10)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: us.RandomSampler(-1), ValueError, "size must be at least 0, got -1"),
        (lambda: us.RandomSampler(2.0), TypeError, "size must be an integer, got 2.0"),
        (lambda: us.RandomSampler(True), TypeError, "size"),
        (lambda: us.RandomSampler("10"), TypeError, "size"),
        (lambda: us.RandomSampler(2**63), ValueError, "size must be at most"),
        (lambda: us.RandomSampler(5, seed=-1), ValueError, "seed"),
        (lambda: us.RandomSampler(5, seed=None), TypeError, "seed"),
        (lambda: us.RandomSampler(5, key=1), TypeError, "key"),
        (lambda: us.RandomSampler(5, replacement="no"), TypeError, "replacement"),
        (lambda: us.RandomSampler(0, num_samples=3), ValueError, "num_samples"),
        (lambda: us.SequentialSampler(5, 6), ValueError, "start_index must be at most 5"),
        (lambda: us.SequentialSampler(5, 0, -1), ValueError, "num_samples"),
        (lambda: us.SubsetSampler([1, -1]), ValueError, "negative, got -1"),
        (lambda: us.SubsetSampler([1.5]), TypeError, "indices"),
        (lambda: us.SubsetSampler([True, False]), TypeError, "flatnonzero"),
        (lambda: us.SubsetSampler([[1]]), TypeError, "flat"),
        (lambda: us.SubsetSampler([2**63]), ValueError, "below"),
        (lambda: us.SubsetRandomSampler(5), TypeError, "sequence"),
        (lambda: us.WeightedRandomSampler([1, NAN]), ValueError, r"weights\[1\] = nan"),
        (lambda: us.WeightedRandomSampler([INF, 1]), ValueError, r"weights\[0\] = inf"),
        (lambda: us.WeightedRandomSampler([1, -2]), ValueError, r"weights\[1\] = -2"),
        (lambda: us.WeightedRandomSampler([0, 0]), ValueError, "all zero"),
        (lambda: us.WeightedRandomSampler([]), ValueError, "empty"),
        (lambda: us.WeightedRandomSampler(["1"]), TypeError, "real numbers"),
        (lambda: us.WeightedRandomSampler([0, 0, 1, 1], 4, replacement=False), ValueError, "2 pos"),
        (lambda: TEN.batch(0), ValueError, "batch_size"),
        (lambda: TEN.shard(2, 0), TypeError, "uneven"),
        (lambda: TEN.shard(2, 2, uneven="pad"), ValueError, "rank must be below"),
        (lambda: TEN.shard(0, 0, uneven="pad"), ValueError, "num_replicas"),
        (lambda: TEN.shard(2, 0, uneven="wrap"), ValueError, "'pad', 'drop', 'exact'"),
        (lambda: TEN.shard(2, 0, uneven="pad", layout="x"), ValueError, "layout"),
        (lambda: TEN.shard(2, 0, uneven="pad").shard(2, 0, uneven="pad"), ValueError, "nested"),
        (
            lambda: TEN.shard(2, 0, uneven="pad").batch(2).shard(2, 0, uneven="pad"),
            ValueError,
            "already",
        ),
        (lambda: TEN.batch(1).shard(3, 0, uneven="exact"), ValueError, "'pad'.*'drop'"),
        (lambda: TEN.set_epoch(-1), ValueError, "epoch"),
        (lambda: TEN.indices(-1), ValueError, "start"),
    ],
)
def test_bad_input(build, error, message):
    with pytest.raises(error, match=message):
        build()


@pytest.mark.parametrize(
    "size", [4, np.int32(4), np.array(4), [0] * 4, np.ones((4, 2)), torch.ones(4)]
)
def test_size_is_an_integer_or_has_a_length(size):
    assert list(us.SequentialSampler(size)) == [0, 1, 2, 3]


@pytest.mark.parametrize("wrap", [tuple, np.array, torch.tensor, pd.Series])
def test_indices_and_weights_in_any_container(wrap):
    assert list(us.SubsetSampler(wrap([2, 0]))) == [2, 0]
    assert list(us.WeightedRandomSampler(wrap([0.0, 1.0]))) == [1, 1]


def test_arguments_are_copied():
    indices, weights = np.array([1, 2]), np.array([0.0, 1.0])
    samplers = us.SubsetSampler(indices), us.WeightedRandomSampler(weights, replacement=False)
    indices[:], weights[:] = 0, [1, 0]
    assert items(samplers[0]) + items(samplers[1]) == [1, 2, 1]


@pytest.mark.parametrize(
    "sampler", [us.SequentialSampler(0), us.RandomSampler(0), us.SubsetRandomSampler([])]
)
def test_empty(sampler):
    for stream in (sampler.shard(2, 1, uneven="pad"), sampler.batch(2).shard(2, 1, uneven="exact")):
        assert (len(stream), list(stream), stream.indices().tolist(), stream.epoch) == (
            0,
            [],
            [],
            1,
        )


def test_sharded_weighted_draws():
    whole = us.WeightedRandomSampler([0, 0, 1, 3], 4000)
    shards = [list(whole.shard(2, rank, uneven="exact")) for rank in range(2)]
    assert flat([list(pair) for pair in zip(*shards, strict=True)]) == list(whole)
    for shard in shards:
        assert set(shard) == {2, 3}
        assert shard.count(3) / 2000 == pytest.approx(0.75, abs=0.03)


def test_class_balance_from_row_weights():
    labels = np.repeat([0, 1], [20, 80])
    drawn = us.WeightedRandomSampler(1 / np.bincount(labels)[labels], 10_000).indices()
    assert labels[drawn].mean() == pytest.approx(0.5, abs=0.02)


def test_long_passes_cross_blocks():
    order = us.RandomSampler(70_001, seed=3).indices()
    assert list(us.RandomSampler(70_001, seed=3)) == order.tolist()
    batches = us.RandomSampler(70_001, seed=3).batch(100)
    shards = [list(batches.shard(3, rank, uneven="exact")) for rank in range(3)]
    steps = [batch for step in zip(*shards, strict=True) for batch in step]
    assert np.array_equal(np.concatenate(steps), order)


def test_a_users_sampler_is_checked():
    class OffByOne(us.Sampler):
        def order(self, epoch):
            return lambda positions: self.size - positions

    class ByIter(us.RandomSampler):
        def __iter__(self):
            return iter([0])

    with pytest.raises(ValueError, match="up to its size, 4, got 1 to 4"):
        list(OffByOne(4, 4))
    with pytest.raises(TypeError, match="not __iter__"):
        us.Loader(range(4), 2, sampler=ByIter(4))
    with pytest.raises(OverflowError, match="2\\*\\*63"):
        len(us.RandomSampler(2**63 - 1).shard(3, 2, uneven="pad"))


@pytest.mark.parametrize(
    "make",
    [
        us.SubsetSampler,
        us.WeightedRandomSampler,
        us.ClassBalancedSampler,
        lambda lengths: us.PackingSampler(lengths, 8),
    ],
)
def test_masked_arguments_are_refused(make):
    with pytest.raises(ValueError, match="got masked values"):
        make(np.ma.array([1, 2], mask=[0, 1]))


def test_odd_labels_and_weights():
    ids = [-1, 2**63, 2**63 + 1]
    assert us.ClassBalancedSampler(ids).classes == ids
    with pytest.raises(TypeError, match="have no order"):
        us.ClassBalancedSampler([frozenset("a"), frozenset("b")])
    with pytest.raises(ValueError, match=r"a label that occurs, got \{0: 0, 1: 1\}"):
        us.ClassBalancedSampler([0], weights={0: 0, 1: 1})
    with pytest.raises(ValueError, match="range of a float"):
        us.MixtureSampler([1], [Decimal("1e999999999")])


@pytest.mark.parametrize("layout", ["strided", "contiguous"])
@pytest.mark.parametrize("last_batch", ["short", "drop", "pad"])
def test_batches_of_exact_shards_are_equally_many(layout, last_batch):
    for size, batch_size in product(range(3, 26), (2, 3, 4)):
        whole = us.RandomSampler(size)
        shards = [whole.shard(3, rank, uneven="exact", layout=layout) for rank in range(3)]
        loaders = [
            us.Loader(range(size), batch_size, sampler=shard, last_batch=last_batch)
            for shard in shards
        ]
        steps = [items(loader) for loader in loaders]
        assert len({*map(len, steps), *map(len, loaders)}) == 1
        if last_batch == "drop":
            assert len(steps[0]) == size // 3 // batch_size
        else:
            assert sorted(real_rows(steps, last_batch == "pad")) == list(range(size))
