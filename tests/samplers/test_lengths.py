"""Batches by length: token budgets, buckets and packing."""

from itertools import combinations

import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mindspore import dataset as ds

import unisample as us
from tests.reading import flat, items
from unisample.adapters import jax as us_jax
from unisample.adapters import mindspore as us_mindspore
from unisample.adapters import torch as us_torch

LENGTHS = st.lists(st.integers(0, 40), max_size=80).map(lambda values: np.array(values, np.int64))


def lognormal(size, longest=2048, median=250):
    values = np.random.default_rng(0).lognormal(np.log(median), 0.9, size)
    return np.clip(values, 1, longest).astype(np.int64)


def padded(lengths, batches):
    return np.array([len(batch) * lengths[batch].max() for batch in batches])


def texts(lengths):
    """Row r holds r + 1 throughout, so that a token tells its row."""
    return [np.full(length, row + 1, np.int32) for row, length in enumerate(lengths)]


def shards(sampler, ranks):
    """Each rank's exact shard, or none where a clear error says that it cannot be had."""
    try:
        return [list(sampler.shard(ranks, rank, uneven="exact")) for rank in range(ranks)]
    except ValueError as error:
        if "'pad'" not in str(error):
            raise
        return []


def test_ranks_have_equal_steps_and_a_true_len():
    lengths = np.array([8, 8, 8, 2, 2, 2, 2])
    ranks = [us.TokenBudgetSampler(lengths, 8).shard(2, rank, uneven="exact") for rank in range(2)]
    for _ in range(5):
        assert list(map(len, ranks)) == [2, 2]
        first, second = map(items, ranks)
        assert len(first) == len(second) == 2
        assert sorted(flat(first + second)) == list(range(7))
        assert padded(lengths, first + second).max() <= 8


@given(
    LENGTHS,
    st.integers(40, 200),
    st.integers(1, 3),
    st.sampled_from([None, 1, 3, [5, 40]]),
    st.integers(1, 5),
)
def test_the_budget_holds_on_every_rank(lengths, budget, multiple, boundaries, ranks):
    budget *= multiple
    options = {"multiple_of": multiple, "boundaries": boundaries, "max_batch_size": 9}
    sampler = us.TokenBudgetSampler(lengths, budget, **options)
    if steps := shards(sampler, ranks):
        assert len(set(map(len, steps))) == 1
        assert sorted(flat(items(steps))) == list(range(len(lengths)))
        assert all(len(b) * lengths[b].max() <= budget for own in steps for b in own)
    pad = us.Pad(length=sampler.boundaries)
    options = {"num_replicas": ranks, "rank": ranks - 1, "last_batch": "pad", "batchify": pad}
    for batch, mask in us.Loader(texts(lengths), batch_sampler=sampler, **options):
        assert batch.size <= budget
        assert len(batch) == len(mask) <= 9
        assert len(batch) % multiple == 0


def test_a_million_rows_waste_under_one_percent():
    lengths = lognormal(10**6)
    batches = list(us.TokenBudgetSampler(lengths, 8192))
    sizes = np.array(list(map(len, batches)))
    longest = np.maximum.reduceat(lengths[np.concatenate(batches)], np.cumsum(sizes) - sizes)
    assert (sizes * longest).max() <= 8192
    assert lengths.sum() / (sizes * longest).sum() > 0.99
    assert lengths.sum() / (len(us.PackingSampler(lengths, 2048)) * 2048) > 0.99


@pytest.mark.parametrize("lengths", [lognormal(2000), np.arange(1, 2001), np.full(2000, 100)])
@pytest.mark.parametrize(("kind", "size"), [(us.TokenBudgetSampler, 8192), (us.BucketSampler, 8)])
def test_members_change_each_epoch(lengths, kind, size):
    sampler = kind(lengths, size)
    first, second = ({frozenset(batch.tolist()) for batch in sampler} for _ in range(2))
    assert len(first & second) < 0.1 * len(first)


def test_a_few_long_rows_do_not_shrink_the_others_batches():
    assert len(us.TokenBudgetSampler([4097] + [4096] * 1000, 8192)) == 501
    assert len(us.TokenBudgetSampler([8] + [7] * 800, 56)) == 101


@pytest.mark.parametrize("ranks", [2, 4, 8])
@pytest.mark.parametrize(("kind", "size"), [(us.TokenBudgetSampler, 8192), (us.BucketSampler, 16)])
def test_the_ranks_of_a_step_get_like_work(kind, size, ranks):
    lengths = lognormal(20_000)
    work = np.array([padded(lengths, own) for own in shards(kind(lengths, size), ranks)])
    assert work.mean() / work.max(0).mean() > 0.97


