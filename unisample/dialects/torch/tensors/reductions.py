"""Sums, means, extremes and their like, over some axes or all."""

import math
from typing import Any, NamedTuple

import numpy as np

from unisample.dialects.torch.tensors.arithmetic import maximum, minimum
from unisample.dialects.torch.tensors.core import Tensor, fresh, is_tensor_class, wrap
from unisample.dialects.torch.tensors.dtypes import (
    FLOAT64,
    FLOATING,
    INT64,
    NumPyType,
    category,
    numpy_type,
)
from unisample.dialects.torch.tensors.methods import method, quiet
from unisample.dialects.torch.tensors.operands import array_of, axes_of, axis_of, converted
from unisample.trees import Array


class Found(NamedTuple):
    """Some of a tensor's values, and where along an axis they stand."""

    values: Tensor
    indices: Tensor


def _over(dim: Any, keepdim: bool, array: Array) -> dict[str, Any]:
    """NumPy's arguments for a reduction. No axes at all mean every axis."""
    return {"axis": None if dim is None else axes_of(dim, array.ndim) or None, "keepdims": keepdim}


def _accumulate(function: Any, array: Array, dtype: Any, **options: Any) -> Tensor:
    """Integers add up to int64. Floats do so in float64, as NumPy's float32 sums drift."""
    floats = category(array.dtype) == FLOATING
    kind = numpy_type(dtype, array.dtype if floats else INT64)
    wide = FLOAT64 if category(kind) == FLOATING else kind
    values = array if dtype is None else converted(array, kind)
    return fresh(function(values, dtype=wide, **options).astype(kind, copy=False))


def _require_floats(name: str, kind: NumPyType) -> None:
    if category(kind) != FLOATING:
        raise RuntimeError(f"{name} needs floats, got {kind}; convert the tensor with .float()")


@method
@quiet
def sum(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    array = array_of(input)
    return _accumulate(np.add.reduce, array, dtype, **_over(dim, keepdim, array))


@method
@quiet
def prod(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    array = array_of(input)
    return _accumulate(np.multiply.reduce, array, dtype, **_over(dim, keepdim, array))


@method
def cumsum(input: Any, dim: int, *, dtype: Any = None) -> Tensor:
    array = array_of(input)
    sums = _accumulate(np.cumsum, array, dtype, axis=axis_of(dim, array.ndim))
    return fresh(sums._array.reshape(array.shape))


@method
def cumprod(input: Any, dim: int, *, dtype: Any = None) -> Tensor:
    array = array_of(input)
    products = _accumulate(np.cumprod, array, dtype, axis=axis_of(dim, array.ndim))
    return fresh(products._array.reshape(array.shape))


def _count(array: Array, axis: tuple[int, ...] | None) -> int:
    return array.size if axis is None else math.prod(array.shape[one] for one in axis)


@method
@quiet
def mean(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    array = array_of(input)
    _require_floats("mean", kind := numpy_type(dtype, array.dtype))
    over = _over(dim, keepdim, array)
    return fresh((array.sum(dtype=FLOAT64, **over) / _count(array, over["axis"])).astype(kind))


@quiet
def _variance(array: Array, dim: Any, unbiased: Any, keepdim: bool, correction: Any) -> Any:
    _require_floats("a variance", array.dtype)
    if type(dim) is bool:  # as in std(False)
        dim, unbiased = None, dim
    over = _over(dim, keepdim, array)
    count = _count(array, over["axis"])
    centre = array.sum(over["axis"], FLOAT64, keepdims=True) / count
    freedom = count - (unbiased if correction is None else correction)
    return np.square(converted(array, FLOAT64) - centre).sum(**over) / np.maximum(freedom, 0)


@method
def var(
    input: Any,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: Any = None,
) -> Tensor:
    array = array_of(input)
    return fresh(_variance(array, dim, unbiased, keepdim, correction).astype(array.dtype))


@method
def std(
    input: Any,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: Any = None,
) -> Tensor:
    array = array_of(input)
    return fresh(np.sqrt(_variance(array, dim, unbiased, keepdim, correction)).astype(array.dtype))


@method
@quiet
def norm(input: Any, p: Any = "fro", dim: Any = None, keepdim: bool = False) -> Tensor:
    array = array_of(input)
    _require_floats("norm", array.dtype)
    sizes, over = np.abs(converted(array, FLOAT64)), _over(dim, keepdim, array)
    power = 2 if p in ("fro", None) else float(p)
    if math.isinf(power):
        lengths = (sizes.max if power > 0 else sizes.min)(**over)
    else:
        lengths = (sizes**power).sum(**over) ** (1 / power) if power else (sizes > 0).sum(**over)
    return fresh(lengths.astype(array.dtype))


@method
@quiet
def softmax(input: Any, dim: int, dtype: Any = None) -> Tensor:
    array = array_of(input)
    _require_floats("softmax", kind := numpy_type(dtype, array.dtype))
    values, over = converted(array, FLOAT64), _over(dim, True, array)
    powers = np.exp(values - values.max(**over))
    return fresh((powers / powers.sum(**over)).astype(kind))


def _truth(function: Any, array: Array, dim: Any, keepdim: bool) -> Tensor:
    """Bytes give bytes."""
    found = function(array, **_over(dim, keepdim, array))
    return fresh(found.astype(np.uint8) if array.dtype == np.uint8 else found)


@method
def any(input: Any, dim: Any = None, keepdim: bool = False) -> Tensor:
    return _truth(np.any, array_of(input), dim, keepdim)


@method
def all(input: Any, dim: Any = None, keepdim: bool = False) -> Tensor:
    return _truth(np.all, array_of(input), dim, keepdim)


@method
def count_nonzero(input: Any, dim: Any = None) -> Tensor:
    return sum(array_of(input).astype(bool), dim)


@method
def amax(input: Any, dim: Any = None, keepdim: bool = False) -> Tensor:
    array = array_of(input)
    return fresh(array.max(**_over(dim, keepdim, array)))


@method
def amin(input: Any, dim: Any = None, keepdim: bool = False) -> Tensor:
    array = array_of(input)
    return fresh(array.min(**_over(dim, keepdim, array)))


def _place(function: Any, array: Array, dim: Any, keepdim: bool) -> Tensor:
    axes = () if dim is None else axes_of(dim, array.ndim)
    return fresh(function(array, *axes, keepdims=keepdim).astype(INT64, copy=False))


@method
def argmax(input: Any, dim: Any = None, keepdim: bool = False) -> Tensor:
    return _place(np.argmax, array_of(input), dim, keepdim)


@method
def argmin(input: Any, dim: Any = None, keepdim: bool = False) -> Tensor:
    return _place(np.argmin, array_of(input), dim, keepdim)


def _is_second_tensor(dim: Any) -> bool:
    return is_tensor_class(type(dim)) or isinstance(dim, np.ndarray)


@method
def max(input: Any, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The largest value; along `dim`, with its index; or with a second tensor, `maximum`."""
    if other is not None or _is_second_tensor(dim):
        return maximum(input, dim if other is None else other)
    values = amax(input, dim, keepdim)
    return values if dim is None else Found(values, argmax(input, dim, keepdim))


@method
def min(input: Any, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The smallest value; along `dim`, with its index; or with a second tensor, `minimum`."""
    if other is not None or _is_second_tensor(dim):
        return minimum(input, dim if other is None else other)
    values = amin(input, dim, keepdim)
    return values if dim is None else Found(values, argmin(input, dim, keepdim))


@method
def diff(input: Any, n: int = 1, dim: int = -1) -> Tensor:
    return wrap(np.diff(array_of(input), n, dim))
