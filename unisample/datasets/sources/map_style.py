"""Sources for datasets that are not ours: anything with `__len__` and `__getitem__`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np

from unisample.arguments import Ints, show
from unisample.backends import adapter_for, to_numpy
from unisample.datasets.collate.records import Rows
from unisample.datasets.collecting import Collector
from unisample.datasets.columns import is_column, is_table, table_columns, to_columns
from unisample.datasets.sources.base import RngContext, Source, note_batch
from unisample.datasets.sources.gather import Columns
from unisample.datasets.sources.huggingface import arrow_reader
from unisample.trees import ColumnError, Tree


class Indexed(Source):
    """Reads through a user's functions: the batched one if there is one, else a row at a time."""

    def __init__(
        self,
        dataset: Any,
        get: Callable[[int], Any],
        get_batch: Callable[[Any], Any] | None,
        *,
        as_list: bool = False,
    ) -> None:
        self._dataset, self._get, self._get_batch, self._as_list = dataset, get, get_batch, as_list
        self._collector, self._tuples_are_rows = Collector(), False

    def users_objects(self) -> list[Any]:
        return [self._dataset]

    def set_epoch(self, epoch: int) -> None:
        if callable(set_epoch := getattr(self._dataset, "set_epoch", None)):
            set_epoch(epoch)

    def read(self, indices: Ints, context: RngContext | None) -> Tree:
        if self._get_batch is None:
            return self._collector.read(self._get, indices)
        try:
            result = self._get_batch(indices.tolist() if self._as_list else indices.copy())
        except Exception as error:
            note_batch(error, indices)
            raise
        origin = f"the batched read of {type(self._dataset).__name__}"
        if self._as_list and type(result) is tuple and len(result) == len(indices):
            # torch takes a tuple of rows too. Once one could not be columns, all are rows.
            if not self._tuples_are_rows:
                with suppress(ColumnError):
                    return to_columns(result, len(indices), origin)
            self._tuples_are_rows, result = True, list(result)
        return to_columns(result, len(indices), origin)


class _Listed(Source):
    """A built-in sequence: reading it runs none of the user's code."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self._rows = rows

    def users_objects(self) -> list[Any]:
        return [self._rows]

    def read(self, indices: Ints, context: RngContext | None) -> Tree:
        chosen = itemgetter(*indices.tolist())(self._rows)
        return Rows(chosen if len(indices) > 1 else (chosen,))


def source_for(dataset: Any) -> Source:
    """The fastest way to read this dataset that gives what its `__getitem__` does."""
    kind = type(dataset)
    if kind in (list, tuple, range):
        return _Listed(dataset)
    if is_table(dataset):
        return Columns(table_columns(dataset))
    if (
        kind in (np.ndarray, np.memmap, np.recarray)
        or is_column(dataset)
        or to_numpy(dataset) is not dataset
    ):
        return Columns(dataset)
    if isinstance(dataset, Mapping) and dataset and 0 not in dataset:
        raise TypeError(
            f"dataset must be indexed by row number, got the keys {show(list(dataset))}; for a "
            "dict of columns pass ArrayDataset(**columns), and from a dict of splits pick one"
        )
    iterable_only = any(base.__name__ == "IterableDataset" for base in kind.__mro__)
    if hasattr(kind, "read_chunk"):
        raise TypeError(f"{kind.__name__} is a chunk reader; pass ChunkDataset(reader, batch_size)")
    if iterable_only or not (hasattr(kind, "__len__") and hasattr(kind, "__getitem__")):
        raise TypeError(
            f"dataset must have __len__ and __getitem__, got {kind.__name__}. If it can only be "
            "iterated, pass list(dataset) where that fits in memory; else read it in pieces "
            "with a ChunkDataset, or subclass RandomAccessDataset"
        )
    if isinstance(dataset, str | bytes):
        raise TypeError(
            f"dataset must hold rows, got the text {show(dataset)}; load the file first"
        )
    columns_of = getattr(adapter_for(kind), "columns_of", None)
    if columns_of is not None and (found := columns_of(dataset)) is not None:
        return Columns(found)
    batched = arrow_reader(dataset) or _getitems(dataset)
    return Indexed(dataset, dataset.__getitem__, batched, as_list=True)


def _getitems(dataset: Any) -> Callable[[Any], Any] | None:
    """torch's batched read, unless a subclass has since changed what a row is."""
    if "__getitems__" in getattr(dataset, "__dict__", ()):  # torch asks the object, not its class
        return dataset.__getitems__  # type: ignore[no-any-return]
    for base in type(dataset).__mro__:
        if "__getitems__" in vars(base):
            return dataset.__getitems__  # type: ignore[no-any-return]
        if "__getitem__" in vars(base):
            break
    return None
