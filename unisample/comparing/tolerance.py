"""How far apart two values are, and whether that is near enough."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from unisample.comparing.hashing import hash_rows
from unisample.datasets.collate.stacking import stack_numbers
from unisample.init.dtypes import real
from unisample.trees import Array, ColumnError

_CHUNK = 2**18  # numbers subtracted at once


class Gaps(NamedTuple):
    """An entry for each row, or for each number of one."""

    largest: Array
    """The absolute difference. NaN where there is none to take: text, or two shapes."""
    close: Array


class Tolerance(NamedTuple):
    atol: float = 0
    rtol: float = 0

    @classmethod
    def checked(cls, atol: Any, rtol: Any) -> "Tolerance | None":
        if atol is None and rtol is None:
            return None
        given = {"atol": atol, "rtol": rtol}
        return cls(*(0 if one is None else real(name, one, 0) for name, one in given.items()))

    def __str__(self) -> str:
        return f"atol={self.atol:g}, rtol={self.rtol:g}"

    def rows(self, a: Array | Sequence[Any], b: Array | Sequence[Any], rounded: bool) -> Gaps:
        """Measure equally many rows. With `rounded`, float64 equals the float32 it rounds to.

        >>> gaps = Tolerance(0.5).rows([[1.0], [1.0, 2.0], "x"], [[1.25], [1.0, 3.0], "y"], False)
        >>> gaps.largest.tolist(), gaps.close.tolist()
        ([0.25, 1.0, nan], [True, False, False])
        """
        gaps = Gaps(np.empty(len(a)), np.empty(len(a), bool))
        ours, theirs = as_numbers(a), as_numbers(b)
        if ours is None or theirs is None or ours.shape != theirs.shape:
            for place in range(len(a)):
                gaps.largest[place], gaps.close[place] = self._row(a[place], b[place], rounded)
            return gaps
        axes, step = tuple(range(1, ours.ndim)), max(_CHUNK * len(a) // max(ours.size, 1), 1)
        for start in range(0, len(a), step):
            part = slice(start, start + step)
            each = self.numbers(ours[part], theirs[part], rounded)
            gaps.largest[part] = each.largest.max(axes, initial=0)
            gaps.close[part] = each.close.all(axes)
        return gaps

    def numbers(self, a: Array, b: Array, rounded: bool) -> Gaps:
        """Measure each number of two batches of one shape."""
        kinds = {a.dtype.kind, b.dtype.kind}
        # An integer of 64 bits may not fit float64, so its low bits are subtracted apart.
        (a_high, a_low), (b_high, b_low) = _split(a), _split(b)
        with np.errstate(all="ignore"):
            gap = np.abs(a_high - b_high + (a_low - b_low))
            if rounded:
                narrow = np.complex64 if "c" in kinds else np.float32
                nearest = a.astype(narrow)
                gap[(nearest == b.astype(narrow)) & np.isfinite(nearest)] = 0
            # Labels, token ids and masks are right or wrong. An image has two axes or more.
            applies = not kinds <= set("iub") or (a.ndim > 2 and "b" not in kinds)
            bound = self.atol + self.rtol * np.abs(b_high + b_low) if self.rtol else self.atol
            close = gap <= bound if applies else gap == 0
            if not np.isfinite(gap.max(initial=0)):
                odd = ~np.isfinite(gap)
                close[odd] = ((a_high == b_high) | (np.isnan(a_high) & np.isnan(b_high)))[odd]
                gap[odd] = np.where(close[odd], 0, np.inf)
        return Gaps(gap, close)

    def _row(self, a: Any, b: Any, rounded: bool) -> tuple[float, bool]:
        ours, theirs = as_numbers([a]), as_numbers([b])
        if ours is not None and theirs is not None:
            if ours.shape != theirs.shape:
                return np.nan, False
            parts = self.rows(ours, theirs, rounded)
        elif isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
            parts = self._parts([(a[key], b[key]) for key in a], rounded)
        elif _is_sequence(a) and _is_sequence(b) and len(a) == len(b):
            parts = self._parts(list(zip(a, b, strict=True)), rounded)
        else:
            equal = bool((hash_rows([a], set()) == hash_rows([b], set())).all())
            return 0 if equal else np.nan, equal
        return parts.largest.max(initial=0), bool(parts.close.all())

    def _parts(self, pairs: list[tuple[Any, Any]], rounded: bool) -> Gaps:
        """Measured one by one, since stacking would make an id beside a float into a float."""
        found = [self._row(ours, theirs, rounded) for ours, theirs in pairs]
        return Gaps(np.array([gap for gap, _ in found]), np.array([close for _, close in found]))


def as_numbers(rows: Array | Sequence[Any]) -> Array | None:
    """The rows as one array, if they are numbers of one shape."""
    if isinstance(rows, np.ndarray):
        return rows
    if not all(
        isinstance(row, int | float | complex | list | tuple | np.ndarray | np.generic)
        for row in rows
    ):
        return None
    try:
        return stack_numbers(rows)
    except ColumnError:
        return None


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _split(values: Array) -> tuple[Array, Array | int]:
    """Two parts that float64 holds exactly, and whose sum is the values."""
    if values.dtype.kind in "iu" and values.itemsize == 8:
        low = values & 2047
        return (values - low).astype(np.float64), low.astype(np.float64)
    wide = values.dtype.kind in "fc" and values.itemsize >= 8
    return values.astype(np.result_type(values, np.float64) if wide else np.float64), 0
