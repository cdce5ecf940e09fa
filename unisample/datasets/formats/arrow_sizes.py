"""The memory that Arrow columns take, found before they are unpacked."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from unisample.datasets.formats.arrow_types import pyarrow

_VIEW = np.dtype([("length", "<i4"), ("rest", "V12")])


def decoded_size(column: Any) -> int:
    """About its bytes once each row has its own copy of what dictionaries, runs and views share."""
    arrow = pyarrow()
    if isinstance(column, arrow.ChunkedArray):
        if column.type.id in _flat_types():
            return int(column.get_total_buffer_size())
        return sum(map(decoded_size, column.chunks))
    if column.type.id in _flat_types():
        return int(column.get_total_buffer_size())
    if isinstance(column, arrow.ExtensionArray):
        return decoded_size(column.storage)
    if isinstance(column, arrow.StructArray):
        return sum(decoded_size(column.field(n)) for n in range(column.type.num_fields))
    if isinstance(column, arrow.ListArray | arrow.LargeListArray | arrow.FixedSizeListArray):
        return decoded_size(column.values)
    if isinstance(column, arrow.DictionaryArray):
        return int(_each(column.dictionary)[column.indices.drop_null().to_numpy()].sum())
    if isinstance(column, arrow.RunEndEncodedArray):
        counts = np.diff(column.run_ends.to_numpy(), prepend=0)
        return int(counts @ _each(column.values)[: len(counts)])
    if isinstance(column, arrow.ListViewArray | arrow.LargeListViewArray):
        return int(column.sizes.to_numpy().sum(dtype=float) * _mean(column.values))
    if _is_view(column.type):
        return int(_each(column).sum())
    return max(int(column.get_total_buffer_size()), len(column))


@functools.cache
def _flat_types() -> frozenset[int]:
    """The usual ones, which need no closer look."""
    names = [
        "int8",
        "int16",
        "int32",
        "int64",
        "uint8",
        "float32",
        "float64",
        "string",
        "large_string",
        "binary",
    ]
    return frozenset(pyarrow().type_for_alias(name).id for name in names)


def _each(values: Any) -> Any:
    """The bytes of each value: of text exactly, and else on average. Floats do not overflow."""
    arrow = pyarrow()
    if _is_view(values.type) and len(values):
        views = np.frombuffer(values.buffers()[1], _VIEW, values.offset + len(values))
        return views["length"][values.offset :].clip(0).astype(float)
    if values.type in (arrow.string(), arrow.large_string(), arrow.binary(), arrow.large_binary()):
        from pyarrow.compute import binary_length  # slow to import

        return binary_length(values).fill_null(0).to_numpy().astype(float)
    return np.broadcast_to(_mean(values), len(values))


def _mean(values: Any) -> float:
    return decoded_size(values) / len(values) if len(values) else 0.0


def _is_view(kind: Any) -> bool:
    types = pyarrow().types
    return bool(types.is_string_view(kind) or types.is_binary_view(kind))


def buffer_count(kind: Any, variadic: Iterator[int]) -> int:
    """How many of an IPC batch's buffers are a column's. Each view says how many more it has."""
    types, kind = pyarrow().types, getattr(kind, "storage_type", kind)
    # In memory these have a place for a validity bitmap, which the format leaves out.
    has_no_bitmap = types.is_null(kind) or types.is_union(kind) or types.is_run_end_encoded(kind)
    own: int = 2 + next(variadic, 0) if _is_view(kind) else kind.num_buffers - has_no_bitmap
    return own + sum(buffer_count(kind.field(n).type, variadic) for n in range(kind.num_fields))
