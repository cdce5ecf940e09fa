"""Loading groups ahead on threads, for as long as the cache has room."""

import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from unisample.datasets.chunks.cutting import Piece
from unisample.datasets.chunks.groups import Groups, Schedule
from unisample.datasets.chunks.plan import Run
from unisample.datasets.sources.gather import gatherer
from unisample.trees import columns
from unisample.workers.base import WorkerPayload
from unisample.workers.pool import WorkerConfig, WorkerPool
from unisample.workers.prefetch import Prefetcher

Loaded = tuple[Run, Piece | Exception]
Turn = AbstractContextManager[Any]
"""Held while the reader is asked for a group."""
ANY_TIME: Turn = nullcontext()

_QUEUED = 64  # groups that may wait in the cache, however small they are


class _Cache:
    """Holds loads back while `capacity` rows wait. A group's size is known once it is read."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._changed = threading.Condition()
        self._waiting: dict[int, int] = {}  # the rows of each group that is loaded and not taken
        self._due, self._closed = 0, False

    def load(self, read: Callable[[Run], Piece], task: tuple[int, Run]) -> Loaded | None:
        number, run = task
        with self._changed:
            self._changed.wait_for(partial(self._may_load, number))
            if self._closed:
                return None
        result: Piece | Exception
        try:
            result = read(run)
            rows = max(len(result.order), 1)
        except Exception as error:  # read no further until the consumer has seen it
            result, rows = error, self._capacity
        with self._changed:
            self._waiting[number] = rows
        return run, result

    def take(self) -> None:
        with self._changed:
            del self._waiting[self._due]
            self._due += 1
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _may_load(self, number: int) -> bool:
        return self._closed or number == self._due or sum(self._waiting.values()) < self._capacity


class Preloader:
    """Each run with its piece or its error, in order. Loading starts at once."""

    def __init__(
        self, runs: Iterable[Run], read: Callable[[Run], Piece], threads: int, capacity: int
    ) -> None:
        self._cache, pool = _Cache(capacity), WorkerPool()
        payload = WorkerPayload(partial(self._cache.load, read), release=self._cache.close)
        group = pool.start(WorkerConfig(threads, "threads"), payload)
        self._results = Prefetcher(pool, group, enumerate(runs), threads + _QUEUED)

    def __iter__(self) -> Generator[Loaded, None, None]:
        for loaded in self._results:
            self._cache.take()
            yield loaded
            del loaded  # or it would stay in memory while the next is awaited

    def close(self) -> None:
        """Wait for the groups that are being read, as the reader may be reset next."""
        self._results.close(grace=None)


def preload(
    groups: Groups,
    epoch: int,
    schedule: Schedule,
    runs: Iterable[Run],
    batch_size: int,
    preloading: tuple[int, int],
    turn: Turn = ANY_TIME,
) -> Preloader:
    """`preloading` is the number of threads, and of the rows that may wait."""
    return Preloader(runs, partial(load, groups, epoch, schedule, batch_size, turn), *preloading)


def load(
    groups: Groups, epoch: int, schedule: Schedule, batch_size: int, turn: Turn, run: Run
) -> Piece:
    with turn:
        arrays, order = groups.load(epoch, run.group, schedule[run.group])
    places = range(len(order))[run.part] if isinstance(run.part, slice) else run.part
    stacked = all(array.dtype.kind != "O" for _, array in columns(arrays))
    return Piece(gatherer(arrays, batch_size), stacked, order[run.part], places)
