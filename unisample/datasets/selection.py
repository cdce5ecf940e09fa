"""Maps from a view's row numbers to its parent's."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unisample.arguments import Ints
from unisample.order.keys import digest
from unisample.order.permutation import Permutation

_KEPT_LIMIT = 1 << 24  # a split of up to this many rows may keep its order: 64 MB at most
_MAX_MAPS = 64  # a longer chain of views is worked out once, and lets go of its links


class _Map(ABC):
    """One step from row numbers to a parent's."""

    @property
    @abstractmethod
    def identity(self) -> str:
        """It is hashed into checkpoints, so it must never change."""

    @abstractmethod
    def __call__(self, rows: Ints) -> Ints: ...


@dataclass(frozen=True)
class Selection:
    """`size` rows, found by applying `maps` in turn to a row's number."""

    size: int
    maps: tuple[_Map, ...] = ()

    @classmethod
    def span(cls, rows: range) -> "Selection":
        plain = (rows.start, rows.step) == (0, 1)
        return cls(len(rows), () if plain else (_Stride(rows.start, rows.step),))

    @classmethod
    def listed(cls, indices: Ints) -> "Selection":
        return cls(len(indices), (_Listed(indices),))

    @classmethod
    def shuffled(cls, key: int, size: int) -> "Selection":
        return cls(size, (_Shuffle(key, size),))

    @classmethod
    def without(cls, size: int, gap: range) -> "Selection":
        return cls(size - len(gap), (_Skip(gap.start, len(gap)),))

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

    def identity(self) -> list[str]:
        """What tells this choice of rows from another. Nothing for the first `size`."""
        return [step.identity for step in self.maps]


class _Shuffle(_Map):
    """A permutation that is computed, until it has been asked enough to be worth keeping."""

    def __init__(self, key: int, size: int) -> None:
        self._permutation, self._size = Permutation(key, size), size
        self._key, self._work = key, 0
        self._kept: np.typing.NDArray[np.int32] | None = None

    def __call__(self, rows: Ints) -> Ints:
        self._work += len(rows) + 8000  # the fixed cost of a call, in rows
        if self._kept is None and self._size <= min(self._work, _KEPT_LIMIT):
            self._kept = self._permutation.whole().astype(np.int32)
        if self._kept is None:
            return self._permutation(rows)
        return self._kept.take(rows).astype(np.int64)

    @property
    def identity(self) -> str:
        return f"shuffle {self._key} {self._size}"


class _Listed(_Map):
    def __init__(self, indices: Ints) -> None:
        self._indices = indices

    def __call__(self, rows: Ints) -> Ints:
        return self._indices.take(rows)

    @cached_property
    def identity(self) -> str:
        return f"list {digest(self._indices)}"


@dataclass(frozen=True)
class _Stride(_Map):
    start: int
    step: int

    def __call__(self, rows: Ints) -> Ints:
        return rows + self.start if self.step == 1 else rows * self.step + self.start

    @property
    def identity(self) -> str:
        return f"stride {self.start} {self.step}"


@dataclass(frozen=True)
class _Skip(_Map):
    start: int
    length: int

    def __call__(self, rows: Ints) -> Ints:
        return rows + (rows >= self.start) * self.length

    @property
    def identity(self) -> str:
        return f"skip {self.start} {self.length}"
