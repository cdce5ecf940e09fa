"""What all steps of a stream share: blocks of rows, each with the place that it starts at."""

import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

from unisample.arguments import MAX_DEPTH
from unisample.datasets.collate.records import copy_row
from unisample.datasets.streams.trail import Tip, Trail
from unisample.files.retrying import is_environments_fault
from unisample.order.keys import derive_key
from unisample.workers.kept_errors import KeptError, keep

BLOCK = 64
"""The most rows that pass from stage to stage at once."""

Place: TypeAlias = tuple[Any, int]
"""A mark, from which a stage can start again, and how many of its rows to pass over from there.

Marks are JSON's types. None is the stage's beginning.
"""
BEGINNING: Place = None, 0

Tips: TypeAlias = Mapping[str, tuple[tuple[int, ...], Tip]]
"""For each trail, the laps of the mixes that it lies in, and how far it has come."""


class Block(NamedTuple):
    """Consecutive rows that nothing else refers to. A `KeptError` stands for one that failed."""

    rows: list[Any]
    mark: Any
    offset: int = 0

    def place(self, row: int = 0) -> Place:
        return self.mark, self.offset + row


Blocks: TypeAlias = Generator[Block, None, None]


class Reading(NamedTuple):
    """One pass over a stream, as one branch of it sees that."""

    epoch: int
    seed: int
    expected: Tips
    """What an earlier reading has met, and this one must too."""
    trails: dict[str, tuple[tuple[int, ...], Trail]]
    skips: Callable[[Exception], bool] | None = None
    """Under `skip_errors`, whether an error is one row's fault."""
    branch: tuple[int, ...] = ()
    laps: tuple[int, ...] = ()
    sharded: bool = False
    """Whether other ranks follow the same rows."""
    shifts: bool = False
    """Whether a row that fails here alone would shift this rank's rows against theirs."""

    def into(self, branch: int, lap: int = 0) -> "Reading":
        """For one input of several, which a mix has used up `lap` times."""
        return self._replace(branch=(*self.branch, branch), laps=(*self.laps, lap))

    def key(self, purpose: str, stage: "Stage", seed: int) -> int:
        return derive_key(purpose, seed, self.epoch, stage.height, *self.branch, *self.laps)

    def due(self, stage: "Stage") -> Tip | None:
        """Where the stage's trail must pass."""
        laps, tip = self.expected.get(self._name(stage), ((), None))
        return tip if tuple(laps) == self.laps else None

    def trail(self, stage: "Stage", start: Tip, fault: str) -> Trail:
        trail = Trail(start, self.due(stage), fault)
        self.trails[self._name(stage)] = self.laps, trail
        return trail

    def tips(self) -> Tips:
        met = {name: (laps, one.tip) for name, (laps, one) in self.trails.items() if one.confirmed}
        return {**self.expected, **met}

    def failed(self, error: Exception) -> KeptError:
        """What takes the place of a row that has failed, if that may be skipped."""
        if self.skips is None or not self.skips(error):
            raise error
        if self.shifts and is_environments_fault(error):
            error.add_note(
                "skip_errors does not cover this error: other ranks may not meet it, and a filter, "
                "flat_map or windows would then give them other rows. Fetch files in a map after "
                "those steps, or store the stream once with unisample.write"
            )
            raise error
        return keep(error, None if sys.exception() is error else sys.exception())

    def _name(self, stage: "Stage") -> str:
        return ".".join(map(str, (*self.branch, stage.height)))


class Stage(ABC):
    """A source of rows, or a step over other stages. It holds no position of its own."""

    shuffles = False
    recounts = False
    """Whether the number of rows that it gives depends on their values."""
    seeded = False
    """Whether the Loader's seed decides which rows it gives."""

    def __init__(self, *inputs: "Stage") -> None:
        self.inputs = inputs
        self.height: int = max((one.height + 1 for one in inputs), default=0)
        if self.height > MAX_DEPTH:
            raise ValueError(
                f"a stream may have at most {MAX_DEPTH} steps on top of each other; put several "
                "into one function, and do not add a step in every epoch"
            )

    @abstractmethod
    def _blocks(self, reading: Reading, mark: Any) -> Blocks:
        """The rows from `mark` on, in blocks of any size. Where they end must change no row."""

    @abstractmethod
    def _step(self) -> str:
        """Its name, with the arguments that decide its rows."""

    def read(self, reading: Reading, place: Place = BEGINNING) -> Blocks:
        """The rows from `place` on, in blocks that are not empty."""
        start, skip = place
        if self.recounts and reading.sharded:
            reading = reading._replace(shifts=True)
        with closing(self._blocks(reading, start)) as blocks:
            for rows, mark, offset in blocks:
                for at in range(skip, len(rows), BLOCK):
                    yield Block(rows[at : at + BLOCK], mark, offset + at)
                skip = max(skip - len(rows), 0)
                del rows  # or a window would stay in memory while the next is filled

    def describe(self) -> str:
        inputs = [one.describe() for one in self.inputs]
        if len(inputs) > 1:
            return f"[{', '.join(inputs)}].{self._step()}"
        return ".".join([*inputs, self._step()])

    def identity(self) -> list[str]:
        """What tells its data from other data, where no trail does."""
        return []

    def walk(self) -> Iterator["Stage"]:
        yield self
        for one in self.inputs:
            yield from one.walk()

    def split(self, ratios: list[Any], seed: int) -> list["Stage"]:
        """The same steps over each part of the sources' rows."""
        if not self.inputs:
            raise TypeError(
                "random_split needs chunked data: another source may change its order, and its "
                "rows would then change parts. Split the dataset before you make the stream, or "
                "filter the stream by a hash of each row's id"
            )
        parts = []
        for inputs in zip(*(one.split(ratios, seed) for one in self.inputs), strict=True):
            parts.append(copy.copy(self))
            parts[-1].inputs = inputs
        return parts


def take(rows: Iterator[Any], count: int, into: list[Any]) -> None:
    """Copy rows as they arrive, as their maker may reuse a buffer. An error loses none of them."""
    # islice would call `__iter__`, which rewinds some iterators.
    into.extend(map(copy_row, map(next, repeat(rows, count))))


def has_failed(rows: Iterable[Any]) -> bool:
    return KeptError in set(map(type, rows))


def note_step(error: Exception, step: str, row: int) -> None:
    error.add_note(f"unisample was giving row {row} of its input to the stream's {step}")
