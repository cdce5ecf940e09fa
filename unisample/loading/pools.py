"""Pools of threads or processes, ours or the user's, behind one small interface."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from unisample.datasets.fetcher import Reader, Task
from unisample.loading import remote
from unisample.loading.changes import Snapshot
from unisample.trees import Tree

_OWN_THREADS = ("unisample", "ExecutorManagerThread", "QueueFeederThread")


class Pool:
    """Gives tasks to `jobs` in turn. `cleanup` runs at `stop`, garbage collection or exit."""

    def __init__(
        self,
        executor: Executor,
        jobs: Iterable[Callable[[Task], Any]],
        cleanup: ExitStack,
        borrowed: bool,
    ) -> None:
        self._executor, self._jobs, self._borrowed = executor, cycle(jobs), borrowed
        self._finalize = weakref.finalize(self, cleanup.close)

    def submit(self, task: Task | Exception) -> Future[Any]:
        """An error, given or met, is raised in its turn, after the batches that are done."""
        if not isinstance(task, Exception):
            try:
                return self._executor.submit(next(self._jobs), task)
            except BrokenExecutor as error:
                task = error
        return failed(task)

    def receive(self, future: Future[Any]) -> Tree:
        return future.result()

    def is_current(self) -> bool:
        """Whether the workers see the dataset as it is now."""
        return True

    def stop(self, pending: Iterable[Future[Any]] = ()) -> None:
        if self._borrowed:
            for future in pending:
                future.cancel()
        self._finalize()


class ThreadPool(Pool):
    def __init__(self, reader: Reader, count: int, executor: Executor | None) -> None:
        cleanup, borrowed = ExitStack(), executor is not None
        if executor is None:
            executor = ThreadPoolExecutor(count, "unisample")
            cleanup.callback(_shut_down, executor, cancel_futures=True)
        super().__init__(executor, [reader], cleanup, borrowed)


class ProcessPool(Pool):
    """Fresh interpreters, never forks. The dataset and large batches travel through files.

    Batches take turns in `slots` files, so at most that many may be pending.
    """

    def __init__(self, reader: Reader, count: int, executor: Executor | None, slots: int) -> None:
        borrowed = executor is not None
        with ExitStack() as cleanup:
            published = remote.publish(reader, scratch_folder(cleanup))
            self._reader, self._sent = reader, Snapshot(reader.users_objects())
            jobs = [partial(remote.run, published, slot) for slot in range(slots)]
            if executor is None:
                from unisample.loading.inheritance import Estate  # slow to import

                estate = Estate.of_this_process(like_a_fork=reader.like_a_fork)
                executor = start_processes(count, cleanup, estate.inherit)
            super().__init__(executor, jobs, cleanup.pop_all(), borrowed)

    def is_current(self) -> bool:
        return not self._sent.differs(Snapshot(self._reader.users_objects()))

    def receive(self, future: Future[Any]) -> Tree:
        try:
            return remote.unpack(future.result())
        except BrokenExecutor as error:
            error.add_note(
                "A Loader's worker died. state_dict() resumes at the batch that was due."
            )
            raise


def failed(error: Exception) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_exception(error)
    return future


def scratch_folder(cleanup: ExitStack) -> Path:
    # Imported here, so that programs with no workers do not pay for it.
    from loky.backend import resource_tracker

    folder = tempfile.mkdtemp(prefix="unisample-")
    resource_tracker.register(folder, "folder")  # removes it if this process is killed
    cleanup.callback(resource_tracker.unregister, folder, "folder")
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def start_processes(count: int, cleanup: ExitStack, *first: Callable[[], None]) -> Executor:
    import multiprocessing

    import loky

    start = partial(remote.start_worker, os.getpid(), [*first, *remote.settings()])
    executor: Executor = loky.ProcessPoolExecutor(
        count, initializer=start, env=remote.environment()
    )
    cleanup.callback(multiprocessing.active_children)  # forgets a worker that has died
    cleanup.callback(_shut_down, executor, kill_workers=True)
    return executor


def _shut_down(executor: Any, **how: bool) -> None:
    # The garbage collector may call this on a pool's own thread, which cannot wait for itself.
    executor.shutdown(wait=not threading.current_thread().name.startswith(_OWN_THREADS), **how)
