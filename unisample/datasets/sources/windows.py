"""Windows of tokens, for next-token prediction."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, Protocol

import numpy as np

from unisample.arguments import Ints, integer
from unisample.datasets.collate.records import Collect, copy_rows
from unisample.datasets.selection import Selection
from unisample.datasets.sources.base import RngContext, Source
from unisample.trees import Array, Tree


def token_column(names: Collection[Any]) -> Any:
    """The column that holds the tokens unless one is named; None if that is in doubt.

    >>> token_column(["input_ids", "attention_mask"]), token_column(["a"]), token_column(["a", "b"])
    ('input_ids', 'a', None)
    """
    found = [name for name in names if name in ("tokens", "input_ids") or len(names) == 1]
    return found[0] if len(found) == 1 else None


class Tokens(Protocol):
    """A run of tokens, such as a file's."""

    @property
    def name(self) -> str: ...

    @property
    def token_count(self) -> int: ...

    def spans(self, starts: Ints, width: int) -> Array:
        """`width` tokens from each start: (starts, width)."""


class Windows(Source):
    """The runs end to end, cut so that each token but the first is a target once.

    Those after the last whole window are left out.
    """

    releases_gil = True

    def __init__(self, runs: Sequence[Tokens], length: int, identity: Callable[[], str]) -> None:
        """`identity` is asked once, for the first checkpoint, as it may read all the tokens."""
        self._runs = [run for run in runs if run.token_count]
        self._length, self._identify = integer("length", length, 1), identity
        self._starts = np.cumsum([0, *(run.token_count for run in self._runs)])
        total = int(self._starts[-1])
        if total <= self._length:
            raise ValueError(
                f"length must be below the number of tokens, {total:,}, as a window needs one "
                f"more for its last target; got {length}"
            )
        self.size = (total - 1) // self._length
        shape = np.dtype(np.int64), (self._length,)
        self.layout = (("tokens",), *shape), (("targets",), *shape)

    @cached_property
    def _identity(self) -> str:
        return self._identify()

    def where(self, index: int) -> str:
        number = int(self._run_at(np.array(index * self._length)))
        return f"{self._runs[number].name}, token {index * self._length - self._starts[number]}"

    def split_identity(self) -> list[str]:
        return [f"windows of {self._length} over {self._identity}"]

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        starts, width = indices * self._length, self._length + 1
        spans = self._runs[0].spans(starts, width) if len(self._runs) == 1 else self._across(starts)
        return {"tokens": spans[:, :-1].astype(np.int64), "targets": spans[:, 1:].astype(np.int64)}

    def _run_at(self, places: Ints) -> Ints:
        return self._starts.searchsorted(places, "right") - 1

    def _across(self, starts: Ints) -> Array:
        width = self._length + 1
        spans = np.empty((len(starts), width), np.int64)
        first = self._run_at(starts)
        inside = first == self._run_at(starts + self._length)
        for number in np.unique(first[inside]).tolist():
            rows = np.flatnonzero(inside & (first == number))
            spans[rows] = self._runs[number].spans(starts[rows] - self._starts[number], width)
        for row in np.flatnonzero(~inside).tolist():
            done, number = 0, first[row]
            while done < width:
                run, start = self._runs[number], starts[row] + done - self._starts[number]
                count = int(min(width - done, run.token_count - start))
                spans[row, done : done + count] = run.spans(np.array([start]), count)[0]
                done, number = done + count, number + 1
        return spans


class JoinedRows:
    """The `Tokens` of chosen rows of a source that has `lengths`."""

    name = "the joined rows"

    def __init__(self, source: Source, rows: Selection, column: Any) -> None:
        self._source, self._rows, self._column = source, rows, column
        lengths = source.lengths(rows.locate(np.arange(rows.size)), column)
        self._starts = np.concatenate([[0], lengths.cumsum()])
        self.token_count = int(self._starts[-1])
        source.sequences(rows.locate(np.arange(min(rows.size, 1))), column)  # refuses other types

    def identity(self) -> str:
        steps = [*self._rows.identity(), *self._source.split_identity()]
        return f"{self._column} in {self._rows.size} rows of {', '.join(steps)}"

    def spans(self, starts: Ints, width: int) -> Array:
        first = self._starts.searchsorted(starts, "right") - 1
        stop = self._starts.searchsorted(starts + width)
        rows = np.concatenate(list(map(np.arange, first, stop)))
        sequences = iter(self._source.sequences(self._rows.locate(rows), self._column))
        spans, skips = np.empty((len(starts), width), np.int64), starts - self._starts[first]
        for span, skip, count in zip(spans, skips.tolist(), (stop - first).tolist(), strict=True):
            done = 0
            for sequence in islice(sequences, count):
                part, skip = sequence[skip : skip + width - done], 0
                span[done : (done := done + len(part))] = part
        return spans


def spans_in(tokens: Array, starts: Ints, width: int) -> Array:
    """`Tokens.spans`, for a flat array."""
    shape, step = (len(tokens) - width + 1, width), tokens.itemsize
    spans: Array = np.ndarray(shape, tokens.dtype, tokens, strides=(step, step))[starts]
    return spans


def check_token_type(dtype: np.dtype[np.generic]) -> None:
    if dtype.kind not in "iu":
        raise TypeError(f"tokens must be integers, got {dtype}")
