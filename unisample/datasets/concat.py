"""Reading from several datasets laid end to end."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.records import FreshRows, Rows, to_rows
from unisample.datasets.selection import Selection
from unisample.datasets.source import Draws, Source
from unisample.trees import Array, Tree, children, is_branch, keys, map_columns, rebuild

_STAGE_BYTES = 1 << 18  # rows gathered at once from each part stay in the cache


class Concat(Source):
    """Each part gets one read per batch, so batched reads stay batched."""

    def __init__(self, parts: Sequence[tuple[Source, Selection]]) -> None:
        self._parts = list(parts)
        self._starts = np.cumsum([0, *(rows.size for _, rows in parts)])
        self.size = int(self._starts[-1])
        self.random = max(source.random for source, _ in parts)
        layouts = {source.layout for source, _ in parts}
        self.layout = layouts.pop() if len(layouts) == 1 else None

    def set_epoch(self, epoch: int) -> None:
        for source, _ in self._parts:
            source.set_epoch(epoch)

    def read(self, indices: Ints, draws: Draws | None) -> Tree:
        pieces, places = [], []
        for number, chosen in self._by_part(indices):
            source, rows = self._parts[number]
            own = draws and draws._replace(positions=draws.positions[chosen])
            pieces.append(source.read(rows.locate(indices[chosen] - self._starts[number]), own))
            places.append(chosen)
        return pieces[0] if len(pieces) == 1 else _merge(pieces, places, len(indices))

    def read_many(self, batches: Sequence[Ints]) -> Iterator[Tree]:
        # Sorting rows by part has a fixed cost, so do it for many small batches at once.
        assert self.layout is not None
        row_bytes = sum(dtype.itemsize * int(np.prod(shape)) for _, dtype, shape in self.layout)
        together = _STAGE_BYTES // max(row_bytes * len(batches[0]), 1)
        if together < 2:
            yield from super().read_many(batches)
            return
        for start in range(0, len(batches), together):
            some = batches[start : start + together]
            yield from _cut(self.read(np.concatenate(some), None), [len(one) for one in some])

    def _by_part(self, indices: Ints) -> Iterator[tuple[int, Ints]]:
        """Each part that these indices touch, and where they stand among them."""
        part = np.searchsorted(self._starts, indices, "right") - 1
        order = np.argsort(part.astype(np.min_scalar_type(len(self._parts))), kind="stable")
        counts = np.bincount(part)
        start = 0
        for number in np.flatnonzero(counts).tolist():
            stop = start + int(counts[number])
            yield number, order[start:stop]
            start = stop


def _cut(batch: Tree, sizes: list[int]) -> Iterator[Tree]:
    start = 0
    for size in sizes:
        yield map_columns(partial(_copy_rows, slice(start, start + size)), batch)
        start += size


def _copy_rows(rows: slice, array: Array) -> Array:
    return array[rows].copy()


def _merge(pieces: list[Tree], places: list[Ints], size: int) -> Tree:
    """One set of records, with each piece's rows at its places."""
    first = pieces[0]
    if all(is_branch(piece) and keys(piece) == keys(first) for piece in pieces):
        fields = zip(*map(children, pieces), strict=True)
        return rebuild(first, [_merge(list(field), places, size) for field in fields])
    if all(type(piece) is np.ndarray for piece in pieces) and (
        len({(piece.dtype, piece.shape[1:]) for piece in pieces}) == 1
    ):
        merged = np.empty((size, *first.shape[1:]), first.dtype)
        for piece, chosen in zip(pieces, places, strict=True):
            merged[chosen] = piece
        return merged
    # Parts that differ meet as rows, and collation decides whether they go together.
    borrowed = all(type(piece) is Rows for piece in pieces)
    rows = (Rows if borrowed else FreshRows)([None] * size)
    for piece, chosen in zip(pieces, places, strict=True):
        for place, row in zip(chosen.tolist(), piece if borrowed else to_rows(piece), strict=True):
            rows[place] = row
    return rows
