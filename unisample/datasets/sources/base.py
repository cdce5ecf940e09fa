"""The reading half of a dataset. Every dataset is a `Source` seen through a `Selection`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import MAX_DEPTH, Ints
from unisample.datasets.collate.records import Collect, RowUse, copy_rows
from unisample.trees import Path, Tree


class RngContext(NamedTuple):
    """What decides a batch's random transforms: each row's place in the epoch's global order."""

    seed: int
    epoch: int
    positions: Ints
    records: Tree = None
    """For chunked data, the batch itself: it was read before its transforms could be."""


class Source(ABC):
    """Reads records by index."""

    random = 0
    """How many random transforms a read runs. Only then does it need `RngContext`."""
    depth = 0
    """How many sources lie under this one."""
    releases_gil = False
    """Whether reading runs no code of the user's, and spends its time outside the interpreter."""
    layout: tuple[tuple[Path, np.dtype[Any], tuple[int, ...]], ...] | None = None
    """Each column's type and row shape, if reads always return finished batches of those."""

    @abstractmethod
    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        """The records: a tree of arrays that nothing else refers to, or of `Rows`.

        Rows that a user's function gives one at a time go through `collect`.
        """

    def read_many(self, batches: Sequence[Ints]) -> Iterator[Tree]:
        """`read` for each of several batches. Only a source with a `layout` is asked."""
        return (self.read(indices, None) for indices in batches)

    def for_pass(self, use: RowUse) -> "Source":
        """The fastest way to read the user's datasets as they are now."""
        return self

    def where(self, index: int) -> str | None:
        """The file, and the member or line in it, that a row comes from; None if there is none."""
        return None

    def datasets(self) -> list[Any]:
        """The user's own datasets behind it."""
        return []

    def split_identity(self) -> list[str]:
        """What tells the rows that it has chosen from another choice; nothing if it has all."""
        return []


def each_row(function: Callable[[Any], Any], inputs: Sequence[Any], indices: Ints) -> Iterator[Any]:
    """A user's function of each input. An exception gets a note with the row's index."""
    remaining = iter(inputs)
    try:
        for value in remaining:
            yield function(value)
    except Exception as error:
        note_row(error, indices[len(inputs) - length_hint(remaining) - 1])
        raise


def depth_over(sources: Iterable[Source]) -> int:
    """The depth of a source that reads from these."""
    depth = max(source.depth for source in sources) + 1
    if depth > MAX_DEPTH:
        raise ValueError(
            f"a dataset may have at most {MAX_DEPTH} transforms and concatenations on top of each "
            "other; put several steps into one function, and do not map again in every epoch"
        )
    return depth


def note_row(error: Exception, index: int) -> None:
    """For an exception out of a user's function of one row."""
    error.add_note(f"unisample was reading the row at index {index}")


def note_batch(error: Exception, indices: Ints) -> None:
    """For an exception out of a user's function of a whole batch."""
    shown = np.array2string(indices, max_line_width=10**6, threshold=1024, separator=", ")
    error.add_note(f"unisample was reading the rows at indices {shown}")
