"""What a dataset's read returns: a tree of columns, any of which may still be separate rows."""

import datetime
import enum
import numbers
import pathlib
from collections.abc import Mapping
from copy import deepcopy
from itertools import chain
from typing import Any

import numpy as np

from unisample.backends import adapter_for, to_numpy
from unisample.trees import (
    Array,
    ColumnError,
    Tree,
    children,
    is_branch,
    keys,
    map_columns,
    rebuild,
    too_deep,
)

IMMUTABLE = (
    str,
    bytes,
    type(None),
    numbers.Number,
    np.bool_,
    np.datetime64,
    pathlib.PurePath,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    enum.Enum,
)
_PLAIN = frozenset({int, float, bool, str, bytes, type(None)})


class Rows(list[Any]):
    """One value per row, not yet collated. They may be the dataset's own: do not edit them."""

    __slots__ = ()


class FreshRows(Rows):
    """Rows that nothing else refers to, so that a transform may have them without a copy."""

    __slots__ = ()


def copy_row(value: Any) -> Any:
    """A copy of a row that shares nothing mutable with it, and keeps its types."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.copy()
    try:
        if kind is tuple:
            return tuple([copy_row(item) for item in value])
        if kind is dict:
            return {key: copy_row(item) for key, item in value.items()}
        if kind is list:
            plain = _PLAIN.issuperset(map(type, value))
            return value[:] if plain else [copy_row(item) for item in value]
        if isinstance(value, IMMUTABLE):
            return value
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return rebuild(value, map(copy_row, value))
        if isinstance(value, np.memmap):
            return np.array(value)
        framework = adapter_for(kind)
        return deepcopy(value) if framework is None else framework.copy_of(value)
    except RecursionError:
        raise too_deep() from None


def copy_array(value: Any) -> Array:
    """A writable, C-contiguous copy in the machine's byte order."""
    array = value if type(value) is np.ndarray else unmasked(to_numpy(value))
    return np.array(array, native(array.dtype), order="C")


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def copy_columns(batch: Tree, *, copy: bool = True) -> Tree:
    """A batch that a user's function made, with its tensors as arrays that it owns."""

    def column(value: Any) -> Any:
        if isinstance(value, list):
            plain = _PLAIN.issuperset(map(type, value))
            try:
                return value[:] if plain else [map_columns(column, item) for item in value]
            except RecursionError:
                raise too_deep() from None
        if type(value) is np.ndarray and not copy and value.dtype.isnative:
            return np.ascontiguousarray(value) if value.ndim else value
        if isinstance(value, np.ndarray) or to_numpy(value) is not value:
            return copy_array(value)
        return value

    return map_columns(column, batch)


def unmasked(value: Any) -> Array:
    """`value` as a plain array. What a mask hides would pass for data, so that is refused."""
    if type(value) is not np.ndarray and hasattr(value, "mask") and np.ma.is_masked(value):
        raise ColumnError("masked values have no number; replace them with .filled(value)")
    return np.asarray(value)


def is_array_like(value: Any) -> bool:
    return hasattr(type(value), "__array__") or hasattr(type(value), "__array_interface__")


def to_rows(records: Tree) -> list[Any]:
    """The records as rows that the caller may edit."""
    if isinstance(records, Rows):
        return records if type(records) is FreshRows else [copy_row(row) for row in records]
    if not is_branch(records):
        return list(records)  # slices of a batch, which owns its memory
    fields = zip(*map(to_rows, children(records)), strict=True)
    if type(records) is tuple:
        return list(fields)
    if isinstance(records, Mapping):
        names = list(records)
        return [dict(zip(names, values)) for values in fields]  # noqa: B905 (strict is slower)
    return [rebuild(records, values) for values in fields]


def join_records(pieces: list[Tree]) -> Tree:
    """Several sets of records as one."""
    first = pieces[0]
    if len(pieces) == 1:
        return first
    if all(type(piece) is np.ndarray for piece in pieces):
        if len({(element_type(piece.dtype), piece.shape[1:]) for piece in pieces}) == 1:
            return np.concatenate(pieces)
    elif all(is_branch(piece) and keys(piece) == keys(first) for piece in pieces):
        fields = zip(*map(children, pieces), strict=True)
        return rebuild(first, [join_records(list(field)) for field in fields])
    elif all(type(piece) is Rows for piece in pieces):
        return Rows(chain.from_iterable(pieces))
    # Parts that differ meet as rows, and collation decides whether they go together.
    return FreshRows(chain.from_iterable(map(to_rows, pieces)))


def element_type(dtype: np.dtype[Any]) -> Any:
    """What must be equal for two arrays to join as they are. Text may differ in width."""
    return dtype.kind if dtype.kind in "US" else native(dtype)


def as_objects(column: Any) -> Any:
    """A list as an object array, which can be gathered from; an array as it is."""
    return np.fromiter(column, object, len(column)) if isinstance(column, list) else column


def count_rows(records: Tree) -> int:
    while is_branch(records):
        records = next(iter(children(records)), [])
    return len(records)