def test_batches_come_in_no_order_of_length():
    lengths = lognormal(50_000)
    for run in (1, 8):
        longest = [lengths[b].max() for b in us.BucketSampler(lengths, 8, balanced_ranks=run)]
        assert abs(np.corrcoef(longest[:-run], longest[run:])[0, 1]) < 0.1


def test_buckets_have_one_size_and_drop_other_rows_each_epoch():
    lengths = np.arange(103)
    sampler = us.BucketSampler(lengths, 10)
    assert list(map(len, sampler)) == [10] * 10 + [3]
    loader = us.Loader(range(103), batch_sampler=sampler, last_batch="drop")
    epochs = [flat(items(loader)) for _ in range(4)]
    assert (set(map(len, epochs)), len(set(flat(epochs)))) == ({100}, 103)


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
@pytest.mark.parametrize(("last_batch", "most"), [("pad", 4), ("drop", 4), ("short", 9)])
@pytest.mark.parametrize(("kind", "size"), [(us.TokenBudgetSampler, 256), (us.BucketSampler, 6)])
def test_boundaries_bound_the_shapes_over_all_epochs(kind, size, last_batch, most, ranks):
    lengths = lognormal(301, 64, 12)
    sampler = kind(lengths, size, boundaries=4)
    options = {"batchify": us.Pad(length=sampler.boundaries), "last_batch": last_batch}
    for rank in range(ranks):
        loader = us.Loader(
            texts(lengths), batch_sampler=sampler, num_replicas=ranks, rank=rank, **options
        )
        steps = [step for _ in range(6) for step in loader]
        assert len({(step[0] if last_batch == "pad" else step).shape for step in steps}) <= most


def test_a_split_that_would_add_shapes_is_refused():
    with pytest.raises(ValueError, match=r"more shapes.*'pad'.*'drop'"):
        us.BucketSampler([3] * 18, 2, boundaries=[4]).shard(8, 0, uneven="exact")


@given(LENGTHS.filter(len), st.integers(1, 3))
def test_chosen_boundaries_pad_least(lengths, number):
    def cost(boundaries):
        return np.array(boundaries)[np.searchsorted(boundaries, lengths)].sum()

    lengths = np.maximum(lengths // 3, 1)
    *lower, top = sorted(set(lengths.tolist()))
    best = min(cost([*some, top]) for n in range(number) for some in combinations(lower, n))
    chosen = us.BucketSampler(lengths, 2, boundaries=number).boundaries
    assert len(chosen) <= number
    assert cost(chosen) == best


def test_packing_keeps_the_order_on_request():
    assert items(us.PackingSampler([6, 5, 4, 5], 10, keep_order=True)) == [[0], [1, 2], [3]]
    assert set(map(frozenset, items(us.PackingSampler([6, 5, 4, 5], 10)))) == {
        frozenset({0, 2}),
        frozenset({1, 3}),
    }


@given(LENGTHS, st.integers(40, 100))
def test_packs_are_those_of_best_fit_row_by_row(lengths, capacity):
    fills = []
    for length in sorted(lengths.tolist(), reverse=True):
        fitting = [fill for fill in fills if fill + length <= capacity]
        if fitting:
            fills[fills.index(max(fitting))] += length
        else:
            fills.append(length)
    packs = items(us.PackingSampler(lengths, capacity))
    assert sorted(lengths[pack].sum() for pack in packs) == sorted(fills)
    assert sorted(flat(packs)) == list(range(len(lengths)))


@pytest.mark.parametrize("capacity", [10**7, 2**63 - 1])
def test_packing_very_many_lengths(capacity):
    lengths = lognormal(40_000, 10**7, 10**5)
    packs = list(us.PackingSampler(lengths, capacity))
    assert max(lengths[pack].sum() for pack in packs) <= capacity
    assert len(packs) <= 1.01 * lengths.sum() / capacity + 1
    assert sorted(np.concatenate(packs)) == list(range(40_000))


@given(LENGTHS, st.integers(1, 4), st.booleans(), st.integers(1, 3))
def test_packed_batches_have_one_shape_and_every_token(lengths, packs, keep_order, ranks):
    sampler = us.PackingSampler(lengths, 50, packs=packs, keep_order=keep_order)
    rows = texts(lengths)
    for batch in (batch for own in shards(sampler, ranks) for batch in own):
        tokens, segments, positions = us.Pack(50, packs=packs, value=-1)([rows[r] for r in batch])
        assert tokens.shape == segments.shape == positions.shape == (packs, 50)
        real = segments > 0
        assert tokens[real].tolist() == flat([rows[r].tolist() for r in batch])
        assert positions[real].tolist() == [at for r in batch for at in range(lengths[r])]
        assert (tokens[~real] == -1).all()
        assert ((np.diff(segments) == 0) == (np.diff(tokens) == 0)).all()


def test_pack_applies_to_each_sequence_column(backend):
    rows = [
        {"x": [1, 2], "y": np.ones((2, 3), "f4"), "n": 5},
        {"x": [3], "y": np.ones((1, 3), "f4"), "n": 6},
    ]
    (batch,) = us.Loader(rows, 2, batchify=us.Pack(2), backend=backend)
    assert items(batch["x"]) == [[[1, 2], [3, 0]], [[1, 1], [1, 0]], [[0, 1], [0, 0]]]
    assert (tuple(batch["y"].tokens.shape), items([batch["n"]])) == ((2, 2, 3), [[5, 6]])


def test_jax_compiles_once_for_packs_on_a_sharding():
    lengths, traces = lognormal(150, 32, 8), []
    sampler = us.PackingSampler(lengths, 32, packs=4)
    loader = us.Loader(texts(lengths), batch_sampler=sampler, batchify=us.Pack(32, packs=4))
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:4], "rows"), jax.P("rows"))

    @jax.jit
    def count(batch):
        traces.append(batch)
        return (batch.segment_ids > 0).sum()

    for _ in range(2):
        assert (
            sum(int(count(b)) for b in us_jax.batches(loader, sharding=sharding)) == lengths.sum()
        )
    assert len(traces) == 1


