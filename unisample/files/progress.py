"""Working through many files on threads, with a progress bar if it takes a while."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 8  # they mostly wait for storage
_QUIET_SECONDS = 2.0


def each_file(work: Callable[[T], R], files: Sequence[T], doing: str | None = None) -> list[R]:
    """`work` of each, in order. The first error ends it. There is a bar only with `doing`."""
    if len(files) == 1 and doing is None:
        return [work(files[0])]
    pool = ThreadPoolExecutor(_THREADS, "unisample")
    try:
        futures = [pool.submit(work, file) for file in files]
        if doing is None or not wait(futures, _QUIET_SECONDS, FIRST_EXCEPTION).not_done:
            return [future.result() for future in futures]
        from tqdm import tqdm  # only now, as it is slow to import

        class Bar(tqdm):  # type: ignore[type-arg]
            monitor_interval = 0  # else it leaves a thread behind, and workers could not fork

        with Bar(futures, doing, unit="file", leave=False, smoothing=0) as bar:
            return [future.result() for future in bar]
    finally:
        pool.shutdown(cancel_futures=True)
