"""Turning a batch into the flat tuple of named arrays that a MindSpore pipeline carries."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.datasets.collate.batchifiers import batchify
from unisample.datasets.collate.records import FreshRows, Rows
from unisample.trees import Array, ColumnError, ColumnTypeError, Path, Tree, columns, map_columns

_DTYPES = "?bhilqBHILQefdUS"  # those that a pipeline can carry
_NUMBER_DTYPES = set(map(np.dtype, _DTYPES.rstrip("US")))
_NUMERIC = {np.ndarray, int, float, bool, *(dtype.type for dtype in _NUMBER_DTYPES)}
_TEXT_TYPES = {str, np.str_, bytes, np.bytes_, list}


class Flattener:
    """Flattens batches like `example`. With `masked`, each is a pair of a batch and its mask."""

    def __init__(self, example: Tree | None, names: Sequence[str] | None, masked: bool) -> None:
        self._masked = masked
        own = ["data"] if example is None else list(self._named(example))
        self.names = own if names is None else [names] if isinstance(names, str) else list(names)
        picks = set(self.names) <= set(own)
        self._chosen, self._count = self.names if picks else own, len(own)
        self._flat_type = type(example) if not masked and self._chosen == own else None
        if example is None:
            return
        if not picks and not _renames(self.names, own):
            raise ValueError(
                f"column_names must pick from the columns {own}, or rename all of them in that "
                f"order, got {self.names}"
            )
        self(example)  # refuses what a pipeline cannot carry

    def __call__(self, batch: Tree) -> tuple[Array, ...]:
        if (flat := self._flat(batch)) is not None:
            for column in flat:
                if type(column) is not np.ndarray or column.dtype.char not in _DTYPES:
                    break
            else:
                return flat
        named = self._named(batch)
        if len(named) != self._count or not all(map(named.__contains__, self._chosen)):
            raise ColumnError(f"every row must have the columns {self._chosen}, got {list(named)}")
        return tuple(map_columns(_as_array, {name: named[name] for name in self._chosen}).values())

    def row(self, records: Tree) -> tuple[Array, ...]:
        """The columns of a dataset's one record, as arrays that nothing else refers to."""
        # A flat row of arrays and numbers needs no collating, which would take half of the time.
        if isinstance(records, Rows) and (flat := self._flat(records[0])) is not None:
            own = np.asarray if type(records) is FreshRows else np.array
            arrays = []
            for value in flat:
                if type(value) not in _NUMERIC:
                    break
                arrays.append(array := own(value, order="C"))
                if array.dtype not in _NUMBER_DTYPES:
                    break
            else:
                return tuple(arrays)
        return tuple([column[0, ...] for column in self(batchify(records))])

    def _flat(self, tree: Tree) -> tuple[Any, ...] | None:
        """The values, if they are the chosen columns in order, with no tree to walk."""
        kind = type(tree)
        if kind is self._flat_type is tuple and len(tree) == self._count:
            return tuple(tree)
        if kind is self._flat_type is dict and list(tree) == self._chosen:
            return tuple(tree.values())
        return None

    def _named(self, batch: Tree) -> dict[str, Any]:
        found = (
            [*columns(batch[0]), (("mask",), batch[1])] if self._masked else list(columns(batch))
        )
        named = {column_name(path): column for path, column in found}
        if len(named) < len(found):
            raise ColumnError(f"two columns get the same name among {list(named)}; rename one")
        return named


def _renames(names: list[str], own: list[str]) -> bool:
    """Whether there is a name for each column, and none is another column's."""
    return len(names) == len(own) and all(
        new == old or new not in own for new, old in zip(names, own, strict=True)
    )


def column_name(path: Path) -> str:
    if path and isinstance(path[0], int):
        path = (f"column_{path[0]}", *path[1:])
    return ".".join(map(str, path)) or "data"


def _as_array(column: Any) -> Array:
    if type(column) is np.ndarray:
        if column.dtype.char in _DTYPES:
            return column
        raise ColumnTypeError(f"a MindSpore pipeline cannot carry {column.dtype}; cast the column")
    if isinstance(column, list) and set(map(type, column)) <= _TEXT_TYPES:
        array = np.array(column) if len({np.shape(value) for value in column}) == 1 else None
        if array is not None and array.tolist() == column:  # NumPy drops trailing NULs
            return array
    raise ColumnTypeError(
        "a MindSpore pipeline carries only arrays, and text that does not end in NUL, got "
        f"{show(column)}; pad or map the column, or use Loader(backend='mindspore')"
    )
