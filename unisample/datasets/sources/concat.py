"""Reading from several datasets laid end to end."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.collate.records import Collect, Rows, RowUse, copy_rows, join_records
from unisample.datasets.selection import Selection
from unisample.datasets.sources.base import RngContext, Source, depth_over
from unisample.datasets.sources.gather import gatherer
from unisample.trees import Array, Tree, columns, map_columns

_STAGE_BYTES = 1 << 22  # rows gathered at once from each part stay in the cache


class Concat(Source):
    """Chosen rows of one or more sources. Each gets one read per batch."""

    size: int

    def __init__(self, parts: Sequence[tuple[Source, Selection]]) -> None:
        # `whole = whole + part` in a loop stays one level deep.
        self._parts: list[tuple[Source, Selection]] = []
        for source, rows in parts:
            entire = type(source) is Concat and rows == Selection(source.size)
            self._parts += source._parts if entire else [(source, rows)]  # type: ignore[attr-defined]
        parts = self._parts
        self.depth = depth_over(source for source, _ in parts)
        self._starts = np.cumsum([0, *(rows.size for _, rows in parts)])
        self.size = int(self._starts[-1])
        self.random = max(source.random for source, _ in parts)
        self.releases_gil = all(source.releases_gil for source, _ in parts)
        layouts = {source.layout for source, _ in parts}
        self.layout = layouts.pop() if len(layouts) == 1 else None

    def for_pass(self, use: RowUse) -> Source:
        parts = [(source.for_pass(use), rows) for source, rows in self._parts]
        return self if parts == self._parts else Concat(parts)

    def datasets(self) -> list[Any]:
        return [dataset for source, _ in self._parts for dataset in source.datasets()]

    def where(self, index: int) -> str | None:
        part = int(self._starts[1:].searchsorted(index, "right"))
        source, rows = self._parts[part]
        return source.where(int(rows.locate(np.array([index - self._starts[part]]))[0]))

    def lengths(self, indices: Ints, column: Any) -> Ints:
        lengths = np.empty(len(indices), np.int64)
        for source, rows, places in self._by_part(indices):
            lengths[places] = source.lengths(rows, column)
        return lengths

    def sequences(self, indices: Ints, column: Any) -> list[Array]:
        found: dict[int, Array] = {}
        for source, rows, places in self._by_part(indices):
            found.update(zip(places.tolist(), source.sequences(rows, column), strict=True))
        return [found[place] for place in range(len(indices))]

    def split_identity(self) -> list[str]:
        return [
            f"{start}: {step}"
            for start, (source, rows) in zip(self._starts, self._parts, strict=False)
            for step in (*rows.identity(), *source.split_identity())
        ]

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        if len(self._parts) == 1:  # as for a torch Subset
            source, rows = self._parts[0]
            return source.read_traced(rows.locate(indices), context, collect)
        pieces, places = self._pieces(indices, context)
        if len(pieces) == 1:
            return pieces[0]
        return map_columns(partial(_pick, places), join_records(pieces))

    def read_many(self, batches: Sequence[Ints]) -> Iterator[Tree]:
        # Sorting rows by part has a fixed cost, so do it for many small batches at once.
        assert self.layout is not None
        if len(self._parts) == 1:
            source, rows = self._parts[0]
            yield from source.read_many(list(map(rows.locate, batches)))
            return
        row_bytes = sum(dtype.itemsize * math.prod(shape) for _, dtype, shape in self.layout)
        together = _STAGE_BYTES // max(row_bytes * len(batches[0]), 1)
        if together < 2:
            yield from super().read_many(batches)
            return
        groups = [batches[start : start + together] for start in range(0, len(batches), together)]
        # One stage serves all groups, as new memory costs more than the copy into it.
        most = max(sum(map(len, group)) for group in groups)
        stage = map_columns(
            lambda column: np.empty((most, *column.shape[1:]), column.dtype),
            self.read(batches[0][:1], None),
        )
        arrays, gather = [array for _, array in columns(stage)], gatherer(stage, len(batches[0]))
        for group in groups:
            places, done = np.empty(most, np.int64), 0
            for source, indices, own in self._by_part(np.concatenate(group)):
                source.read_into(indices, [array[done : done + len(own)] for array in arrays])
                places[own] = np.arange(done, done := done + len(own))
            for low, high in pairwise(accumulate(map(len, group), initial=0)):
                yield gather(places[low:high])

    def _pieces(self, indices: Ints, context: RngContext | None) -> tuple[list[Tree], Ints]:
        """The records from each part, and each index's place among those laid end to end."""
        pieces, places, done = [], np.empty_like(indices), 0
        for source, rows, own in self._by_part(indices):
            narrowed = context and context._replace(positions=context.positions[own])
            pieces.append(source.read_traced(rows, narrowed))
            places[own] = np.arange(done, done := done + len(own))
        return pieces, places

    def _by_part(self, indices: Ints) -> Iterator[tuple[Source, Ints, Ints]]:
        """Each source that has some of the rows, their indices in it, and their places here."""
        for part, places in self._places_by_part(indices):
            if len(places):
                source, rows = self._parts[part]
                yield source, rows.locate(indices.take(places) - self._starts[part]), places

    def _places_by_part(self, indices: Ints) -> Iterator[tuple[int, Ints]]:
        if len(self._parts) <= 8:  # comparisons have no branch to mispredict
            for part, (low, high) in enumerate(pairwise(self._starts.tolist())):
                yield part, ((indices >= low) & (indices < high)).nonzero()[0]
        elif len(indices):
            found = np.searchsorted(self._starts[1:], indices, "right")
            order = found.astype(np.min_scalar_type(len(self._parts))).argsort(kind="stable")
            parts = found.take(order)
            cuts = (np.flatnonzero(parts[1:] != parts[:-1]) + 1).tolist()
            for low, high in pairwise([0, *cuts, len(parts)]):
                yield parts[low], order[low:high]


def _pick(places: Ints, column: Any) -> Any:
    if isinstance(column, Rows):
        return type(column)(map(column.__getitem__, places.tolist()))
    return column.take(places, 0)
