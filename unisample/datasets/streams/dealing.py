"""Dealing rows of unknown number to the ranks. Each follows all rows, and takes its own."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.collate.records import join_records
from unisample.datasets.fetcher import Task
from unisample.datasets.sources.base import RngContext
from unisample.samplers.checkpoint.progress import START, Progress
from unisample.samplers.positions import Remaining
from unisample.samplers.steps import UNKNOWN, NotedSteps, Steps
from unisample.trees import Tree

_REMEMBERED = 1024  # steps that a framework may be ahead of its loop, besides our own prefetch


class Stretch(NamedTuple):
    """Consecutive rows of the global order."""

    size: int
    take: Callable[[int, int], tuple[Ints, Ints, Tree]]
    """For the rows from one place in it to another: their numbers, positions and records."""
    progress: Callable[[int], Progress]
    """With this many of its rows consumed."""


class DealtPlan(NotedSteps):
    """The batches are those of a dataset that has these rows, except for what pads the last."""

    def __init__(
        self, start: Progress, batch_size: int, last_batch: str, num_replicas: int, rank: int
    ) -> None:
        super().__init__(batch_size)
        self.start, self._last_batch = start, last_batch
        self.num_replicas, self.rank = num_replicas, rank
        self.count = self.longest = 0 if start.finished else UNKNOWN
        self._reached: dict[int, Progress] = {}

    def after(self, received: int) -> Progress:
        if received not in self._reached:
            raise ValueError(
                f"the position after {received} batches is not known: it is past what this pass "
                f"has produced, or more than {_REMEMBERED} batches behind that"
            )
        return self._reached[received]

    def count_rows(self) -> int:
        raise TypeError("the number of rows is not known until they have been read")

    def tail_sizes(self) -> Ints:
        """The batch sizes that may occur, as rows of one per rank."""
        full = np.full(self.num_replicas, self.batch_size)
        if self._last_batch != "short":
            return full[None, :]
        return np.array([full, np.append(full[1:], 1), np.ones_like(full)])

    def deal(
        self, stretches: Iterator[Stretch], seed: int, epoch: int, prefetch: int
    ) -> Generator[Task, None, None]:
        """This rank's tasks. The plan's count is known when the last goes out."""
        if self.start.finished:
            return
        size, ranks, queue = self.batch_size, self.num_replicas, _Queue(stretches, seed, epoch)
        # A step is an ordinary one if so many rows follow it.
        whole, following = size * ranks, {"short": ranks, "pad": 1, "drop": size * ranks}
        step = 0
        while queue.fill(whole + following[self._last_batch]) or (
            queue.error and queue.count >= whole and (ranks == 1 or self._last_batch != "short")
        ):
            task, step = queue.task(self.rank * size, (self.rank + 1) * size), step + 1
            self._reached[step] = queue.progress(whole)
            self._reached.pop(step - prefetch - _REMEMBERED, None)
            queue.drop(whole)
            yield task
        if queue.error:
            raise queue.error
        yield from self._tail(queue, step)

    def _tail(self, queue: "_Queue", done: int) -> Iterator[Task]:
        rows = Steps.of_size(Remaining(queue.count, START), self.batch_size, False)
        if self._last_batch == "short":
            steps = rows.share_out(self.num_replicas, self.rank)
        else:
            deal = rows.pad if self._last_batch == "pad" else rows.drop
            steps = deal(self.num_replicas, self.rank, short_too=True)
        self.count = self.longest = done + steps.count
        batches = (items for block in steps.blocks() for items in block.split(block.items))
        for step, items in enumerate(batches, 1):
            self.real[done + step - 1] = real = int((items < queue.count).sum())
            self._reached[done + step] = queue.progress(steps.after(step).position)
            first = min(int(items[0]), queue.count - 1)
            task = queue.task(first, first + max(real, 1))
            padded = np.minimum(np.arange(len(items)), len(task.indices) - 1)
            yield task if real == len(items) else task.pick(padded)


class _Queue:
    """The rows that have been read and not yet dealt."""

    def __init__(self, stretches: Iterator[Stretch], seed: int, epoch: int) -> None:
        self._stretches, self._seed, self._epoch = stretches, seed, epoch
        self._held: deque[Stretch] = deque()
        self._used = self.count = 0  # of the first stretch, and left in all
        self.error: Exception | None = None

    def fill(self, count: int) -> bool:
        while self.count < count and self.error is None:
            try:
                self._held.append(next(self._stretches))
            except StopIteration:
                break
            except Exception as error:  # the steps before it come first
                self.error = error
            else:
                self.count += self._held[-1].size
        return self.count >= count

    def task(self, low: int, high: int) -> Task:
        parts, low, high = [], low + self._used, high + self._used
        for stretch in self._held:
            if high <= 0:
                break
            if low < stretch.size:
                parts.append(stretch.take(max(low, 0), min(high, stretch.size)))
            low, high = low - stretch.size, high - stretch.size
        numbers, positions, records = zip(*parts, strict=True)
        joined = np.concatenate(positions), join_records(list(records))
        return Task(np.concatenate(numbers), RngContext(self._seed, self._epoch, *joined))

    def progress(self, count: int) -> Progress:
        count += self._used
        for stretch in self._held:
            if count < stretch.size or stretch is self._held[-1]:
                break
            count -= stretch.size
        return stretch.progress(count)

    def drop(self, count: int) -> None:
        self.count, self._used = self.count - count, self._used + count
        while self._held and self._used >= self._held[0].size:
            self._used -= self._held.popleft().size
