"""The engine: running a pass's tasks on workers, ahead of the consumer."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from itertools import cycle
from typing import Any, Self

from unisample.workers.base import GRACE_SECONDS, PendingTask, WorkerGroup, WorkerTimeout, raising
from unisample.workers.pool import WorkerPool


class WorkerExhausted:
    """A worker's answer once it has nothing more to give. It gets no more of this pass's tasks."""


class Prefetcher(Iterator[Any]):
    """The results of `tasks`, with `depth` of them under way. Tasks go to workers round-robin.

    A task's exception, or one in making it, is raised in its turn; the pass can go on after the
    former. The workers are released with the last result, unless they are `persistent`.
    """

    def __init__(
        self,
        pool: WorkerPool,
        group: WorkerGroup,
        tasks: Iterator[Any],
        depth: int,
        *,
        timeout: float | None = None,
        in_order: bool = True,
        persistent: bool = False,
        first_worker: int = 0,
    ) -> None:
        self._pool, self._group, self._tasks = pool, group, tasks
        self._depth, self._timeout = depth, timeout
        self._in_order, self._persistent = in_order, persistent
        self._turns = cycle([(first_worker + step) % group.size for step in range(group.size)])
        self._active = set(range(group.size))
        self._pending: deque[PendingTask] = deque()
        self._lost = False
        self._submit_up_to(depth)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        while True:
            if self._lost:  # or the epoch would seem complete
                raise RuntimeError("this pass has lost its workers; start a new one")
            if not self._pool.is_running(self._group) and (self._pending or self._active):
                raise ValueError("the loader was closed during this pass; start a new one")
            self._submit_up_to(1)
            if not self._pending:
                self.close()
                raise StopIteration
            result = self._receive()
            if type(result) is not WorkerExhausted:
                return result

    def close(self, grace: float | None = GRACE_SECONDS) -> None:
        self._pending.clear()
        self._active.clear()
        if not self._persistent:
            self._pool.finish(self._group, grace)

    def __del__(self) -> None:
        self.close()

    def _submit_up_to(self, count: int) -> None:
        while self._active and len(self._pending) < count:
            try:
                task = next(self._tasks)
                self._pending.append(self._group.submit(task, self._next_worker()))
            except StopIteration:
                self._active.clear()
            except Exception as error:
                self._pending.append(PendingTask(-1, raising(error)))
                self._active.clear()

    def _next_worker(self) -> int:
        if self._in_order:
            return next(filter(self._active.__contains__, self._turns))
        return min(self._active, key=[task.worker for task in self._pending].count)

    def _receive(self) -> Any:
        task = self._wait()
        self._pending.remove(task)
        assert task.result is not None
        try:
            result = task.result()
            if type(result) is WorkerExhausted:
                self._active.discard(task.worker)
            return result
        except BrokenExecutor:
            self._abandon()
            raise
        except StopIteration as error:  # it would pass for the end of the epoch
            raise RuntimeError("the dataset raised StopIteration") from error
        finally:
            self._submit_up_to(self._depth)
            if not self._pending and not self._active:
                self.close()  # now, as some loops stop at `len` and ask for no more

    def _wait(self) -> PendingTask:
        wanted = [self._pending[0]] if self._in_order else list(self._pending)
        try:
            task = self._group.wait(wanted, self._timeout)
        except BaseException:  # such as Ctrl-C, which must not wait for a worker that is stuck
            self._abandon()
            raise
        if task is None:
            self._abandon()
            raise WorkerTimeout(
                f"the loader timed out: no batch came within timeout={self._timeout} seconds; "
                "raise timeout, or find the row that hangs with num_workers=0"
            )
        return task

    def _abandon(self) -> None:
        self._lost, self._persistent = True, False
        self.close(grace=0)
