"""Planning an epoch of variable-length rows or of a mixture, against transformers and Grain."""

from collections.abc import Callable, Iterator

import grain
import numpy as np
from transformers.trainer_pt_utils import LengthGroupedSampler

import unisample as us
from benchmarks.timing import Result, best, drain, growth, race

N = 1_000_000
BUDGET, CAPACITY = 8192, 2048
GRAIN_ROWS = 20_000  # Grain works row by row, so its rate does not depend on the size
BINS = 128


def cases() -> Iterator[Result]:
    lengths = _lengths(N)
    listed = lengths.tolist()  # the form that transformers is fastest with
    batches = list(us.TokenBudgetSampler(lengths, BUDGET))
    size = round(N / len(batches))
    grouped = LengthGroupedSampler(size, lengths=listed)
    theirs = np.split(np.fromiter(grouped, np.int64), range(size, N, size))
    yield _share(
        "Real tokens under a budget of 8,192, 1M log-normal lengths",
        _real(lengths, batches),
        f"LengthGroupedSampler, {size} rows",
        _real(lengths, theirs),
    )
    some = lengths[:GRAIN_ROWS]
    rows = grain.MapDataset.source([{"x": np.ones(length, np.int32)} for length in some])
    packers = {
        f"Grain {name}, {BINS} bins": getattr(grain.experimental, f"{name}PackIterDataset")(
            rows.to_iter_dataset(grain.ReadOptions(0, 0)),
            length_struct={"x": CAPACITY},
            num_packing_bins=BINS,
        )
        for name in ("FirstFit", "BestFit")
    }
    fills = {name: some.sum() / CAPACITY / sum(1 for _ in packs) for name, packs in packers.items()}
    fullest = max(fills, key=fills.__getitem__)
    fill = lengths.sum() / CAPACITY / len(us.PackingSampler(lengths, CAPACITY))
    yield _share("Fill when packing them to 2,048", fill, fullest, fills[fullest])

    for work, make in (
        ("Token-budget batches", lambda: us.TokenBudgetSampler(lengths, BUDGET)),
        ("The same from a list", lambda: us.TokenBudgetSampler(listed, BUDGET)),
        ("Bucketed batches", lambda: us.BucketSampler(lengths, size)),
    ):
        yield race(
            f"{work}, 1M, set-up included",
            lambda make=make: drain(make()),
            N,
            "LengthGroupedSampler",
            lambda: drain(grouped),
            2,
        )

    times = best(*(lambda packs=packs: drain(packs) for packs in packers.values()), repeats=1)
    quickest = list(packers)[times.index(min(times))]
    peer = quickest, lambda: drain(packers[quickest]), 2
    plan = _epoch(us.PackingSampler, lengths, CAPACITY)
    yield race(
        "Packing plan, 1M, set-up included", plan, N, *peer, peer_items=GRAIN_ROWS, repeats=3
    )
    # Grain cannot plan without also copying the tokens, so this row has us do both as well.
    data = list(rows)

    def packed() -> None:
        sampler = us.PackingSampler(some, CAPACITY, packs=8)
        drain(us.Loader(data, batch_sampler=sampler, batchify=us.Pack(CAPACITY, packs=8)))

    yield race("Packing with tokens, segments and positions", packed, GRAIN_ROWS, *peer, repeats=3)

    for count in (2, 100):
        yield _mixture(count)
    for name, make, limit in (
        ("Token-budget", us.TokenBudgetSampler, BUDGET),
        ("Packing", us.PackingSampler, CAPACITY),
    ):
        yield _growth(name, *(_epoch(make, _lengths(n), limit) for n in (N, 10 * N)))
    yield _growth(
        "Mixture", *(_epoch(us.MixtureSampler, [n // 4, n // 4 * 3]) for n in (N, 10 * N))
    )


def _lengths(count: int) -> np.ndarray:
    """A median of 245 tokens, cut to the capacity."""
    return np.random.default_rng(0).lognormal(5.5, 0.9, count).clip(1, CAPACITY).astype(np.int64)


def _epoch(make: Callable[..., object], *arguments: object) -> Callable[[], None]:
    return lambda: drain(make(*arguments))


def _real(lengths: np.ndarray, batches: list[np.ndarray]) -> float:
    return lengths.sum() / sum(len(batch) * lengths[batch].max() for batch in batches)


def _share(work: str, ours: float, peer: str, theirs: float) -> Result:
    return Result(work, f"{ours:.2%}", peer, f"{theirs:.2%}", "", "99%", bool(ours >= 0.99))


def _mixture(count: int) -> Result:
    """Ours also shuffles each source. Grain is spared that, as it would take most of its time."""
    weights = list(range(1, count + 1))
    mixed = grain.MapDataset.mix([grain.MapDataset.range(N)] * count, weights)
    return race(
        f"Mixture of {count} sources, 1M, set-up included",
        lambda: drain(us.MixtureSampler([N] * count, weights, num_samples=N)),
        N,
        "Grain mix, unshuffled",
        lambda: drain(map(mixed.__getitem__, range(GRAIN_ROWS))),
        2,
        peer_items=GRAIN_ROWS,
        repeats=3,
    )


def _growth(name: str, small: Callable[[], None], large: Callable[[], None]) -> Result:
    return growth(f"{name} plan for 10M rows", large, "1M rows", small, N)
