"""Transforms of rows and of batches."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from unisample.arguments import Ints, show
from unisample.datasets.collate.batchifiers import Rule, batchify, check_rule, row_use
from unisample.datasets.collate.collator import fields_of
from unisample.datasets.collate.records import Collect, Rows, RowUse, copy_rows, to_rows
from unisample.datasets.columns import to_columns
from unisample.datasets.draws import first_words, row_generators
from unisample.datasets.sources import notes
from unisample.datasets.sources.base import (
    RngContext,
    Source,
    collect_rows,
    depth_over,
    note_batch,
    note_row,
)
from unisample.order.keys import Words
from unisample.trees import Tree, children, keys, name_of, rebuild
from unisample.workers.kept_errors import KeptError

V = TypeVar("V")

_CONVERSIONS = (int, float, bytes.decode)  # as of labels: they have no state, and take no time


class Transformable(Generic[V]):
    """The transforms of a dataset. Each returns a new one, and leaves this one as it is."""

    def map(self, fn: Callable[[Any], Any], *, columns: Any = None) -> V:
        """Apply `fn` to each row as it is read, or to each of the chosen columns' values.

        >>> import unisample as us
        >>> us.wrap([{"x": 1, "y": 2}]).map(lambda x: x * 10, columns="x")[0]
        {'x': 10, 'y': 2}
        """
        return self._transform(lambda source: row_map(source, fn, columns, random=False))

    def map_batch(
        self, fn: Callable[[Any], Any], *, columns: Any = None, batchify: Rule = None
    ) -> V:
        """Apply `fn` to each NumPy batch, or to each chosen column. It must keep the row count.

        `batchify` says how to join ragged rows for `fn`.
        """
        if isinstance(fn, OwnTransform) and batchify is None:  # it takes whole batches anyway
            return self.map(fn, columns=columns)
        return self._transform(lambda source: BatchMap(source, fn, columns, batchify))

    def random_map(
        self, fn: Callable[[Any, np.random.Generator], Any], *, columns: Any = None
    ) -> V:
        """Apply `fn(row, rng)` to each row that a Loader reads.

        The draws depend only on the Loader's seed, the epoch, the row's place in the global
        order and this transform's place in the chain. Chosen columns all get the same draws, so
        an image and its mask stay aligned.
        """
        return self._transform(lambda source: row_map(source, fn, columns, random=True))

    def _transform(self, build: Callable[[Source], Source]) -> V:
        raise NotImplementedError


class Carried(Source):
    """The start of the transforms of chunks and streams, whose tasks carry their records.

    A row that failed on its way has left its error, which is raised here, in the row's turn.
    """

    releases_gil = True

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        assert context is not None
        rows = context.records
        if isinstance(rows, Rows) and KeptError in (kinds := list(map(type, rows))):
            place = kinds.index(KeptError)
            notes.carry(rows[place].error, indices[place], place)
            raise rows[place].error
        return rows


Blame = Callable[[Exception, int], None]
"""Notes on an exception that it came from the row at this place in the batch."""


class OwnTransform(ABC):
    """One of unisample's own transforms. It is given all of a batch's rows at once."""

    random: bool
    releases_gil: bool

    @abstractmethod
    def decodes(self, columns: Sequence[Any] | None) -> Iterable[Any]:
        """The columns whose images it would rather have encoded, when applied to `columns`."""

    @abstractmethod
    def apply_to_batch(
        self, records: Tree, columns: Sequence[Any] | None, keys: Words | None, blame: Blame
    ) -> Tree:
        """The transformed records. A random transform gets a key per row: its `first_word`."""


def row_map(source: Source, function: Any, columns: Any, *, random: bool) -> Source:
    """What `map` or `random_map` reads from."""
    if not isinstance(function, OwnTransform):
        return (RandomMap if random else RowMap)(source, function, columns)
    if function.random and not random:
        raise TypeError(f"{show(function)} draws random numbers; pass it to random_map, not map")
    return OwnMap(source, function, columns, random)


class Transform(Source):
    """Applies a function to what another source reads: to all of it, or to chosen columns."""

    def __init__(self, source: Source, function: Callable[..., Any], columns: Any) -> None:
        if not callable(function):
            raise TypeError(f"fn must be callable, got {show(function)}")
        self._source, self._function = source, function
        self._columns = (
            columns if columns is None or isinstance(columns, list | tuple) else [columns]
        )
        self.random, self.depth = source.random, depth_over([source])

    def for_pass(self, use: RowUse) -> Source:
        transform = copy.copy(self)
        transform._source = self._source.for_pass(self._use_before(use))
        return transform

    def datasets(self) -> list[Any]:
        return self._source.datasets()

    def where(self, index: int) -> str | None:
        return self._source.where(index)

    def split_identity(self) -> list[str]:
        return self._source.split_identity()

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        records = self._source.read(indices, context)
        if self._columns is None:
            return self._apply(records, indices, context, collect)
        fields = fields_of(records)
        chosen = {name_of(fields, column, "columns=") for column in self._columns}
        return rebuild(
            fields,
            [
                self._apply(field, indices, context, collect) if name in chosen else field
                for name, field in zip(keys(fields), children(fields), strict=True)
            ],
        )

    @abstractmethod
    def _use_before(self, use: RowUse) -> RowUse:
        """What users' functions get of the source's values, given what they get of ours."""

    @abstractmethod
    def _apply(
        self, records: Tree, indices: Ints, context: RngContext | None, collect: Collect
    ) -> Tree: ...


class RowMap(Transform):
    @property
    def releases_gil(self) -> bool:  # type: ignore[override]
        return self._source.releases_gil and any(self._function is one for one in _CONVERSIONS)

    def _use_before(self, use: RowUse) -> RowUse:
        return RowUse(whole_rows=True) if self._columns is None else use.with_columns(self._columns)

    def _apply(
        self, records: Tree, indices: Ints, context: RngContext | None, collect: Collect
    ) -> Tree:
        rows = collect_rows(collect, self._per_row(context), to_rows(records), indices)
        if self._columns is None and isinstance(rows, Rows) and rows[0] is None:
            raise TypeError(f"fn must return the row, but {show(self._function)} returned None")
        return rows

    def _per_row(self, context: RngContext | None) -> Callable[[Any], Any]:
        return self._function


class RandomMap(RowMap):
    def __init__(self, source: Source, function: Callable[..., Any], columns: Any) -> None:
        super().__init__(source, function, columns)
        self.random = source.random + 1  # also this transform's place in the chain

    def _per_row(self, context: RngContext | None) -> Callable[[Any], Any]:
        assert context is not None
        function, generators = self._function, row_generators(context, self.random)
        return lambda row: function(row, next(generators))


class OwnMap(RowMap):
    """`map` or `random_map` with an `OwnTransform`. Its draws are those of a call for each row."""

    def __init__(self, source: Source, function: Any, columns: Any, random: bool) -> None:
        super().__init__(source, function, columns)
        self._own: OwnTransform = function
        self.random += random

    @property
    def releases_gil(self) -> bool:  # type: ignore[override]
        return self._source.releases_gil and self._own.releases_gil

    def _use_before(self, use: RowUse) -> RowUse:
        return use._replace(encoded=use.encoded.union(self._own.decodes(self._columns)))

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        records, row_keys = self._source.read(indices, context), None
        if self._own.random:
            assert context is not None
            row_keys = first_words(context, self.random)

        def blame(error: Exception, place: int) -> None:
            note_row(error, indices[place], place)

        return self._own.apply_to_batch(records, self._columns, row_keys, blame)


class BatchMap(Transform):
    def __init__(
        self, source: Source, function: Callable[..., Any], columns: Any, rule: Rule
    ) -> None:
        super().__init__(source, function, columns)
        check_rule(rule)
        self._rule = rule

    def _use_before(self, use: RowUse) -> RowUse:
        own = row_use(self._rule)
        if self._columns is None:
            return own
        return use.with_columns(self._columns) if own else use.decoded(self._columns)

    def _apply(
        self, records: Tree, indices: Ints, context: RngContext | None, collect: Collect
    ) -> Tree:
        batch = batchify(records, self._rule)
        try:
            result = self._function(batch)
        except Exception as error:
            note_batch(error, indices)
            raise
        return to_columns(result, len(indices), "map_batch's function")
