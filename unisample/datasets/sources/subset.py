"""Reading torch's `Subset` through the dataset behind it, which keeps its fastest way."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unisample.arguments import Ints, index_array
from unisample.backends import to_numpy
from unisample.datasets.collate.records import Collect, RowUse, copy_rows
from unisample.datasets.selection import Selection
from unisample.datasets.sources.base import RngContext, Source, depth_over
from unisample.datasets.sources.concat import Concat
from unisample.datasets.sources.map_style import require_size
from unisample.trees import Tree


class SubsetSource(Source):
    """Its `dataset` and `indices` are looked at anew for each pass."""

    def __init__(self, subset: Any, parts_of: Callable[[Any], tuple[Source, Selection]]) -> None:
        self._subset, self._parts_of, self._size = subset, parts_of, len(subset)
        whole, _ = parts_of(subset.dataset)
        self.random, self.depth = whole.random, depth_over([whole])

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        whole, located = self._locate(indices.tolist())
        return whole.read_traced(located, context, collect)

    def where(self, index: int) -> str | None:
        whole, located = self._locate([index])
        return whole.where(int(located[0]))

    def for_pass(self, use: RowUse) -> Source:
        require_size(self._subset, self._size)
        whole, rows = self._parts_of(self._subset.dataset)
        chosen = Selection.listed(_within(self._subset.indices, rows.size))
        return Concat([(whole.for_pass(use), rows.pick(chosen))])

    def datasets(self) -> list[Any]:
        return [self._subset, *self._parts_of(self._subset.dataset)[0].datasets()]

    def _locate(self, indices: list[int]) -> tuple[Source, Ints]:
        whole, rows = self._parts_of(self._subset.dataset)
        chosen = [int(self._subset.indices[index]) for index in indices]
        return whole, rows.locate(_within(chosen, rows.size))


def _within(indices: Any, size: int) -> Ints:
    """As in torch, a negative index counts from the end."""
    array = np.asarray(to_numpy(indices))
    return index_array("indices", np.where(array < 0, array + size, array), size)
