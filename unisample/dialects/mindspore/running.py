"""Doing a stage's work: here, or on the library's workers once that is seen to pay."""

import os
import random
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from unisample.arguments import flag, integer
from unisample.datasets.fetcher import Reader, Task
from unisample.datasets.sources.base import RngContext
from unisample.dialects.mindspore.rows import Block
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.settings import tuning
from unisample.generators import generators_kept
from unisample.loading.workers import Workers
from unisample.order.keys import derive_key

Work: TypeAlias = Callable[[Any, int], Block]
"""From some items, and a key for their random draws, to as many rows."""

# In seconds: the least work left that repays starting a pool, and the least that repays a task.
PAYS = {"processes": (1.0, 0.002), "threads": (0.02, 0.001)}
_TRIALS = 2  # the first task may be slow only because it is the first
_NOWHERE = np.zeros(1, np.int64)


class Parallel(NamedTuple):
    width: int
    kind: str
    imports: float = 0.0
    """The seconds that a process must first spend on importing a framework."""

    def merged(self, other: "Parallel") -> "Parallel":
        return Parallel(max(self.width, other.width), self.kind, max(self.imports, other.imports))


def parallel_of(num_parallel_workers: Any, python_multiprocessing: Any) -> Parallel | None:
    processes = flag("python_multiprocessing", python_multiprocessing)
    if num_parallel_workers is None:
        width = tuning.get("num_parallel_workers", 8) if processes else 1
    else:
        width = integer("num_parallel_workers", num_parallel_workers, 1)
    if width == 1:
        return None
    return Parallel(min(width, os.cpu_count() or 1), "processes" if processes else "threads")


def apply(work: tuple[Work, ...], items: Any, key: int) -> Block:
    for step in work:
        items = step(items, key)
    block: Block = items
    return block


class Runner:
    """Runs one stage's tasks, pass after pass, in order."""

    def __init__(
        self,
        work: tuple[Work, ...],
        parallel: Parallel | None,
        run: Run,
        size: Callable[[], int | None],
    ) -> None:
        self._job = _Job(work, parallel is not None and parallel.kind == "processes")
        self._parallel = None if run.probe or parallel is None or parallel.width < 2 else parallel
        self._size = None if self._parallel is None else size()
        self._keys = count(run.new_key())
        self._workers: Workers | None = None
        self._trials, self._spent = 0, 0.0

    def run(self, tasks: Iterator[Any]) -> Iterator[Block]:
        done = 0
        while self._workers is None:
            if (items := next(tasks, None)) is None:
                return
            start = time.perf_counter()
            block = self._job.here(items, next(self._keys))
            seconds = time.perf_counter() - start
            yield block
            if self._parallel is not None:
                done += len(items)
                self._consider(self._parallel, seconds, len(items), done)
        yield from self._workers.run(_task(items, next(self._keys)) for items in tasks)

    def _consider(self, parallel: Parallel, seconds: float, items: int, done: int) -> None:
        self._trials += 1
        self._spent += seconds
        left = 0 if self._size is None else (self._size - done) * seconds / items
        pool, task = PAYS[parallel.kind]
        pool += 2 * parallel.imports  # two workers win back only half of the time
        # Where the end is unknown, as much work is taken to lie ahead as lies behind.
        if self._trials < _TRIALS or seconds < task or max(left, self._spent - pool) < pool:
            return
        self._parallel = None
        workers = Workers(self._job, parallel.width, parallel.kind, None, None)
        try:
            list(workers.run(iter([_task(None, 0)])))
        except Exception as error:  # MindSpore forks, so its users' objects need not pickle
            warnings.warn(
                f"num_parallel_workers is ignored, and the rows are read in this process: {error}",
                stacklevel=2,
            )
        else:
            self._workers = workers


def _task(items: Any, key: int) -> Task:
    return Task(_NOWHERE, RngContext(key, 0, _NOWHERE, items))


def _operands(work: Any) -> Iterator[Any]:
    """The sources and functions that some steps are bound to."""
    if type(work) not in (partial, tuple):
        yield work
        return
    for part in work.args if type(work) is partial else work:
        yield from _operands(part)


class _Job(Reader):
    """With `reseeds`, each task draws the same global random numbers wherever it runs."""

    like_a_fork = True

    def __init__(self, work: tuple[Work, ...], reseeds: bool) -> None:
        self._work, self._reseeds = work, reseeds

    def __call__(self, task: Task) -> Block:
        items = task.context.records
        return [] if items is None else self._do(items, task.context.seed)

    def users_objects(self) -> list[Any]:
        return list(_operands(self._work))

    def here(self, items: Any, key: int) -> Block:
        if not self._reseeds:
            return apply(self._work, items, key)
        with generators_kept():
            return self._do(items, key)

    def _do(self, items: Any, key: int) -> Block:
        if self._reseeds:
            random.seed(derive_key("random", key))
            np.random.seed(divmod(derive_key("numpy", key), 2**32))
        return apply(self._work, items, key)
