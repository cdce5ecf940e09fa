"""How far the ranks, all together, have come through an epoch's order."""

from typing import Literal, NamedTuple

Uneven = Literal["pad", "drop", "exact"]


class Round(NamedTuple):
    """A stretch of contiguous sharding: `num_replicas` ranks each took `taken` from their span.

    The spans were cut from what was left after `offset` positions.
    """

    offset: int
    num_replicas: int
    uneven: Uneven
    taken: int


class Progress(NamedTuple):
    """The consumed positions: those of the `rounds`, then the first `position` of the rest.

    Chunks of unknown size have no global positions, so there `position` counts within a `group`.
    A stream also has a `mark`, which tells its steps how to get to that position.
    """

    position: int = 0
    rounds: tuple[Round, ...] = ()
    group: int = 0
    finished: bool = False
    mark: str = ""


START = Progress()
FINISHED = Progress(finished=True)


class Point(NamedTuple):
    """A place in the run of epochs."""

    epoch: int
    progress: Progress = START

    def onward(self) -> "Point":
        """The same place, seen from the next epoch if this one is finished."""
        return Point(self.epoch + 1) if self.progress.finished else self
