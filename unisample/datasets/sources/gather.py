"""Reading batches from in-memory or memory-mapped columns, a column at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Final

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.collate.records import Collect, Rows, copy_rows, native
from unisample.datasets.columns import read_column
from unisample.datasets.sources.base import RngContext, Source
from unisample.datasets.sources.on_disk import DiskColumn, is_on_disk
from unisample.parallel import LARGE, in_parallel
from unisample.trees import (
    Array,
    Tree,
    children,
    columns,
    is_branch,
    map_children,
    map_columns,
    rebuild,
)

_UNBUFFERED: Final = "clip"  # the indices are in range, and the default mode fills a buffer first


class Columns(Source):
    """A tree of equally long columns."""

    def __init__(self, data: Tree) -> None:
        self.arrays = _all_opened(data) if is_branch(data) else _opened(data)
        found = list(columns(self.arrays))
        if not found:
            raise ValueError("a dataset needs at least one column, got none")
        self.size = len(found[0][1])
        self.releases_gil = not any(isinstance(array, DiskColumn) for _, array in found)
        for path, array in found:
            if len(array) != self.size:
                first, other = (".".join(map(str, name)) for name in (found[0][0], path))
                raise ValueError(
                    f"columns must have the same length, but {first!r} has {self.size} rows "
                    f"and {other!r} has {len(array)}"
                )
        if not any(array.dtype == object for _, array in found):
            self.layout = tuple((path, array.dtype, array.shape[1:]) for path, array in found)

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        return map_columns(partial(gather, indices), self.arrays)

    def read_many(self, batches: Sequence[Ints]) -> Iterator[Tree]:
        return gather_many(self.arrays, batches)

    def read_into(self, indices: Ints, arrays: Sequence[Array]) -> None:
        if not all(map(_takes, own := [column for _, column in columns(self.arrays)])):
            return super().read_into(indices, arrays)
        for column, array in zip(own, arrays, strict=True):
            column.take(indices, 0, array, _UNBUFFERED)
        return None


def _all_opened(branch: Tree) -> Tree:
    return rebuild(branch, map_children(_opened, branch))


def _opened(column: Any) -> Tree:
    """`read_column`, except for the arrays that stay on disk."""
    if is_on_disk(column):
        return DiskColumn(column)
    if type(column) is not np.ndarray and isinstance(column, Mapping):
        return _all_opened(column)
    return read_column(column)


def gather_many(arrays: Tree, batches: Sequence[Ints]) -> Iterator[Tree]:
    """Each batch's rows of a tree of arrays."""
    return map(gatherer(arrays, len(batches[0])), batches)


def gatherer(arrays: Tree, batch_size: int) -> Callable[[Ints], Tree]:
    """A function from about `batch_size` indices to those rows of a tree of arrays."""
    # Small batches in the common layouts skip the walk over the tree, which doubles their cost.
    if type(arrays) in (tuple, dict) and all(
        _takes(array) and array.strides[0] * batch_size < LARGE for array in children(arrays)
    ):
        if type(arrays) is tuple:
            takes = [array.take for array in arrays]
            return lambda indices: tuple([take(indices, 0) for take in takes])
        named = [(name, array.take) for name, array in arrays.items()]
        return lambda indices: {name: take(indices, 0) for name, take in named}
    return lambda indices: map_columns(partial(gather, indices), arrays)


def _takes(array: Tree) -> bool:
    """Whether `take` suits: on any other layout it first copies the whole array."""
    if type(array) is not np.ndarray:
        return False
    flags = array.flags
    return flags.c_contiguous and flags.aligned and array.dtype.isnative and array.dtype.kind != "O"


def gather(indices: Ints, array: Array | DiskColumn) -> Tree:
    """These rows of one column."""
    if isinstance(array, DiskColumn):
        ascending, places = np.unique(indices, return_inverse=True)
        return map_columns(partial(gather, places), read_column(array.rows(ascending)))
    if array.dtype.kind == "O":
        return Rows(array[indices].tolist())
    if not _takes(array):
        return np.ascontiguousarray(array[indices], native(array.dtype))
    if array.strides[0] * len(indices) < LARGE:
        return array.take(indices, 0)
    rows = np.empty((len(indices), *array.shape[1:]), array.dtype)
    in_parallel(
        lambda part: array.take(indices[part], 0, rows[part], _UNBUFFERED), len(rows), rows.nbytes
    )
    return rows
