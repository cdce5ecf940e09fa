"""How a pipeline runs: a feed of items, and the work that is still to be done on them.

The items are indices for as long as possible. So ordering steps move integers, and reading,
mapping and stacking one batch is a single task, which a worker can take.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from unisample.arguments import Ints
from unisample.dialects.mindspore.rows import Row, rows_of
from unisample.dialects.mindspore.running import Runner, Work
from unisample.dialects.mindspore.seeding import Run
from unisample.workers.pool import WorkerConfig, WorkerPool

Items: TypeAlias = Ints | list[Any]
Feed: TypeAlias = Callable[[], Iterator[Items]]
"""Each call starts the next pass."""

GRAIN = 32


class Stage(NamedTuple):
    feed: Feed
    work: tuple[Work, ...] = ()
    """Turns each item into one row. With none, the items are rows."""
    pure: bool = True
    """The work runs none of the user's code, so nobody can tell when or whether it is done."""
    parallel: WorkerConfig | None = None
    grain: int = GRAIN
    """The most items in one task."""

    @property
    def on_threads(self) -> bool:
        return self.parallel is not None and self.parallel.kind == "threads"

    @property
    def movable(self) -> bool:
        """Whether items may be dropped or moved before the work, with the same draws left to it."""
        return self.pure or self.parallel is not None

    def runner(self, pool: WorkerPool, run: Run) -> Runner:
        if not self.pure:
            run.journal.turns.watch(self.work, self.on_threads)
        return Runner(self.work, self.parallel, pool, run)


class Node(ABC):
    """One step of a pipeline. It holds no position: `open` makes what an iterator needs."""

    one_to_one = False
    carries_on = False
    """Its next pass depends on this one having been read to the end."""
    endless = False
    batch_size: int | None = None
    repeat_count: int | None = None

    def __init__(self, *children: "Node") -> None:
        self.children = children
        self.names: list[str] = children[0].names if children else []
        self.pool = WorkerPool()

    @abstractmethod
    def open(self, run: Run) -> Stage: ...

    def size(self) -> int | None:
        """The rows in a pass, if that is known without reading any."""
        return self.children[0].size() if self.one_to_one else None

    def shuffled(self) -> bool:
        return any(child.shuffled() for child in self.children)

    def sharded(self) -> bool:
        return any(child.sharded() for child in self.children)

    def unsampled(self) -> "Node":
        """Without its last sampler, if it is a source that has one."""
        return self

    def walk(self) -> Iterator["Node"]:
        for child in self.children:
            yield from child.walk()
        yield self

    def count(self, backend: object) -> int:
        size = self.size()
        if size is None:
            run = replace(Run.start(backend, probe=True), counting=True)
            return sum(map(len, self.open(run).feed()))
        return size

    def finish(self, stage: Stage, run: Run) -> Stage:
        """This node's stage with its work done, so that the items are rows."""
        if not stage.work:
            return stage
        runner = stage.runner(self.pool, run)

        def feed() -> Iterator[Items]:
            pieces = tasks(stage.feed(), stage.grain)
            return map(rows_of, runner.run(pieces if stage.pure else run.in_turns(pieces)))

        return Stage(feed)

    def ready_for(self, parallel: WorkerConfig | None, run: Run) -> Stage:
        """This node's stage, to which a user's function can be added that runs as `parallel`."""
        stage = self.open(run)
        differs = (stage.parallel and stage.parallel.kind) != (parallel and parallel.kind)
        if differs and (parallel is None or not stage.pure):  # pure work runs on any workers
            stage = self.finish(stage, run)
        if parallel is not None and stage.parallel is not None:
            parallel = replace(parallel, count=max(parallel.count, stage.parallel.count))
        return stage._replace(parallel=parallel)

    def rows(self, run: Run) -> Callable[[], Iterator[Row]]:
        """Each call gives the next pass row by row, and the caller may stop early."""
        feed = self.interruptible(self.finish(self.open(run), run).feed)
        return lambda: chain.from_iterable(feed())

    def interruptible(self, feed: Feed) -> Feed:
        """MindSpore reads a pass to its end even under `take`, which later orders may show."""
        nodes = list(self.walk())
        if any(node.endless for node in nodes) or not any(node.carries_on for node in nodes):
            return feed
        latest: Iterator[Items] = iter(())

        def next_pass() -> Iterator[Items]:
            nonlocal latest
            deque(latest, maxlen=0)
            latest = feed()
            return latest

        return next_pass


def grains(most: int) -> Iterator[int]:
    """Task sizes. They start small, so that a slow source's first row is not held up."""
    size = 1
    while True:
        yield size
        size = min(2 * size, most)


def tasks(blocks: Iterator[Items], grain: int) -> Iterator[Items]:
    sizes = grains(grain)
    for block in blocks:
        start = 0
        while start < len(block):
            stop = start + next(sizes)
            yield block[start:stop]
            start = stop


def joined(blocks: list[Items]) -> Items:
    if len(blocks) == 1:
        return blocks[0]
    if isinstance(blocks[0], list):
        return list(chain.from_iterable(blocks))
    return np.concatenate(blocks)


def window(blocks: Iterator[Items], skip: int, take: int | None = None) -> Iterator[Items]:
    """The `take` items after the first `skip`."""
    for block in blocks:
        kept = block[skip:][:take]
        skip = max(skip - len(block), 0)
        if len(kept):
            yield kept
        if take is not None and not (take := take - len(kept)):
            return
