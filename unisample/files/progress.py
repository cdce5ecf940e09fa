"""Progress bars that show only if the work takes a while, and working through many files."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 8  # they mostly wait for storage
_QUIET_SECONDS, _PATIENCE = 2.0, 0.05


def _bar(items: Iterable[Any] | None, doing: str, **options: Any) -> Any:
    from tqdm.auto import tqdm  # only now, as it is slow to import

    class Bar(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0  # else it leaves a thread behind, and workers could not fork

    return Bar(items, doing, leave=False, **options)


def progress_bar(items: Iterable[T], doing: str, unit: str, **options: Any) -> Iterable[T]:
    """The items, counted as they are taken."""
    counted: Iterable[T] = _bar(items, doing, unit=unit, delay=_QUIET_SECONDS, **options)
    return iter(counted)


def each_file(work: Callable[[T], R], files: Sequence[T], doing: str | None = None) -> list[R]:
    """`work` of each, in order. The first error ends it. There is a bar only with `doing`."""
    if len(files) == 1 and doing is None:
        return [work(files[0])]
    pool = ThreadPoolExecutor(_THREADS, "unisample")
    try:
        futures = [pool.submit(work, file) for file in files]
        if doing is None or not wait(futures, _QUIET_SECONDS, FIRST_EXCEPTION).not_done:
            return [future.result() for future in futures]
        with _bar(futures, doing, unit="file", smoothing=0) as bar:
            return [future.result() for future in bar]
    finally:
        pool.shutdown(cancel_futures=True)


def each_local_file(work: Callable[[T], R], files: Sequence[T], doing: str) -> list[R]:
    """`each_file` for brief work. Threads would fight over the GIL, unless the disk is slow."""
    done: list[R] = []
    start, clock = time.monotonic(), time.thread_time()
    for file in files:
        passed, busy = time.monotonic() - start, time.thread_time() - clock
        if passed >= min(2 * busy + _PATIENCE, _QUIET_SECONDS):
            return done + each_file(work, files[len(done) :], doing)
        done.append(work(file))
    return done


class Meter:
    """Counts bytes from any thread, for work that may be all in one large file."""

    def __init__(self, doing: str, total: int | None) -> None:
        self._doing, self._total, self._done = doing, total, 0
        self._due, self._lock = time.monotonic() + _QUIET_SECONDS, threading.Lock()
        self._bar: Any = None

    def advance(self, size: int) -> None:
        with self._lock:
            self._done += size
            if self._bar is not None:
                self._bar.update(size)
            elif time.monotonic() >= self._due:
                counts = {"total": self._total, "initial": self._done}
                self._bar = _bar(None, self._doing, unit="B", unit_scale=True, **counts)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
