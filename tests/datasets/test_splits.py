import random
import tracemalloc
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import unisample as us
from tests.reading import flat, items


def split(size, ratios, **options):
    return [part.indices.tolist() for part in us.wrap(range(size)).random_split(ratios, **options)]


@pytest.mark.parametrize(
    ("size", "ratios", "sizes"),
    [
        (100, [5, 4, 1], [50, 40, 10]),
        (100, [29, 71], [29, 71]),
        (100, [0.29, 0.71], [29, 71]),
        (100, np.float32([0.29, 0.71]), [29, 71]),
        (49, [1, 48], [1, 48]),
        (3, [75, 25], [2, 1]),
        (11, [1, 1, 0], [6, 5, 0]),
        (11, [1 / 3] * 3, [4, 4, 3]),
        (3, (1, 1, 1, 1), [1, 1, 1, 0]),
        (10, [Fraction(1, 5), 0.8], [2, 8]),
        (0, [1, 1], [0, 0]),
    ],
)
def test_sizes(size, ratios, sizes):
    parts = split(size, ratios)
    assert list(map(len, parts)) == sizes
    assert sorted(flat(parts)) == list(range(size))


@pytest.mark.parametrize(
    ("ratios", "options", "message"),
    [
        ([1], {}, "two or more"),
        ([0, 0], {}, "not all zero"),
        ([-1, 3], {}, "not negative"),
        ([float("nan"), 1], {}, "finite"),
        ([0.8, 0.1], {}, "add up to 1"),
        (0.8, {}, "a list"),
        (["8", "2"], {}, "must be a number"),
        ([1, 1], {"stratify": [0, 1]}, "each of the 4 rows"),
        ([1, 1], {"stratify": ["a", None, "a", "b"]}, "none missing"),
        ([1, 1], {"groups": [0] * 4}, "one group per part"),
        ([1, 1], {"groups": [0] * 4, "stratify": [0] * 4}, "not both"),
    ],
)
def test_bad_input(ratios, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        split(4, ratios, **options)


def test_the_split_depends_on_its_seed_alone():
    splits = set()
    for seed in range(8):
        np.random.seed(seed), random.seed(seed), torch.manual_seed(seed)
        splits.add(str(split(100, [90, 10])))
    assert len(splits) == 1
    assert str(split(100, [90, 10], seed=1)) not in splits
    assert flat(split(100, [90, 10])) != list(us.RandomSampler(100))


@pytest.mark.parametrize("size", [1000, 20_000])
def test_no_way_of_reading_leaks(size):
    train, test = us.ArrayDataset(np.arange(size)).random_split([8, 2])
    held, loader = test.indices.tolist(), us.Loader(train, 64, shuffle=True)
    assert flat(items(us.Loader(test, 1))) == flat(items(us.Loader(test, 50))) == held
    assert flat(items(test, 20)) == held[:20]
    for _ in range(3):
        assert sorted(flat(items(loader)) + held) == list(range(size))


def test_every_order_is_equally_likely():
    counts = Counter(str(split(3, [1, 1, 1], seed=seed)) for seed in range(1200))
    assert len(counts) == 6
    assert stats.chisquare(list(counts.values())).pvalue > 1e-4


def test_a_billion_rows_store_no_permutation():
    tracemalloc.start()
    train, test = us.wrap(range(10**9)).random_split([0.99, 0.01])
    (batch,) = items(us.Loader(test, 256), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(train), len(test)) == (990_000_000, 10_000_000)
    assert batch == test.locate(range(256)).tolist()
    assert peak < 5e6


LABELS = st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=80)
RATIOS = st.lists(st.integers(0, 9), min_size=2, max_size=4).filter(any)


@given(LABELS, RATIOS, st.integers(0, 9))
def test_stratified(labels, ratios, seed):
    parts = split(len(labels), ratios, seed=seed, stratify=labels)
    assert sorted(flat(parts)) == list(range(len(labels)))
    for part, ratio in zip(parts, ratios, strict=True):
        counts, share = Counter(labels[row] for row in part), Fraction(ratio, sum(ratios))
        assert all(abs(counts[label] - n * share) < 1 for label, n in Counter(labels).items())
        assert abs(len(part) - len(labels) * share) < 2


@given(LABELS.filter(lambda groups: len(set(groups)) >= 4), RATIOS, st.integers(0, 9))
def test_grouped(groups, ratios, seed):
    parts = split(len(groups), ratios, seed=seed, groups=groups)
    assert sorted(flat(parts)) == list(range(len(groups)))
    assert sum(len({groups[row] for row in part}) for part in parts) == len(set(groups))
    assert list(map(bool, parts)) == list(map(bool, ratios))


def test_grouped_sizes_follow_the_ratios():
    assert list(map(len, split(1000, [7, 2, 1], groups=np.arange(1000) % 100))) == [700, 200, 100]


@pytest.mark.parametrize("how", [None, "stratify", "groups"])
@pytest.mark.parametrize("shuffle", [True, False])
def test_kfold(how, shuffle):
    labels = np.arange(24) % 6
    folds = us.wrap(range(24)).kfold(4, shuffle=shuffle, **{how: labels} if how else {})
    assert sorted(flat([items(held) for _, held in folds])) == list(range(24))
    for train, held in folds:
        assert sorted(items(train) + items(held)) == list(range(24))
        assert (train.usage, held.usage) == ("train", "validation")
        if how == "stratify":
            assert sorted(labels[held.indices]) == list(range(6))
        if how == "groups":
            assert not set(labels[train.indices]) & set(labels[held.indices])
    with pytest.raises(ValueError, match="k must be at most 3"):
        us.wrap(range(3)).kfold(4)
