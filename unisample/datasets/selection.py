"""Maps from a view's row numbers to its parent's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from unisample.arguments import Ints
from unisample.order.permutation import Permutation

_KEPT_LIMIT = 1 << 24  # a split of up to this many rows may keep its order: 64 MB at most
_MAX_MAPS = 64  # a longer chain of views is worked out once, and lets go of its links


@dataclass(frozen=True)
class Selection:
    """`size` rows, found by applying `maps` in turn to a row's number."""

    size: int
    maps: tuple[Callable[[Ints], Ints], ...] = ()

    @classmethod
    def span(cls, rows: range) -> "Selection":
        plain = (rows.start, rows.step) == (0, 1)
        return cls(len(rows), () if plain else (partial(_stride, rows.start, rows.step),))

    @classmethod
    def listed(cls, indices: Ints) -> "Selection":
        return cls(len(indices), (indices.take,))

    @classmethod
    def shuffled(cls, key: int, size: int) -> "Selection":
        return cls(size, (_Shuffle(key, size),))

    @classmethod
    def without(cls, size: int, gap: range) -> "Selection":
        return cls(size - len(gap), (partial(_skip, gap.start, len(gap)),))

    def pick(self, rows: "Selection") -> "Selection":
        """Some of this selection's rows."""
        picked = Selection(rows.size, rows.maps + self.maps)
        if len(picked.maps) > _MAX_MAPS and picked.size <= _KEPT_LIMIT:
            return Selection.listed(picked.locate(np.arange(picked.size)))
        return picked

    def locate(self, rows: Ints) -> Ints:
        for step in self.maps:
            rows = step(rows)
        return rows


class _Shuffle:
    """A permutation that is computed, until it has been asked enough to be worth keeping."""

    def __init__(self, key: int, size: int) -> None:
        self._permutation, self._size = Permutation(key, size), size
        self._work = 0
        self._kept: np.typing.NDArray[np.int32] | None = None

    def __call__(self, rows: Ints) -> Ints:
        self._work += len(rows) + 8000  # the fixed cost of a call, in rows
        if self._kept is None and self._size <= min(self._work, _KEPT_LIMIT):
            self._kept = self._permutation.whole().astype(np.int32)
        if self._kept is None:
            return self._permutation(rows)
        return self._kept.take(rows).astype(np.int64)


def _stride(start: int, step: int, rows: Ints) -> Ints:
    return rows + start if step == 1 else rows * step + start


def _skip(start: int, length: int, rows: Ints) -> Ints:
    return rows + (rows >= start) * length
