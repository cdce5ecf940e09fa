"""A CSV column as int32 or float32. As in C, a field's number is the longest one at its start."""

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


def integers(name: str, fields: list[str]) -> Array:
    """
    >>> integers("n", ["7", " -2", "1.9"]).tolist()
    [7, -2, 1]
    """
    values = _whole(int, fields) or list(map(int, _starts(_INTEGER, "an integer", name, fields)))
    try:
        return np.array(values, np.int32)
    except OverflowError:
        place = next(n for n, value in enumerate(values) if not -(2**31) <= value < 2**31)
        raise _too_large(name, fields, place, "int32") from None


def floats(name: str, fields: list[str]) -> Array:
    """
    >>> floats("x", ["0.5", "25%"]).tolist()
    [0.5, 25.0]
    """
    if (values := _whole(float, fields)) is None:
        fields = _starts(_FLOAT, "a number", name, fields)
        values = [float.fromhex(one) if "x" in one.lower() else float(one) for one in fields]
    wide = np.array(values)
    # Rounding twice could take a number that is just past a tie to the wrong side.
    for place in np.flatnonzero(wide.view(np.int64) & _SPARE_BITS == _HALF_WAY).tolist():
        if "x" not in fields[place].lower() and (exact := Fraction(fields[place])) != values[place]:
            wide[place] = np.nextafter(wide[place], np.inf if exact > values[place] else -np.inf)
    with np.errstate(over="ignore"):
        narrow = wide.astype(np.float32)
    for place in np.flatnonzero(np.isinf(narrow)).tolist():
        if "inf" not in fields[place].lower():
            raise _too_large(name, fields, place, "float32")
    return narrow


def _whole(kind: Callable[[str], Any], fields: list[str]) -> list[Any] | None:
    """The numbers, if each field is one that Python and C read alike."""
    text = "".join(fields)
    if text.isascii() and "_" not in text:
        with suppress(ValueError):
            return list(map(kind, fields))
    return None


def _starts(pattern: re.Pattern[str], kind: str, name: str, fields: list[str]) -> list[str]:
    starts = []
    for place, field in enumerate(fields):
        if (found := pattern.match(field)) is None:
            raise RowError(
                place,
                f"column {name!r} must be {kind}, as its column_defaults value is, got {field!r}. "
                "That value fills no gap: make it '' to read the column as text. With "
                "column_names, a header counts as a row",
            )
        starts.append(found[1])
    return starts


def _too_large(name: str, fields: list[str], place: int, dtype: str) -> RowError:
    return RowError(
        place,
        f"column {name!r} must fit in {dtype}, got {fields[place]!r}; make its column_defaults "
        "value '' to read it as text",
    )
