"""The shuffle and the weighted draws as mathematics. All seeds are fixed."""

import tracemalloc
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import unisample as us
from unisample.order.keys import derive_key
from unisample.order.permutation import Permutation
from unisample.order.weighted import AliasTable

EDGES = [2**k + d for k in (1, 2, 7, 12, 13, 14, 15, 17, 20) for d in (-1, 0, 1)]
ALPHA = 1e-4


def order(size, seed=0, stop=None):
    return us.RandomSampler(size, seed=seed).indices(0, stop)


def uniform(counts):
    return stats.chisquare(np.ravel(counts)).pvalue > ALPHA


@pytest.mark.parametrize("size", [0, *EDGES, 4099, 100_003])
def test_true_permutation(size):
    assert np.array_equal(np.sort(order(size)), np.arange(size))


@given(st.integers(1, 2**63 - 1), st.integers(0, 2**64 - 1), st.data())
def test_any_window_of_any_size_is_distinct_and_in_range(size, seed, data):
    start = data.draw(st.integers(0, size - 1))
    window = us.RandomSampler(size, seed=seed).indices(start, min(start + 300, size)).tolist()
    assert len(set(window)) == min(300, size - start)
    assert 0 <= min(window) <= max(window) < size


def test_tables_and_hashing_agree():
    some = np.array([3, 70_000, 999_999])
    assert np.array_equal(
        Permutation(5, 10**6)(some), Permutation(5, 10**6)(np.arange(10**6))[some]
    )


def test_a_trillion_items_take_no_memory():
    tracemalloc.start()
    first = list(islice(us.RandomSampler(10**12), 1000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(first)) == 1000
    assert max(first) < 10**12
    assert peak < 5e6


def test_all_orders_of_five():
    counts = Counter(tuple(us.RandomSampler(5, seed=seed)) for seed in range(12_000))
    assert len(counts) == 120
    assert uniform(list(counts.values()))


def test_seed_and_epoch_are_not_added():
    samplers = [us.RandomSampler(100, seed=seed) for seed in range(10)]
    assert len({tuple(sampler) for sampler in samplers for _ in range(10)}) == 100


@pytest.mark.parametrize("size", [2**14, 2**14 + 1, 2**15 - 1, 2**15, 2**15 + 1])
def test_positions_and_neighbours_across_seeds(size):
    places = np.array([0, 1, 64, size - 1])
    drawn = np.array([Permutation(key, size)(places) for key in range(2000)])
    for column in (*drawn.T, *((drawn[:, 1:] - drawn[:, :1]) % size).T):
        assert uniform(np.bincount(column * 32 // size, minlength=32))
        assert uniform(np.bincount(column % 16, minlength=16))


@pytest.mark.parametrize("size", [2**16 - 1, 2**16, 2**16 + 1, 10**6, 10**9, 10**12])
@pytest.mark.parametrize("lag", [1, 2, 8, 64, 256, 1024])
def test_neighbours_within_one_order(size, lag):
    values = order(size, stop=50_000)
    before, after = values[:-lag], values[lag:]
    assert abs(np.corrcoef(before, after)[0, 1]) < 0.02
    assert uniform(np.bincount(before * 16 // size * 16 + after * 16 // size))
    assert uniform(np.bincount(before % 16 * 16 + after % 16))
    assert len(np.unique((after - before) % size)) > 30_000


@pytest.mark.parametrize("size", [2**16, 10**6 + 3, 10**12])
def test_low_bits_do_not_follow_the_position(size):
    values = order(size, stop=2**16)
    assert uniform(np.bincount(np.arange(2**16) % 32 * 32 + values % 32))


@pytest.mark.parametrize("size", [3, 20_000])
def test_more_samples_than_rows_go_on_with_new_shuffles(size):
    sampler = us.RandomSampler(size, num_samples=size * 8)
    runs = sampler.indices().reshape(8, size)
    assert (np.sort(runs) == np.arange(size)).all()
    assert len(np.unique(runs, axis=0)) > 2
    assert np.array_equal(runs[0], order(size))
    assert np.array_equal(sampler.indices(size + 1, size * 2), runs[1, 1:])


def test_draws_with_replacement_are_uniform():
    assert uniform(np.bincount(us.RandomSampler(7, replacement=True, num_samples=70_000).indices()))


WEIGHTS = st.lists(st.just(0.0) | st.floats(0, 1e308) | st.floats(0, 3), min_size=1, max_size=40)


@given(WEIGHTS.filter(any))
def test_alias_table_holds_the_weights_exactly(values):
    weights = np.array(values)
    table = AliasTable(weights)
    mass = table._keep + np.bincount(table._alias, 1 - table._keep, len(weights))
    shares = weights / weights.max()
    np.testing.assert_allclose(mass / len(weights), shares / shares.sum(), atol=1e-12)
    assert not mass[weights == 0].any()


@given(WEIGHTS.filter(any), st.integers(0, 99))
def test_without_replacement_draws_each_positive_weight_once(weights, seed):
    drawn = us.WeightedRandomSampler(weights, replacement=False, seed=seed)
    assert sorted(drawn) == np.flatnonzero(weights).tolist()


def test_weighted_frequencies():
    weights = np.arange(1.0, 51.0) ** 2
    counts = np.bincount(us.WeightedRandomSampler(weights, 500_000).indices())
    assert stats.chisquare(counts, weights / weights.sum() * 500_000).pvalue > ALPHA


def test_without_replacement_follows_successive_draws():
    weights = [1, 2, 0, 5]
    sampler = us.WeightedRandomSampler(weights, 2, replacement=False)
    counts = Counter(tuple(sampler) for _ in range(6000))
    expected = [6000 * weights[a] / 8 * weights[b] / (8 - weights[a]) for a, b in counts]
    assert len(counts) == 6
    assert stats.chisquare(list(counts.values()), expected).pvalue > ALPHA


@pytest.mark.parametrize(("replacement", "count"), [(True, 3), (False, 1)])
def test_more_than_2_to_the_24_weights(replacement, count):
    weights = np.zeros(2**24 + 1)
    weights[-1] = 1
    assert (
        list(us.WeightedRandomSampler(weights, count, replacement=replacement)) == [2**24] * count
    )


def test_huge_weights_do_not_overflow():
    assert uniform(np.bincount(us.WeightedRandomSampler([1e308] * 3, 3000).indices()))


@pytest.mark.parametrize("size", [1, 10, 256])
def test_tiny_shuffles_made_together_are_the_same_orders(size):
    sampler = us.RandomSampler(size, seed=3)
    for epoch in range(70):
        assert list(sampler) == Permutation(derive_key("shuffle", 3, epoch), size).whole().tolist()
