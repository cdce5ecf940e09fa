"""One rank's pass over chunked data: which rows of which groups, and where each batch ends."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.chunks.groups import Schedule
from unisample.samplers.checkpoint.progress import Progress
from unisample.samplers.positions import Contiguous, Positions, Remaining
from unisample.samplers.steps import UNKNOWN, NotedSteps, narrows, uneven_tail


class Run(NamedTuple):
    """The part of one group's order that this rank reads."""

    group: int
    part: slice | Ints
    first: int
    """How many rows come before it: in this pass if sizes are known, else in the group."""
    filler: bool = False
    """Whether it is one row, read only to fill a batch that is all padding."""

    def length(self) -> int:
        """Its number of rows, or 0 if that is not known."""
        part = self.part
        return len(range(part.start, part.stop or 0)) if isinstance(part, slice) else len(part)


def runs_from(schedule: Schedule, start: Progress) -> Iterator[Run]:
    """All that is left of groups of unknown size."""
    for group in range(start.group, 0 if start.finished else len(schedule)):
        first = start.position if group == start.group else 0
        yield Run(group, slice(first, None), first)


def progress_in(group: int, taken: int, size: int) -> Progress:
    return Progress(taken, group=group) if taken < size else Progress(group=group + 1)


class ChunkPlan(NotedSteps):
    """With known sizes, ranks take contiguous spans of the rows left, in equal steps.

    An error or an unknown size moves the ends of batches, so the pass notes them as it goes.
    """

    def __init__(
        self,
        schedule: Schedule,
        start: Progress,
        batch_size: int,
        last_batch: str,
        num_replicas: int,
        rank: int,
    ) -> None:
        super().__init__(batch_size)
        self.schedule, self.last_batch = schedule, last_batch
        self._start, self._num_replicas = start, num_replicas
        self.narrow_step = UNKNOWN
        """The step, if any, that takes one row less, so that no rank's last batch is empty."""
        self.may_stop_short = num_replicas == 1 and last_batch == "short"
        """Whether the rows just before an error may be a short batch of their own."""
        self._steps: list[int] = []
        self._marks: list[tuple[int, int, int]] = []
        self._rows: Positions | None = None
        self.count = self.longest = 0 if start.finished else UNKNOWN
        if (total := schedule.total) is not None:
            if num_replicas == 1:
                self._rows = Remaining(total, start)
            else:
                self._rows = Contiguous(total, start, num_replicas, rank, "exact")
            self._left = Remaining(total, start).count
            self.count = self.longest = self._count_steps()

    def runs(self) -> Iterator[Run]:
        if (rows := self._rows) is None:
            yield from runs_from(self.schedule, self._start)
            return
        edges = self.schedule.edges
        item, stop = 0, min(rows.count, self.count * self.batch_size)
        while item < stop:
            run = self._run(rows, edges, item, stop)
            yield run
            item += run.length()
        if self.last_batch == "pad" and self.count and stop == (self.count - 1) * self.batch_size:
            yield self._run(rows, edges, stop - 1, stop)._replace(filler=True)

    def mark(self, step: int, run: Run, taken: int, length: int) -> None:
        """After `step` steps, `taken` of the run's `length` rows are used. Full batches follow."""
        self._marks.append((run.group, run.first + taken, run.first + length))
        self._steps.append(step)

    def after(self, received: int) -> Progress:
        if not (found := bisect_right(self._steps, received)):
            raise ValueError(f"consumed={received} is more than this pass has produced")
        group, taken, end = self._marks[found - 1]
        taken += (received - self._steps[found - 1]) * self.batch_size
        if self._rows is not None:
            return self._rows.after(taken)
        return progress_in(group, taken, end)

    def count_rows(self) -> int:
        if self._rows is None:
            raise TypeError("the number of rows is not known without the reader's chunk_sizes()")
        return self._rows.count if self.last_batch == "short" else self.count * self.batch_size

    def tail_sizes(self) -> Ints:
        """The batch sizes that occur, as rows of one per rank. An unknown tail may be one row."""
        size, ranks = self.batch_size, self._num_replicas
        full, narrow = np.full(ranks, size), self.narrow_step != UNKNOWN
        if self.last_batch != "short" or not self.count:
            return full[None, :][: self.count]
        if self._rows is None:
            return np.array([full, [1]])
        each, extra = divmod(self._left, ranks)
        last = each + (np.arange(ranks) < extra) - (self.count - 1) * size + narrow
        return np.array([full] * (self.count > 1 + narrow) + [full - 1] * narrow + [last])

    def _count_steps(self) -> int:
        fewest, extra = divmod(self._left, self._num_replicas)
        size = self.batch_size
        if self.last_batch == "drop":
            return fewest // size
        steps = -(-(fewest + (extra > 0)) // size)
        if self.last_batch == "short" and extra and not fewest % size:
            if not narrows(fewest, fewest + 1, size):
                raise uneven_tail(self._num_replicas, self._left)
            self.narrow_step = steps - 2
        return steps

    @staticmethod
    def _run(rows: Positions, edges: Ints, item: int, stop: int) -> Run:
        """The run that starts at this item."""
        position = int(rows.locate(np.array([item]))[0])
        group = int(edges.searchsorted(position, "right")) - 1
        low, high = edges[group : group + 2].tolist()
        length = min(high - position, stop - item)
        if rows.locate(np.array([item + length - 1]))[0] == position + length - 1:
            return Run(group, slice(position - low, position - low + length), item)
        positions = rows.locate(np.arange(item, item + length))  # other ranks have left gaps
        return Run(group, positions[positions < high] - low, item)
