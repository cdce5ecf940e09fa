"""Which of our epochs a MindSpore pipeline's rows come from, worked out from its operations.

A pass of a pipeline is what one `for` loop gets. `repeat` joins several passes of its input into
one, and every other operation works on one pass at a time. Nothing here imports MindSpore.
"""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

ENDLESS = -1


class Stage(NamedTuple):
    """An operation that may not give one row for each row of its input.

    An "opaque" one, such as `filter`, gives a number of rows that cannot be foreseen. A "zip"
    keeps the rows, but may end the pass early.
    """

    kind: Literal["repeat", "batch", "take", "skip", "shuffle", "zip", "opaque"]
    size: int = 0
    """Its count, batch size or buffer size. For a zip, the rows of its other inputs, if asked."""
    drop_remainder: bool = False

    @property
    def drops_tail(self) -> bool:
        return self.kind == "take" or self.drop_remainder


class Operation(NamedTuple):
    """A stage, with the datasets that it reads: the one that holds our rows, and any others."""

    stage: Stage
    ours: Any
    others: list[Any]


def stages_of(operations: list[Operation], several_passes: bool) -> tuple[Stage, ...]:
    """A zip's inputs are asked for their sizes only where it matters: that may read them."""
    stages = [operation.stage for operation in operations]
    for place, (stage, ours, others) in enumerate(operations):
        if stage.kind != "zip":
            continue
        sizes = (int(dataset.get_dataset_size()) for dataset in others or [ours])
        shortest = functools.cache(functools.partial(min, sizes))
        is_repeated = any(later.kind == "repeat" for later in stages[place:])
        joins_epochs = any(one.kind == "repeat" and one.size > 1 for one in stages[:place])
        if is_repeated and shortest() < ours.get_dataset_size():
            stages[place] = Stage("opaque")  # it cuts each repetition short, unseen
        elif several_passes and joins_epochs:
            stages[place] = Stage("zip", shortest())
    return tuple(stages)


class NextEpoch(NamedTuple):
    """Bounds on the first epoch that the rows so far have not touched."""

    earliest: int
    latest: int
    at_boundary: bool = False
    """Whether the last row holds the last item of an epoch."""
    given: int = 0
    """Which item of that epoch's pass ends the last row, counted from 1. Lost in a shuffle."""


@dataclass(frozen=True)
class Stages:
    """The operations from our source to the consumer. `first` is the epoch a pass starts with."""

    stages: tuple[Stage, ...]
    length: Callable[[int], Callable[[], int]]
    """For an epoch, what tells its length. Chunks of unknown size learn it as they are read."""

    @property
    def repeats(self) -> bool:
        return any(stage.kind == "repeat" and stage.size != 1 for stage in self.stages)

    @property
    def endless(self) -> bool:
        return Stage("repeat", ENDLESS) in self.stages

    @property
    def opaque(self) -> bool:
        return any(stage.kind == "opaque" for stage in self.stages)

    @property
    def zipped(self) -> bool:
        return any(stage.kind == "zip" for stage in self.stages)

    @property
    def one_for_one(self) -> bool:
        """Whether the n-th row delivered is our n-th item."""
        return all(stage.kind in ("repeat", "zip") for stage in self.stages)

    @property
    def in_order(self) -> bool:
        """Whether the rows are all of our items, in order, so that a new pass can follow on."""
        return all(stage.kind in ("repeat", "zip", "batch") for stage in self.stages)

    @property
    def with_zips_cut(self) -> "Stages":
        """Each zip as the `take` that its size foretells."""
        cut = (
            Stage("take", stage.size) if stage.kind == "zip" and stage.size else stage
            for stage in self.stages
        )
        return replace(self, stages=tuple(cut))

    @property
    def may_drop_epochs(self) -> bool:
        """Whether a pass can end before its rows have touched every repetition."""
        joined = itertools.dropwhile(lambda stage: stage.kind != "repeat", self.stages)
        return any(stage.drops_tail or stage.kind == "zip" for stage in joined)

    def schedule(self, first: int) -> Iterator[int]:
        """The epoch to hand the pipeline each time that it starts our source, for ever.

        MindSpore reads to the end what `take` discards. An epoch of which no row gets through is
        handed out again.
        """
        return replace(self, stages=(*self.stages, Stage("repeat", ENDLESS)))._epochs_read(first)

    def next_start(self, first: int) -> int:
        """Where the `schedule` starts the pass after this one, which must not be endless."""
        if not self.repeats:
            return first + 1
        last, inner = self._split()
        if last.kind == "repeat":
            for _ in range(last.size):
                first = inner.next_start(first)
            return first
        if last.drops_tail and not self.opaque:
            final = deque(self.rows(first), maxlen=1)
            return final[0].latest if final else first + 1
        return inner.next_start(first)

    def rows(self, first: int) -> Iterator[NextEpoch]:
        """For each row of a pass, how far the pass has come with it. No stage may be opaque."""
        if not self.stages:
            return _source_rows(first, self.length(first))
        last, inner = self._split()
        if last.kind == "repeat":
            return itertools.chain.from_iterable(map(inner.rows, inner._starts(first, last.size)))
        rows = inner.rows(first)
        match last.kind:
            case "batch":
                return _batched(rows, last.size, last.drop_remainder)
            case "take":
                return itertools.islice(rows, last.size)
            case "skip":
                return itertools.islice(rows, last.size, None)
            case "shuffle":
                return _shuffled(rows, last.size)
        return rows

    def first_row_ends_epoch(self, first: int) -> bool:
        row = None if self.opaque else next(self.rows(first), None)
        return row is not None and (row.at_boundary or row.earliest > first + 1)

    def _epochs_read(self, first: int) -> Iterator[int]:
        if not self.stages:
            yield first
            return
        last, inner = self._split()
        for start in inner._starts(first, last.size if last.kind == "repeat" else 1):
            yield from inner._epochs_read(start)

    def _starts(self, first: int, count: int) -> Iterator[int]:
        """The first epoch of each of `count` passes in a row."""
        later: Iterable[int] = itertools.count() if count == ENDLESS else range(count - 1)
        return itertools.accumulate(later, lambda start, _: self.next_start(start), initial=first)

    def _split(self) -> tuple[Stage, "Stages"]:
        """The last stage, and its input."""
        return self.stages[-1], replace(self, stages=self.stages[:-1])


def _source_rows(epoch: int, length: Callable[[], int]) -> Iterator[NextEpoch]:
    given = 0
    while given < length():
        given += 1
        yield NextEpoch(epoch + 1, epoch + 1, given >= length(), given)


def _batched(rows: Iterator[NextEpoch], size: int, drop_remainder: bool) -> Iterator[NextEpoch]:
    while batch := list(itertools.islice(rows, size)):
        if len(batch) == size or not drop_remainder:
            yield batch[-1]


def _shuffled(rows: Iterator[NextEpoch], size: int) -> Iterator[NextEpoch]:
    """n rows reach at least as far as the first n of the input, and at most as the buffer does."""
    buffer = deque(itertools.islice(rows, size))
    while buffer:
        yield NextEpoch(buffer[0].earliest, buffer[-1].latest, buffer[0].at_boundary)
        buffer.popleft()
        buffer.extend(itertools.islice(rows, 1))
