"""Rows as MindSpore has them: a tuple with an array, or a dict, for each named column."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from unisample.arguments import is_iterable, show
from unisample.backends import to_numpy
from unisample.datasets.collate.collator import Collator
from unisample.datasets.collate.records import copy_array, copy_row
from unisample.datasets.collate.stacking import NUMBERS, RaggedError, stack_arrays
from unisample.dialects.mindspore.tensors import Tensor
from unisample.trees import Array, ColumnError, ColumnTypeError, Tree, map_children

Row: TypeAlias = tuple[Any, ...]
Block: TypeAlias = list[Row] | tuple[Array, ...]
"""Some rows, which own their memory: a list of them, or a tuple of whole columns."""

_USUAL = frozenset(map(np.dtype, "?bhilqBHILQefd"))
_SINGLE = (np.ndarray, np.generic, dict, str, bytes, Tensor, *NUMBERS)


def names_of(argument: str, given: Any) -> list[str]:
    """Column names, given as one string or as a list."""
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"{argument} must be a string or a list of strings, got {show(given)}")
    if not names or not all(names) or len(set(names)) < len(names):
        raise ValueError(f"{argument} must hold distinct names, none empty, got {show(given)}")
    return list(names)


def places_of(argument: str, given: Any, names: list[str]) -> list[int]:
    """Where some chosen columns stand among `names`."""
    chosen = names_of(argument, given)
    for name in chosen:
        if name not in names:
            raise ValueError(f"{argument} names the column {name!r}, but the columns are {names}")
    return [names.index(name) for name in chosen]


def field(value: Any) -> Any:
    """One column of one row. It is copied at once, as its maker may fill the same buffer again."""
    kind = type(value)
    if kind is np.ndarray:
        if value.dtype in _USUAL:
            return value.copy()
    elif kind is int or kind is float or isinstance(value, np.number):
        if (array := np.array(value)).dtype in _USUAL:
            return array
    elif isinstance(value, dict):
        return copy_row(value)
    array = copy_array(value)
    if array.dtype == object and (array := np.array(array.tolist())).dtype == object:
        raise ColumnTypeError(
            f"a column must hold numbers, text, arrays of them or dicts, got {show(value)}"
        )
    return array


def row_of(value: Any, names: list[str]) -> Row:
    """What a source gave, as a row."""
    single = type(value) is not tuple and (
        isinstance(value, _SINGLE) or to_numpy(value) is not value or not is_iterable(value)
    )
    row = (field(value),) if single else tuple(map(field, value))
    if len(row) != len(names):
        raise ValueError(
            f"the source gave a row of {len(row)} columns, but column_names has {len(names)}: "
            f"{names}; return a tuple with one value per name"
        )
    return row


def rows_of(block: Block) -> list[Row]:
    if isinstance(block, list):
        return block
    # Iterating a flat column would give scalars, not arrays.
    columns = [
        column if column.ndim > 1 else [column[place, ...] for place in range(len(column))]
        for column in block
    ]
    return list(zip(*columns, strict=True))


class _RowCollator(Collator):
    """Only a dict has fields. Every other value becomes an array, text included."""

    def fields(self, rows: Sequence[Any], types: set[type]) -> Tree | None:
        if not isinstance(rows[0], dict):
            return None
        if any(not isinstance(row, dict) or row.keys() != rows[0].keys() for row in rows):
            raise ColumnError("every row must be a dict with the same keys")
        return {key: [field(row[key]) for row in rows] for key in rows[0]}

    def column(self, values: Sequence[Any], types: set[type]) -> Array:
        try:
            return stack_arrays(values)
        except RaggedError:
            first, other, *_ = dict.fromkeys(map(np.shape, values))
            raise ColumnError(
                f"rows have shapes {first} and {other}, which do not stack; give them one shape "
                "in map, or pad them in per_batch_map"
            ) from None


def stacked(name: str, values: Sequence[Any]) -> Any:
    """One column of a batch, from the `field` of each row."""
    return map_children(_RowCollator(), {name: values})[0]


class ColumnPlacement:
    """Where a function's results go among a row's columns.

    With as many results as inputs, each takes its input's place. Otherwise they come first.
    """

    def __init__(self, names: list[str], inputs: list[int], output_columns: Any) -> None:
        self.inputs = inputs
        self.outputs = [names[place] for place in inputs]
        if output_columns is not None:
            self.outputs = names_of("output_columns", output_columns)
        results = range(len(names), len(names) + len(self.outputs))
        if len(results) == len(inputs):
            replaced = dict(zip(inputs, results, strict=True))
            self.picks = [replaced.get(place, place) for place in range(len(names))]
        else:
            self.picks = [*results, *(place for place in range(len(names)) if place not in inputs)]
        self.names = [(names + self.outputs)[pick] for pick in self.picks]
        if len(set(self.names)) < len(self.names):
            raise ValueError(
                f"output_columns must not name a column that is kept, got {self.outputs} beside "
                f"{names}; choose another name, or drop that column with project"
            )

    def mismatch(self, function: str, count: int) -> ValueError:
        return ValueError(
            f"{function} must return a tuple with one value for each of {self.outputs}, got "
            f"{count}; name the results in output_columns"
        )
