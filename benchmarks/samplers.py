"""Index streams, against torch's samplers."""

import time
import tracemalloc
from collections.abc import Iterator

import numpy as np
from torch.utils import data
from torchdata.stateful_dataloader import StatefulDataLoader

import unisample as us
from benchmarks.timing import Result, best, drain, epochs_of, growth, race
from unisample.adapters.torch import as_sampler
from unisample.samplers.checkpoint.progress import Point, Progress
from unisample.samplers.checkpoint.state import encode

N = 5_000_000


def cases() -> Iterator[Result]:
    rows = range(N)
    shuffled = data.RandomSampler(rows)
    yield race(
        "Shuffled Python ints, 5M",
        lambda: drain(us.RandomSampler(N)),
        N,
        "torch RandomSampler",
        lambda: drain(shuffled),
        4,
    )
    small, large = (us.RandomSampler(size) for size in (10**7, 10**8))
    yield growth("The same, 1e8", epochs_of(large), "1e7", epochs_of(small), 10**7)
    ours, theirs = (epochs_of(api.RandomSampler(range(10)), 5000) for api in (us, data))
    yield race("The same, 10 rows for 5,000 epochs", ours, 50_000, "torch RandomSampler", theirs)
    yield race(
        "Index batches of 256",
        lambda: drain(us.RandomSampler(N).batch(256)),
        N,
        "torch BatchSampler",
        lambda: drain(data.BatchSampler(shuffled, 256, False)),
        10,
    )
    yield race(
        "The same as lists, by `as_sampler`",
        lambda: drain(as_sampler(us.RandomSampler(N).batch(256))),
        N,
        "torch BatchSampler",
        lambda: drain(data.BatchSampler(shuffled, 256, False)),
    )
    yield race(
        "One of 8 shards",
        lambda: drain(us.RandomSampler(N).shard(8, 3, uneven="pad")),
        N // 8,
        "torch DistributedSampler",
        lambda: drain(data.DistributedSampler(rows, 8, 3)),
        10,
    )
    weights = np.random.default_rng(0).lognormal(size=1_000_000)
    yield _weighted("Weighted draws, 1M, set-up included", weights, True, 3)
    yield _weighted("The same without replacement", weights, False, None)
    yield _first_batch(9, 20)
    yield _first_batch(12, 100)
    yield from _resume()
    yield _rank_cost()


def _weighted(work: str, weights: np.ndarray, replacement: bool, target: float | None) -> Result:
    size = len(weights)
    return race(
        work,
        lambda: drain(us.WeightedRandomSampler(weights, size, replacement=replacement)),
        size,
        "torch WeightedRandomSampler",
        lambda: drain(data.WeightedRandomSampler(weights, size, replacement)),
        target,
    )


def _first_batch(digits: int, limit_ms: int) -> Result:
    def run() -> None:
        next(iter(us.RandomSampler(10**digits).batch(256)))

    (seconds,) = best(run)
    tracemalloc.start()
    run()
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    figure, target = f"{seconds * 1e3:.2f} ms, {megabytes:.1f} MB", f"{limit_ms} ms, 64 MB"
    met = seconds * 1e3 < limit_ms and megabytes < 64
    return Result(f"First batch of 1e{digits} items", figure, "", "", "", target, met)


class _Numbers:
    def __init__(self, size: int) -> None:
        self.size = size

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> int:
        return index


def _resume() -> Iterator[Result]:
    def ours(size: int) -> float:
        state = encode(Point(0, Progress(size // 10 * 9)), us.RandomSampler(size).identity(), {})

        def run() -> None:
            loader = us.Loader(_Numbers(size), 256, shuffle=True, backend="torch")
            loader.load_state_dict(state)
            next(iter(loader))

        return best(run)[0]

    seconds = ours(10**9)
    figure = f"{seconds * 1e3:.2f} ms"
    yield Result("Resume at 90% of 1e9 items", figure, "", "", "", "20 ms", seconds < 0.02)

    def stateful() -> StatefulDataLoader:
        return StatefulDataLoader(_Numbers(10**7), 250, shuffle=True, collate_fn=len)

    loader = stateful()
    drain(loader, 36_000)
    state, loader, start = loader.state_dict(), stateful(), time.perf_counter()
    loader.load_state_dict(state)
    next(iter(loader))
    theirs, seconds = time.perf_counter() - start, ours(10**7)
    figures = f"{seconds * 1e3:.2f} ms", "StatefulDataLoader", f"{theirs * 1e3:.0f} ms"
    yield Result("Resume at 90% of 1e7 items", *figures, f"{theirs / seconds:.0f}x")


def _rank_cost() -> Result:
    def rank_of(count: int):
        sampler = us.RandomSampler(5 * 10**9).batch(256)
        return lambda: drain(sampler.shard(count, count - 1, uneven="exact"), 4096)

    one, *many = best(*map(rank_of, (1, 8, 64, 512, 4096)))
    worst, cost = max(many), 1e9 / (4096 * 256)
    figures = f"{worst * cost:.1f} ns", "one rank", f"{one * cost:.1f} ns", f"{worst / one:.2f}x"
    work = "A rank's cost per index, worst of 8 to 4,096 ranks"
    return Result(work, *figures, "at most 1.5x", worst / one <= 1.5)
