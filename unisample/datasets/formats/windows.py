"""Windows of tokens, for next-token prediction."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from unisample.arguments import Ints, integer
from unisample.datasets.collate.records import Collect, copy_rows
from unisample.datasets.sources.base import RngContext, Source
from unisample.trees import Array, Tree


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

    def __init__(self, runs: Sequence[Tokens], length: int, identity: str) -> None:
        self._runs = [run for run in runs if run.token_count]
        self._length, self._identity = integer("length", length, 1), identity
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


def spans_in(tokens: Array, starts: Ints, width: int) -> Array:
    """`Tokens.spans`, for a flat array."""
    shape, step = (len(tokens) - width + 1, width), tokens.itemsize
    spans: Array = np.ndarray(shape, tokens.dtype, tokens, strides=(step, step))[starts]
    return spans


def check_token_type(dtype: np.dtype[np.generic]) -> None:
    if dtype.kind not in "iu":
        raise TypeError(f"tokens must be integers, got {dtype}")
