"""Matching the two sides' columns, and hashing whole rows from the matched ones."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from unisample.arguments import Ints
from unisample.comparing.hashing import combined, hash_rows
from unisample.comparing.recording import RecordedEpoch, Recording
from unisample.order.keys import Words
from unisample.trees import Path


class Pair(NamedTuple):
    paths: tuple[Path, Path]
    rounded: bool
    """One is float64 and the other float32."""


class PairedEpoch(NamedTuple):
    """One epoch of one side, without its padding."""

    sizes: Ints
    columns: list[Words]
    """The paired columns."""
    hashes: Words
    exact_hashes: Words
    """As `hashes`, but never rounded, and with the unpaired columns."""
    places: Ints | None
    """Where there was padding, each row's number among all that were read."""


def _dotted(path: Path) -> str:
    return ".".join(map(str, path)) or "0"


class Pairing:
    def __init__(self, a: Recording, b: Recording) -> None:
        self._recordings = a, b
        self.masks = _mask(a, b), _mask(b, a)
        self.paths = [
            [path for path in recording.kinds if path != mask]
            for recording, mask in zip(self._recordings, self.masks, strict=True)
        ]
        self.unpaired = [list(paths) for paths in self.paths]
        self.pairs: list[Pair] = []
        self.by_content = False
        if a.keyed or b.keyed:
            self._pair(lambda side, path: path if _named(path) else None)
            self._pair(lambda side, path: path[-1] if path and _named(path[-1:]) else None)
        if any(map(_lost_order, self._recordings, self.unpaired)) and len(self.unpaired[0]) > 1:
            self.by_content = True
            self._pair_by_content()
        for paths in list(zip(*self.unpaired, strict=False)):
            self._add(*paths)
        self.pairs.sort(key=lambda pair: self.paths[0].index(pair.paths[0]))
        has_rows = (any(epoch.rows for epoch in side.epochs) for side in (a, b))
        if not all(self.paths) and not all(has_rows):
            self.unpaired = [[], []]  # a side with no rows says nothing about its columns

    def name(self, side: int, path: Path) -> str:
        """A column's name within its batch, which in a padded step is the first of two parts."""
        return _dotted(path[1:] if self.masks[side] == (1,) else path)

    def rows(self, side: int, epoch: RecordedEpoch) -> PairedEpoch:
        sizes, places, mask = epoch.sizes, None, self.masks[side]
        if mask in epoch.hashes:
            real = _column(epoch, mask, False) != hash_rows([False], set())[0, 0]
            places = np.flatnonzero(real)
            sizes = np.diff(np.searchsorted(places, np.abs(sizes).cumsum()), prepend=0)

        def column(path: Path, rounded: bool) -> Words:
            hashes = _column(epoch, path, rounded)
            return hashes if places is None else hashes[places]

        count = int(np.abs(sizes).sum())
        columns = [column(pair.paths[side], pair.rounded) for pair in self.pairs]
        exact = hashes = combined(columns, count)
        if len(columns) < len(self.paths[side]) or any(pair.rounded for pair in self.pairs):
            exact = combined([column(path, False) for path in self.paths[side]], count)
        return PairedEpoch(sizes, columns, hashes if columns else exact, exact, places)

    def _pair(self, key: Callable[[int, Path], Hashable]) -> None:
        """Pair the columns whose key occurs once on each side."""
        ours, theirs = ({p: key(side, p) for p in self.unpaired[side]} for side in (0, 1))
        for path, found in ours.items():
            matches = [other for other, value in theirs.items() if value == found]
            if found is not None and len(matches) == 1 == list(ours.values()).count(found):
                self._add(path, matches[0])

    def _pair_by_content(self) -> None:
        def kinds(side: int, path: Path) -> frozenset[tuple[bool, tuple[int, ...]]]:
            found = self._recordings[side].kinds[path]
            return frozenset(("float" in dtype, shape) for dtype, shape in found)

        def hashes(side: int, path: Path) -> Words:
            return _column(self._recordings[side].epochs[0], path, True)

        self._pair(lambda side, path: hashes(side, path)[:1024].tobytes())
        self._pair(lambda side, path: int(hashes(side, path).sum()))
        self._pair(kinds)

    def _add(self, first: Path, second: Path) -> None:
        widths = [
            {dtype for dtype, _ in recording.kinds[path]}
            for recording, path in zip(self._recordings, (first, second), strict=True)
        ]
        rounded = any(
            ours & {"float64", "complex128"}
            and theirs & {"float32", "complex64"}
            and not theirs & {"float64", "complex128"}
            for ours, theirs in (widths, widths[::-1])
        )
        self.pairs.append(Pair((first, second), rounded))
        self.unpaired[0].remove(first)
        self.unpaired[1].remove(second)


def _column(epoch: RecordedEpoch, path: Path, rounded: bool) -> Words:
    return epoch.hashes[path][rounded] if path in epoch.hashes else np.zeros(epoch.rows, np.uint64)


def _named(path: Path) -> bool:
    return any(isinstance(key, str) for key in path)


def _lost_order(recording: Recording, paths: list[Path]) -> bool:
    names = [_dotted(path) for path in paths if _named(path)]
    return recording.keys_sorted and len(names) > 1 and names == sorted(names)


def _mask(recording: Recording, other: Recording) -> Path | None:
    """The mask of `(batch, mask)` steps. Labels can be bool too, so its type is not enough."""
    last = next(reversed(recording.kinds), None)
    if last not in ((1,), ("mask",)) or recording.kinds[last] != {("bool", ())}:
        return None
    extra = len(recording.kinds) - len(other.kinds)
    if recording.padded or (other.padded and not extra):
        return last
    nested = all(len(path) > 1 for path in recording.kinds if path != last)
    return last if nested and extra == 1 and not other.padded else None
