"""Reading batches from in-memory or memory-mapped columns, a column at a time."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.columns import read_columns
from unisample.datasets.records import Rows
from unisample.datasets.source import Draws, Source
from unisample.trees import Array, Tree, children, columns, map_columns


class Columns(Source):
    """A tree of equally long columns."""

    def __init__(self, data: Tree) -> None:
        self.arrays = read_columns(data)
        found = list(columns(self.arrays))
        if not found:
            raise ValueError("a dataset needs at least one column, got none")
        self.size = len(found[0][1])
        for path, array in found:
            if len(array) != self.size:
                first, other = (".".join(map(str, name)) for name in (found[0][0], path))
                raise ValueError(
                    f"columns must have the same length, but {first!r} has {self.size} rows "
                    f"and {other!r} has {len(array)}"
                )
        if not any(array.dtype == object for _, array in found):
            self.layout = tuple((path, array.dtype, array.shape[1:]) for path, array in found)

    def read(self, indices: Ints, draws: Draws | None) -> Tree:
        return map_columns(partial(_gather, indices), self.arrays)

    def read_many(self, batches: Sequence[Ints]) -> Iterator[Tree]:
        # The two common layouts skip the walk over the tree, which costs as much as a small batch.
        if type(self.arrays) in (tuple, dict) and all(map(_takes, children(self.arrays))):
            if type(self.arrays) is tuple:
                takes = [array.take for array in self.arrays]
                return (tuple([take(indices, 0) for take in takes]) for indices in batches)
            named = [(name, array.take) for name, array in self.arrays.items()]
            return ({name: take(indices, 0) for name, take in named} for indices in batches)
        return super().read_many(batches)


def _takes(array: Tree) -> bool:
    """Whether `take` suits: on any other layout it first copies the whole array."""
    if type(array) is not np.ndarray:
        return False
    flags = array.flags
    return flags.c_contiguous and flags.aligned and array.dtype.isnative


def _gather(indices: Ints, array: Array) -> Array | Rows:
    if _takes(array):
        values = array.take(indices, 0)
    else:
        values = np.ascontiguousarray(
            array[indices], None if array.dtype.isnative else array.dtype.newbyteorder()
        )
    return Rows(values.tolist()) if array.dtype.kind == "O" else values
