"""Operations on two operands, element by element, and Python's operators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unisample.arguments import choice
from unisample.backends import adapter_for
from unisample.dialects.torch.tensors.core import (
    ShapeError,
    Tensor,
    fresh,
    is_tensor_class,
    laid_out,
    wrap,
)
from unisample.dialects.torch.tensors.dtypes import (
    BOOL,
    FLOAT32,
    FLOATING,
    as_floating,
    category,
    common_type,
    working_type,
)
from unisample.dialects.torch.tensors.methods import (
    add_members,
    check_store,
    method,
    named,
    quiet,
    with_in_place,
)
from unisample.dialects.torch.tensors.operands import array_of, converted, operand_of
from unisample.trees import Array

Binary = Callable[[Any, Any], Tensor]


@quiet
def _apply(
    function: Any, input: Any, other: Any, out: Any = None, floating: bool = False
) -> Tensor:
    """`function` of two operands, in their common type. Only a ufunc can be given `out`."""
    left, right = operand_of(input), operand_of(other)
    if out is None and type(left) is np.ndarray and left.dtype is FLOAT32:  # the usual case
        if type(right) is not np.ndarray:
            return wrap(function(left, np.float32(right)))
        if right.dtype is FLOAT32 and right.shape == left.shape and left.flags.c_contiguous:
            return wrap(function(left, right))
    kind = as_floating(common_type(left, right)) if floating else common_type(left, right)
    working = working_type(kind)
    left, right = converted(left, working), converted(right, working)
    shape = _common_shape(left, right)
    if out is None:
        result = function(left, right)
        return laid_out(result.astype(kind, copy=False), left, right)
    check_store(kind, shape, target := array_of(out))
    function(left, right, out=target, casting="unsafe")
    return out  # type: ignore[no-any-return]


def _common_shape(left: Array, right: Array) -> tuple[int, ...]:
    if not right.ndim or left.shape == right.shape:
        return left.shape
    try:
        return np.broadcast(left, right).shape
    except ValueError:
        raise ShapeError(f"the shapes {left.shape} and {right.shape} do not broadcast") from None


@with_in_place
def add(input: Any, other: Any, *, alpha: Any = 1, out: Any = None) -> Tensor:
    return _apply(np.add, input, other if alpha == 1 else mul(other, alpha), out)


@with_in_place
def sub(input: Any, other: Any, *, alpha: Any = 1, out: Any = None) -> Tensor:
    return _apply(np.subtract, input, other if alpha == 1 else mul(other, alpha), out)


@with_in_place
def mul(input: Any, other: Any, *, out: Any = None) -> Tensor:
    return _apply(np.multiply, input, other, out)


@with_in_place
def true_divide(input: Any, other: Any, *, out: Any = None) -> Tensor:
    return _apply(np.true_divide, input, other, out, floating=True)


@with_in_place
def div(input: Any, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode is None:
        return true_divide(input, other)
    choice("rounding_mode", rounding_mode, ("floor", "trunc"))
    return _apply(_dividing(np.floor_divide if rounding_mode == "floor" else _cut), input, other)


def _cut(left: Array, right: Array) -> Any:
    if category(left.dtype) == FLOATING:
        return np.trunc(left / right)
    return (left - np.fmod(left, right)) // right


def _dividing(function: Any) -> Any:
    def checked(left: Array, right: Array) -> Any:
        if category(right.dtype) != FLOATING and not right.all():
            raise RuntimeError("an integer tensor was divided by zero")
        return function(left, right)

    return checked


@with_in_place
def pow(input: Any, exponent: Any) -> Tensor:
    return _apply(np.power, input, exponent)


@method
def maximum(input: Any, other: Any) -> Tensor:
    return _apply(np.maximum, input, other)


@method
def minimum(input: Any, other: Any) -> Tensor:
    return _apply(np.minimum, input, other)


def _binary(name: str, function: Any, floating: bool = False) -> Binary:
    def operation(input: Any, other: Any) -> Tensor:
        return _apply(function, input, other, None, floating)

    return with_in_place(named(name, operation))


floor_divide = _binary("floor_divide", _dividing(np.floor_divide))
remainder = _binary("remainder", _dividing(np.remainder))
fmod = _binary("fmod", _dividing(np.fmod))
atan2 = _binary("atan2", np.arctan2, floating=True)
bitwise_and = _binary("bitwise_and", np.bitwise_and)
bitwise_or = _binary("bitwise_or", np.bitwise_or)
bitwise_xor = _binary("bitwise_xor", np.bitwise_xor)
bitwise_left_shift = _binary("bitwise_left_shift", np.left_shift)
bitwise_right_shift = _binary("bitwise_right_shift", np.right_shift)


def _comparison(name: str, function: Any) -> Binary:
    def operation(input: Any, other: Any) -> Tensor:
        left, right = operand_of(input), operand_of(other)
        kind = BOOL if name.startswith("logical") else common_type(left, right)
        left, right = converted(left, kind), converted(right, kind)
        _common_shape(left, right)
        return laid_out(function(left, right), left, right)

    return with_in_place(named(name, operation))


eq, ne = _comparison("eq", np.equal), _comparison("ne", np.not_equal)
lt, le = _comparison("lt", np.less), _comparison("le", np.less_equal)
gt, ge = _comparison("gt", np.greater), _comparison("ge", np.greater_equal)
logical_and = _comparison("logical_and", np.logical_and)
logical_or = _comparison("logical_or", np.logical_or)
logical_xor = _comparison("logical_xor", np.logical_xor)


@method
def equal(input: Any, other: Any) -> bool:
    return array_of(input).shape == array_of(other).shape and bool(eq(input, other)._array.all())


@method
def isclose(
    input: Any, other: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    return wrap(np.isclose(array_of(input), array_of(other), rtol, atol, equal_nan))


@method
def allclose(
    input: Any, other: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(isclose(input, other, rtol, atol, equal_nan)._array.all())


@method
def matmul(input: Any, other: Any) -> Tensor:
    left, right = array_of(input), array_of(other)
    if left.dtype != right.dtype:
        raise RuntimeError(f"both tensors must have one type, got {left.dtype} and {right.dtype}")
    return fresh(np.matmul(left, right).astype(left.dtype, copy=False))


@method
def outer(input: Any, vec2: Any) -> Tensor:
    return mul(array_of(input)[:, None], vec2)


def _operator(function: Binary, reflected: bool = False) -> Callable[[Tensor, Any], Any]:
    def operator(self: Tensor, other: Any) -> Any:
        if type(other) not in (Tensor, int, float):
            if isinstance(other, np.ndarray):  # torch leaves this to NumPy, and so to its types
                kind = np.result_type(self._array.dtype, other.dtype)
                if function is true_divide and category(kind) != FLOATING:
                    kind = np.dtype(np.float64)
                self, other = wrap(converted(self._array, kind)), np.asarray(other, kind)
            elif not _is_operand(other):
                return NotImplemented
        return function(other, self) if reflected else function(self, other)

    return operator


def _is_operand(value: Any) -> bool:
    """One of torch's own tensors is none: torch answers, and so keeps its gradients and device."""
    if not is_tensor_class(type(value)):
        return isinstance(value, int | float | np.number | np.bool_)
    return getattr(adapter_for(type(value)), "name", None) != "torch"


