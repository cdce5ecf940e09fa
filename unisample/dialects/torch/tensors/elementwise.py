"""Functions of one tensor, element by element."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from unisample.dialects.torch.tensors.arithmetic import maximum, minimum
from unisample.dialects.torch.tensors.core import Tensor, copied, fresh, wrap
from unisample.dialects.torch.tensors.dtypes import (
    FLOATING,
    as_floating,
    category,
    common_type,
    working_type,
)
from unisample.dialects.torch.tensors.methods import (
    add_members,
    method,
    named,
    quiet,
    with_in_place,
)
from unisample.dialects.torch.tensors.operands import array_of, converted, fitting, operand_of

Unary = Callable[[Any], Tensor]


def _unary(name: str, function: Any, attach: Callable[[Unary], Unary] = with_in_place) -> Unary:
    def operation(input: Any) -> Tensor:
        return wrap(function(array_of(input)))

    return attach(named(name, quiet(operation)))


def _real(name: str, function: Any) -> Unary:
    """Integers become float32."""

    def in_floats(array: Any) -> Any:
        kind = as_floating(array.dtype)
        return np.asarray(function(converted(array, working_type(kind))), kind)

    return _unary(name, in_floats)


def _rounding(name: str, function: Any) -> Unary:
    """Integers stay as they are."""
    return _unary(name, lambda one: (function if category(one.dtype) == FLOATING else copied)(one))


abs, neg = _unary("abs", np.abs), _unary("neg", np.negative)
sign = _unary("sign", lambda array: (array > 0).astype(array.dtype) - (array < 0))
square, bitwise_not = _unary("square", np.square), _unary("bitwise_not", np.invert)
logical_not, isnan = _unary("logical_not", np.logical_not), _unary("isnan", np.isnan, method)
isinf, isfinite = _unary("isinf", np.isinf, method), _unary("isfinite", np.isfinite, method)
relu = _unary("relu", lambda array: np.maximum(array, array.dtype.type(0)))
floor, ceil = _rounding("floor", np.floor), _rounding("ceil", np.ceil)
trunc = _rounding("trunc", np.trunc)
sqrt, rsqrt = _real("sqrt", np.sqrt), _real("rsqrt", lambda array: 1 / np.sqrt(array))
reciprocal = _real("reciprocal", np.reciprocal)
exp, expm1 = _real("exp", np.exp), _real("expm1", np.expm1)
log, log1p = _real("log", np.log), _real("log1p", np.log1p)
log2, log10 = _real("log2", np.log2), _real("log10", np.log10)
sin, cos, tan = _real("sin", np.sin), _real("cos", np.cos), _real("tan", np.tan)
asin, acos, atan = _real("asin", np.arcsin), _real("acos", np.arccos), _real("atan", np.arctan)
tanh, sigmoid = _real("tanh", np.tanh), _real("sigmoid", lambda array: 1 / (1 + np.exp(-array)))
deg2rad = _real("deg2rad", lambda array: array * (math.pi / 180))
rad2deg = _real("rad2deg", lambda array: array * (180 / math.pi))


@with_in_place
def round(input: Any, *, decimals: int = 0) -> Tensor:
    array = array_of(input)
    if category(array.dtype) != FLOATING:
        return wrap(copied(array))
    return wrap(converted(array, working_type(array.dtype)).round(decimals).astype(array.dtype))


@with_in_place
def clamp(input: Any, min: Any = None, max: Any = None) -> Tensor:
    if min is None and max is None:
        raise RuntimeError("clamp needs min or max, got neither")
    values = array_of(input)
    kind = common_type(values, *[operand_of(bound) for bound in (min, max) if bound is not None])
    result = wrap(converted(values, kind))
    for limit, bound in ((maximum, min), (minimum, max)):
        if bound is not None:
            result = limit(result, fitting(bound, kind))
    return result


@with_in_place
def clamp_min(input: Any, min: Any) -> Tensor:
    return clamp(input, min=min)


@with_in_place
def clamp_max(input: Any, max: Any) -> Tensor:
    return clamp(input, max=max)


@with_in_place
def nan_to_num(input: Any, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Tensor:
    array = array_of(input)
    if array.dtype.kind == "V":  # NumPy would leave it as it is
        raise TypeError("nan_to_num does not take bfloat16; convert the tensor with .float()")
    return wrap(np.nan_to_num(array, nan=nan, posinf=posinf, neginf=neginf))


@with_in_place
def tril(input: Any, diagonal: int = 0) -> Tensor:
    return fresh(np.tril(array_of(input), diagonal))


@with_in_place
def triu(input: Any, diagonal: int = 0) -> Tensor:
    return fresh(np.triu(array_of(input), diagonal))


clip = clamp
add_members(
    clip=clamp,
    clip_=vars(Tensor)["clamp_"],
    __abs__=abs,
    __neg__=neg,
    __invert__=bitwise_not,
    __pos__=lambda self: self,
)
