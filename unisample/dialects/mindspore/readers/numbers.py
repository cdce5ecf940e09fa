"""Text as numbers. As in C, a field's number is the longest one at its start."""

import re
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np

from unisample.datasets.formats.text.base import RowError
from unisample.trees import Array

_INTEGER = re.compile(r"\s*([-+]?\d+)", re.ASCII)
_FLOAT = re.compile(
    r"\s*([-+]?(?:0x(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+)(?:p[-+]?\d+)?"
    r"|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|nan))",
    re.ASCII | re.IGNORECASE,
)
_SPARE_BITS, _HALF_WAY = 2**29 - 1, 2**28  # a float64 has 29 bits more than a float32


def numbers_in(fields: list[str], dtype: np.dtype[Any]) -> Array:
    """A `RowError` has the rule that a field breaks, for the caller to name the field.

    >>> numbers_in(["7", " -2", "1.9", "25%"], np.dtype("int32")).tolist()
    [7, -2, 1, 25]
    """
    return (_floats if dtype.kind == "f" else _integers)(fields, dtype)


def _integers(fields: list[str], dtype: np.dtype[Any]) -> Array:
    values = _whole(int, fields) or list(map(int, _starts(_INTEGER, "an integer", fields)))
    limits = np.iinfo(dtype)
    for value in (min(values), max(values)) if values else ():
        if not limits.min <= value <= limits.max:
            raise _too_large(fields, values.index(value), dtype)
    return np.array(values, dtype)


def _floats(fields: list[str], dtype: np.dtype[Any]) -> Array:
    if (values := _whole(float, fields)) is None:
        fields = _starts(_FLOAT, "a number", fields)
        values = [float.fromhex(one) if "x" in one.lower() else float(one) for one in fields]
    wide = np.array(values)
    # Rounding twice could take a number that is just past a tie to the wrong side.
    ties = (wide.view(np.int64) & _SPARE_BITS == _HALF_WAY) & (dtype != wide.dtype)
    for place in np.flatnonzero(ties).tolist():
        if "x" not in fields[place].lower() and (exact := Fraction(fields[place])) != values[place]:
            wide[place] = np.nextafter(wide[place], np.inf if exact > values[place] else -np.inf)
    with np.errstate(over="ignore"):
        narrow = wide if dtype == wide.dtype else wide.astype(np.float32).astype(dtype, copy=False)
    for place in np.flatnonzero(np.isinf(narrow)).tolist():
        if "inf" not in fields[place].lower():
            raise _too_large(fields, place, dtype)
    return narrow


def _whole(kind: Callable[[str], Any], fields: list[str]) -> list[Any] | None:
    """The numbers, if each field is one that Python and C read alike."""
    text = "".join(fields)
    if text.isascii() and "_" not in text:
        with suppress(ValueError):
            return list(map(kind, fields))
    return None


def _starts(pattern: re.Pattern[str], kind: str, fields: list[str]) -> list[str]:
    starts = []
    for place, field in enumerate(fields):
        if (found := pattern.match(field)) is None:
            raise RowError(place, f"must be {kind}, got {field!r}")
        starts.append(found[1])
    return starts


def _too_large(fields: list[str], place: int, dtype: np.dtype[Any]) -> RowError:
    return RowError(place, f"must fit in {dtype}, got {fields[place]!r}")
