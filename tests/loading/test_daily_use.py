"""`map`, `stats`, `repr`, progress bars, longer runs, and other loaders' keywords."""

import io

import numpy as np
import pandas as pd
import pytest
import torch
from tqdm import tqdm

import unisample as us
from tests.chunks import Numbers, SizedNumbers
from tests.reading import flat, items, plain, real_rows, saved

DATA = us.ArrayDataset(image=np.ones((1000, 3, 4), "f4"), label=np.arange(1000))


@pytest.mark.parametrize("options", [{}, {"num_workers": 2, "workers": "fork"}])
@pytest.mark.parametrize("chunked", [False, True])
def test_map_changes_finished_batches(options, chunked, backend):
    data = us.ChunkDataset(SizedNumbers([2, 3]), 2, shuffle=False) if chunked else range(5)
    loader = us.Loader(data, 2, last_batch="pad", backend=backend, **options)
    mapped = loader.map(lambda x: {"x": x, "twice": np.tile(x, 2)}).map(lambda b: b["twice"][1:3])
    assert items(mapped)[:2] == [[[1, 0], [True, True]], [[3, 2], [True, True]]]
    assert type(mapped.peek()[0]) is type(loader.peek()[0])
    assert (mapped.epoch, loader.epoch) == (1, 0)


def test_a_mapped_loader_resumes_and_owns_its_batches():
    buffer = np.zeros(2, int)
    loader = us.Loader(range(8), 2, shuffle=True)
    expected = items(us.Loader(range(8), 2, shuffle=True))
    items(loader.steps(1))
    mapped = loader.map(lambda x: (np.add(x, 0, out=buffer), x, x))
    batches = list(mapped.steps(3))
    assert plain(batches) == [[batch] * 3 for batch in expected[1:]]
    assert not np.shares_memory(batches[0][1], batches[0][2])
    with pytest.raises(TypeError, match="must return the batch"):
        loader.map(lambda batch: None).peek()


@pytest.mark.parametrize("last_batch", ["short", "pad", "drop"])
@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("kind", ["rows", "chunks", "budget"])
def test_stats_count_the_real_rows_received(last_batch, ranks, kind):
    for rank in range(ranks):
        data, options = range(23), {"batch_size": 4}
        if kind == "chunks":
            data = us.ChunkDataset(SizedNumbers([9, 14]), 4)
        if kind == "budget":
            options = {"batch_sampler": us.TokenBudgetSampler([1, 2, 3] * 7 + [1, 1], 6)}
        loader = us.Loader(data, last_batch=last_batch, num_replicas=ranks, rank=rank, **options)
        loader.peek()
        assert loader.stats() == us.LoaderStats(0, 0, 0, 0.0, 0.0)
        seen = []
        for step in loader.steps(9):
            seen.append(plain(step))
            rows = len(real_rows([seen], last_batch == "pad"))
            assert (loader.stats().batches, loader.stats().rows) == (len(seen), rows)


