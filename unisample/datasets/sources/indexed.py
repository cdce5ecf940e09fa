"""Reading through a user's own methods: a batch at a time if there is one for that."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unisample.arguments import Ints
from unisample.backends import to_numpy
from unisample.datasets.collate.records import Collect, copy_rows, is_immutable, to_rows
from unisample.datasets.columns import to_columns
from unisample.datasets.sources.base import RngContext, Source, collect_rows, note_batch
from unisample.trees import Tree, children, is_branch


class Indexed(Source):
    """The methods are looked up at each read, so one that is redefined takes effect."""

    def __init__(self, dataset: Any, row_method: str, batch_method: str | None) -> None:
        self._dataset, self._row_method, self._batch_method = dataset, row_method, batch_method

    def datasets(self) -> list[Any]:
        return [self._dataset]

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        if self._batch_method is None:
            get = getattr(self._dataset, self._row_method)
            return collect_rows(collect, get, indices.tolist(), indices)
        result = self._call(indices)
        if type(result) is list and len(result) == len(indices):
            if _overwrote_rows(result, indices):
                result = [self._single(indices[n : n + 1]) for n in range(len(indices))]
            return collect_rows(collect, lambda row: row, result, indices)
        origin = f"the batched read of {type(self._dataset).__name__}"
        return to_columns(result, len(indices), origin)

    def _single(self, index: Ints) -> Any:
        return to_rows(self.read(index, None))[0]

    def _call(self, indices: Ints) -> Any:
        assert self._batch_method is not None
        method: Callable[[Any], Any] = getattr(self._dataset, self._batch_method)
        in_torchs_style = self._batch_method != "get_batch"
        try:
            if not in_torchs_style:
                return method(indices.copy())
            result = method(indices.tolist())
            if type(result) is tuple and len(result) == len(indices):
                # torch takes a tuple of rows too. Only their number follows the indices'.
                other = [int(indices[0])] * (2 if len(indices) == 1 else 1)
                return list(result) if len(method(other)) == len(other) else result
        except Exception as error:
            note_batch(error, indices)
            raise
        return result


def _overwrote_rows(rows: list[Any], indices: Ints) -> bool:
    """Whether a batched read has given one buffer, or one mutable object, for different rows."""
    owners: dict[Any, int] = {}

    def is_shared(value: Any, index: int) -> bool:
        if is_immutable(type(value)):
            return False
        if is_branch(value) and any(is_shared(child, index) for child in children(value)):
            return True
        array = to_numpy(value)
        is_view = isinstance(array, np.ndarray) and array.base is not None and array.size
        identity = ("address", array.ctypes.data) if is_view else id(value)
        return not isinstance(value, tuple) and owners.setdefault(identity, index) != index

    return len(rows) > 1 and any(map(is_shared, rows, indices.tolist()))
