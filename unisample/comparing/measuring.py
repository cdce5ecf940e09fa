"""Measuring, column by column, the rows that differ at the same position."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from unisample.arguments import Ints
from unisample.comparing.blocks import Columns
from unisample.comparing.hashing import combined
from unisample.comparing.pairing import PairedEpoch, Pairing
from unisample.comparing.recording import RecordedEpoch
from unisample.comparing.result import ColumnDifference, RowDifference
from unisample.comparing.tolerance import Gaps, Tolerance
from unisample.order.keys import Words
from unisample.trees import Path

EXAMPLES = 4
"""Rows of a column whose values the result holds."""


class Measurer:
    """Takes the epochs in turn, and gathers what it finds."""

    def __init__(self, pairing: Pairing, tolerance: Tolerance) -> None:
        self._pairing, self._tolerance = pairing, tolerance
        self._columns = [_Tally(pairing.name(0, pair.paths[0])) for pair in pairing.pairs]

    @property
    def differences(self) -> list[ColumnDifference]:
        return [column.result() for column in self._columns if column.rows]

    def epoch(
        self, number: int, recorded: Sequence[RecordedEpoch], a: PairedEpoch, b: PairedEpoch
    ) -> PairedEpoch:
        """`b`, with the hashes of `a` wherever its values are close enough."""
        shared = min(len(a.hashes), len(b.hashes))
        if not a.columns or np.array_equal(a.hashes[:shared], b.hashes[:shared]):
            return b
        unequal = [x[:shared] != y[:shared] for x, y in zip(a.columns, b.columns, strict=True)]
        for column, differs in zip(self._columns, unequal, strict=True):
            column.rows += int(differs.sum())
        accepted = [column.copy() for column in b.columns]
        starts = np.concatenate([[0], np.abs(a.sizes).cumsum()])
        positions = np.flatnonzero(a.hashes[:shared] != b.hashes[:shared])
        for run, sides in _runs(positions, recorded, (a, b)):
            for index, pair in enumerate(self._pairing.pairs):
                if not (differs := unequal[index][run]).any():
                    continue
                ours, theirs = (
                    _take(block, path, rows[differs])
                    for (block, rows), path in zip(sides, pair.paths, strict=True)
                )
                gaps, at = self._tolerance.rows(ours, theirs, pair.rounded), run[differs]
                accepted[index][at[gaps.close]] = a.columns[index][at[gaps.close]]
                steps = np.searchsorted(starts, at, "right") - 1
                places = np.stack([np.full_like(at, number), steps, at - starts[steps]], axis=1)
                self._columns[index].add(gaps, places, a.columns[index][at], ours, theirs)
        return b._replace(columns=accepted, hashes=combined(accepted, len(b.hashes)))


class _Tally:
    def __init__(self, name: str) -> None:
        self._name = name
        self.rows = self._measured = self._close = 0
        self._examples: dict[int, RowDifference] = {}

    def add(self, gaps: Gaps, places: Ints, hashes: Words, a: Any, b: Any) -> None:
        """`places` has each row's epoch, step and row, and `hashes` its hash in side `a`."""
        self._measured += len(places)
        self._close += int(gaps.close.sum())
        found = list(self._examples.items())
        for at in np.argsort(-gaps.largest, kind="stable")[:EXAMPLES]:  # NaN comes last
            amount = None if np.isnan(gaps.largest[at]) else float(gaps.largest[at])
            epoch, step, row = places[at].tolist()
            example = RowDifference(epoch, step, row, amount, _detached(a[at]), _detached(b[at]))
            found.append((int(hashes[at]), example))
        self._examples = {}
        found.sort(key=lambda one: 1 if one[1].amount is None else -one[1].amount)
        for key, example in found:
            if len(self._examples) < EXAMPLES:
                self._examples.setdefault(key, example)  # each epoch may give the same row again

    def result(self) -> ColumnDifference:
        examples = list(self._examples.values())
        largest = examples[0].amount if examples else None
        return ColumnDifference(
            self._name, self.rows, self._measured, self._close, largest, examples
        )


def _runs(
    positions: Ints, recorded: Sequence[RecordedEpoch], paired: Sequence[PairedEpoch]
) -> Iterator[tuple[Ints, list[tuple[Columns, Ints]]]]:
    """Positions that lie in one kept block of each side, with those blocks and the rows in them."""
    places = [positions if rows.places is None else rows.places[positions] for rows in paired]
    numbers = [
        np.searchsorted([block.rows.stop for block in epoch.kept], place, "right")
        for epoch, place in zip(recorded, places, strict=True)
    ]
    cuts = np.flatnonzero(np.diff(numbers).any(0)) + 1
    for start, stop in zip([0, *cuts], [*cuts, len(positions)], strict=True):
        sides = []
        for epoch, place, number in zip(recorded, places, numbers, strict=True):
            if number[start] == len(epoch.kept):
                return
            block = epoch.kept[number[start]]
            sides.append((block.load(), place[start:stop] - block.rows.start))
        yield positions[start:stop], sides


def _take(block: Columns, path: Path, rows: Ints) -> Any:
    if path not in block:
        return [None] * len(rows)
    values = block[path]
    return values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows]


def _detached(value: Any) -> Any:
    """A row that does not hold on to its block; a Python number if it is a scalar."""
    if isinstance(value, np.ndarray | np.generic):
        return value.copy() if value.ndim else value.item()
    return value
