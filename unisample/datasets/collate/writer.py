"""Writing rows into their batch as they arrive, as their maker may fill the same buffer again.

This takes the rows that are like the first. From any other on, rows are copied and kept apart, and
the collator later decides whether they go together.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, Protocol

import numpy as np

from unisample.backends import adapter_for
from unisample.datasets.collate.records import FreshRows, is_immutable, native, to_rows
from unisample.trees import Array, Tree, map_columns, rebuild, too_deep


class RowPolicy(Protocol):
    def is_record(self, kind: type) -> bool:
        """Whether rows of this type may be kept as a dict or tuple of columns."""

    def array_reader(self, kind: type) -> Callable[[Any], Array | None] | None:
        """What gives the array of a value of this type, if such values are stacked."""

    def snapshot(self, value: Any) -> Any:
        """A copy of a value that cannot be written into an array."""


def write_rows(rows: Iterator[Any], count: int, policy: RowPolicy) -> Tree:
    """Records for `count` rows: arrays where the rows have like arrays, and else `FreshRows`."""
    first = next(rows)
    rows = chain((first,), rows)
    if single := not _is_record(first, policy):  # it is written as a record of one field
        first, rows = (first,), zip(rows)
    try:
        writer = _RecordWriter(first, count, policy)
    except RecursionError:
        raise too_deep() from None
    unlike = writer.write(rows, 0)
    if unlike is None:
        return writer.columns()[0] if single else writer.columns()
    written, row = unlike
    later = map(policy.snapshot, chain((row,), rows))
    kept = FreshRows(chain(to_rows(writer.columns(written)), later))
    return FreshRows(value for (value,) in kept) if single else kept


def _is_record(value: Any, policy: RowPolicy) -> bool:
    return policy.is_record(type(value)) and len(value) > 0


class _RecordWriter:
    """The columns of dicts or tuples like `first`."""

    def __init__(self, first: Any, count: int, policy: RowPolicy) -> None:
        self._kind, self._snapshot = type(first), policy.snapshot
        self._constants: list[tuple[Any, Any, Callable[[Any], None]]] = []
        self._arrays: list[tuple[Any, Any, Any, tuple[int, ...], Any, Array]] = []
        self._others: list[tuple[Any, Any]] = []
        self._columns: dict[Any, Any] = {}
        is_tuple = isinstance(first, tuple)
        for key, value in enumerate(first) if is_tuple else first.items():
            self._columns[key] = self._new_column(key, value, count, policy)
        self._first = first if is_tuple else None
        # Unlike a plain dict, another mapping may make up a key that it lacks.
        self._keys = None if is_tuple or self._kind is dict else set(first)

    def write(self, rows: Iterable[Any], number: int) -> tuple[int, Any] | None:
        """Write rows from place `number` on. Stops at one that is unlike: its place, and itself."""
        kind, width, keys = self._kind, len(self._columns), self._keys
        constants, arrays, others = self._constants, self._arrays, self._others
        value: Any
        for row in rows:
            if type(row) is not kind or len(row) != width or (keys and keys != set(row)):
                return number, row
            try:
                for key, field_type, append in constants:
                    if type(value := row[key]) is not field_type:
                        return number, row
                    append(value)
                for key, field_type, reader, shape, dtype, batch in arrays:
                    if type(value := row[key]) is not field_type:
                        return number, row
                    if reader is not None and (value := reader(value)) is None:
                        return number, row
                    if value.shape != shape or value.dtype != dtype:
                        return number, row
                    batch[number] = value
                if others and not self._write_others(row, number):
                    return number, row
            except KeyError:
                return number, row
            number += 1
        return None

    def columns(self, only_first: int | None = None) -> Tree:
        """The records. For `only_first` rows, the values are again what the rows held."""
        columns = self._columns.copy()
        for key, column in self._others:
            if type(column) is _RecordWriter:
                columns[key] = column.columns(only_first)
        if only_first is not None:
            for key, kind, *_, batch in self._arrays:
                columns[key] = _as_values(batch[:only_first], kind)
            columns = map_columns(lambda column: FreshRows(column[:only_first]), columns)
        return columns if self._first is None else rebuild(self._first, columns.values())

    def _new_column(self, key: Any, value: Any, count: int, policy: RowPolicy) -> Any:
        kind = type(value)
        if kind is not np.ndarray and is_immutable(kind):
            constants = FreshRows()
            self._constants.append((key, kind, constants.append))
            return constants
        reader = None if kind is np.ndarray else policy.array_reader(kind)
        array = value if reader is None else reader(value)
        if type(array) is np.ndarray and array.dtype.kind in "biufcV" and not array.dtype.hasobject:
            batch = np.empty((count, *array.shape), native(array.dtype))
            self._arrays.append((key, kind, reader, array.shape, array.dtype, batch))
            return batch
        other = _RecordWriter(value, count, policy) if _is_record(value, policy) else FreshRows()
        self._others.append((key, other))
        return other

    def _write_others(self, row: Any, number: int) -> bool:
        for key, column in self._others:
            if type(column) is not _RecordWriter:
                column.append(self._snapshot(row[key]))
            elif column.write((row[key],), number) is not None:
                return False
        return True


def _as_values(batch: Array, kind: type) -> list[Any]:
    arrays = [batch[number, ...].copy() for number in range(len(batch))]
    framework = adapter_for(kind)
    return arrays if framework is None else list(map(framework.from_numpy, arrays))
