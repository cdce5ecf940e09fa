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

    def at(values: Array, rows: Array, columns: Array) -> Array:
        """`values` has a border of one pixel, which stands for all that lies outside."""
        places = rows.clip(-1, height).astype(np.intp) * (width + 2) + (width + 3)
        places += columns.clip(-1, width).astype(np.intp)
        found: Array = values.reshape(*values.shape[:-2], -1).take(places, -1)
        return found

    if mode == "nearest":
        return at(_bordered(array, back_to(array.dtype, levels)), np.rint(y), np.rint(x))

    top, left = np.floor(y), np.floor(x)
    lower, right = y - top, x - left

    def blended(values: Array) -> Array:
        above, below = (
            at(values, row, left) * (1 - right) + at(values, row, left + 1) * right
            for row in (top, top + 1)
        )
        mixed: Array = above * (1 - lower) + below * lower
        return mixed

    result = blended(_bordered(as_floats(array), 0))
    if fill is not None:  # torchvision fades the edge twice: towards zero, and then to the fill
        covered = blended(_bordered(np.ones((height, width), np.float32), 0))
        result = (result * covered + (1 - covered) * levels).reshape(result.shape)
    return back_to(array.dtype, result)


def _bordered(array: Array, levels: Any) -> Array:
    result = np.empty((*array.shape[:-2], array.shape[-2] + 2, array.shape[-1] + 2), array.dtype)
    result[...] = levels
    result[..., 1:-1, 1:-1] = array
    return result
