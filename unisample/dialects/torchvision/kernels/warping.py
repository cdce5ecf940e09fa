"""Affine and perspective maps. Each takes a point of the result to its source, as (x, y)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from unisample.arguments import choice, show
from unisample.dialects.torchvision.kernels.moving import colour_of
from unisample.dialects.torchvision.kernels.values import as_floats, back_to
from unisample.dialects.torchvision.options import PILLOW_CODES, fill_of
from unisample.trees import Array

Pair = Sequence[float]
Points = Sequence[Pair]

_BORDER = 2  # both neighbours of a point may lie outside


def inverse_affine(
    center: Pair, angle: float, shift: Pair, scale: float, shear: Pair
) -> list[float]:
    """Six entries, with torchvision's rounding: the last bit can decide which pixel is nearest."""
    turn, along_x, along_y = map(math.radians, (angle, *shear))
    cos, sin = math.cos(turn - along_y), math.sin(turn - along_y)
    slant, squeeze = math.tan(along_x), math.cos(along_y)
    rows = [
        (math.cos(turn) - sin * slant / squeeze, math.sin(turn) + cos * slant / squeeze),
        (-sin / squeeze, cos / squeeze),
    ]
    x, y = center[0] + shift[0], center[1] + shift[1]
    entries = []
    for (by_x, by_y), origin in zip(rows, center, strict=True):
        by_x, by_y = by_x / scale, by_y / scale
        entries += [by_x, by_y, origin - (by_x * x + by_y * y)]
    return entries


def homography(startpoints: Points, endpoints: Points) -> list[float]:
    """The eight coefficients that take each endpoint to its startpoint, as float32 holds them."""
    starts, ends = np.array(startpoints, np.float64), np.array(endpoints, np.float64)
    if starts.shape != (4, 2) or ends.shape != (4, 2):
        raise ValueError(
            "startpoints and endpoints must be four (x, y) each, got "
            f"{show(startpoints)} and {show(endpoints)}"
        )
    equations = np.zeros((4, 2, 8))
    equations[:, 0, :3] = equations[:, 1, 3:6] = np.c_[ends, np.ones(4)]
    equations[..., 6:] = -starts[:, :, None] * ends[:, None, :]
    solution = np.linalg.solve(equations.reshape(8, 8), starts.ravel())
    return list(map(float, solution.astype(np.float32)))


def warp_pil(image: Image.Image, entries: Sequence[float], mode: str, fill: Any) -> Image.Image:
    method = Image.Transform.AFFINE if len(entries) == 6 else Image.Transform.PERSPECTIVE
    outside = colour_of(fill, image)
    return image.transform(image.size, method, entries, PILLOW_CODES[mode], fillcolor=outside)


def rotate_pil(
    image: Image.Image, angle: float, mode: str, expand: bool, center: Any, fill: Any
) -> Image.Image:
    resample = Image.Resampling(PILLOW_CODES[mode])
    return image.rotate(angle, resample, expand, center, fillcolor=colour_of(fill, image))


def affine(
    array: Array, entries: Sequence[float], mode: str, fill: Any, expand: bool = False
) -> Array:
    """The origin is the image's centre."""
    height, width = size = array.shape[-2:]
    matrix = np.array(entries, np.float32).reshape(2, 3)
    if expand:
        height, width = _covering(matrix, height, width)
    across = np.arange(width, dtype=np.float32) - (width - 1) / 2
    down = np.arange(height, dtype=np.float32) - (height - 1) / 2
    x, y = _applied(matrix / _halves(size), across, down)
    return _sample(array, x + 1, y + 1, mode, fill)


def perspective(array: Array, entries: Sequence[float], mode: str, fill: Any) -> Array:
    matrix = np.array([*entries, 1], np.float32).reshape(3, 3)
    matrix[:2] /= _halves(array.shape[-2:])
    down, across = (np.arange(length, dtype=np.float32) + 0.5 for length in array.shape[-2:])
    x, y, depth = _applied(matrix, across, down)
    return _sample(array, x / depth, y / depth, mode, fill)


def _halves(size: Sequence[int]) -> Array:
    return np.array([[size[1] / 2], [size[0] / 2]], np.float32)


def _applied(matrix: Array, across: Array, down: Array) -> list[Array]:
    return [by_x * across + by_y * down[:, None] + offset for by_x, by_y, offset in matrix]


def _covering(matrix: Array, height: int, width: int) -> tuple[int, int]:
    """The size that holds the turned image. An overhang under 1e-4 of a pixel does not count."""
    half = _halves((height, width))
    corners = np.array([[-1, -1, 1, 1], [-1, 1, 1, -1]], np.float32) * half
    moved = np.trunc((matrix[:, :2] @ corners + matrix[:, 2:] + half) / 1e-4) * 1e-4
    wide, tall = np.ceil(moved.max(1)) - np.floor(moved.min(1))
    return int(tall), int(wide)


def _sample(array: Array, x: Array, y: Array, mode: str, fill: Any) -> Array:
    """The values at points whose coordinates run from 0 to 2 across the image."""
    choice("a tensor's interpolation", mode, ("nearest", "bilinear"))
    *leading, height, width = array.shape
    x, y = x * (width / 2) - 0.5, y * (height / 2) - 0.5
    levels = np.array(fill_of(fill, leading[-1] if leading else 1), np.float32)[:, None, None]

    if mode == "nearest":
        values = _bordered(array, back_to(array.dtype, levels))
        return values.take(_places(np.rint(x), np.rint(y), height, width), -1)

    left, top = np.floor(x), np.floor(y)
    values, places = _bordered(as_floats(array), 0), _places(left, top, height, width)
    above, below = (
        _between(values.take(row, -1), values.take(row + 1, -1), x - left)
        for row in (places, places + width + 2 * _BORDER)
    )
    result = _between(above, below, y - top)
    if fill is not None:  # torchvision fades the edge twice: towards zero, and then to the fill
        covered = np.minimum(x + 1, width - x).clip(0, 1) * np.minimum(y + 1, height - y).clip(0, 1)
        result = _between(levels, result, covered).reshape(result.shape)
    return back_to(array.dtype, result)


def _between(first: Array, second: Array, share: Array) -> Array:
    result: Array = second - first
    result *= share
    result += first
    return result


def _places(x: Array, y: Array, height: int, width: int) -> Array:
    """Where whole coordinates lie in a `_bordered` plane."""
    rows, columns = (
        y.clip(-_BORDER, height).astype(np.intp),
        x.clip(-_BORDER, width).astype(np.intp),
    )
    return (rows + _BORDER) * (width + 2 * _BORDER) + (columns + _BORDER)


def _bordered(array: Array, levels: Any) -> Array:
    """Each plane as one row, with a border that stands for all that lies outside."""
    *leading, height, width = array.shape
    result = np.empty((*leading, height + 2 * _BORDER, width + 2 * _BORDER), array.dtype)
    result[...] = levels
    result[..., _BORDER:-_BORDER, _BORDER:-_BORDER] = array
    return result.reshape(*leading, -1)
