"""Arguments in torchvision's forms."""

import numbers
from enum import Enum
from typing import Any

from unisample.arguments import choice, integer, show
from unisample.vision.canvas import Padding
from unisample.vision.options import listed

_ANY_SIGN = -(2**31)


class InterpolationMode(Enum):
    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


_BY_PILLOW_CODE = dict(enumerate(["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]))
PILLOW_CODES = {name: code for code, name in _BY_PILLOW_CODE.items()} | {"nearest-exact": 0}


def mode_of(value: Any) -> InterpolationMode:
    """From our enum or torchvision's, a name, or one of Pillow's constants."""
    if type(value) is InterpolationMode:
        return value
    value = getattr(value, "value", value)
    name = _BY_PILLOW_CODE.get(value, value) if isinstance(value, int) else value
    return InterpolationMode(choice("interpolation", name, tuple(PILLOW_CODES)))


def two_sides(name: str, value: Any) -> tuple[int, int]:
    """One length stands for both. A float is cut."""
    sides = listed(name, value, 1, 2)
    return int(sides[0]), int(sides[-1])


def padding_of(value: Any) -> Padding:
    """As `unisample.vision` reads it, but a negative width crops."""
    if type(value) is int:
        return Padding(value, value, value, value)
    widths = [integer("padding", one, _ANY_SIGN) for one in listed("padding", value, 1, 2, 4)]
    return Padding(*(widths * (4 // len(widths))))


def fill_of(value: Any, channels: int) -> list[float]:
    """A level for each channel."""
    if value is None or isinstance(value, int | float):
        return [value or 0] * channels
    levels = listed("fill", value, *{1, channels})
    if not all(isinstance(level, numbers.Real) for level in levels):
        raise TypeError(f"fill must be a number, or one for each channel, got {show(value)}")
    return levels * (channels // len(levels))


def angles_of(name: str, value: Any, *lengths: int) -> list[float]:
    """A largest angle either way, or the ends of ranges."""
    if not isinstance(value, numbers.Real):
        return list(map(float, listed(name, value, *lengths)))
    if value < 0:
        raise ValueError(f"{name} must be at least 0, or (lowest, highest), got {value}")
    return [float(-value), float(value)]


def kernel_size_of(value: Any) -> tuple[int, int]:
    sizes = two_sides("kernel_size", value)
    if not all(size > 0 and size % 2 for size in sizes):
        raise ValueError(f"kernel_size must be odd and above 0, got {show(value)}")
    return sizes
