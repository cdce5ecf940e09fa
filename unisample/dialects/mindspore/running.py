"""Doing a stage's work: here, or on the workers that `num_parallel_workers` asks for."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from functools import partial
from itertools import count
from operator import itemgetter
from typing import Any, TypeAlias

from unisample.arguments import flag, integer
from unisample.dialects.mindspore.rows import Block
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.settings import tuning
from unisample.generators import generators_kept
from unisample.order.keys import derive_key
from unisample.workers.base import WorkerPayload
from unisample.workers.pool import WorkerConfig, WorkerPool
from unisample.workers.prefetch import Prefetcher

Work: TypeAlias = Callable[[Any, int], Block]
"""From some items, and a key for their random draws, to as many rows."""


def parallel_of(num_parallel_workers: Any, python_multiprocessing: Any) -> WorkerConfig | None:
    processes = flag("python_multiprocessing", python_multiprocessing)
    if num_parallel_workers is None:
        width = tuning.get("num_parallel_workers", 8) if processes else 1
    else:
        width = integer("num_parallel_workers", num_parallel_workers, 1)
    if width == 1:
        return None
    width = min(width, os.cpu_count() or 1)
    return WorkerConfig(width, "processes" if processes else "threads", fork_if_unsendable=True)


def apply(work: tuple[Work, ...], items: Any, key: int) -> Block:
    for step in work:
        items = step(items, key)
    block: Block = items
    return block


class Runner:
    """Runs one stage's tasks, pass after pass, in order."""

    def __init__(
        self, work: tuple[Work, ...], parallel: WorkerConfig | None, pool: WorkerPool, run: Run
    ) -> None:
        self._work, self._parallel, self._pool, self._journal = work, parallel, pool, run.journal
        self._probe, self._key, self._passes = run.probe, run.new_key(), count()

    def run(self, tasks: Iterator[Any], skipped: int = 0) -> Iterator[Block]:
        """The next pass, whose first `skipped` tasks have been left out."""
        first_key = derive_key("pass", self._key, next(self._passes))
        keyed = zip(tasks, count(first_key + skipped))
        if self._parallel is None:
            return (apply(self._work, items, key) for items, key in keyed)
        if self._probe:
            return (self._without_trace(items, key) for items, key in keyed)
        return self._on_workers(self._parallel, keyed, first_key)

    def _on_workers(self, config: WorkerConfig, tasks: Iterator[Any], key: int) -> Iterator[Block]:
        payload = WorkerPayload(partial(_run_task, self._work), seed_of=itemgetter(1))
        with nullcontext() if config.kind == "threads" else self._journal.processes_start(key):
            group = self._pool.start(config, payload)
        with closing(Prefetcher(self._pool, group, tasks, 2 * config.count)) as blocks:
            yield from blocks

    def _without_trace(self, items: Any, key: int) -> Block:
        """On workers, these draws would not have moved this process's generators."""
        with generators_kept():
            return apply(self._work, items, key)


def _run_task(work: tuple[Work, ...], task: tuple[Any, int]) -> Block:
    return apply(work, *task)