def test_padded_buckets_fit_a_sharding():
    lengths = lognormal(101, 32, 8)
    sampler = us.TokenBudgetSampler(lengths, 128, boundaries=2, multiple_of=4)
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:4], "rows"), jax.P("rows"))
    options = {"batch_sampler": sampler, "backend": "jax", "device": sharding}
    assert sum(int(m.sum()) for _, m in us.Loader(range(101), last_batch="pad", **options)) == 101
    with pytest.raises(ValueError, match="multiple of 4 rows"):
        us.Loader(range(101), **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda values: us.TokenBudgetSampler(values, 30, boundaries=2),
        lambda values: us.BucketSampler(values, 3),
        lambda values: us.PackingSampler(values, 12, packs=2),
        lambda values: us.PKSampler(values, 2, 2),
        lambda values: us.ClassBalancedSampler(values).batch(4),
        lambda values: us.MixtureSampler([5, len(values) - 5], [1, 2]).batch(4),
    ],
)
def test_every_adapter_gives_the_same_epochs(make):
    def own():
        return make([row * row % 11 for row in range(23)]).shard(2, 1, uneven="exact")

    def passes(iterable):
        return [items(iterable) for _ in range(2)]

    def piped(dataset):
        rows = dataset.create_tuple_iterator(num_epochs=2, output_numpy=True)
        return [[column for (column,) in one] for one in passes(rows)]

    expected, rows = passes(own()), range(23)
    assert (
        passes(torch.utils.data.DataLoader(rows, batch_sampler=us_torch.as_sampler(own())))
        == expected
    )
    assert passes(us_torch.as_dataloader(us.Loader(rows, batch_sampler=own()))) == expected
    assert passes(us.Loader(rows, batch_sampler=own(), backend="jax")) == expected
    assert piped(us_mindspore.as_dataset(us.Loader(rows, batch_sampler=own()))) == expected
    source, sampler = us_mindspore.as_source(rows), us_mindspore.as_sampler(own())
    assert piped(ds.GeneratorDataset(source, ["x"], batch_sampler=sampler)) == expected


def test_packs_pass_through_mindspore_and_workers():
    lengths = lognormal(40, 16, 5)
    options = {
        "batch_sampler": us.PackingSampler(lengths, 16, packs=2),
        "batchify": us.Pack(16, packs=2),
    }
    expected = items(us.Loader(texts(lengths), **options))
    dataset = us_mindspore.as_dataset(us.Loader(texts(lengths), **options))
    assert dataset.get_col_names() == ["tokens", "segment_ids", "positions"]
    assert items(dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)) == expected
    with us.Loader(texts(lengths), num_workers=1, **options) as loader:
        assert items(loader) == expected


@pytest.mark.parametrize("kind", [us.TokenBudgetSampler, us.PackingSampler])
def test_a_row_that_is_too_long(kind):
    with pytest.raises(ValueError, match=r"\(8\), got 9 for row 2 .*too_long='drop'"):
        kind([4, 4, 9], 8)
    assert sorted(kind([9, 4, 4], 8, too_long="drop").indices()) == [1, 2]
    assert sorted(map(sorted, items(kind([4, 9, 4], 8, too_long="keep")))) == [[0, 2], [1]]
    assert list(kind([9], 8, too_long="drop")) == list(kind([], 8)) == []


