"""Copying a group's chunks straight into one array for each column."""

import numpy as np

from unisample.datasets.chunks.budget import GROUP_BYTES
from unisample.datasets.collate.records import count_rows, join_records
from unisample.trees import Array, Tree, children, keys, rebuild

_SPARE = 1.25  # for later chunks that are larger than the first; untouched room takes no memory


class Joiner:
    """Holds the chunks that are plain arrays like the first. To copy and then join is two copies.

    `rows` is the group's size, if that is known.
    """

    def __init__(self, chunks: int, rows: int | None) -> None:
        self._chunks, self._rows = chunks, rows
        self._first: Tree = None
        self._room: list[Array] = []
        self._taken = self._filled = 0

    def copy_of(self, records: Tree) -> Tree | None:
        """The chunk in its place among the others, or None if it does not fit there."""
        if not (arrays := _plain_arrays(records)) or self._chunks == 1:
            return None
        if not self._room:
            self._room = self._room_for(arrays)
            self._first = _like(records, self._room)
        stop = self._filled + len(arrays[0])
        is_alike = _layout(records, arrays) == _layout(self._first, self._room)
        if not is_alike or stop > len(self._room[0]):
            return None
        places = [column[self._filled : stop] for column in self._room]
        for place, array in zip(places, arrays, strict=True):
            place[:] = array
        self._taken, self._filled = self._taken + 1, stop
        return _like(records, places)

    def joined(self, pieces: list[Tree]) -> Tree:
        """All of the group's chunks, whether or not they were copied here."""
        if self._taken == len(pieces):
            return _like(self._first, [column[: self._filled] for column in self._room])
        return join_records([piece for piece in pieces if count_rows(piece)] or pieces[:1])

    def _room_for(self, arrays: list[Array]) -> list[Array]:
        if (rows := self._rows) is None:
            fitting = 4 * GROUP_BYTES / max(sum(array.nbytes for array in arrays), 1)
            rows = int(len(arrays[0]) * min(self._chunks * _SPARE, fitting))
        return [np.empty((rows, *array.shape[1:]), array.dtype) for array in arrays]


def _plain_arrays(records: Tree) -> list[Array]:
    """The columns of a chunk with rows, if all are equally long arrays of numbers; else none."""
    found = list(children(records)) if type(records) in (tuple, dict) else [records]
    are_plain = all(
        type(one) is np.ndarray and one.ndim and one.dtype.kind in "biufc" and one.dtype.isnative
        for one in found
    )
    return found if are_plain and len(set(map(len, found))) == 1 and len(found[0]) else []


def _like(records: Tree, arrays: list[Array]) -> Tree:
    return arrays[0] if type(records) is np.ndarray else rebuild(records, arrays)


def _layout(records: Tree, arrays: list[Array]) -> Tree:
    names = None if type(records) is np.ndarray else list(keys(records))
    return type(records), names, [(array.dtype, array.shape[1:]) for array in arrays]
