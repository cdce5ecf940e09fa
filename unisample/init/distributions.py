"""Each initializer's arguments and meaning, once, for both of its forms.

A distribution takes a shape in torch's layout and an element type, refuses what it cannot do, and
returns the function that fills such an array from a key.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from unisample.arguments import choice, integer
from unisample.init import draws
from unisample.init.dtypes import (
    DType,
    inner_bounds,
    is_float,
    largest,
    real,
    require_float,
    require_within,
)
from unisample.init.filling import Fill, blockwise
from unisample.init.reflections import orthonormal
from unisample.order.keys import derive_key
from unisample.trees import Array

Shape = tuple[int, ...]
Distribution = Callable[[Shape, DType], Fill]

_CONVOLUTIONS = [f"{kind}{n}d" for kind in ("conv", "conv_transpose") for n in (1, 2, 3)]
_GAINS = dict.fromkeys(["linear", *_CONVOLUTIONS, "sigmoid"], 1.0) | {
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}
# The standard deviation of a standard normal cut at -2 and 2.
_TRUNCATED_STD = math.sqrt(1 - 4 * math.exp(-2) / math.sqrt(2 * math.pi) / math.erf(math.sqrt(2)))


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The usual gain for a nonlinearity, as in torch. `param` is leaky_relu's negative slope.

    >>> calculate_gain("tanh") == 5 / 3
    True
    """
    if choice("nonlinearity", nonlinearity, (*_GAINS, "leaky_relu")) in _GAINS:
        return _GAINS[nonlinearity]
    slope = 0.01 if param is None else real("the negative slope", param)
    return math.sqrt(2 / (1 + slope * slope))


def uniform(low: Any, high: Any, shape: Shape, dtype: DType, names: str = "low high") -> Fill:
    low, high = _bounds(low, high, *names.split())
    if not is_float(dtype):
        return _discrete(low, high, dtype)
    require_within("the bounds", max(-low, high), dtype)
    draw = partial(draws.uniform, low, high, _compute_dtype(dtype))
    return blockwise(draw, inner_bounds(low, high, dtype))


def normal(mean: Any, std: Any, shape: Shape, dtype: DType) -> Fill:
    mean, std = real("mean", mean), real("std", std, 0)
    require_float(dtype)
    require_within("mean and 9.5 times std", abs(mean) + draws.NORMAL_REACH * std, dtype)
    return blockwise(partial(draws.normal, mean, std, _compute_dtype(dtype)))


def trunc_normal(mean: Any, std: Any, a: Any, b: Any, shape: Shape, dtype: DType) -> Fill:
    mean, std = real("mean", mean), real("std", std, 0)
    a = -sys.float_info.max if isinstance(a, float) and a == -math.inf else a
    b = sys.float_info.max if isinstance(b, float) and b == math.inf else b
    a, b = _bounds(a, b, "a", "b")
    require_float(dtype)
    if not std and not a <= mean <= b:
        raise ValueError(f"mean must lie from a to b when std is 0, got {mean} outside [{a}, {b}]")
    nearest = min(max(mean, a), b)
    reach = 50 * std  # no value lies further from the mean, or from the bound nearest to it
    low, high = max(a, nearest - reach), min(b, nearest + reach)
    require_within("the values", max(-low, high), dtype)
    first, last = inner_bounds(max(a, -largest(dtype)), min(b, largest(dtype)), dtype)
    if low == high or not math.isfinite((nearest - mean) / std):
        return constant(min(max(nearest, first), last), shape, dtype)
    work = _compute_dtype(dtype)
    if max(abs(mean), std) >= largest(work) / 10:  # it would overflow on the way
        work = np.dtype(float)
    return blockwise(partial(draws.truncated, mean, std, low, high, work), (first, last))


def constant(value: Any, shape: Shape, dtype: DType) -> Fill:
    if is_float(dtype) and isinstance(value, float) and not math.isfinite(value):  # as in masks
        return lambda array, key: array.fill(value)
    number = real("value", value)
    if is_float(dtype):
        require_within("value", number, dtype)
    elif number != int(number) or int(number) not in _integer_range(dtype):
        raise OverflowError(f"value must be a whole number that fits {dtype}, got {number}")
    return lambda array, key: array.fill(float(number) if is_float(dtype) else int(number))


def xavier(is_normal: bool, gain: Any, shape: Shape, dtype: DType) -> Fill:
    return _scaled(is_normal, real("gain", gain, 0), sum(fans(shape)) / 2, shape, dtype)


