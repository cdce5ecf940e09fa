"""Doing some of the steps of a `map` to a block of rows."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from unisample.dialects.mindspore.rows import Block, ColumnPlacement, Row, field, rows_of
from unisample.dialects.mindspore.transforms.chance import drawing_from, seeded_with
from unisample.dialects.mindspore.transforms.operator import as_array, as_tuple
from unisample.dialects.mindspore.transforms.steps import Kind, Step
from unisample.dialects.mindspore_backend import mindspore_of
from unisample.dialects.rng.mindspore_operators import Draws, draws_from
from unisample.order.keys import derive_key
from unisample.trees import Array

Drawn = dict[int, Any]
"""For one row, by each random step's place: its function, or its seed if it is called directly."""


class Segment:
    """Between two segments of one `map`, a row has the values so far after its own columns."""

    def __init__(
        self,
        steps: list[Step],
        placement: ColumnPlacement,
        first: bool,
        last: bool,
        salt: int,
        on_threads: bool,
    ) -> None:
        self.steps, self._placement, self._first, self._last = steps, placement, first, last
        self._salt, self._on_threads = salt, on_threads
        self._width = len(placement.picks) + len(placement.inputs) - len(placement.outputs)
        self._by_row = steps[:]
        self._by_column: list[Step] = []
        if last and len(placement.inputs) == len(placement.outputs) == 1:
            while self._by_row and _is_columnwise(self._by_row[-1]):
                self._by_column.insert(0, self._by_row.pop())

    def inputs(self, row: Row) -> Row:
        if self._first:
            return tuple([row[place] for place in self._placement.inputs])
        return row[self._width :]

    def __call__(self, block: Block, key: int, drawn: Sequence[Drawn] | None = None) -> Block:
        if self._first and not self._by_row:
            place = self._placement.inputs[0]
            whole = isinstance(block, tuple)
            return self._finished(block, block[place] if whole else [row[place] for row in block])
        rows = rows_of(block)
        source = random.Random(derive_key("operators", self._salt, key))
        task = _Task(key, draws_from(source))
        with drawing_from(source if self._on_threads else None):
            results = [
                self._through(self.inputs(row), drawn[number] if drawn else {}, number, task)
                for number, row in enumerate(rows)
            ]
        if not self._first:
            block = rows = [row[: self._width] for row in rows]
        if not self._last:
            return [row + values for row, values in zip(rows, results, strict=True)]
        if self._by_column:
            return self._finished(block, [value for (value,) in results])
        return self._placed(rows, results)

    def _through(self, values: Row, drawn: Drawn, number: int, task: "_Task") -> Row:
        """One row's results, which own their memory unless they are yet to be stacked."""
        before: Kind | None = None
        for operation, kind, place in self._by_row:
            if kind == "array":
                if before != "array":
                    values = tuple(map(as_array, values))
                if len(values) != 1:
                    operation.check_count(len(values))
                function = drawn.get(place) or operation.draw(task.draws, *values)
                values, before = as_tuple(function(*values)), kind
                continue
            if before == "array":  # it may have left a view, or what cannot be written
                values = tuple([_usable(value) for value in values])
            if kind == "native":
                # Only between MindSpore's own transforms does a PIL image stay one.
                given = values if before in (None, kind) else tuple(map(np.asarray, values))
                seed = derive_key("transform", self._salt, task.key, number, place) % 2**32
                result = mindspore_of(operation).call_transform(operation, seed, given)  # type: ignore[union-attr]
            elif kind == "direct":
                with seeded_with(drawn.get(place)):
                    result = operation(*values)
            elif kind == "python":
                result = operation.on_python(*values)
            else:
                result = operation(*values)
            values, before = as_tuple(result), kind
        if self._by_column:
            self._by_column[0].operation.check_count(len(values))
        elif self._last and len(values) != len(self._placement.outputs):
            raise self._placement.mismatch("the last of the operations", len(values))
        if before == "array" and (self._by_column or not self._last):
            return values
        return tuple(map(field, values))

    def _finished(self, block: Block, column: Sequence[Array] | Array) -> Block:
        """The block with its last steps done to a whole column at once, where its rows agree."""
        if not _stackable(column):
            results = [(field(self._singly(as_array(value))),) for value in column]
            return self._placed(rows_of(block), results)
        for step in self._by_column:
            column = step.operation.on_column(column)
        place = self._placement.inputs[0]
        columns: list[Any] = list(block if isinstance(block, tuple) else zip(*block, strict=True))
        columns[place] = column
        if all(map(_stackable, columns)):
            return tuple(map(np.asarray, columns))
        columns[place] = [column[number, ...] for number in range(len(column))]  # type: ignore[call-overload]
        return list(zip(*columns, strict=True))

    def _singly(self, array: Array) -> Array:
        for step in self._by_column:
            array = step.operation.apply(array)
        return array

    def _placed(self, rows: list[Row], results: list[Row]) -> list[Row]:
        picks, longer = self._placement.picks, map(tuple.__add__, rows, results)
        return [tuple([row[pick] for pick in picks]) for row in longer]


class _Task(NamedTuple):
    key: int
    draws: Draws
    """For the rows that bring none."""


def _is_columnwise(step: Step) -> bool:
    return step.kind == "array" and step.operation.columnwise


def _usable(array: Array) -> Array:
    return np.require(array, requirements=["C", "W"])


def _stackable(column: Sequence[Any] | Array) -> bool:
    if isinstance(column, np.ndarray):
        return True
    if set(map(type, column)) != {np.ndarray} or column[0].dtype.kind not in "biuf":
        return False
    return len({(value.shape, value.dtype) for value in column}) == 1
