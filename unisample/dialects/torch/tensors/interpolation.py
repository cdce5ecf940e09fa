"""`torch.nn.functional.interpolate`, without antialiasing."""

import math
from operator import index
from typing import Any

import numpy as np

from unisample.arguments import choice, show
from unisample.dialects.torch.tensors.core import ShapeError, Tensor, wrap
from unisample.dialects.torch.tensors.dtypes import FLOAT32, FLOAT64, FLOATING, category
from unisample.dialects.torch.tensors.operands import array_of, converted
from unisample.trees import Array

_MODES = ("nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic", "area")


def interpolate(
    input: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resize every axis after the batch's and the channels'."""
    array = array_of(input)
    lengths, nearest = array.shape[2:], choice("mode", mode, _MODES).startswith("nearest")
    if (size is None) == (scale_factor is None):
        raise ValueError("one of size and scale_factor must be given, and not both")
    given = scale_factor if size is None else size
    each = list(given) if isinstance(given, list | tuple) else [given] * len(lengths)
    if not lengths or len(each) != len(lengths):
        raise ShapeError(
            f"input needs a batch axis, a channel axis and one for each of {show(given)}, got "
            f"shape {array.shape}"
        )
    if not nearest and category(array.dtype) != FLOATING:
        raise TypeError(f"mode {mode!r} needs floats, got {array.dtype}; convert with .float()")
    kind = FLOAT64 if array.dtype == FLOAT64 and not nearest else FLOAT32
    result = array if nearest else converted(array, kind)
    for axis, (old, wanted) in enumerate(zip(lengths, each, strict=True), 2):
        new = math.floor(old * wanted) if size is None else index(wanted)
        if new < 1:
            raise ShapeError(f"every new size must be at least 1, got {show(given)}")
        keeps_factor = size is None and not recompute_scale_factor
        step = kind.type(1 / wanted) if keeps_factor else kind.type(old) / kind.type(new)
        if nearest:
            places = (np.arange(new, dtype=kind) + kind.type(0.5 * (mode != "nearest"))) * step
            result = result.take(np.minimum(places.astype(np.int64), old - 1), axis)
        elif mode == "area":
            result = _average(result, axis, new)
        elif mode == "bicubic":
            result = _cubic(result, axis, _places(result, axis, new, step, align_corners))
        elif new != old:
            result = _linear(result, axis, _places(result, axis, new, step, align_corners))
    return wrap(np.array(result, array.dtype, order="C"))


def _places(array: Array, axis: int, new: int, step: Any, align_corners: Any) -> Array:
    """Where each new value lies among the old ones."""
    places = np.arange(new, dtype=array.dtype)
    if align_corners:
        places *= array.dtype.type((array.shape[axis] - 1) / max(new - 1, 1))
    else:
        places = (places + 0.5) * step - 0.5
    return places


def _weighted(array: Array, axis: int, sources: Array, weights: Array) -> Array:
    """The values at `sources`, or past the edge at the edge, each times its weight."""
    along = weights.astype(array.dtype).reshape(-1, *[1] * (array.ndim - axis - 1))
    product: Array = array.take(sources.astype(np.int64), axis, mode="clip") * along
    return product


def _linear(array: Array, axis: int, places: Array) -> Array:
    places = np.maximum(places, 0)
    before = np.minimum(np.floor(places), array.shape[axis] - 1)
    share = places - before
    return _weighted(array, axis, before, 1 - share) + _weighted(array, axis, before + 1, share)


def _cubic(array: Array, axis: int, places: Array) -> Array:
    taps = (np.floor(places) + offset for offset in (-1, 0, 1, 2))
    terms = [_weighted(array, axis, tap, keys_kernel(abs(places - tap), -0.75)) for tap in taps]
    total: Array = np.sum(terms, 0)
    return total


def keys_kernel(distance: Array, slope: float) -> Array:
    """The weights of cubic convolution."""
    near = ((slope + 2) * distance - (slope + 3)) * distance**2 + 1
    far = slope * (distance - 1) * (distance - 2) ** 2
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


def _average(array: Array, axis: int, new: int) -> Array:
    """Each new value is the mean of the old ones that it touches."""
    old = array.shape[axis]
    spans = (range(place * old // new, -(-(place + 1) * old // new)) for place in range(new))
    return np.stack([array.take(span, axis).mean(axis) for span in spans], axis)
