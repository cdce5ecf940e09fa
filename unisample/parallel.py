"""Spreading NumPy work that releases the GIL over the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

_BYTES_PER_THREAD = 1 << 22  # below this, starting a thread costs more than it saves
_MAX_THREADS = 8
LARGE = 2 * _BYTES_PER_THREAD
"""The least work, in bytes, that is ever spread."""


def in_parallel(work: Callable[[slice], object], count: int, nbytes: int) -> None:
    """Call `work` on slices that together cover `range(count)`. No thread outlives the call."""
    threads = min(nbytes // _BYTES_PER_THREAD, count, _MAX_THREADS)
    if threads < 2 or (threads := min(threads, _cores())) < 2:
        work(slice(0, count))
        return
    own, *others = (
        slice(*ends) for ends in pairwise(count * part // threads for part in range(threads + 1))
    )
    with ThreadPoolExecutor(len(others), "unisample") as pool:
        results = pool.map(work, others)
        work(own)
        list(results)


def _cores() -> int:
    """Launchers and our own workers set OMP_NUM_THREADS to say that the cores are shared."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit():
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
