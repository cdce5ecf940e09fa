"""Running a pass's tasks: on threads or on processes, always in order."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import islice
from typing import Any

from unisample.arguments import choice, integer, show
from unisample.loading.pools import Pool, ProcessPool, ThreadPool
from unisample.loading.reading import Reader, Task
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

    def run(self, tasks: Iterator[Task], count: int) -> Generator[Tree, None, None]:
        """The batches of `count` tasks."""
        pool = self._idle.pop() if self._idle else self._start()
        pending: deque[Future[Any]] = deque()
        try:
            for left in reversed(range(count)):
                pool.submit(islice(tasks, self._prefetch + 1 - len(pending)), pending)
                batch = pool.receive(pending[0])
                pending.popleft()
                if not left:  # some loops stop at `len` and never ask again
                    self.close()
                    self._idle.append(pool)
                    count = 0
                yield batch
        finally:
            if count:
                pool.stop(pending)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().stop()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}

    def _start(self) -> Pool:
        if isinstance(self._executor, ThreadPoolExecutor) or (
            self._executor is None and self._kind == "threads"
        ):
            return ThreadPool(self._reader, self._count, self._executor)
        return ProcessPool(self._reader, self._count, self._executor, self._prefetch + 1)
