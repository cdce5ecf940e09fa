"""`WorkerPool`: choosing the kind of worker, and ending every worker after any kind of pass."""

import multiprocessing
import os
import sys
import weakref
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal

from unisample.workers.base import GRACE_SECONDS, UnsendableError, WorkerGroup, WorkerPayload
from unisample.workers.threads import ThreadGroup, ThreadPoolGroup

WorkerKind = Literal["processes", "fork", "spawn", "threads"]
KINDS = ("processes", "fork", "spawn", "threads")

# Once one of these has started its threads, its operations hang or abort in a forked process.
_UNSAFE_TO_FORK = ("jax", "mindspore", "polars", "tensorflow", "tensorstore")


@dataclass(frozen=True)
class WorkerConfig:
    count: int
    kind: WorkerKind = "processes"
    """"processes" are forks where that is safe, and else fresh interpreters."""
    executor: Executor | None = None
    """The user's own, in place of `count` workers of that `kind`."""
    fork_if_unsendable: bool = False
    """For the dialects, whose frameworks always fork: do so if that is the only way."""


def can_fork_safely() -> bool:
    if sys.platform != "linux" or multiprocessing.current_process().daemon:  # as in its Pool
        return False
    return not any(map(sys.modules.get, _UNSAFE_TO_FORK))


class WorkerPool:
    """Starts a group of workers for each pass. Only fresh interpreters are kept for the next.

    All of them end at `close`, when the pool is collected, and when the program ends.
    """

    def __init__(self) -> None:
        self._groups: dict[WorkerGroup, int] = {}  # with the id of the process that started each
        self._idle: list[Any] = []
        self._finalizer: weakref.finalize[Any, Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has no workers."""
        return WorkerPool, ()

    def start(self, config: WorkerConfig, payload: WorkerPayload) -> WorkerGroup:
        """Workers that see the payload, and all that it refers to, as it is now."""
        if self._finalizer is None:
            self._finalizer = weakref.finalize(self, _close, self._groups, self._idle)
        group = self._new_group(config, payload)
        self._groups[group] = os.getpid()
        return group

    def is_running(self, group: WorkerGroup) -> bool:
        return self._groups.get(group) == os.getpid()

    def finish(self, group: WorkerGroup, grace: float | None = GRACE_SECONDS) -> None:
        # As the interpreter ends, the groups are gone before this module's globals are.
        if group in self._groups and self._groups.pop(group, None) == os.getpid():
            group.finish(grace)

    def close(self) -> None:
        _close(self._groups, self._idle)

    def _new_group(self, config: WorkerConfig, payload: WorkerPayload) -> WorkerGroup:
        if isinstance(config.executor, ThreadPoolExecutor):
            return ThreadPoolGroup(config.executor, payload)
        if config.executor is None and config.kind == "threads":
            return ThreadGroup(config.count, payload)

        # The modules for processes are slow to import, and most Loaders never need them.
        if config.executor is not None or os.name != "posix":  # our own channels need POSIX
            from unisample.workers.executors import ExecutorGroup

            if config.executor is not None:
                return ExecutorGroup([config.executor], payload, id(self), owned=False)
            executors = [ProcessPoolExecutor(1) for _ in range(config.count)]
            return ExecutorGroup(executors, payload, id(self), owned=True)

        from unisample.workers import processes
        from unisample.workers.forking import ForkedPayload

        may_fork = config.kind == "processes" and config.fork_if_unsendable
        if config.kind == "fork" or (config.kind == "processes" and can_fork_safely()):
            forked = ForkedPayload(payload)
            if config.kind == "fork" or not forked.needs_reopening:
                return processes.fork_group(config.count, forked)
            may_fork = True
        try:
            return processes.spawn_group(config.count, payload, self._idle)
        except UnsendableError:
            if not may_fork:
                raise
        return processes.fork_group(config.count, ForkedPayload(payload))


def _close(groups: dict[WorkerGroup, int], idle: list[Any]) -> None:
    while groups:
        group, owner = groups.popitem()
        if owner == os.getpid():  # after the user's own fork, they are the parent's to end
            group.finish(GRACE_SECONDS)
    while idle:
        idle.pop().kill()
