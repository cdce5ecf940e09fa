"""Workers that answer through futures: our threads, and the user's."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue
from typing import Any

from unisample.workers.base import PendingTask, WorkerGroup, WorkerPayload


class FutureGroup(WorkerGroup):
    def __init__(self, size: int) -> None:
        self.size = size
        self._futures: dict[PendingTask, Future[Any]] = {}

    def wait(self, tasks: Sequence[PendingTask], timeout: float | None) -> PendingTask | None:
        if all(task.result is None for task in tasks):
            futures.wait([self._futures[task] for task in tasks], timeout, futures.FIRST_COMPLETED)
        for task in tasks:
            if task.result is None and self._futures[task].done():
                task.result = self._futures.pop(task).result
            if task.result is not None:
                return task
        return None

    def _track(self, future: Future[Any], worker: int) -> PendingTask:
        task = PendingTask(worker)
        self._futures[task] = future
        return task

    def _cancel_all(self) -> None:
        while self._futures:
            self._futures.popitem()[1].cancel()


class DaemonThreads(Executor):
    """Unlike a ThreadPoolExecutor's, a thread that never returns lets the program end."""

    def __init__(self, count: int) -> None:
        self._queue: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._threads = [
            threading.Thread(target=_work, args=(self._queue,), name="unisample", daemon=True)
            for _ in range(count)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._queue.put((future, partial(function, *args, **options)))
        return future

    def stop(self, grace: float | None) -> None:
        for _ in self._threads:
            self._queue.put(None)
        start = time.monotonic()
        for thread in self._threads:
            if thread is not threading.current_thread():  # the collector may run on any thread
                thread.join(None if grace is None else max(start + grace - time.monotonic(), 0))


def _work(queue: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]) -> None:
    for future, call in iter(queue.get, None):
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)
        del future, call  # or the result would stay in memory while the next task is awaited


class ThreadGroup(FutureGroup):
    """Any thread that is free takes the next task."""

    def __init__(self, count: int, payload: WorkerPayload) -> None:
        super().__init__(count)
        self._threads, self._payload = DaemonThreads(count), payload

    def submit(self, task: Any, worker: int) -> PendingTask:
        return self._track(self._threads.submit(self._payload.function, task), worker)

    def finish(self, grace: float | None) -> None:
        self._cancel_all()
        if self._payload.release is not None:
            self._payload.release()
        self._threads.stop(grace)


class ThreadPoolGroup(FutureGroup):
    """The user's own threads."""

    def __init__(self, executor: Executor, payload: WorkerPayload) -> None:
        super().__init__(1)
        self._executor, self._function = executor, payload.function

    def submit(self, task: Any, worker: int) -> PendingTask:
        return self._track(self._executor.submit(self._function, task), worker)

    def finish(self, grace: float | None) -> None:
        self._cancel_all()
