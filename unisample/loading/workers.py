"""Running a pass's tasks: on threads or on processes, always in order."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from unisample.arguments import choice, integer, show
from unisample.datasets.fetcher import Reader, Task
from unisample.loading.pools import Pool, ProcessPool, ThreadPool
from unisample.trees import Tree


class Workers:
    """Owns the pool. It lasts from one whole pass to the next, and ends with a pass cut short."""

    def __init__(
        self, reader: Reader, count: int, kind: str, executor: Executor | None, prefetch: int | None
    ) -> None:
        self._reader, self._executor = reader, executor
        self._count = integer("num_workers", count, maximum=1024)
        self._kind = choice("workers", kind, ("processes", "threads"))
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor, got {show(executor)}")
        if executor is not None and self._count:
            raise ValueError(f"num_workers={count} conflicts with executor=; give one of them")
        self.active = executor is not None or self._count > 0
        if prefetch is not None and not self.active:
            raise ValueError(f"prefetch={prefetch} needs num_workers or an executor to read ahead")
        width = self._count or getattr(executor, "_max_workers", 2)
        self._prefetch = (
            2 * width if prefetch is None else integer("prefetch", prefetch, maximum=2**16)
        )
        self._idle: list[Pool] = []
        self._busy: set[Pool] = set()

    def run(self, tasks: Iterator[Task]) -> Generator[Tree, None, None]:
        """Each task's batch. An error in making a task waits its turn."""
        due = _next(tasks)
        if due is None:
            return
        pool = self._pool()
        self._busy.add(pool)
        pending: deque[Future[Any]] = deque()
        try:
            while due is not None or pending:
                if pool not in self._busy:
                    raise ValueError("the Loader was closed during this pass; start a new one")
                while due is not None and len(pending) <= self._prefetch:
                    pending.append(pool.submit(due))
                    due = _next(tasks)
                batch = pool.receive(pending[0])
                pending.popleft()
                if due is None and not pending:  # now, as some loops stop at `len` and ask no more
                    self._busy.discard(pool)
                    self._stop(self._idle)
                    self._idle.append(pool)
                yield batch
        finally:
            if due is not None or pending:
                self._busy.discard(pool)
                pool.stop(pending)

    def close(self) -> None:
        self._stop(self._idle)
        self._stop(self._busy)

    @staticmethod
    def _stop(pools: list[Pool] | set[Pool]) -> None:
        while pools:
            pools.pop().stop()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": [], "_busy": set()}

    def _pool(self) -> Pool:
        """The last pass's pool, unless its copy of the dataset is out of date."""
        if self._idle and self._idle[-1].is_current():
            return self._idle.pop()
        self._stop(self._idle)
        if isinstance(self._executor, ThreadPoolExecutor) or (
            self._executor is None and self._kind == "threads"
        ):
            return ThreadPool(self._reader, self._count, self._executor)
        return ProcessPool(self._reader, self._count, self._executor, self._prefetch + 1)


def _next(tasks: Iterator[Task]) -> Task | Exception | None:
    try:
        return next(tasks, None)
    except Exception as error:
        return error
