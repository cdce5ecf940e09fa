"""The record of the rows that `skip_errors` has left out of what the consumer received."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from unisample.arguments import Ints
from unisample.samplers.checkpoint.progress import START, Point

T = TypeVar("T")


@dataclass(frozen=True)
class SkippedRow:
    """An entry of `loader.skipped`."""

    index: int | None
    """In the Loader's dataset, or a stream's epoch. None for chunks of unknown size or a policy."""
    where: str | None
    """The row's file, and the member in it; None if there is none."""
    error: Exception
    """What the row raised. Its traceback has become one of its notes."""


class Change(NamedTuple):
    """How a step differs from its plan."""

    step: int
    skipped: list[SkippedRow]
    positions: Ints
    """Those of the rows that it has. With none, it is passed over."""


class SkipLog:
    """What one Loader has skipped."""

    def __init__(self) -> None:
        self.rows: list[SkippedRow] = []
        """In the epoch that it has delivered from last."""
        self.total = 0
        self.latest: Tally | None = None
        """The pass whose count the next one takes over, if that goes on in the same epoch."""

    def __reduce__(self) -> tuple[Any, ...]:
        return SkipLog, ()

    def forget_epoch(self) -> None:
        self.rows, self.latest = [], None

    def tally(self, start: Point) -> "Tally":
        """For a pass from `start`. The log changes only once the tally follows its steps."""
        latest = self.latest
        if latest is None or start.progress == START or start.epoch != latest.start.epoch:
            return Tally(start, [])
        # After next(iter(loader)), a pass starts at the same place again.
        return Tally(start, latest.earlier if start == latest.start else latest.rows)


class Tally:
    """One pass's changes. Each is expected as it is read, and counts once it is received."""

    def __init__(self, start: Point, earlier: list[SkippedRow]) -> None:
        self.start, self.earlier = start, earlier
        self.rows = list(earlier)
        self.expected: deque[Change] = deque()
        self.gaps: list[int] = []
        """For each step that was passed over, how many had been received before it."""
        self.positions: Ints | None = None
        """Those of the latest step's rows, if they are not the planned ones."""
        self._received = 0

    @property
    def skipped(self) -> int:
        """In this pass alone."""
        return len(self.rows) - len(self.earlier)

    def follow(self, steps: Iterator[T], log: SkipLog, *, moves_cursor: bool) -> Iterator[T]:
        """Yield the steps, and enter what they lack in the log."""
        try:
            for step in steps:
                self._catch_up(log, moves_cursor)
                change = self._due()
                self.positions = None if change is None else change.positions
                if change is not None:
                    self._enter(log)
                self._received += 1
                yield step
        except Exception:
            self._catch_up(log, moves_cursor)
            raise
        self._catch_up(log, moves_cursor)

    def _catch_up(self, log: SkipLog, moves_cursor: bool) -> None:
        """The consumer has waited through the empty steps that are due."""
        log.rows = self.rows
        if moves_cursor:
            log.latest = self
        while (change := self._due()) is not None and not len(change.positions):
            self._enter(log)
            self.gaps.append(self._received)

    def _due(self) -> Change | None:
        expected = self.expected
        if expected and expected[0].step == self._received + len(self.gaps):
            return expected[0]
        return None

    def _enter(self, log: SkipLog) -> None:
        skipped = self.expected.popleft().skipped
        self.rows += skipped
        log.total += len(skipped)
