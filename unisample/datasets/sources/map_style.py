"""Sources for datasets that are not ours: anything with `__len__` and `__getitem__`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unisample.arguments import Ints, show
from unisample.backends import adapter_for, to_numpy
from unisample.datasets.collate.collator import COLLATOR
from unisample.datasets.collate.records import Collect, Rows, RowUse, copy_rows, is_immutable
from unisample.datasets.columns import is_column, is_table, table_columns
from unisample.datasets.sources import huggingface, standard
from unisample.datasets.sources.base import RngContext, Source
from unisample.datasets.sources.gather import Columns
from unisample.datasets.sources.indexed import Indexed
from unisample.datasets.sources.lookups import SEQUENCES, listed, look_up
from unisample.datasets.sources.on_disk import is_on_disk
from unisample.trees import Tree, columns


class _Listed(Source):
    """A built-in sequence: reading it runs none of the user's code."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self._rows = rows

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        return listed(self._rows, indices.tolist())


class MapStyle(Indexed):
    """A dataset in torch's style. Each pass looks anew for a faster way to the same batches."""

    def __init__(self, dataset: Any) -> None:
        batched = "__getitems__" if _reads_batches(dataset) else None
        super().__init__(dataset, "__getitem__", batched)
        self._size = len(dataset)

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        records = look_up(self._dataset, indices.tolist()) if collect == COLLATOR.collect else None
        if records is None or any(_may_be_lazy(column) for _, column in columns(records)):
            return super().read(indices, context, collect)
        return records

    def for_pass(self, use: RowUse) -> Source:
        dataset = self._dataset
        require_size(dataset, self._size)
        if not use and standard.kind_of(dataset) == "TensorDataset":
            return Columns(tuple(dataset.tensors))
        return huggingface.source_for(dataset, use) or self


def _may_be_lazy(column: Any) -> bool:
    """A value such as a PIL image may fail as it is copied, and the error must name its row."""
    kinds = set(map(type, column)) if isinstance(column, Rows) else ()
    return not all(kind is np.ndarray or is_immutable(kind) or adapter_for(kind) for kind in kinds)


def size_of(dataset: Any) -> int:
    """`len`, which a Zarr array lacks."""
    return int(dataset.shape[0]) if is_on_disk(dataset) else len(dataset)


def require_size(dataset: Any, size: int) -> None:
    if size_of(dataset) != size:
        raise ValueError(
            f"the dataset had {size} rows when the Loader or view was made and has "
            f"{size_of(dataset)} now; make a new Loader"
        )


def source_for(dataset: Any) -> Source:
    """A source that gives what the dataset's `__getitem__` does."""
    kind = type(dataset)
    if kind in SEQUENCES:
        return _Listed(dataset)
    if is_table(dataset):
        return Columns(table_columns(dataset))
    if (
        kind in (np.ndarray, np.memmap, np.recarray)
        or is_column(dataset)
        or is_on_disk(dataset)
        or to_numpy(dataset) is not dataset
    ):
        return Columns(dataset)
    if isinstance(dataset, Mapping) and dataset and 0 not in iter(dataset):
        raise TypeError(
            f"dataset must be indexed by row number, got the keys {show(list(dataset))}; for a "
            "dict of columns pass ArrayDataset(**columns), and from a dict of splits pick one"
        )
    if hasattr(kind, "read_chunk"):
        raise TypeError(f"{kind.__name__} is a chunk reader; pass ChunkDataset(reader, batch_size)")
    if is_stream(dataset):
        raise TypeError(
            f"a {kind.__name__} has no row numbers. Give it straight to a Loader; join it with "
            "`dataset + stream` or StreamDataset.mix; or store it with unisample.write"
        )
    if not is_indexable(dataset):
        raise TypeError(
            f"dataset must have __len__ and __getitem__, got {kind.__name__}. If it can only be "
            "iterated, pass StreamDataset(dataset), or list(dataset) where that fits in memory; "
            "else read it in pieces with a ChunkDataset, or subclass RandomAccessDataset"
        )
    if isinstance(dataset, str | bytes):
        raise TypeError(
            f"dataset must hold rows, got the text {show(dataset)}; load the file first"
        )
    return MapStyle(dataset)


def is_stream(dataset: Any) -> bool:
    """Whether it is a `StreamDataset` or a `ChunkDataset`."""
    return all(hasattr(type(dataset), name) for name in ("pipeline", "flat_map", "__radd__"))


def is_indexable(dataset: Any) -> bool:
    kind = type(dataset)
    has_methods = hasattr(kind, "__len__") and hasattr(kind, "__getitem__")
    return has_methods and not standard.is_iterable_only(dataset)


def _reads_batches(dataset: Any) -> bool:
    """Whether it has torch's batched read, and no subclass has since changed what a row is."""
    if standard.only_loops(dataset):
        return False
    if "__getitems__" in getattr(dataset, "__dict__", ()):  # torch asks the object, not its class
        return True
    for base in type(dataset).__mro__:
        if "__getitems__" in vars(base) or "__getitem__" in vars(base):
            return vars(base).get("__getitems__") is not None
    return False
