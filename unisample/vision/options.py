"""Checks of the transforms' arguments, which take torchvision's forms."""

import math
import numbers
from typing import Any

import numpy as np

from unisample.arguments import choice, integer, show
from unisample.vision.canvas import Fill, Padding
from unisample.vision.resampling import FILTERS

Range = tuple[float, float]

_MAX_SIDE = 65535
_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {show(value)}")
    if not (math.isfinite(value) and low <= float(value) <= high):
        raise ValueError(f"{name} must be finite and from {low} to {high}, got {value}")
    return float(value)


def listed(name: str, value: Any, *lengths: int) -> list[Any]:
    """A sequence's items, or a single value as a list of one."""
    items = list(value) if isinstance(value, list | tuple) else np.ravel(value).tolist()
    if len(items) not in lengths:
        allowed = " or ".join(map(str, lengths))
        raise ValueError(f"{name} must have {allowed} values, got {show(value)}")
    return items


def sides(name: str, value: Any) -> tuple[int, ...]:
    """One length in pixels, or two."""
    return tuple(integer(name, side, 1, _MAX_SIDE) for side in listed(name, value, 1, 2))


def pair(name: str, value: Any) -> tuple[int, int]:
    """Two lengths in pixels. One stands for both."""
    given = sides(name, value)
    return given[0], given[-1]


def interval(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> Range:
    first, last = (number(name, end, low, high) for end in listed(name, value, 2))
    if first > last:
        raise ValueError(f"{name} must be (lowest, highest), got {show(value)}")
    return first, last


def around(
    name: str, value: Any, center: float = 0, low: float = -math.inf, high: float = math.inf
) -> Range:
    """An interval, or a distance to either side of `center`."""
    if np.ndim(value):
        return interval(name, value, low, high)
    distance = number(name, value, 0, high - center)
    return max(center - distance, low), center + distance


def interpolation_of(value: Any, allowed: tuple[str, ...] = tuple(FILTERS)) -> str:
    """A name, one of Pillow's filters, or torchvision's InterpolationMode."""
    value = getattr(value, "value", value)
    names = {"nearest-exact": "nearest"} | {code: name for name, code in FILTERS.items()}
    known = isinstance(value, str | int) and value in names
    return str(choice("interpolation", names[value] if known else value, allowed))


def fill_of(value: Any) -> Fill:
    values = listed("fill", 0 if value is None else value, 1, 3)
    return tuple(int(number("fill", level, 0, 255)) for level in values)


def padding_of(value: Any) -> Padding:
    """For all sides; for (left and right, top and bottom); or for (left, top, right, bottom)."""
    widths = [integer("padding", one, 0, _MAX_SIDE) for one in listed("padding", value, 1, 2, 4)]
    return Padding(*(widths * (4 // len(widths))))


def padding_mode_of(value: Any) -> str:
    return str(choice("padding_mode", value, _PADDING_MODES))


def require_antialias(value: Any) -> None:
    if value is not True and value is not None:
        raise ValueError(
            f"antialias must be True, as it always is for PIL images, got {show(value)}"
        )