def _over(number: Any, tensor: Any) -> Tensor:
    """torch works out `number / tensor` as a product, which rounds differently."""
    if type(operand_of(number)) is np.ndarray:
        return true_divide(number, tensor)
    return mul(true_divide(1, tensor), number)


_OPERATORS: dict[str, Any] = {
    "add": add,
    "sub": sub,
    "mul": mul,
    "truediv": true_divide,
    "floordiv": floor_divide,
    "mod": remainder,
    "pow": pow,
    "and": bitwise_and,
    "or": bitwise_or,
    "xor": bitwise_xor,
    "lshift": bitwise_left_shift,
    "rshift": bitwise_right_shift,
}
add_members(
    **{f"__{name}__": _operator(one) for name, one in _OPERATORS.items()},
    **{f"__r{name}__": _operator(one, reflected=True) for name, one in _OPERATORS.items()},
    **{f"__i{name}__": getattr(Tensor, f"{one.__name__}_") for name, one in _OPERATORS.items()},
    **{f"__{one.__name__}__": _operator(one) for one in (eq, ne, lt, le, gt, ge, matmul)},
)
add_members(__rtruediv__=_operator(_over, reflected=True), __rmatmul__=_operator(matmul, True))

subtract, multiply, divide = sub, mul, div
mm = bmm = mv = dot = matmul
ger = outer
add_members(subtract=sub, multiply=mul, divide=div, ger=outer)
add_members(mm=matmul, bmm=matmul, mv=matmul, dot=matmul)
