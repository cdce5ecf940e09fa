"""Arrow's types: one for a column of many files, and filling its nulls."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from unisample.backends import needs_extra
from unisample.datasets.columns import decoded, holds_numbers
from unisample.datasets.formats.base import widest


@functools.cache
def pyarrow() -> Any:
    with needs_extra("pyarrow", "arrow"):
        import pyarrow
        import pyarrow.parquet
    return pyarrow


def spell(kind: Any) -> str:
    """A type, less what differs between writers of the same data."""
    kind = _plain(kind)
    if _is_list(kind):
        return f"list of {spell(kind.value_type)}"
    if pyarrow().types.is_struct(kind):
        return str({field.name: spell(field.type) for field in kind})
    return "any type" if _is_null(kind) else str(kind).removeprefix("large_").removesuffix("_view")


def common_type(kinds: list[Any]) -> Any:
    """The type that takes the values of all, or None. That of nothing but nulls fits any."""
    arrow = pyarrow()
    kinds = [kind for kind in map(_plain, kinds) if not _is_null(kind)] or [arrow.null()]
    if len(set(map(spell, kinds))) == 1:
        return kinds[0]
    if all(map(_is_list, kinds)):
        inner = common_type([kind.value_type for kind in kinds])
        return None if inner is None else arrow.large_list(inner)
    if all(map(arrow.types.is_struct, kinds)) and len({tuple(kind.names) for kind in kinds}) == 1:
        fields = {n: common_type([kind.field(n).type for kind in kinds]) for n in kinds[0].names}
        return None if any(kind is None for kind in fields.values()) else arrow.struct(fields)
    if all(arrow.types.is_integer(kind) or arrow.types.is_floating(kind) for kind in kinds):
        place = widest([arrow.array([], kind).to_numpy().dtype for kind in kinds])
        return None if place is None else kinds[place]
    return None


def with_floats(kind: Any) -> Any:
    """The type with its integers as floats, which can be NaN."""
    arrow, kind = pyarrow(), _plain(kind)
    if _is_list(kind):
        return arrow.large_list(with_floats(kind.value_type))
    if arrow.types.is_struct(kind):
        return arrow.struct({field.name: with_floats(field.type) for field in kind})
    return arrow.float64() if arrow.types.is_integer(kind) else kind


def converted(name: str, column: Any, kind: Any) -> Any:
    """A column in the type that all files share."""
    if column.type == kind or spell(column.type) == spell(kind):
        return column
    arrow = pyarrow()
    try:
        return arrow.nulls(len(column), kind) if _is_null(column.type) else _one(column).cast(kind)
    except arrow.ArrowInvalid as error:
        raise ValueError(
            f"column {name!r} is read as {spell(kind)}, which does not hold all its values "
            f"({error}); write all files with one schema"
        ) from None


def is_nan(value: object) -> bool:
    return isinstance(value, float | np.floating) and math.isnan(value)


def filled(name: str, column: Any, value: Any, *, must_fit: bool) -> Any:
    """`value` for each null, also inside lists and structs. A null list becomes an empty one."""
    arrow, column = pyarrow(), _one(column)
    if isinstance(column, arrow.FixedShapeTensorArray) and not isinstance(value, list):
        storage = filled(name, column.storage, value, must_fit=must_fit)
        return arrow.ExtensionArray.from_storage(column.type, storage.cast(column.storage.type))
    if arrow.types.is_struct(column.type):
        return _filled_struct(name, column, value)
    if _is_list(column.type) and not isinstance(value, list | tuple | np.ndarray):
        return _filled_lists(name, column, value, must_fit)
    if _is_null(column.type):
        return arrow.repeat(value, len(column)) if must_fit else column
    if arrow.types.is_temporal(column.type) and not must_fit:  # a missing time is NaT
        return column
    if (stored := _scalar(value, column.type)) is not None:
        return column.fill_null(stored) if column.null_count else column
    if must_fit:
        raise ValueError(f"fill_null's {value!r} does not fit {name!r}, which is {column.type}")
    return column


def _filled_struct(name: str, column: Any, value: Any) -> Any:
    fields = dict(zip(column.type.names, column.flatten(), strict=True))
    is_by_name = isinstance(value, Mapping)
    for field, own in (value if is_by_name else dict.fromkeys(fields, value)).items():
        if field not in fields:
            raise ValueError(f"fill_null names {field!r}, but {name!r} has {list(fields)}")
        fields[field] = filled(f"{name}.{field}", fields[field], own, must_fit=is_by_name)
    return pyarrow().StructArray.from_arrays(list(fields.values()), list(fields))


def _filled_lists(name: str, column: Any, value: Any, must_fit: bool) -> Any:
    arrow, size = pyarrow(), getattr(column.type, "list_size", None)
    if not must_fit and isinstance(value, str | bytes) == holds_numbers(column.type):
        return column
    if column.null_count:
        column = column.fill_null(arrow.scalar([None] * (size or 0), column.type))
    inner = filled(name, column.flatten(), value, must_fit=must_fit)
    if size is not None:
        return arrow.FixedSizeListArray.from_arrays(inner, size)
    edges = column.offsets.to_numpy()
    return arrow.LargeListArray.from_arrays(edges - edges[0], inner)


def _scalar(value: Any, kind: Any) -> Any:
    """None if the type would change the value by more than rounding."""
    arrow = pyarrow()
    if arrow.types.is_temporal(kind) and isinstance(value, float):
        return None
    if arrow.types.is_boolean(kind) and isinstance(value, int) and value in (0, 1):
        value = bool(value)
    try:
        stored = arrow.scalar(value, kind)
    except (arrow.ArrowException, OverflowError, TypeError, ValueError):
        return None
    if arrow.types.is_integer(kind) and stored.as_py() != value:
        return None
    if arrow.types.is_floating(kind) and math.isinf(stored.as_py()) != math.isinf(value):
        return None
    return stored


def _one(column: Any) -> Any:
    is_chunked = isinstance(column, pyarrow().ChunkedArray)
    return decoded(column.combine_chunks() if is_chunked else column)


def _plain(kind: Any) -> Any:
    return kind.value_type if pyarrow().types.is_dictionary(kind) else kind


def _is_null(kind: Any) -> bool:
    return bool(pyarrow().types.is_null(kind))


def _is_list(kind: Any) -> bool:
    arrow = pyarrow()
    lists = arrow.ListType | arrow.LargeListType | arrow.FixedSizeListType
    return isinstance(kind, lists) and not isinstance(kind, arrow.MapType)
