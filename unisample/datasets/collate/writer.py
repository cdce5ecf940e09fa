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
    def is_record(self, value: Any) -> bool:
        """Whether rows like this may be kept as a dict or tuple of columns."""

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
    unlike = writer.write(rows)
    if unlike is None:
        return writer.columns[0] if single else writer.columns
    written, row = unlike
    later = map(policy.snapshot, chain((row,), rows))
    kept = FreshRows(chain(writer.first_rows(written), later))
    return FreshRows(value for (value,) in kept) if single else kept


def _is_record(value: Any, policy: RowPolicy) -> bool:
    return policy.is_record(value) and len(value) > 0


class _RecordWriter:
    """The columns of records like `first`.

    The records within a row are numbered, from 0 for the row itself. A field is found by its
    record's number and its key, so that one flat loop serves any nesting.
    """

    def __init__(self, first: Any, count: int, policy: RowPolicy) -> None:
        self._count, self._policy, self._form = count, policy, _form_of(first)
        self._inner: list[tuple[int, Any, int, Any, int, Any]] = []
        self._constants: list[tuple[int, Any, type, Callable[[Any], None]]] = []
        self._arrays: list[tuple[int, Any, Any, Any, tuple[int, ...], Any, Array]] = []
        self._others: list[tuple[int, Any, Callable[[Any], None]]] = []
        self.columns = self._new_columns(0, first)

    def write(self, rows: Iterable[Any]) -> tuple[int, Any] | None:
        """Write the rows. Stops at one that is unlike the first: its place, and itself."""
        inner, constants, arrays, others = self._inner, self._constants, self._arrays, self._others
        row_kind, row_width, row_keys = self._form
        records: list[Any] = [None] * (len(inner) + 1)
        for number, row in enumerate(rows):
            if type(row) is not row_kind or len(row) != row_width:
                return number, row
            if row_keys and row_keys != set(row):
                return number, row
            records[0] = row
            try:
                if inner:
                    for record, key, own, kind, width, keys in inner:
                        value = records[own] = records[record][key]
                        if type(value) is not kind or len(value) != width:
                            return number, row
                        if keys and keys != set(value):
                            return number, row
                for record, key, kind, append in constants:
                    if type(value := records[record][key]) is not kind:
                        return number, row
                    append(value)
                for record, key, kind, reader, shape, dtype, batch in arrays:
                    if type(value := records[record][key]) is not kind:
                        return number, row
                    if reader is not None and (value := reader(value)) is None:
                        return number, row
                    if value.shape != shape or value.dtype != dtype:
                        return number, row
                    batch[number] = value
                if others:
                    for record, key, append in others:
                        append(self._policy.snapshot(records[record][key]))
            except KeyError:
                return number, row
        return None

    def first_rows(self, count: int) -> list[Any]:
        """So many of the rows, with values like those that they held."""
        kinds = {id(batch): kind for _, _, kind, *_, batch in self._arrays}

        def values(column: Any) -> FreshRows:
            kind = kinds.get(id(column))
            return FreshRows(column[:count] if kind is None else _as_values(column[:count], kind))

        return to_rows(map_columns(values, self.columns))

    def _new_columns(self, record: int, first: Any) -> Tree:
        fields = enumerate(first) if isinstance(first, (tuple, list)) else first.items()
        return rebuild(first, [self._new_column(record, key, value) for key, value in fields])

    def _new_column(self, record: int, key: Any, value: Any) -> Tree:
        kind, policy, kept = type(value), self._policy, FreshRows()
        if kind is not np.ndarray and is_immutable(kind):
            self._constants.append((record, key, kind, kept.append))
            return kept
        reader = None if kind is np.ndarray else policy.array_reader(kind)
        array = value if reader is None else reader(value)
        if type(array) is np.ndarray and array.dtype.kind in "biufcV" and not array.dtype.hasobject:
            batch = np.empty((self._count, *array.shape), native(array.dtype))
            self._arrays.append((record, key, kind, reader, array.shape, array.dtype, batch))
            return batch
        if _is_record(value, policy):
            own = len(self._inner) + 1
            self._inner.append((record, key, own, *_form_of(value)))
            return self._new_columns(own, value)
        self._others.append((record, key, kept.append))
        return kept


def _form_of(record: Any) -> tuple[Any, int, set[Any] | None]:
    """Its class and length. Also the keys of a mapping that may make up one that it lacks."""
    plain = type(record) is dict or isinstance(record, (tuple, list))
    return type(record), len(record), None if plain else set(record)


def _as_values(batch: Array, kind: type) -> list[Any]:
    arrays = [batch[number, ...].copy() for number in range(len(batch))]
    framework = adapter_for(kind)
    return arrays if framework is None else list(map(framework.from_numpy, arrays))
