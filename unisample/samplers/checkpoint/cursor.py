"""Where a sampler stands: what the consumer has received, and where the next pass starts.

docs/concepts.md draws the state machine that `Pass.successor` and `Cursor.pin` implement.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from threading import get_ident
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from unisample.samplers.callers import Drawers, openers
from unisample.samplers.checkpoint.progress import FINISHED, START, Point, Progress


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


class Origin(NamedTuple):
    """Where a pass starts, and how the cursor came there."""

    point: Point
    loaded: Point | None = None
    """The loaded state that it goes on from, if any."""
    peeks: int = 0
    """How many passes in a row have just stopped after one item: 0, 1, or 2 for too many."""

    @property
    def inside_epoch(self) -> bool:
        return self.point.progress not in (START, FINISHED)


@dataclass(slots=True, eq=False)
class Pass(Generic[P]):
    """One pass, with the tally that its iterator keeps.

    The iterator adds to `yielded`. It may yield from a whole list or array, and leave that one's
    iterator in `pending`, so that no Python code runs per item.
    """

    origin: Origin
    plan: P
    may_be_peek: bool = True
    """False for a part of `steps(n)`, whose one item is meant to count."""
    counted: bool = True
    """False inside a loader that reads ahead: then the tally is not the consumer's."""
    drawers: Drawers = field(default_factory=Drawers)
    """They may show the same of a prefetcher that has not said so."""
    epochs: int = 1
    """How many epochs such a loader joins into this pass."""
    epochs_known: bool = True
    """False where `epochs` is only an upper bound."""
    yielded: int = 0
    pending: Iterator[Any] | None = None
    gaps: Sequence[int] = ()
    """For each of the plan's items that was passed over, how many had been received before it."""
    ended: bool = False
    failed: bool = False
    failed_at: Point | None = None
    """Where an error ended a pass that is not `counted`, if its loader can tell."""
    closed: bool = False
    """Whether its iterator is gone."""
    superseded: bool = False
    """Whether the cursor has moved on from it. That ends if its iterator is advanced again."""
    last_seen: tuple[int, bool] = (0, False)
    """Its tally when the cursor last looked."""

    @property
    def start(self) -> Point:
        return self.origin.point

    @property
    def is_callers(self) -> bool:
        """Whether the tally is what the code that asks has received."""
        return self.counted and not self.drawers.run_ahead()

    @property
    def received(self) -> int:
        if self.pending is None:
            return self.yielded
        # An array's iterator has no length hint, but like a list's it pickles its position.
        reduced: Any = self.pending.__reduce__()
        if len(reduced) < 3:  # it is exhausted
            return self.yielded
        (block,), position = reduced[1:]
        return self.yielded - len(block) + int(position)

    @property
    def covered(self) -> int:
        """How many of the plan's items lie behind: those received, and those passed over."""
        return self.received + len(self.gaps)

    def covered_by(self, received: int) -> int:
        """What `covered` was when so many items had been received."""
        if received == self.received:
            return self.covered
        return received + bisect_left(self.gaps, received)

    @property
    def complete(self) -> bool:
        return self.ended or (self.epochs == 1 and 0 < self.plan.count <= self.covered)

    @property
    def is_open(self) -> bool:
        return not (self.closed or self.ended or self.superseded)

    @property
    def is_peek(self) -> bool:
        """Whether it has given one item, as `next(iter(x))` does, and its epoch has more."""
        return self.received == 1 and self.may_be_peek and not (self.complete or self.failed)

    @property
    def following(self) -> Point:
        return Point(self.start.epoch + self.epochs)

    @property
    def reached(self) -> Point:
        if self.ended:
            return Point(self.following.epoch - 1, FINISHED)
        return advance(self.start, self.plan, self.covered)

    def successor(self) -> Origin:
        """Where the next pass starts, if this one stops as it stands."""
        origin = self.origin
        if not self.covered and not self.ended:
            return origin
        if self.failed and self.counted:
            return Origin(self.reached.onward())
        if self.failed_at is not None:
            return Origin(self.failed_at.onward())
        if not self.is_peek:
            return Origin(self.following)
        if not origin.peeks or (origin.loaded and origin.inside_epoch):
            return origin._replace(peeks=origin.peeks + 1)
        return Origin(self.following, peeks=1)

    def deliver(self, steps: Iterable[T]) -> Iterator[T]:
        """Yield the steps, and keep the tally."""
        note_thread = self.drawers.threads.add
        try:
            for step in steps:
                note_thread(get_ident())
                self.yielded += 1
                yield step
            self.ended = True
        except Exception:
            self.failed = True
            raise
        finally:
            self.closed = True

    def closed_copy(self) -> "Pass[P]":
        copied = replace(self, counted=self.is_callers, drawers=Drawers(), closed=True)
        return replace(copied, yielded=self.received, pending=None, gaps=tuple(self.gaps))


