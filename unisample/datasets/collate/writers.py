"""Writing rows into their batch as they arrive, as their maker may fill the same buffer again.

A writer takes rows that are like the first. At any other it turns what it has into separate rows,
and the collator later decides whether they go together.
"""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from unisample.backends import Framework
from unisample.datasets.collate.records import FreshRows, is_immutable, native, to_rows
from unisample.trees import Array, Tree, children, rebuild, too_deep

Snapshot = Callable[[Any], Any]


class Writer:
    """Keeps a copy of each row."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._rows = snapshot, FreshRows()

    def add(self, row: Any) -> None:
        self._rows.append(self._snapshot(row))

    def records(self) -> Tree:
        return self._rows


class ArrayWriter(Writer):
    """Writes arrays of one type and shape into the batch's array. `source` gives a row's array."""

    def __init__(
        self,
        first: Any,
        count: int,
        snapshot: Snapshot,
        source: Framework | Callable[[Any], Array] | None = None,
    ) -> None:
        super().__init__(snapshot)
        self._framework = source if isinstance(source, Framework) else None
        self._convert = source.plain_array if isinstance(source, Framework) else source
        self._kind, self._count, self._filled = type(first), count, 0
        self._batch: Array | None = None

    def add(self, row: Any) -> None:
        if type(row) is self._kind and not self._rows:
            array = row if self._convert is None else self._convert(row)
            if (
                array is not None
                and (self._filled or self._allocate(array))
                and array.shape == self._shape
                and array.dtype == self._dtype
            ):
                self._batch[self._filled] = array  # type: ignore[index]
                self._filled += 1
                return
        if self._batch is not None:
            arrays = [self._batch[number, ...].copy() for number in range(self._filled)]
            framework, self._batch = self._framework, None
            self._rows += arrays if framework is None else map(framework.from_numpy, arrays)
        super().add(row)

    def records(self) -> Tree:
        if self._batch is None:
            return self._rows
        return self._batch if self._filled == self._count else self._batch[: self._filled]

    def _allocate(self, array: Array) -> bool:
        self._shape, self._dtype = array.shape, array.dtype
        if array.dtype.kind in "biufcV" and not array.dtype.hasobject:
            self._batch = np.empty((self._count, *array.shape), native(array.dtype))
        return self._batch is not None


class RecordWriter(Writer):
    """Takes dicts or tuples apart. Fields that cannot change are kept, and the others written."""

    def __init__(self, first: Any, writer_for: Callable[[Any], Writer], snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        values = list(children(first))
        self._model, self._kind = rebuild(first, [None] * len(values)), type(first)
        self._keys = list(first) if isinstance(first, Mapping) else None
        self._types: list[type] | None = list(map(type, values))
        self._constants = [n for n, value in enumerate(values) if is_immutable(type(value))]
        self._pick = itemgetter(*self._constants) if self._constants else len
        self._picked = FreshRows()
        try:
            self._writers = [
                (place, writer_for(value))
                for place, value in enumerate(values)
                if not is_immutable(type(value))
            ]
        except RecursionError:
            raise too_deep() from None

    def add(self, row: Any) -> None:
        if type(row) is self._kind and (self._keys is None or [*row] == self._keys):
            values = row if self._keys is None else [*row.values()]
            if [*map(type, values)] == self._types:
                self._picked.append(self._pick(values))
                for place, writer in self._writers:
                    writer.add(values[place])
                return
        if self._types is not None:
            self._rows += to_rows(self.records())
            self._types = None
        super().add(row)

    def records(self) -> Tree:
        if self._types is None:
            return self._rows
        columns = {place: writer.records() for place, writer in self._writers}
        if len(self._constants) == 1:
            columns[self._constants[0]] = self._picked
        elif self._constants:
            fields = map(FreshRows, zip(*self._picked, strict=True))
            columns.update(zip(self._constants, fields, strict=True))
        return rebuild(self._model, map(columns.get, range(len(columns))))
