"""The part of `torch.nn.functional` that data code uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unisample.arguments import choice, show
from unisample.dialects.torch.tensors.arithmetic import true_divide
from unisample.dialects.torch.tensors.core import ShapeError, Tensor, fresh, missing
from unisample.dialects.torch.tensors.dtypes import INT64
from unisample.dialects.torch.tensors.elementwise import clamp
from unisample.dialects.torch.tensors.interpolation import interpolate
from unisample.dialects.torch.tensors.operands import array_of, fitting, shape_of
from unisample.dialects.torch.tensors.reductions import norm, softmax

__all__ = ["interpolate", "normalize", "one_hot", "pad", "softmax"]

_PAD_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def pad(input: Any, pad: Sequence[int], mode: str = "constant", value: Any = None) -> Tensor:
    """`pad` has a pair of widths per axis, from the last axis backwards. A negative one cuts.

    >>> pad(np.array([1, 2, 3]), (2, -1), value=9)
    tensor([9, 9, 1, 2])
    """
    array, widths = array_of(input), shape_of(pad)
    choice("mode", mode, ("constant", *_PAD_MODES))
    if len(widths) % 2 or len(widths) > 2 * array.ndim:
        raise ShapeError(f"pad must have two widths for at most {array.ndim} axes, got {show(pad)}")
    pairs = [(0, 0)] * (array.ndim - len(widths) // 2)
    pairs += zip(widths[-2::-2], widths[::-2], strict=True)
    grown = [(max(before, 0), max(after, 0)) for before, after in pairs]
    sides = list(zip(array.shape, pairs, grown, strict=True))
    if any(size + sum(pair) < 0 for size, pair, _ in sides):
        raise ShapeError(f"pad cuts more than the shape {array.shape} has, got {show(pad)}")
    if mode == "constant":  # several times as fast as np.pad
        padded = np.full(
            [size + sum(more) for size, _, more in sides], fitting(value or 0, array.dtype)
        )
        padded[tuple([slice(more[0], more[0] + size) for size, _, more in sides])] = array
    elif mode == "reflect" and any(max(more) >= size for size, _, more in sides):
        raise ShapeError(
            f"pad must be less than the sizes {array.shape} to reflect, got {show(pad)}"
        )
    else:
        padded = np.pad(array, grown, _PAD_MODES[mode])
    if min(widths, default=0) >= 0:
        return fresh(padded)
    kept = [slice(more[0] - pair[0], more[0] + size + pair[1]) for size, pair, more in sides]
    return fresh(padded[tuple(kept)])


def one_hot(tensor: Any, num_classes: int = -1) -> Tensor:
    """A new last axis, with a one at each label."""
    labels = array_of(tensor)
    if labels.dtype != INT64:
        raise RuntimeError(f"labels must be int64, got {labels.dtype}; convert them with .long()")
    count = int(labels.max()) + 1 if num_classes == -1 else int(num_classes)
    if labels.size and not 0 <= labels.min() <= labels.max() < count:
        raise RuntimeError(f"labels must be from 0 to {count - 1}, got {show(tensor)}")
    return fresh((labels[..., None] == np.arange(count)).astype(INT64))


def normalize(input: Any, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    return true_divide(input, clamp(norm(input, p, dim, keepdim=True), eps))


def __getattr__(name: str) -> Any:
    raise missing(f"torch.nn.functional.{name}")
