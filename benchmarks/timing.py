"""Timing a case beside its peers, and printing the result."""

import gc
import importlib
import math
import multiprocessing
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any


@dataclass
class Result:
    """One row of the report. `met` is None where the row has no target."""

    work: str
    ours: str
    peer: str
    theirs: str
    ratio: str
    target: str = ""
    met: bool | None = None


def drain(items: Iterable[Any], count: int | None = None) -> None:
    deque(islice(items, count), maxlen=0)


def epochs_of(items: Iterable[Any], epochs: int = 1) -> Callable[[], None]:
    return lambda: drain(map(drain, [items] * epochs))


def best(*runs: Callable[[], object], repeats: int = 5) -> list[float]:
    """Each run's shortest time in seconds. The runs take turns, so they meet the same noise."""
    times = [float("inf")] * len(runs)
    for _ in range(repeats):
        for number, run in enumerate(runs):
            gc.collect()
            start = time.perf_counter()
            run()
            times[number] = min(times[number], time.perf_counter() - start)
    return times


def rate(items: float, seconds: float) -> str:
    per_second = items / seconds
    if per_second >= 1e6:
        return f"{per_second / 1e6:.1f}M/s"
    return f"{per_second / 1e3:.1f}k/s" if per_second >= 1e3 else f"{per_second:.0f}/s"


def race(
    work: str,
    ours: Callable[[], object],
    items: int,
    peer: str,
    theirs: Callable[[], object],
    target: float | None = None,
    *,
    peer_items: int | None = None,
    repeats: int = 5,
) -> Result:
    """Our rate over the peer's. A slow peer may be given fewer items."""
    peer_items = peer_items or items
    our_time, their_time = best(ours, theirs, repeats=repeats)
    ratio = (items / our_time) / (peer_items / their_time)
    return Result(
        work,
        rate(items, our_time),
        peer,
        rate(peer_items, their_time),
        f"{ratio:.2f}x" if ratio < 10 else f"{ratio:.0f}x",
        "" if target is None else f"{target:.3g}x",
        None if target is None else ratio >= target,
    )


def growth(
    work: str, large: Callable[[], object], peer: str, small: Callable[[], object], size: int
) -> Result:
    """The time for ten times `size` items, over that for `size`."""
    first, second = best(small, large, repeats=3)
    allowed = 10 * math.log(10 * size) / math.log(size)
    figures = f"{second * 1e3:.0f} ms", peer, f"{first * 1e3:.0f} ms", f"{second / first:.1f}x"
    return Result(work, *figures, f"at most {allowed:.1f}x (n log n)", second / first <= allowed)


def run_group(group: str) -> list[Result]:
    multiprocessing.set_start_method(None, force=True)  # so that the peers' workers fork
    warnings.filterwarnings("ignore", ".*(os.fork|set_vital)")  # from the peers
    return list(importlib.import_module(f"benchmarks.{group}").cases())


HEADER = "| Work | unisample | Peer | Peer's figure | Ratio | Target |\n|---|--:|---|--:|--:|---|"


def line(result: Result) -> str:
    target = result.target + (" (missed)" if result.met is False else "")
    cells = result.work, result.ours, result.peer, result.theirs, result.ratio, target
    return f"| {' | '.join(cells)} |"
