"""Refusing a column whose type of number changes from chunk to chunk."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from unisample.backends import to_numpy
from unisample.datasets.collate.records import Rows, is_array_like, native
from unisample.trees import Array, ColumnTypeError, Path, Tree, columns

_PYTHON = {bool: np.dtype(bool), int: np.dtype(np.int64), float: np.dtype(np.float64)}


class ColumnTypes:
    """Each column's type, and the chunk that first showed it."""

    def __init__(self) -> None:
        self._first: dict[Path, tuple[np.dtype[Any], int]] = {}

    def check(self, records: Tree, chunk: int) -> None:
        for path, column in columns(records):
            for name, dtype in _types_in(column, path):
                first, other = self._first.setdefault(name, (dtype, chunk))
                if dtype != first:
                    error = ColumnTypeError(
                        f"read_chunk gave {dtype} in chunk {chunk} and {first} in chunk {other}, "
                        "so batches would differ in type; cast it to one type in read_chunk"
                    )
                    error.path = name
                    raise error


def _types_in(column: Any, path: Path) -> Iterable[tuple[Path, np.dtype[Any]]]:
    if isinstance(column, Rows):
        return _types(column, path)
    return [(path, column.dtype)] if _has_numbers(column) else []


def _has_numbers(array: Array) -> bool:
    return array.size > 0 and array.dtype.kind in "biufc"


def _types(values: list[Any], path: Path) -> Iterator[tuple[Path, np.dtype[Any]]]:
    """For each column of numbers within these values, the type that holds them all."""
    kinds = set(map(type, values))
    if not values:
        return
    if all(issubclass(kind, dict) for kind in kinds):
        for name in dict.fromkeys(chain.from_iterable(values)):
            yield from _types([row[name] for row in values if name in row], (*path, name))
    elif all(issubclass(kind, tuple) for kind in kinds):
        for place, field in enumerate(zip(*values, strict=False)):
            yield from _types(list(field), (*path, place))
    elif kinds == {list}:
        yield from _types(list(chain.from_iterable(values)), path)
    else:
        found = {_PYTHON[kind] for kind in kinds & _PYTHON.keys()}
        if kinds - _PYTHON.keys() - {str, bytes}:
            arrays = (np.asarray(to_numpy(value)) for value in values if is_array_like(value))
            found |= {native(one.dtype) for one in arrays if _has_numbers(one)}
        if found:
            yield path, np.result_type(*found)
