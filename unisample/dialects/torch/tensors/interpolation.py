"""`torch.nn.functional.interpolate`, by nearest neighbour or linearly."""

import math
from operator import index
from typing import Any

import numpy as np

from unisample.arguments import choice, show
from unisample.dialects.torch.tensors.core import ShapeError, Tensor, wrap
from unisample.dialects.torch.tensors.dtypes import FLOAT32, FLOAT64, FLOATING, category
from unisample.dialects.torch.tensors.operands import array_of, converted
from unisample.trees import Array

_MODES = ("nearest", "nearest-exact", "linear", "bilinear", "trilinear")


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
        elif new != old:
            result = _blend(result, axis, new, step, align_corners)
    return wrap(np.array(result, array.dtype, order="C"))


def _blend(array: Array, axis: int, new: int, step: Any, align_corners: Any) -> Array:
    old, places = array.shape[axis], np.arange(new, dtype=array.dtype)
    if align_corners:
        places *= array.dtype.type((old - 1) / max(new - 1, 1))
    else:
        places = np.maximum((places + 0.5) * step - 0.5, 0)
    before = np.minimum(places.astype(np.int64), old - 1)
    share = (places - before).astype(array.dtype).reshape(-1, *[1] * (array.ndim - axis - 1))
    first, second = array.take(before, axis), array.take(np.minimum(before + 1, old - 1), axis)
    blended: Array = first * (1 - share) + second * share
    return blended
