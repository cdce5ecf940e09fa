"""Where a stream stands: which epoch the next pass is, and what the consumer has received."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

from unisample.samplers.progress import FINISHED, START, Point, Progress


class Plan(Protocol):
    """What one rank gets in one pass: `count` items, where the longest rank has `longest`."""

    count: int
    longest: int

    def after(self, received: int) -> Progress: ...


T = TypeVar("T")
P = TypeVar("P", bound=Plan)


def advance(start: Point, plan: Plan, received: int) -> Point:
    """The point reached once `received` items of a pass are consumed."""
    if not received:
        return start
    return Point(start.epoch, FINISHED if received >= plan.longest else plan.after(received))


@dataclass(slots=True, eq=False)
class Pass(Generic[P]):
    """One pass, with the tally that its iterator keeps.

    The iterator adds to `handed`. It may hand over a whole list or array at once and leave
    its iterator in `pending`, so that no Python code runs per item.
    """

    start: Point
    plan: P
    free_peek: bool
    counted: bool = True  # False inside a loader that reads ahead: the tally is not the consumer's
    epochs: int = 1  # how many epochs such a loader joins into this pass
    handed: int = 0
    pending: Iterator[Any] | None = None
    ended: bool = False
    closed: bool = False  # its iterator is gone
    interrupted: "tuple[Pass[P], tuple[int, bool]] | None" = None

    @property
    def received(self) -> int:
        if self.pending is None:
            return self.handed
        # An array's iterator has no length hint, but like a list's it pickles its position.
        reduced: Any = self.pending.__reduce__()
        return self.handed - (len(reduced[1][0]) - reduced[2] if len(reduced) > 2 else 0)

    @property
    def tally(self) -> tuple[int, bool]:
        return self.received, self.ended

    @property
    def complete(self) -> bool:
        return self.ended or (self.epochs == 1 and 0 < self.plan.count <= self.received)

    @property
    def is_peek(self) -> bool:
        """Whether it stopped after the first batch of an epoch that has several."""
        return self.tally == (1, False) and (self.start.progress != START or not self.complete)

    @property
    def harmless(self) -> bool:
        """Whether the next pass starts where this one did."""
        if self.ended:
            return False
        return self.tally == (0, False) or (self.free_peek and self.is_peek)

    @property
    def following(self) -> Point:
        return Point(self.start.epoch + self.epochs)

    def deliver(self, steps: Iterable[T]) -> Iterator[T]:
        """Hand steps over one at a time, and keep the tally."""
        try:
            for step in steps:
                self.handed += 1
                yield step
            self.ended = True
        finally:
            self.closed = True

    def __deepcopy__(self, memo: object) -> "Pass[P]":
        """A copy has no iterator, so it is closed."""
        return replace(self, handed=self.received, pending=None, closed=True, interrupted=None)

    def __reduce__(self) -> tuple[Any, ...]:
        fields = self.start, self.plan, self.free_peek, self.counted, self.epochs
        return Pass, (*fields, self.received, None, self.ended, True)


class Cursor(Generic[P]):
    """Applies the rules on epochs, peeks and resumes. See docs/concepts.md."""

    def __init__(self, point: Point, *, loaded: bool = False) -> None:
        self._saved = point  # the state, until a pass delivers something
        self._next = point.onward()
        self._loaded = loaded
        self._latest: Pass[P] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": self.reported()}

    def fork(self) -> "Cursor[Any]":
        """A cursor for a derived stream, whose first pass starts where this one's next would."""
        latest = self.latest()
        if latest is not None and not latest.harmless:
            return Cursor(latest.following)
        other: Cursor[Any] = Cursor(self._saved, loaded=self._loaded)
        other._next = self._next
        return other

    def latest(self) -> Pass[P] | None:
        """The pass that counts. A loop counts again after a peek or a pass from inside it."""
        latest = self._latest
        if latest is not None and latest.interrupted is not None:
            outer, tally = latest.interrupted
            if outer.tally != tally and (latest.closed or latest.received <= 1):
                latest = self._latest = outer
                outer.free_peek = False
        return latest

    def reported(self) -> Pass[P] | None:
        """The pass that the state describes: not a dropped peek, while a loop around it is open."""
        latest = self.latest()
        if latest is not None and latest.closed and latest.is_peek and latest.interrupted:
            outer = latest.interrupted[0]
            if not outer.closed and not outer.is_peek:
                return outer
        return latest

    @property
    def epoch(self) -> int:
        latest = self.reported()
        return (
            self._next.epoch
            if latest is None
            else (latest.following if latest.complete else latest.start).epoch
        )

    @property
    def untouched(self) -> bool:
        """Whether the next pass is simply the first."""
        return not self._loaded and self.upcoming() == Point(0)

    def upcoming(self) -> Point:
        """Where the next pass will start."""
        latest = self.latest()
        return self._next if latest is None or latest.harmless else latest.following

    def point(self) -> Point:
        """What the consumer has received, provided that the latest pass is `counted`."""
        latest = self.reported()
        if latest is None or latest.tally == (0, False):
            return self._saved
        if latest.ended:
            return Point(latest.following.epoch - 1, FINISHED)
        return advance(latest.start, latest.plan, latest.received)

    def begin(self, plan_for: Callable[[Point], P]) -> Pass[P]:
        """Start the next pass. Iterators call this when they are first advanced."""
        latest, start = self.latest(), self.upcoming()
        new = Pass(start, plan_for(start), free_peek=True)
        if latest is not None:
            if not latest.harmless:
                self._saved = self.point() if latest.counted else start
                self._next, self._loaded = start, False
            if not latest.ended and (latest.is_peek or not latest.received):
                new.free_peek = latest.free_peek and not latest.is_peek
                new.interrupted = latest.interrupted
            if new.interrupted is None and not latest.ended:
                new.interrupted = latest, latest.tally
            latest.interrupted = None
        self._latest = new
        return new

    def pinned(self, epoch: int) -> "Cursor[P]":
        """The cursor after `set_epoch(epoch)`."""
        latest, saved = self.latest(), self._saved
        if self._loaded and (latest is None or latest.harmless):
            if epoch == saved.epoch:
                same: Cursor[P] = Cursor(saved, loaded=True)
                same._next = saved
                return same
            # One batch and then the next epoch may be a loop that breaks, and not a peek.
            moved_on = latest is not None and epoch == saved.epoch + 1
            if saved.progress not in (START, FINISHED) and not moved_on:
                raise ValueError(
                    f"set_epoch({epoch}) would discard the loaded position inside epoch "
                    f"{saved.epoch}; go on with `for epoch in range(x.epoch, ...)`, or call "
                    f"set_epoch({epoch}) on a new object to start that epoch afresh"
                )
        return Cursor(Point(epoch))
