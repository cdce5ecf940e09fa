"""Resizing as Pillow does it, and as torch does it for floats and for bytes."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from unisample.dialects.torch.tensors.interpolation import keys_kernel
from unisample.dialects.torchvision.kernels.values import as_floats, back_to
from unisample.dialects.torchvision.options import PILLOW_CODES
from unisample.trees import Array
from unisample.vision import resampling

Size = tuple[int, int]

_BLOCK = 16  # results along an axis that one small product of matrices makes


def resize_pil(image: Image.Image, size: Size, mode: str) -> Image.Image:
    return image.resize(size[::-1], PILLOW_CODES[mode])


def in_floats(array: Array, size: Size, mode: str, antialias: bool) -> Array:
    if mode.startswith("nearest"):
        rows, columns = map(_nearest, array.shape[-2:], size, [mode] * 2)
        return array.take(rows, -2).take(columns, -1)
    values = as_floats(array)
    for axis in -1, -2:
        if values.shape[axis] != size[axis]:
            weights = _weights(values.shape[axis], size[axis], mode, antialias, values.dtype)
            values = _weighted(values, *weights, axis)
    return back_to(array.dtype, values)


def in_bytes(array: Array, size: Size, mode: str, antialias: bool) -> Array:
    """v2's way: uint8 is weighted in 16-bit fixed point, and rounded after each axis."""
    if array.dtype != np.uint8 or mode.startswith("nearest"):
        return in_floats(array, size, mode, antialias)
    if antialias and resampling.HAS_SIMD and array.shape[:-2] in ((1,), (3,)) and mode in _FILTERS:
        return resampling.resize_by_axis(array.transpose(1, 2, 0), *size, mode).transpose(2, 0, 1)
    for axis in -1, -2:
        if array.shape[axis] != size[axis]:
            sources, weights = _weights(array.shape[axis], size[axis], mode, antialias, np.float64)
            bits = next((n for n in range(22) if weights.max() * 2 ** (n + 1) >= 2**15 - 0.5), 22)
            fixed = np.trunc(weights * 2**bits + np.copysign(0.5, weights)) / 2**bits
            values = _weighted(array.astype(np.float64), sources, fixed, axis)
            array = (values + 0.5).clip(0, 255).astype(np.uint8)
    return array


def _nearest(before: int, after: int, mode: str) -> Array:
    places = np.arange(after, dtype=np.float32) + np.float32(mode == "nearest-exact") / 2
    scale = np.float32(before) / np.float32(after)
    sources: Array = np.minimum((places * scale).astype(np.intp), before - 1)
    return sources


def _triangle(distance: Array, antialias: bool) -> Array:
    weights: Array = np.maximum(1 - distance, 0)
    return weights


def _cubic(distance: Array, antialias: bool) -> Array:
    """Keys's kernel. torch has Pillow's slope when it antialiases, and else OpenCV's."""
    return keys_kernel(distance, -0.5 if antialias else -0.75)


def _lanczos(distance: Array, antialias: bool) -> Array:
    return np.where(distance < 3, np.sinc(distance) * np.sinc(distance / 3), 0)


_FILTERS: dict[str, tuple[int, Callable[[Array, bool], Array]]] = {
    "bilinear": (1, _triangle),
    "bicubic": (2, _cubic),
    "lanczos": (3, _lanczos),
}


@lru_cache(maxsize=256)
def _weights(before: int, after: int, mode: str, antialias: bool, kind: Any) -> tuple[Array, Array]:
    """For each result, the places that it draws on and their weights: both (after, taps)."""
    if mode not in _FILTERS or (mode == "lanczos" and not antialias):
        raise ValueError(
            "interpolation must be nearest, nearest-exact, bilinear, bicubic or antialiased "
            f"lanczos for a tensor, got {mode!r}; resize the PIL image, before ToTensor"
        )
    radius, kernel = _FILTERS[mode]
    scale = np.divide(before, after, dtype=kind)
    stretch = max(float(scale), 1.0) if antialias else 1.0
    centres = (scale * (np.arange(after, dtype=kind) + 0.5)).astype(np.float64)[:, None]
    taps = np.arange(math.ceil(2 * radius * stretch))
    places = np.floor(centres - radius * stretch + 0.5) + taps
    weights = kernel(np.abs(places + 0.5 - centres) / stretch, antialias)
    if antialias:  # it leaves out what lies past the edge; the plain way repeats the edge
        weights[(places < 0) | (places >= before)] = 0
        weights /= weights.sum(1, keepdims=True)
    sources = places.clip(0, before - 1).astype(np.intp)
    firsts = sources[:, :1]
    merged = np.zeros_like(weights)
    np.add.at(merged, (np.arange(after)[:, None], sources - firsts), weights)
    return np.minimum(firsts + taps, before - 1), merged.astype(kind)


def _weighted(values: Array, sources: Array, weights: Array, axis: int) -> Array:
    """Sums along one of the last two axes. The matrix of weights is a band, taken in blocks."""
    shape = list(values.shape)
    shape[axis] = len(sources)
    result = np.empty(shape, values.dtype)
    if not np.isfinite(values).all():  # a product would spread these over their whole block
        picked = np.moveaxis(values, axis, -1)[..., sources]
        np.moveaxis(result, axis, -1)[...] = (picked * weights).sum(-1, where=weights != 0)
        return result
    matrix = np.zeros((len(sources), values.shape[axis]), values.dtype)
    np.add.at(matrix, (np.arange(len(sources))[:, None], sources), weights)
    values = np.ascontiguousarray(values)
    for first in range(0, len(sources), _BLOCK):
        block = slice(first, first + _BLOCK)
        band = slice(sources[first, 0], sources[block][-1, -1] + 1)
        if axis == -1:
            np.matmul(values[..., band], matrix[block, band].T, out=result[..., block])
        else:
            np.matmul(matrix[block, band], values[..., band, :], out=result[..., block, :])
    return result
