"""Transforms of rows and of batches."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np

from unisample.arguments import Ints, show
from unisample.datasets.collate.batchifiers import Rule, batchify, check_rule, row_use
from unisample.datasets.collate.collator import fields_of
from unisample.datasets.collate.records import Collect, Rows, RowUse, copy_rows, to_rows
from unisample.datasets.columns import to_columns
from unisample.datasets.sources.base import RngContext, Source, depth_over, each_row, note_batch
from unisample.order.keys import KeyedSeed, derive_key, words
from unisample.trees import Tree, children, keys, name_of, rebuild

V = TypeVar("V")


class Transformable(Generic[V]):
    """The transforms of a dataset. Each returns a new one, and leaves this one as it is."""

    def map(self, fn: Callable[[Any], Any], *, columns: Any = None) -> V:
        """Apply `fn` to each row as it is read, or to each of the chosen columns' values.

        >>> import unisample as us
        >>> us.wrap([{"x": 1, "y": 2}]).map(lambda x: x * 10, columns="x")[0]
        {'x': 10, 'y': 2}
        """
        return self._transform(lambda source: RowMap(source, fn, columns))

    def map_batch(
        self, fn: Callable[[Any], Any], *, columns: Any = None, batchify: Rule = None
    ) -> V:
        """Apply `fn` to each NumPy batch, or to each chosen column. It must keep the row count.

        `batchify` says how to join ragged rows for `fn`.
        """
        return self._transform(lambda source: BatchMap(source, fn, columns, batchify))

    def random_map(
        self, fn: Callable[[Any, np.random.Generator], Any], *, columns: Any = None
    ) -> V:
        """Apply `fn(row, rng)` to each row that a Loader reads.

        The draws depend only on the Loader's seed, the epoch, the row's place in the global
        order and this transform's place in the chain. Chosen columns all get the same draws, so
        an image and its mask stay aligned.
        """
        return self._transform(lambda source: RandomMap(source, fn, columns))

    def _transform(self, build: Callable[[Source], Source]) -> V:
        raise NotImplementedError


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
    def _use_before(self, use: RowUse) -> RowUse:
        return RowUse(whole_rows=True) if self._columns is None else use.with_columns(self._columns)

    def _apply(
        self, records: Tree, indices: Ints, context: RngContext | None, collect: Collect
    ) -> Tree:
        rows = collect(each_row(self._per_row(context), to_rows(records), indices), len(indices))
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
        key = derive_key("transform", context.seed, context.epoch, self.random)
        function, generators = self._function, _generators(key, context.positions)
        return lambda row: function(row, next(generators))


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
        return use.with_columns(self._columns) if own else use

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


def _generators(key: int, positions: Ints) -> Iterator[np.random.Generator]:
    """A generator for each position: one object, reset each time, which is ten times as fast."""
    # This kind of seed also makes `rng.spawn`, which would not follow the row, an error.
    bits = np.random.PCG64(KeyedSeed(key))  # type: ignore[arg-type]
    generator = np.random.Generator(bits)
    core = {"state": 0, "inc": key << 64 | key | 1}
    state: Any = {"bit_generator": "PCG64", "state": core, "has_uint32": 0, "uinteger": 0}
    for core["state"] in words(key, positions).tolist():
        bits.state = state
        yield generator