@pytest.mark.parametrize("row", [list, np.array])
def test_batchifiers_cut_only_on_request(row):
    rows = [row([1, 2, 3, 4, 5]), row([6])]
    assert us.Pack(3, truncate=True)(rows).tokens.tolist() == [[1, 2, 3], [6, 0, 0]]
    assert us.Pad(length=[1, 3], truncate=True)(rows).tolist() == [[1, 2, 3], [6, 0, 0]]
    assert us.Pad(length=[8, 2, 6])(rows).shape == (2, 6)
    for rule in us.Pack(3), us.Pad(length=[1, 3]):
        with pytest.raises(ValueError, match=r"length 5.*truncate=True"):
            rule(rows)
    with pytest.raises(ValueError, match="need 2 packs of 5, above packs=1"):
        us.Pack(5, packs=1)(rows)


@pytest.mark.parametrize(
    "column", [tuple, np.uint8, torch.tensor, jax.numpy.array, pd.Series, pl.Series, pa.array]
)
def test_lengths_of_any_type(column):
    for kind in us.TokenBudgetSampler, us.BucketSampler, us.PackingSampler:
        assert items(kind(column([3, 200, 0, 7]), 250)) == items(kind([3, 200, 0, 7], 250))


def test_huge_limits():
    for kind in us.TokenBudgetSampler, us.PackingSampler:
        assert sorted(*items(kind([0, 5, 2**31], 2**63 - 1))) == [0, 1, 2]
    assert items(us.PackingSampler([0, 5, 2**31], 2**63 - 1, keep_order=True)) == [[0, 1, 2]]


def test_an_epoch_is_planned_once():
    shard = us.PackingSampler(lognormal(500), 2048).shard(3, 0, uneven="exact")
    start = shard.epoch_cursor.upcoming()
    assert shard.plan(start) is shard.plan(start)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: us.TokenBudgetSampler([1.5], 8), "lengths must be int64"),
        (lambda: us.TokenBudgetSampler([-1], 8), "lengths must not be negative"),
        (lambda: us.TokenBudgetSampler([[1, 2], [3]], 8), "lengths must be a flat"),
        (lambda: us.TokenBudgetSampler([1], 0), "max_tokens must be at least 1"),
        (lambda: us.TokenBudgetSampler([5], 8, multiple_of=2), r"multiple_of \(4\), got 5"),
        (lambda: us.TokenBudgetSampler([1], 8, boundaries=[4, 9]), "at most max_tokens"),
        (lambda: us.BucketSampler([1], 8, boundaries=[4, 2]), "ascending"),
        (lambda: us.BucketSampler([5], 8, boundaries=[4]), r"boundaries \(4\), got 5 for row 0"),
        (lambda: us.PackingSampler([1], 8, too_long="cut"), "too_long must be one of"),
        (lambda: us.Pad(truncate=True), "needs a length"),
        (lambda: us.Pad(length=[]), "at least one length"),
        (lambda: us.Pack(0), "capacity must be at least 1"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize("kind", [us.TokenBudgetSampler, us.BucketSampler, us.PackingSampler])
def test_state_of_other_lengths_or_limits_is_refused(kind):
    for other, name in (kind([1, 3, 2], 8), "lengths"), (kind([1, 2, 3], 9), "9 in the state"):
        with pytest.raises(ValueError, match=name):
            kind([1, 2, 3], 8).load_state_dict(other.state_dict())


@pytest.mark.parametrize(
    ("sampler", "name"),
    [
        (us.PackingSampler([1, 2], 8), "lengths"),
        (us.PKSampler([1, 2], 1, 1), "labels"),
        (us.ClassBalancedSampler([1, 2]).batch(2), "labels"),
        (us.MixtureSampler([1, 1]).batch(2), "sizes"),
    ],
)
def test_a_sampler_for_fewer_rows_is_refused(sampler, name):
    with pytest.raises(ValueError, match=f"{name} must cover the dataset's 3 rows, got 2"):
        us.Loader(range(3), batch_sampler=sampler)


def test_info_has_the_indices_of_filled_batches():
    sampler = us.BucketSampler([1, 1, 1, 9], 2, boundaries=2)
    steps = list(us.Loader(range(4), batch_sampler=sampler, last_batch="pad", with_info=True))
    assert [mask.tolist() for _, mask, _ in steps] == [[True, True], [True, False], [True, False]]
    assert all(batch.tolist() == info.indices.tolist() for batch, _, info in steps)
