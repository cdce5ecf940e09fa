"""Reading users' columns into arrays: tensors, lists, and pandas, Polars or Arrow data."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.backends import per_type, to_numpy
from unisample.datasets.collate.collator import collate
from unisample.datasets.collate.records import (
    Rows,
    as_objects,
    copy_array,
    is_array_like,
    join_records,
    to_rows,
    unmasked,
)
from unisample.datasets.collate.stacking import RaggedError, stack_columns
from unisample.trees import (
    Array,
    ColumnError,
    ColumnTypeError,
    Tree,
    is_branch,
    map_children,
    map_columns,
    rebuild,
)

_COMBINED = 1 << 30  # bytes; Arrow's offsets end at twice this


class NullError(ColumnTypeError):
    """An array has no way to show that a value is missing."""


def _nulls_among(what: str) -> NullError:
    return NullError(f"{what} have nulls among them; fill in or drop the missing values")


def is_table(data: Any) -> bool:
    """Whether this is a pandas or Polars DataFrame, or an Arrow table."""
    return _library(type(data)) is not None and hasattr(type(data), "columns")


def is_column(data: Any) -> bool:
    """Whether this is one column of such a table."""
    return _library(type(data)) is not None and not is_table(data)


def table_columns(table: Any) -> dict[Any, Any]:
    names = list(table.column_names if _library(type(table)) == "pyarrow" else table.columns)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ColumnError(f"the table has two columns named {twice!r}; rename one")
    return {name: table[name] for name in names}


def read_columns(data: Any) -> Tree:
    """`read_column` for each column of a dict or a tuple, or for one alone."""
    if not is_branch(data):
        return read_column(data)
    return rebuild(data, map_children(read_column, data))


def read_column(data: Any) -> Tree:
    """An array with a row per entry of its first axis, or a tree of such arrays.

    Arrays, memmaps and CPU tensors are not copied. Text, and rows that do not stack, become an
    object array.
    """
    if type(data) is np.ndarray:
        return _from_array(data)
    if isinstance(data, Mapping):
        return read_columns(data)
    if is_table(data):
        return stack_columns(read_columns(table_columns(data)))
    if (library := _library(type(data))) is not None:
        return _READERS[library](data)
    if isinstance(data, range):
        if max(map(abs, (data.start, data.stop, data.step))) < 2**62:
            return np.arange(len(data)) * data.step + data.start
        return _from_list(list(data))
    if is_array_like(data):
        return _from_array(unmasked(to_numpy(data)))
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _from_list(list(data))
    raise ColumnTypeError(
        f"must be an array, a tensor, a list or a table's column, got {show(data)} "
        f"of type {type(data).__name__}"
    )


def _from_array(array: Array) -> Tree:
    if not array.ndim:
        raise ColumnError(f"must have one entry per row, got the scalar {show(array.item())}")
    if array.dtype.names:
        return read_column({name: array[name] for name in array.dtype.names})
    return _from_list(array.tolist()) if array.dtype == object else array


def _from_list(values: list[Any]) -> Tree:
    try:
        return map_columns(as_objects, collate(values))
    except RaggedError:  # a batchifier may still deal with them
        return as_objects(values)


def _from_pandas(series: Any) -> Tree:
    if hasattr(series.dtype, "pyarrow_dtype"):
        return _from_arrow(sys.modules["pyarrow"].array(series))
    plain = isinstance(series.dtype, np.dtype) and series.dtype != object
    if plain or not (missing := np.asarray(series.isna())).any():
        return _from_array(series.to_numpy())
    if series.dtype.kind in "biuf":
        raise _nulls_among("numbers")
    # pandas would turn the gaps of a text column into NaN.
    values = series.to_numpy(object, copy=True)
    values[missing] = None
    return _from_array(values)


def _from_polars(series: Any) -> Tree:
    if series.dtype.is_nested():
        return _from_arrow(series.to_arrow())
    if not series.dtype.is_temporal() and series.null_count():
        if series.head(0).to_numpy().dtype.kind in "biuf":
            raise _nulls_among("numbers")
        return _from_list(series.to_list())
    if series.dtype == sys.modules["polars"].Time and (series.to_physical() % 1000).sum():
        raise ColumnError("Python's times of day have no nanoseconds; cast the column to Duration")
    return _from_array(series.to_numpy())


def join_columns(pieces: list[Tree]) -> Tree:
    """What `read_columns` gave for each part of some data, as one."""
    return map_columns(as_objects, join_records(pieces))


def _from_arrow(column: Any) -> Tree:
    arrow = sys.modules["pyarrow"]
    if isinstance(column, arrow.ChunkedArray):
        # `nbytes` is slow on many small slices, and their whole buffers are an upper bound.
        may_be_large = column.num_chunks > 1 and column.get_total_buffer_size() > _COMBINED
        if may_be_large and column.nbytes > _COMBINED:
            return join_columns(list(map(_from_arrow, column.chunks)))
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not column.null_count and _is_flat(type(column)):
        return column.to_numpy(zero_copy_only=False)
    if isinstance(column, arrow.FixedShapeTensorArray) and not column.null_count:
        return _from_array(column.to_numpy_ndarray())
    if isinstance(column, arrow.ExtensionArray):
        column = column.storage
    column = decoded(column)
    kinds = arrow.types
    if column.null_count and not any(
        is_time(column.type) for is_time in (kinds.is_timestamp, kinds.is_date, kinds.is_duration)
    ):
        if isinstance(column, arrow.StructArray):
            raise _nulls_among("structs")
        if holds_numbers(column.type):
            raise _nulls_among("lists" if column.type.num_fields else "numbers")
        return as_objects(column.to_pylist())
    if isinstance(column, arrow.StructArray):
        fields = dict(zip(column.type.names, column.flatten(), strict=True))
        return map_columns(_from_field, fields)
    if isinstance(column, arrow.ListArray | arrow.LargeListArray | arrow.FixedSizeListArray):
        return _from_arrow_lists(column)
    if column.type.num_fields:
        return _from_list(column.to_pylist())  # NumPy would turn the nulls inside into NaN
    return _from_array(column.to_numpy(zero_copy_only=False))


@per_type
def _is_flat(kind: type) -> bool:
    """Whether such an Arrow array becomes just what NumPy makes of it."""
    arrow = sys.modules["pyarrow"]
    text = arrow.StringArray, arrow.LargeStringArray, arrow.BinaryArray, arrow.LargeBinaryArray
    return issubclass(kind, (arrow.IntegerArray, arrow.FloatingPointArray, *text))


def holds_numbers(kind: Any) -> bool:
    """Whether an Arrow type is of numbers, or of lists of them at any depth."""
    kinds = sys.modules["pyarrow"].types
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    return bool(kinds.is_integer(kind) or kinds.is_floating(kind) or kinds.is_boolean(kind))


def _from_field(field: Any) -> Tree:
    """A struct's field is null where it does not apply, as `size` in Spark's dense vectors."""
    with suppress(NullError):
        return _from_arrow(field)
    try:
        present = iter(to_rows(_from_arrow(field.drop_null())))
    except NullError:
        return as_objects(field.to_pylist())
    return as_objects([next(present) if is_set else None for is_set in field.is_valid().tolist()])


def decoded(column: Any) -> Any:
    """An Arrow array without a dictionary or views, for which Arrow lacks many kernels."""
    arrow = sys.modules["pyarrow"]
    if isinstance(column, arrow.DictionaryArray):
        return decoded(column.dictionary).take(column.indices)
    if isinstance(column, arrow.ListViewArray | arrow.LargeListViewArray):
        return arrow.array(column.to_pylist(), arrow.large_list(column.type.value_type))
    return column.cast(arrow.large_string()) if arrow.types.is_string_view(column.type) else column


def _from_arrow_lists(column: Any) -> Tree:
    """Lists of numbers keep their element type, which Python lists would lose."""
    is_map = isinstance(column, sys.modules["pyarrow"].MapArray)
    flat = None if is_map else _from_arrow(column.flatten())
    if not isinstance(flat, np.ndarray) or flat.dtype == object:
        return as_objects(column.to_pylist())
    if hasattr(column.type, "list_size"):
        return flat.reshape(len(column), column.type.list_size, *flat.shape[1:])
    if not len(column):  # what lists of lists hold, where all are empty
        return flat.reshape(0, 0, *flat.shape[1:])
    edges = column.offsets.to_numpy()
    lengths = np.diff(edges)
    if (lengths == lengths[0]).all():
        return flat.reshape(len(column), lengths[0], *flat.shape[1:])
    cuts = (edges - edges[0]).tolist()
    return as_objects(list(map(flat.__getitem__, map(slice, cuts, cuts[1:]))))


_READERS = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}


@per_type
def _library(kind: type) -> str | None:
    packages = (str(base.__module__).partition(".")[0] for base in kind.__mro__)
    return next((package for package in packages if package in _READERS), None)


def to_columns(result: Any, count: int | None, origin: str) -> Tree:
    """Records from what a user's function returned: a list of rows, or columns of equal length."""

    def column(values: Any) -> Any:
        nonlocal count
        if is_table(values) or is_column(values):  # NumPy would lose their names and nulls
            read = read_columns(table_columns(values)) if is_table(values) else read_column(values)
            return map_columns(column, read)
        if isinstance(values, list):
            result: Any = Rows(values)
        elif is_array_like(values) and (result := copy_array(values)).ndim:
            result = Rows(result) if result.dtype.kind == "O" else result
        else:
            raise ColumnError(f"{origin} must return arrays or lists, got {show(values)}")
        count = len(result) if count is None else count
        if len(result) != count:
            raise ColumnError(
                f"{origin} must return {count} rows in each column, got {len(result)}"
            )
        return result

    return map_columns(column, result)