def kaiming(
    is_normal: bool, a: Any, mode: str, nonlinearity: str, shape: Shape, dtype: DType
) -> Fill:
    mode = mode.lower() if isinstance(mode, str) else mode  # as in torch and MindSpore
    fan = fans(shape)[choice("mode", mode, ("fan_in", "fan_out")) == "fan_out"]
    return _scaled(is_normal, calculate_gain(nonlinearity, a), fan, shape, dtype)


def lecun_normal(shape: Shape, dtype: DType) -> Fill:
    std = 1 / math.sqrt(fans(shape)[0] or 1) / _TRUNCATED_STD
    return trunc_normal(0, std, -2 * std, 2 * std, shape, dtype)


def orthogonal(gain: Any, shape: Shape, dtype: DType) -> Fill:
    gain, (columns, _) = real("gain", gain), fans(shape)
    require_float(dtype)
    require_within("gain", gain, dtype)

    def fill(array: Array, key: Callable[[], int]) -> None:
        wide = np.empty(sorted((shape[0], columns)), _compute_dtype(dtype))
        normal(0, 1, wide.shape, wide.dtype)(wide, key)
        rows = orthonormal(wide)
        rows *= gain
        array[...] = (rows.T if shape[0] > columns else rows).reshape(shape)

    return fill


def eye(shape: Shape, dtype: DType) -> Fill:
    _require_dimensions(shape, 2)

    def fill(array: Array, key: Callable[[], int]) -> None:
        array.fill(0)
        np.fill_diagonal(array, 1)

    return fill


def dirac(groups: Any, shape: Shape, dtype: DType) -> Fill:
    _require_dimensions(shape, 3, 4, 5)
    per_group, rest = divmod(shape[0], integer("groups", groups, 1))
    if rest:
        raise ValueError(f"groups must divide the {shape[0]} outputs, got {groups}")

    def fill(array: Array, key: Callable[[], int]) -> None:
        inputs = np.arange(min(per_group, shape[1]))
        outputs = inputs + np.arange(0, shape[0], per_group)[:, None]
        array.fill(0)
        index: Any = (outputs, inputs, *(size // 2 for size in shape[2:]))
        array[index] = 1

    return fill


def sparse(sparsity: Any, std: Any, shape: Shape, dtype: DType) -> Fill:
    _require_dimensions(shape, 2)
    zeros, dense = math.ceil(real("sparsity", sparsity, 0) * shape[0]), normal(0, std, shape, dtype)

    def fill(array: Array, key_of: Callable[[], int]) -> None:
        key, lots = key_of(), np.empty(shape)
        dense(array, lambda: key)
        uniform(0, 1, shape, lots.dtype)(lots, lambda: derive_key("sparse", key))
        np.put_along_axis(array, lots.argsort(0, kind="stable")[:zeros], 0, 0)

    return fill


def _scaled(is_normal: bool, gain: float, fan: float, shape: Shape, dtype: DType) -> Fill:
    """Mean 0 and variance gain**2 / fan."""
    require_float(dtype)
    std = gain / math.sqrt(fan or 1)
    bound = math.sqrt(3) * std
    return normal(0, std, shape, dtype) if is_normal else uniform(-bound, bound, shape, dtype)


def _discrete(low: float, high: float, dtype: DType) -> Fill:
    if low != int(low) or high != int(high) or low == high:
        raise ValueError(
            f"the bounds must be two different whole numbers for {dtype}, got {low} and {high}"
        )
    if int(low) not in _integer_range(dtype) or int(high) - 1 not in _integer_range(dtype):
        raise OverflowError(f"the values from {low} up to {high} must fit {dtype}")
    return blockwise(partial(draws.integers, int(low), int(high)))


def _bounds(low: Any, high: Any, low_name: str, high_name: str) -> tuple[float, float]:
    low, high = real(low_name, low), real(high_name, high)
    if low > high:
        raise ValueError(
            f"{low_name} must not be above {high_name}, got {low} and {high}; swap them"
        )
    return low, high


def fans(shape: Shape) -> tuple[int, int]:
    if len(shape) < 2:
        raise ValueError(
            f"shape must have at least 2 dimensions, to tell inputs from outputs, got {shape}; "
            "for a bias use zeros or uniform"
        )
    field = math.prod(shape[2:])
    return shape[1] * field, shape[0] * field


def _require_dimensions(shape: Shape, *allowed: int) -> None:
    if len(shape) not in allowed:
        counts = " or ".join(map(str, allowed))
        raise ValueError(f"shape must have {counts} dimensions, got {shape}")


def _integer_range(dtype: DType) -> range:
    return range(2) if dtype.kind == "b" else range(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)


def _compute_dtype(dtype: DType) -> DType:
    """The type to compute in. So 16-bit weights are the 32-bit ones, rounded."""
    return np.dtype(np.float64 if dtype.itemsize == 8 else np.float32)