class Cursor(Generic[P]):
    """Applies the rules on epochs, peeks and resumes."""

    _trusts_openers = False

    def __init__(self) -> None:
        self._passes: list[Pass[P]] = []  # the one that was advanced last comes last
        self._pinned: Origin | None = Origin(Point(0))  # overrides them until the next one begins
        self._saved = Point(0)  # the state, until a pass delivers something
        self.steered = False
        """Whether the user has called `set_epoch`."""

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the state, but no open loop."""
        current = self.current()
        return vars(self) | {"_passes": [] if current is None else [current.closed_copy()]}

    # What the consumer has received

    def current(self) -> Pass[P] | None:
        """The pass that the state describes: the open loop, or else the latest pass."""
        latest = self.latest()
        return next((loop for loop in reversed(self._passes) if loop.is_open), latest)

    def point(self) -> Point:
        """The state, provided that the current pass is `counted`."""
        current = self.current()
        if current is None or not (current.covered or current.ended):
            return self._saved
        return current.reached

    @property
    def epoch(self) -> int:
        current = self.current()
        if current is None:
            return self.upcoming().epoch
        return (current.following if current.complete else current.start).epoch

    # Where the next pass starts

    def latest(self) -> Pass[P] | None:
        """The pass that decides the next one. None while the cursor is pinned."""
        moved = [one for one in self._passes if one.last_seen != (one.received, one.ended)]
        # If an outer loop has gone on too, it did so after the passes that ran inside it.
        for one in reversed(moved):
            one.last_seen, one.superseded = (one.received, one.ended), False
            self._passes.remove(one)
            self._passes.append(one)
        return None if self._pinned else self._passes[-1]

    def origin(self) -> Origin:
        self.latest()
        return self._pinned or self._passes[-1].successor()

    def upcoming(self) -> Point:
        return self.origin().point

    def certain_start(self) -> Point:
        """`upcoming`, or an error where starting there would lose rows or skip epochs."""
        origin, latest = self.origin(), self.latest()
        epoch = origin.point.epoch
        if origin.peeks > 1:
            raise ValueError(
                "two passes in a row took one batch each, so this one would discard the loaded "
                f"position inside epoch {epoch}. Use peek() to look at a batch, and steps(n) to "
                f"train by steps; set_epoch({epoch}) returns to the loaded position"
            )
        if latest is None or origin.point != latest.following or latest.failed_at is not None:
            return origin.point
        if latest.failed and not latest.counted:
            raise ValueError(
                f"an error ended the last pass, from epoch {latest.start.epoch} on, inside a "
                "pipeline that hides which rows the loop had received. Load "
                "state_dict(consumed=n) to go on after those, or choose the next epoch with "
                f"set_epoch; those from {epoch} on are unused"
            )
        if not latest.epochs_known:
            raise ValueError(
                f"the last iterator stopped somewhere from epoch {latest.start.epoch} to "
                f"{epoch - 1}: its pipeline has .repeat with an operation that hides which "
                "epoch a row is from, such as .filter, or .shuffle after .repeat. Keep one "
                f"iterator, or choose the next epoch with set_epoch; those from {epoch} on are "
                "unused"
            )
        return origin.point

    @property
    def untouched(self) -> bool:
        """Whether the next pass is simply the first."""
        origin = self.origin()
        return origin.point == Point(0) and origin.loaded is None

    def begin(self, plan_for: Callable[[Point], P]) -> Pass[P]:
        """Start the next pass. Iterators call this when they are first advanced."""
        new, latest = Pass(self.origin(), plan_for(self.certain_start())), self.latest()
        if latest is not None and latest.is_peek:  # its iterator may be kept, but it is no loop
            latest.superseded = True
        return self._add(new)

    def begin_steps(self, plan_for: Callable[[Point], P]) -> Pass[P]:
        """Start a pass at the saved position. A free peek has not moved that."""
        origin, current = self.origin(), self.current()
        if current is not None and not (current.is_peek and not current.origin.peeks):
            origin = Origin(self.point().onward() if current.counted else self.certain_start())
        new = Pass(origin._replace(peeks=0), plan_for(origin.point), may_be_peek=False)
        for earlier in self._passes:
            earlier.superseded = True
        if current is not None and current.ended and not current.may_be_peek:
            new.drawers.openers = current.drawers.openers  # one iterator, in its next epoch
        return self._add(new)

    def trust_openers(self) -> None:
        """For a trainer that draws as it makes its iterator, and corrects the state for that."""
        self._trusts_openers = True
        for one in self._passes:
            one.drawers.openers = frozenset()

    def _add(self, new: Pass[P]) -> Pass[P]:
        if not self._trusts_openers:
            new.drawers.openers |= openers()
        latest = self.latest()
        if latest is not None and latest.start != new.start:
            self._saved = latest.reached if latest.counted else new.start
        alive = [one for one in self._passes if not (one.closed or one.ended)]
        self._passes, self._pinned = [*alive, new], None
        return new

    # Moving it

    def origin_at(self, epoch: int) -> Origin:
        """Where `set_epoch(epoch)` would make the next pass start."""
        origin = self.origin()
        if origin.loaded is not None and origin.loaded.epoch == epoch:
            return Origin(origin.loaded, origin.loaded)
        if origin.inside_epoch and origin.point.epoch == epoch:  # a read has failed there
            return Origin(origin.point)
        # One batch and then the next epoch may be a loop that breaks, and not a peek.
        moved_on = origin.peeks > 0 and epoch == origin.point.epoch + 1
        if origin.loaded is not None and origin.inside_epoch and not moved_on:
            raise ValueError(
                f"set_epoch({epoch}) would discard the loaded position inside epoch "
                f"{origin.point.epoch}; go on with `for epoch in range(x.epoch, ...)`, or call "
                f"set_epoch({epoch}) on a new object to start that epoch afresh"
            )
        return Origin(Point(epoch))

    def pin(self, origin: Origin) -> None:
        """Make the next pass start there."""
        self.latest()
        for earlier in self._passes:
            earlier.superseded = True
        self._pinned, self._saved = origin, origin.loaded or origin.point

    def jump(self, point: Point) -> None:
        """`pin`, whatever has been loaded."""
        self.pin(Origin(point))

    def load(self, point: Point) -> None:
        self.pin(Origin(point.onward(), loaded=point))

    def follow(self, other: "Cursor[Any]") -> None:
        """Start the next pass where the other cursor's would."""
        self.pin(other.origin()._replace(peeks=0))
        self.steered = other.steered