def test_stats_tell_waiting_from_working(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("unisample.loading.stats.perf_counter", lambda: clock[0])

    def spend(seconds):
        clock[0] += seconds
        return 0

    loader = us.Loader(us.wrap(range(4)).map(lambda _: spend(3)), 1)
    for _ in range(2):
        for _ in loader:
            spend(1)
        spend(100)  # between epochs
    assert (loader.stats().wait_seconds, loader.stats().wait_share) == (24, 0.75)


def test_reprs(tmp_path):
    columns = "1,000 rows (image: float32[3, 4], label: int64)"
    assert repr(DATA) == f"<ArrayDataset of {columns}>"
    loader = us.Loader(DATA, 64, num_replicas=2, rank=1, backend="torch")
    items(loader.steps(11))
    facts = "8 batches of 64, epoch 1, step 3, rank 1 of 2, to torch"
    assert repr(loader) == f"<Loader of {facts}, over <ArrayDataset of {columns}>>"
    resumed = us.Loader(DATA, 128)
    resumed.load_state_dict(saved(loader))
    assert "8 batches of 128, epoch 1, step 3, to numpy" in repr(resumed)

    rows = us.wrap(["a"]).random_map(lambda s, rng: {"s": s, "x": (torch.rand(2), [1, 2, 3])})
    before = torch.get_rng_state()
    assert repr(rows) == "<View of 1 row (s: str, x.0: float32[2], x.1: list of 3)>"
    assert torch.equal(before, torch.get_rng_state())
    assert "raises ZeroDivisionError" in repr(us.Loader(us.wrap([0]).map(lambda n: 1 / n), 1))

    pd.DataFrame({"id": range(6), "text": "a"}).to_parquet(tmp_path / "a.parquet", row_group_size=4)
    reader = us.ParquetReader(tmp_path)
    assert repr(reader).startswith(
        "<ParquetReader of 6 rows in 2 chunks of 1 file (id: int64, text"
    )
    assert repr(us.ChunkDataset(reader, 4)) == (
        f"<ChunkDataset of 6 rows in batches of 4, epoch 0, step 0, from {reader!r}>"
    )
    assert "an unknown number of batches" in repr(us.Loader(us.ChunkDataset(Numbers([3]), 2)))


@pytest.mark.parametrize(
    ("bar", "ends"),
    [
        (lambda loader, file: loader.progress(file=file), "10/10"),
        (lambda loader, file: tqdm(iter(loader), file=file), "6/6"),
    ],
)
def test_a_resumed_epochs_progress_bar_ends_at_100_percent(bar, ends):
    first, loader, file = us.Loader(range(20), 2), us.Loader(range(20), 2), io.StringIO()
    items(first.steps(4))
    loader.load_state_dict(saved(first))
    assert len(items(bar(loader, file))) == 6
    last = file.getvalue().split("\r")[-1]
    assert ("100%" in last, ends in last, len(loader)) == (True, True, 10)
    assert len(items(bar(us.Loader(us.ChunkDataset(Numbers([3]), 2)), file))) == 2


LONGER = {
    "sequential": lambda n: us.SequentialSampler(50, num_samples=n),
    "random": lambda n: us.RandomSampler(12, num_samples=n),
    "replacement": lambda n: us.RandomSampler(12, num_samples=n, replacement=True),
    "weighted": lambda n: us.WeightedRandomSampler(range(12), n),
    "distinct": lambda n: us.WeightedRandomSampler(range(50), n, replacement=False),
    "mixture": lambda n: us.MixtureSampler([3, 9, 5], [1, 2, 4], num_samples=n),
    "balanced": lambda n: us.ClassBalancedSampler([0] * 9 + [1] * 3, num_samples=n),
}


@pytest.mark.parametrize("sampler", LONGER.values(), ids=LONGER)
@pytest.mark.parametrize("steps", [0, 2, 5])
def test_a_run_is_extended_from_its_checkpoint(sampler, steps):
    def loader(count):
        order = sampler(count)
        return us.Loader(range(order.size), 4, sampler=order)

    short, longer = loader(18), loader(41)
    seen = items(short.steps(steps))
    longer.load_state_dict(saved(short))
    assert flat(seen + items(longer)) == flat(items(loader(41)))
    with pytest.raises(ValueError, match="num_samples is 18 in the state and 17 here"):
        loader(17).load_state_dict(saved(short))
    items(short.steps(6))
    with pytest.raises(ValueError, match="earlier epochs were shorter"):
        loader(41).load_state_dict(saved(short))


def test_only_a_run_with_the_same_order_is_extended():
    whole, longer = (
        us.MixtureSampler([3, 9], [1, 1]),
        us.MixtureSampler([3, 9], [1, 1], num_samples=40),
    )
    seen = list(whole)
    longer.load_state_dict(saved(whole))
    assert seen + list(longer) == list(us.MixtureSampler([3, 9], [1, 1], num_samples=40))
    for first, second in [
        (us.MixtureSampler([3, 9], [1, 1], stop="once"), longer),
        (us.RandomSampler(9, seed=1), us.RandomSampler(9, seed=2, num_samples=20)),
    ]:
        with pytest.raises(ValueError, match="another sampler"):
            second.load_state_dict(saved(first))


@pytest.mark.parametrize(
    ("keyword", "ours"),
    [
        ("collate_fn", "batchify="),
        ("drop_last", 'last_batch="drop"'),
        ("pin_memory", "device="),
        ("drop_remainder", 'last_batch="drop"'),
        ("num_parallel_workers", "num_workers="),
        ("num_shards", "num_replicas="),
        ("shard_id", "rank="),
        ("shufle", "shuffle="),
    ],
)
def test_another_loaders_keyword_gets_our_spelling(keyword, ours):
    with pytest.raises(TypeError, match=f"no argument '{keyword}': .*{ours}"):
        DATA.get_data(4, **{keyword: True})


def test_a_foreign_sampler_is_sent_to_the_dialect():
    with pytest.raises(TypeError, match=r"unisample\.dialects\.torch\.DataLoader"):
        us.Loader(DATA, 4, sampler=torch.utils.data.RandomSampler(DATA))
