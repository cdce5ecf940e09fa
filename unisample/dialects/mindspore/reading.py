"""Reading a source: columns in memory, rows by index, or rows in turn."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice, tee
from typing import Any

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.collate.records import copy_row
from unisample.datasets.collate.stacking import stack_numbers
from unisample.datasets.sources.base import note_row
from unisample.datasets.sources.gather import gatherer
from unisample.dialects.mindspore.rows import Block, Row, row_of
from unisample.dialects.mindspore.running import Work
from unisample.trees import Array, ColumnError

_USUAL_BATCH = 256


class Stored(ABC):
    """The labelled rows of a file reader. Reading them runs none of the user's random code."""

    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    @abstractmethod
    def reader(self) -> Work:
        """From indices to their rows."""


class Slices:
    """The source of a NumpySlicesDataset. `arrays` is None if it must be read row by row."""

    def __init__(self, data: Sequence[Any]) -> None:
        self.data = [np.asarray(part) if hasattr(part, "iloc") else part for part in data]
        lengths = [len(part) for part in data]
        if len(set(lengths)) > 1:
            raise ValueError(f"the columns of data must have the same length, got {lengths}")
        arrays = [array for part in self.data if (array := _column(part)) is not None]
        self.arrays = arrays if len(arrays) == len(data) else None

    def __len__(self) -> int:
        return len(self.data[0])

    def __getitem__(self, index: int) -> Row:
        return tuple([part[index] for part in self.data])


def _column(values: Any) -> Array | None:
    if type(values) in (np.ndarray, np.memmap) and values.dtype != object:
        return np.asarray(values)
    values = list(values)
    if set(map(type, values)) in ({str}, {bytes}):
        return np.array(values)
    try:
        return stack_numbers(values)
    except ColumnError:
        return None


class Gather:
    """Reads columns in memory, a column at a time."""

    def __init__(self, columns: list[Array]) -> None:
        self.columns = columns
        self._take = gatherer(tuple(columns), _USUAL_BATCH)

    def __call__(self, indices: Ints, key: int) -> Block:
        block: Block = self._take(indices)
        return block


def read_rows(source: Any, names: list[str], indices: Ints, key: int) -> Block:
    rows: list[Row] = []
    try:
        for index in indices:  # NumPy integers, as MindSpore passes
            rows.append(row_of(source[index], names))
    except Exception as error:
        note_row(error, indices[len(rows)])
        if isinstance(error, StopIteration):  # it would pass for the end of the epoch
            raise RuntimeError("the source raised StopIteration") from error
        raise
    return rows


class Replay:
    """A generator object can be read only once, so its rows are kept for later passes."""

    def __init__(self, generator: Iterator[Any]) -> None:
        (self._start,) = tee(map(copy_row, generator), 1)

    def __iter__(self) -> Iterator[Any]:
        return copy.copy(self._start)


def stream_rows(source: Any, names: list[str], limit: int | None) -> Iterator[Row]:
    rows = source if hasattr(source, "__iter__") else source()
    return (row_of(value, names) for value in islice(rows, limit))
