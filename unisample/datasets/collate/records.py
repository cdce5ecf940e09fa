"""What a dataset's read returns: a tree of columns, any of which may still be separate rows."""

import copyreg
import datetime
import enum
import numbers
import pathlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from unisample.backends import adapter_for, deep_copy, per_type, to_numpy
from unisample.trees import (
    PLAIN_TYPES,
    WITH_LISTS,
    Array,
    ColumnError,
    Tree,
    children,
    is_branch,
    keys,
    map_tree,
    rebuild,
    too_deep,
)

_IMMUTABLE = (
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
_COPY_HOOKS = (
    "__new__",
    "__slots__",
    "__deepcopy__",
    "__reduce__",
    "__reduce_ex__",
    "__getstate__",
    "__setstate__",
)


Collect = Callable[[Iterator[Any], int], Tree]
"""From rows that come one at a time, and their number, to records."""


class RowUse(NamedTuple):
    """Which values a user's function will get. Those must be what the dataset itself would give."""

    whole_rows: bool = False
    columns: frozenset[Any] = frozenset()
    encoded: frozenset[Any] = frozenset()
    """The columns of images that go straight to our own transforms, which decode what they need."""

    def __bool__(self) -> bool:
        return self.whole_rows or bool(self.columns)

    def with_columns(self, columns: Iterable[Any]) -> "RowUse":
        return self.decoded(columns)._replace(columns=self.columns.union(columns))

    def decoded(self, columns: Iterable[Any]) -> "RowUse":
        return self._replace(encoded=self.encoded.difference(columns))


class Rows(list[Any]):
    """One value per row, not yet collated. They may be the dataset's own: do not edit them."""

    __slots__ = ()


class FreshRows(Rows):
    """Rows that nothing else refers to, so that a transform may have them without a copy."""

    __slots__ = ()


@per_type
def is_immutable(kind: type) -> bool:
    return issubclass(kind, _IMMUTABLE)


def copy_rows(rows: Iterator[Any], count: int) -> FreshRows:
    """Copy each row as it arrives: its maker may fill the same buffer for the next."""
    return FreshRows(map(copy_row, rows))


def copy_row(value: Any) -> Any:
    """A copy of a row that shares nothing mutable with it, and keeps its types."""
    kind = type(value)
    if kind in PLAIN_TYPES:
        return value
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.copy()
    try:
        if kind is tuple:
            return tuple([copy_row(item) for item in value])
        if kind is dict:
            return {key: copy_row(item) for key, item in value.items()}
        if kind is list:
            plain = PLAIN_TYPES.issuperset(map(type, value))
            return value[:] if plain else [copy_row(item) for item in value]
        if is_immutable(kind):
            return value
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return rebuild(value, map(copy_row, value))
        if isinstance(value, np.memmap):
            return np.array(value)
        framework = adapter_for(kind)
        return _copy_object(value) if framework is None else framework.copy_of(value)
    except RecursionError:
        raise too_deep() from None


def _copy_object(value: Any) -> Any:
    """One that is only flat attributes, as most dataclasses are, needs no slow `deepcopy`."""
    if not (_is_only_attributes(type(value)) and all(map(_is_flat, vars(value).values()))):
        return deep_copy(value)
    other = object.__new__(type(value))
    vars(other).update(copy_row(vars(value)))
    return other


@per_type
def _is_only_attributes(kind: type) -> bool:
    """Whether `deepcopy` would make a blank instance, and copy nothing but its `__dict__`."""
    usual = all(getattr(kind, name, None) is getattr(object, name, None) for name in _COPY_HOOKS)
    return usual and bool(kind.__dictoffset__) and kind not in copyreg.dispatch_table


def _is_flat(value: Any) -> bool:
    kind = type(value)
    if kind is np.ndarray:
        return not value.dtype.hasobject
    if kind is list or kind is tuple:
        return PLAIN_TYPES.issuperset(map(type, value))
    return is_immutable(kind) or (hasattr(kind, "__array__") and adapter_for(kind) is not None)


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
            return value[:]
        if type(value) is np.ndarray and not copy and value.dtype.isnative:
            return np.ascontiguousarray(value) if value.ndim else value
        if isinstance(value, np.ndarray) or to_numpy(value) is not value:
            return copy_array(value)
        return value

    return map_tree(WITH_LISTS, column, batch)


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
