"""Chunks of unknown size on several ranks: they are dealt out as a stream is."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.chunks.cutting import Piece
from unisample.datasets.chunks.groups import Schedule
from unisample.datasets.chunks.origins import GROUP_BITS
from unisample.datasets.chunks.plan import Run, progress_in, runs_from
from unisample.datasets.streams.dealing import DealtPlan, Stretch
from unisample.trees import Tree


class DealtChunks(DealtPlan):
    """Its positions are those of one rank's `ChunkPlan`, so either resumes the other."""

    def __init__(self, schedule: Schedule, *dealing: Any) -> None:
        super().__init__(*dealing)
        self.schedule = schedule

    def runs(self) -> Iterator[Run]:
        return runs_from(self.schedule, self.start)


def stretches(pieces: Iterable[tuple[Run, Piece | Exception]]) -> Iterator[Stretch]:
    for run, piece in pieces:
        if isinstance(piece, Exception):
            raise piece
        if len(piece.order):
            yield _stretch(run, piece)
        del piece  # or it would stay in memory while the next is awaited


def _stretch(run: Run, piece: Piece) -> Stretch:
    size, first = len(piece.order), (run.group << GROUP_BITS) + run.first

    def take(low: int, high: int) -> tuple[Ints, Ints, Tree]:
        numbers = piece.order[low:high]
        return numbers, np.arange(first + low, first + high), piece.gather(numbers)

    return Stretch(size, take, lambda n: progress_in(run.group, run.first + n, run.first + size))
