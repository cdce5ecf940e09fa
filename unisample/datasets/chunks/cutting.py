"""Cutting a stream of groups into batches."""

from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.chunks.plan import ChunkPlan, Run
from unisample.datasets.collate.records import as_objects, join_records
from unisample.datasets.sources.gather import gatherer
from unisample.samplers.steps import UNKNOWN
from unisample.trees import Tree, map_columns


class Piece(NamedTuple):
    """A run, loaded: the rows to give in order, and their places in the group's order."""

    gather: Callable[[Ints], Tree]
    stacked: bool
    """Whether `gather` returns finished arrays."""
    order: Ints
    places: range | Ints


Span = tuple[int, Ints, range | Ints]
"""Some rows of a batch: their group, their numbers in it, and their places in its order."""
Cut = tuple[Tree, list[Span], bool]
"""A batch's records, its spans, and whether the records are finished arrays already."""


def cut(
    pieces: Iterable[tuple[Run, Piece | BaseException]], plan: ChunkPlan, traced: bool
) -> Iterator[Cut | BaseException]:
    """The batches, with each error in its place. Only `traced` batches list their spans.

    It looks one step ahead, so that the plan's count is known when the last step goes out.
    """
    steps = _Cutter(plan, traced).steps(pieces)
    count, held = 1, next(steps, None)
    for step in steps:
        yield held  # type: ignore[misc]
        count, held = count + 1, step
    if held is not None:
        plan.count = plan.longest = count
        yield held


class _Cutter:
    def __init__(self, plan: ChunkPlan, traced: bool) -> None:
        self._plan, self._traced = plan, traced
        self._step = 0
        self._held: list[Tree] = []
        self._spans: list[Span] = []
        self._have = 0

    def steps(
        self, pieces: Iterable[tuple[Run, Piece | BaseException]]
    ) -> Iterator[Cut | BaseException]:
        plan = self._plan
        for run, piece in pieces:
            if isinstance(piece, BaseException):
                yield from self._failed(run, piece)
            elif run.filler:
                self._hold(run, piece, 0, 1)
                yield self._padded(real=0)
            else:
                yield from self._through(run, piece)
            del piece  # or it would stay in memory while the next is awaited
        if self._have and plan.last_batch != "drop":
            yield self._padded(self._have) if plan.last_batch == "pad" else self._release()

    def _through(self, run: Run, piece: Piece) -> Iterator[Cut]:
        plan, size = self._plan, self._plan.batch_size
        at, length = 0, len(piece.order)
        while (need := size - (self._step == plan.narrow_step) - self._have) <= length - at:
            plan.mark(self._step + 1, run, at + need, length)
            if need < size:
                self._hold(run, piece, at, at + need)
                at += need
                yield self._release()
                continue
            count = (length - at) // size
            if self._step < plan.narrow_step:
                count = min(count, plan.narrow_step - self._step)
            starts = range(at, at + count * size, size)
            batches = map(piece.gather, piece.order[at : starts.stop].reshape(-1, size))
            spans = ([_span(run, piece, low, low + size)] for low in starts)
            at, self._step = starts.stop, self._step + count
            yield from zip(batches, spans if self._traced else repeat([]), repeat(piece.stacked))
        if at < length:
            self._hold(run, piece, at, length)
            self._last = run, length, length

    def _failed(self, run: Run, error: BaseException) -> Iterator[Cut | BaseException]:
        plan = self._plan
        plan.count = plan.longest = UNKNOWN
        if self._have and plan.may_stop_short:
            plan.mark(self._step + 1, *self._last)
            yield self._release()
        length = run.length()
        self._step += 1
        plan.mark(self._step, run, length, length)
        yield error

    def _hold(self, run: Run, piece: Piece, low: int, high: int) -> None:
        self._held.append(piece.gather(piece.order[low:high]))
        self._have += high - low
        if self._traced:
            self._spans.append(_span(run, piece, low, high))

    def _release(self) -> Cut:
        if self._have < self._plan.batch_size:
            self._plan.real.setdefault(self._step, self._have)
        batch = join_records(self._held), self._spans, False
        self._held, self._spans, self._have = [], [], 0
        self._step += 1
        return batch

    def _padded(self, real: int) -> Cut:
        """The rows held, with the last repeated up to a full batch."""
        self._plan.real[self._step] = real
        size, have = self._plan.batch_size, self._have
        records, spans, _ = self._release()
        rows = np.minimum(np.arange(size), have - 1)
        for group, numbers, places in spans[-1:]:
            spans.append(
                (group, numbers[-1:].repeat(size - have), np.full(size - have, places[-1]))
            )
        return gatherer(map_columns(as_objects, records), size)(rows), spans, False


def _span(run: Run, piece: Piece, low: int, high: int) -> Span:
    return run.group, piece.order[low:high], piece.places[low:high]
