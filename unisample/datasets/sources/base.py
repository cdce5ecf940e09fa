"""The reading half of a dataset. Every dataset is a `Source` seen through a `Selection`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from inspect import GEN_SUSPENDED, getgeneratorstate
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import MAX_DEPTH, Ints
from unisample.datasets.collate.records import Collect, RowUse, copy_rows
from unisample.datasets.sources import notes
from unisample.trees import Array, ColumnError, Path, Tree, columns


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
    """Each column's type and row shape, if reads always return finished batches of those.

    No single row of such a source can fail, so `skip_errors` passes it by.
    """

    @abstractmethod
    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        """The records: a tree of arrays that nothing else refers to, or of `Rows`.

        Rows that a user's function gives one at a time go through `collect`.
        """

    def read_traced(
        self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows
    ) -> Tree:
        """`read`, with an error's note naming the row's file and position.

        It is for every reader but a source that hands its own indices on unchanged.
        """
        try:
            return self.read(indices, context, collect)
        except Exception as error:
            self.trace(error, indices, context)
            raise

    def trace(self, error: Exception, indices: Ints, context: RngContext | None) -> None:
        notes.trace(error, self.where, indices, None if context is None else context.positions)

    def read_many(self, batches: Sequence[Ints]) -> Iterator[Tree]:
        """`read` for each of several batches. Only a source with a `layout` is asked."""
        return (self.read(indices, None) for indices in batches)

    def read_into(self, indices: Ints, arrays: Sequence[Array]) -> None:
        """`read`, into an array for each column of its `layout`."""
        for array, (_, column) in zip(
            arrays, columns(self.read_traced(indices, None)), strict=True
        ):
            array[...] = column

    def for_pass(self, use: RowUse) -> "Source":
        """The fastest way to read the user's datasets as they are now."""
        return self

    def where(self, index: int) -> str | None:
        """The file, and the member or line in it, that a row comes from; None if there is none."""
        return None

    def lengths(self, indices: Ints, column: Any) -> Ints:
        """These rows' lengths in a column of lists or arrays, if that takes no reading of them."""
        raise TypeError(
            "lengths and windows need rows as unisample.read gives them, with no map after that; "
            "store these rows with unisample.write, or cut windows with StreamDataset(dataset)"
        )

    def sequences(self, indices: Ints, column: Any) -> list[Array]:
        """These rows' values in a column of flat lists of integers, for a source with `lengths`."""
        raise NotImplementedError

    def datasets(self) -> list[Any]:
        """The user's own datasets behind it."""
        return []

    def split_identity(self) -> list[str]:
        """What tells the rows that it has chosen from another choice; nothing if it has all."""
        return []


def each_row(
    function: Callable[[Any], Any], inputs: Sequence[Any], indices: Ints
) -> Generator[Any, None, None]:
    """A user's function of each input. An exception gets a note with the row's index."""
    remaining = iter(inputs)
    try:
        for value in remaining:
            yield function(value)
    except Exception as error:
        place = len(inputs) - length_hint(remaining) - 1
        if isinstance(error, StopIteration):  # Python's own RuntimeError would have no note
            stopped = RuntimeError("the dataset raised StopIteration")
            note_row(stopped, indices[place], place)
            raise stopped from error
        note_row(error, indices[place], place)
        raise


def collect_rows(
    collect: Collect, function: Callable[[Any], Any], inputs: Sequence[Any], indices: Ints
) -> Tree:
    """`each_row`, collected. A lazy row, such as a PIL image, may fail only as it is copied."""
    rows = each_row(function, inputs, indices)
    try:
        return collect(rows, len(indices))
    except Exception as error:
        if getgeneratorstate(rows) == GEN_SUSPENDED and not isinstance(error, ColumnError):
            rows.throw(error)  # which notes the row that it has just given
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


def note_row(error: Exception, index: int, place: int | None = None) -> None:
    """For an exception out of a function of one row. Give its `place` if it depends on draws."""
    notes.add(error, notes.Suspects(np.array([index], np.int64), place))


def note_batch(error: Exception, indices: Ints) -> None:
    """For an exception out of a user's function of a whole batch."""
    notes.add(error, notes.Suspects(indices.copy()))
