"""Mixtures, and the class samplers."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

import unisample as us
from tests.reading import items
from unisample.order.grouped import permuted
from unisample.order.interleave import Interleave

SOURCES = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 9)), min_size=1, max_size=6)


def sources(indices, sizes):
    return np.searchsorted(np.cumsum(sizes), indices, "right")


def worst_prefix(chosen, weights):
    counts = np.cumsum(chosen[:, None] == np.arange(len(weights)), 0)
    due = np.arange(1, len(chosen) + 1)[:, None] * np.array(weights)
    return np.abs(counts * sum(weights) - due).max() / sum(weights)


def assert_used_up_before_repeats(rows, size):
    for start in range(0, len(rows), size):
        assert len(set(rows[start : start + size])) == len(rows[start : start + size])


def test_the_large_source_does_not_drown_the_small():
    batches = us.MixtureSampler([4, 1000], [1, 3]).batch(8, drop_last=True)
    for _ in range(3):
        epoch = np.array(list(batches))
        assert ((epoch < 4).sum(1) == 2).all()
        assert_used_up_before_repeats(epoch[epoch < 4].tolist(), 4)


@given(st.integers(1, 2000), st.integers(1, 2000), st.sampled_from(["all", "first", None]))
def test_every_prefix_of_two_sources_is_within_one(first, second, stop):
    end = {"stop": stop} if stop else {"num_samples": 3000}
    sampler = us.MixtureSampler([30, 47], [first, second], seed=first, **end)
    assert worst_prefix(sources(sampler.indices(), [30, 47]), [first, second]) < 1


@pytest.mark.parametrize("weights", [range(1, 301), [2**n for n in range(12)], [1] * 40])
def test_many_sources_keep_close_and_meet_exactly(weights):
    sizes, period = [50] * len(weights), sum(weights)
    chosen = sources(us.MixtureSampler(sizes, weights, num_samples=period).indices(), sizes)
    assert np.bincount(chosen).tolist() == list(weights)
    assert worst_prefix(chosen[:5000], weights) < 4


@pytest.mark.parametrize(
    "weights", [[1, 1], [1, 3], [2, 3], [5001, 4999], [1, 2, 3, 4], [1, 1, 1]], ids=str
)
def test_each_rank_gets_its_share_at_any_rank_count(weights):
    sizes, shares = [100] * len(weights), np.array(weights) / sum(weights)
    chosen = sources(us.MixtureSampler(sizes, weights, num_samples=120_000).indices(), sizes)
    for ranks in (2, 3, 4, 5, 8, 10, 64):
        for rank in range(ranks):
            own = chosen[rank::ranks][:4000]  # it must not take a whole epoch to even out
            assert np.abs(np.bincount(own) / len(own) - shares).max() < 2.5 / len(own) ** 0.5


@given(SOURCES, st.sampled_from(["all", "first", "once"]), st.integers(0, 9))
def test_stop_rules(pairs, stop, seed):
    sizes, weights = map(list, zip(*pairs, strict=True))
    live = [n for n, (size, weight) in enumerate(pairs) if size and weight]
    assume(live)
    sampler = us.MixtureSampler(sizes, weights, stop=stop, seed=seed)
    for _ in range(2):
        rows = np.array(list(sampler))
        chosen = sources(rows, sizes)
        assert set(chosen.tolist()) <= set(live)
        over = [(chosen == n).sum() - sizes[n] for n in live]
        assert {"all": min(over), "first": max(over), "once": max(map(abs, over))}[stop] == 0
        for n in live:
            assert_used_up_before_repeats(rows[chosen == n].tolist(), sizes[n])


def test_once_keeps_the_proportion_of_those_that_are_left():
    sizes = [10, 110, 1000]
    chosen = sources(us.MixtureSampler(sizes, [1, 1, 2], stop="once").indices(), sizes)
    counts = [np.bincount(part, minlength=3).tolist() for part in np.split(chosen, [40, 340])]
    assert counts == [[10, 10, 20], [0, 100, 200], [0, 0, 780]]


def test_a_source_too_rare_for_one_epoch_comes_in_some():
    sampler = us.MixtureSampler([1, 100], [1, 39], num_samples=10)
    assert 30 < sum(0 in list(sampler) for _ in range(200)) < 70


@pytest.mark.parametrize(
    ("weights", "temperature", "counts"),
    [
        (None, 1, [1, 9, 81]),
        (None, 2, [1, 3, 9]),
        ([1, 2, 3], 0.5, [1, 4, 9]),
        ([0.1, 0.2, 0.7], 1, [1, 2, 7]),
        ([1 / 3, 1 / 6, 1 / 2], 1, [2, 1, 3]),
        ([Fraction(1, 7), 0, 1], 3 / 3, [1, 0, 7]),
        (torch.tensor([0.1, 0.2, 0.7]), 1, [1, 2, 7]),
        (pd.Series([1, 2, 7], index=[5, 4, 3]), 1, [1, 2, 7]),
        ([1e300, 1e300, 2e300], 1, [1, 1, 2]),
    ],
)
def test_weights_are_exact_however_they_are_written(weights, temperature, counts):
    sizes, length = [10, 90, 810], sum(counts) * 10**12
    sampler = us.MixtureSampler(sizes, weights, temperature=temperature, num_samples=length)
    assert sampler.state_dict() == us.MixtureSampler(sizes, counts, num_samples=length).state_dict()
    last = sources(sampler.indices(length - sum(counts)), sizes)
    assert np.bincount(last).tolist() == counts


def test_an_irrational_temperature():
    sizes = [100, 1000, 10**6]
    chosen = sources(us.MixtureSampler(sizes, temperature=3.3, num_samples=9000).indices(), sizes)
    assert worst_prefix(chosen, [size ** (1 / 3.3) for size in sizes]) < 2


def test_seeking_at_a_trillion():
    sizes, weights = [10**12, 3 * 10**11 + 7], [10**12 + 39, 618_033_988_749]
    start = 10**12 + 12345
    sampler = us.MixtureSampler(sizes, weights, shuffle=False)
    rows = sampler.indices(start, start + 2000).tolist()
    firsts = [(start + step, row) for step, row in enumerate(rows) if row < sizes[0]]
    assert np.diff([row for _, row in firsts]).tolist() == [1] * (len(firsts) - 1)
    assert all(abs(row - Fraction(at * weights[0], sum(weights))) < 1 for at, row in firsts)
    assert len(set(us.MixtureSampler(sizes, weights).indices(start, start + 2000))) == 2000


def test_a_position_does_not_depend_on_its_block():
    interleave, positions = Interleave([3, 5, 11, 2]), np.arange(500)
    some = positions[::-7].copy()
    assert np.array_equal(np.array(interleave(1, positions))[:, some], interleave(1, some))


@pytest.mark.parametrize("size", [1, 2, 16, 17, 31, 32, 33, 1000])
def test_grouped_shuffles_are_permutations(size):
    groups, offsets = np.divmod(np.arange(50 * size), size)
    orders = permuted(3, groups, 0 * groups, 0 * groups + size, offsets).reshape(50, size)
    assert (np.sort(orders) == np.arange(size)).all()


@pytest.mark.parametrize(("size", "head"), [(5, 5), (16, 2), (17, 2), (33, 2)])
def test_grouped_shuffles_are_even(size, head):
    cycles, offsets = np.divmod(np.arange(40_000 * head), head)
    orders = permuted(3, 0 * cycles, cycles, 0 * cycles + size, offsets).reshape(-1, head)
    counts = np.unique(orders @ size ** np.arange(head), return_counts=True)[1]
    assert len(counts) == np.prod(np.arange(size, size - head, -1))
    assert stats.chisquare(counts).pvalue > 1e-4


def test_sources_may_be_datasets_and_may_all_be_empty():
    assert sorted(us.MixtureSampler([[7, 8], [], range(3)])) == [0, 1, 2, 3, 4]
    assert list(us.MixtureSampler([0, 0], [1, 1])) == list(us.MixtureSampler([])) == []


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([3, 4], [1]), {}, "each of the 2 sources, got 1"),
        (([3, 4], [1, -1]), {}, r"weights\[1\] must be finite and not negative"),
        (([3, 4], [1, np.nan]), {}, r"weights\[1\] must be finite"),
        (([3, 4], [1, "2"]), {}, r"weights\[1\] must be a number"),
        (([3, 0], [0, 1]), {}, "positive for a source that has rows"),
        (([3, -4], [1, 1]), {}, r"sizes\[1\] must be at least 0"),
        ((7, [1]), {}, "one entry per source"),
        (([3, 4], {0: 1, 1: 2}), {}, "one entry per source"),
        (([3, 4],), {"stop": "last"}, "stop must be one of"),
        (([3, 4],), {"stop": "all", "num_samples": 5}, "conflicts"),
        (([3, 4],), {"temperature": 0}, "temperature must be at least"),
        (([0],), {"num_samples": 5}, "num_samples must be 0"),
        (([10**6, 4], [1e-12, 1]), {}, "pass num_samples"),
        (([2] * 1025,), {"stop": "once"}, "at most 1024 sources"),
    ],
)
def test_bad_mixtures(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        us.MixtureSampler(*arguments, **options)


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pd.Categorical, pl.Series])
def test_classes_are_balanced(column):
    labels = ["B"] * 40 + ["A"] * 20 + ["B"] * 40
    rows = us.ClassBalancedSampler(column(labels), num_samples=10_000).indices()
    assert Counter(labels[row] for row in rows) == {"A": 5000, "B": 5000}
    assert_used_up_before_repeats([row for row in rows if labels[row] == "A"], 20)


def test_class_weights_and_integer_labels():
    labels = torch.tensor([-5, 10**12, 3, 3, 3, 3])
    sampler = us.ClassBalancedSampler(labels, weights={-5: 2, 3: 1, 10**12: 0})
    assert sampler.classes == [-5, 3, 10**12]
    assert Counter(labels[list(sampler)].tolist()) == {-5: 4, 3: 2}


def test_a_rare_group_is_in_every_batch():
    labels = np.repeat([0, 1, 2], [2, 10, 10])
    for batches in (
        us.PKSampler(labels, 3, 2),
        us.ClassBalancedSampler(labels).batch(6, drop_last=True),
    ):
        assert {tuple(np.bincount(labels[batch])) for batch in batches} == {(2, 2, 2)}


@given(st.lists(st.integers(1, 20), min_size=1, max_size=9), st.integers(1, 5), st.data())
def test_every_rank_gets_whole_p_by_k_batches(counts, k, data):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    p, ranks = data.draw(st.integers(1, len(counts))), data.draw(st.integers(1, 5))
    sampler = us.PKSampler(labels, p, k)
    for rank in range(ranks):
        batches = list(
            us.Loader(range(len(labels)), batch_sampler=sampler, num_replicas=ranks, rank=rank)
        )
        assert len(batches) == -(-len(sampler) // ranks)
        for batch in batches:
            groups = batch.reshape(p, k)
            assert (labels[groups] == labels[groups[:, :1]]).all()
            assert len(set(labels[batch])) == p
            assert all(len(set(group)) == min(k, counts[labels[group[0]]]) for group in groups)


def test_pk_steps_are_evened_with_fresh_batches():
    labels = np.arange(600) % 6
    shards = [
        us.PKSampler(labels, 2, 5, num_batches=4).shard(3, r, uneven="exact") for r in range(3)
    ]
    steps = zip(*map(items, shards), strict=True)
    assert [b for step in steps for b in step] == items(us.PKSampler(labels, 2, 5, num_batches=6))


def test_a_pk_epoch_over_even_classes_has_each_row_once():
    assert sorted(us.PKSampler(np.arange(600) % 6, 2, 5).indices()) == list(range(600))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: us.ClassBalancedSampler([1, "a"]), "one type"),
        (lambda: us.ClassBalancedSampler(pd.Series(["a", None])), "none missing"),
        (lambda: us.ClassBalancedSampler([1.0, np.nan]), "none missing"),
        (lambda: us.ClassBalancedSampler(np.eye(3)), "labels must be flat"),
        (lambda: us.ClassBalancedSampler("abc"), "labels must be flat"),
        (lambda: us.ClassBalancedSampler([0, 1], weights=[1, 2]), "dict from label"),
        (lambda: us.ClassBalancedSampler([0, 1], weights={0: 1}), r"lacks \[1\]"),
        (lambda: us.PKSampler([0, 1], 3, 1), "at most the 2 classes"),
        (lambda: us.PKSampler([0, 1], 2, 0), "rows_per_class must be at least 1"),
    ],
)
def test_bad_labels(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
