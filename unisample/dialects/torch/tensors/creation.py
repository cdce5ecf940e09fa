"""Making tensors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from unisample.arguments import integer
from unisample.dialects.torch.tensors.core import Tensor, is_tensor_class, memory_order, wrap
from unisample.dialects.torch.tensors.dtypes import (
    DTYPES,
    FLOAT32,
    FLOAT64,
    FLOATING,
    INT64,
    category,
    check_placement,
    common_type,
    numpy_type,
    refuse_gradients,
    working_type,
)
from unisample.dialects.torch.tensors.methods import method, named
from unisample.dialects.torch.tensors.operands import (
    array_of,
    converted,
    fitting,
    from_data,
    from_sizes_or_data,
    operand_of,
    shape_of,
)

Maker = Callable[..., Tensor]


def new_type(dtype: Any, device: Any, requires_grad: bool, default: Any = FLOAT32) -> Any:
    """The type that a new tensor is to have, once its other options are checked."""
    if device is not None or requires_grad:
        check_placement(device)
        refuse_gradients(requires_grad)
    return default if dtype is None else numpy_type(dtype)


def tensor(
    data: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    return wrap(from_data(data, new_type(dtype, device, requires_grad, None)))


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """Like `tensor`, but it shares the memory of an array or a tensor of the right type."""
    kind = new_type(dtype, device, False, None)
    if not (isinstance(data, np.ndarray) or is_tensor_class(type(data))):
        return wrap(from_data(data, kind))
    array = array_of(data)
    if kind is not None and kind != array.dtype:
        return wrap(converted(array, kind))
    return data if type(data) is Tensor else wrap(array.view())


def frombuffer(buffer: Any, *, dtype: Any, count: int = -1, offset: int = 0) -> Tensor:
    array = np.frombuffer(buffer, numpy_type(dtype), count, offset)
    return wrap(array if array.flags.writeable else array.copy())


def blank_like(input: Any, dtype: Any, device: Any, requires_grad: bool) -> Tensor:
    array = array_of(input)
    kind = new_type(dtype, device, requires_grad, array.dtype)
    return wrap(np.zeros_like(array, kind, memory_order(array)))


def _filled(name: str, make: Any, value: int) -> tuple[Maker, Maker]:
    """A function such as `zeros`, its `_like` form, and the `new_` method."""

    def sized(
        *sizes: Any,
        size: Any = None,
        dtype: Any = None,
        device: Any = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        shape = shape_of(sizes if size is None else [size])
        return wrap(make(shape, new_type(dtype, device, requires_grad)))

    def like(
        input: Any,
        *,
        dtype: Any = None,
        device: Any = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        return full_like(input, value, dtype=dtype, device=device, requires_grad=requires_grad)

    def new(
        input: Tensor,
        *sizes: Any,
        size: Any = None,
        dtype: Any = None,
        device: Any = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        shape = shape_of(sizes if size is None else [size])
        return wrap(make(shape, new_type(dtype, device, requires_grad, input._array.dtype)))

    method(named(f"new_{name}", new))
    return named(name, sized), named(f"{name}_like", like)


zeros, zeros_like = _filled("zeros", np.zeros, 0)
ones, ones_like = _filled("ones", np.ones, 1)
empty, empty_like = _filled("empty", np.zeros, 0)  # so that no run depends on stale memory


def full(
    size: Any,
    fill_value: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    number = _number(fill_value)
    kind = new_type(dtype, device, requires_grad, common_type(number))
    return wrap(np.full(shape_of([size]), fitting(number, kind)))


def full_like(
    input: Any,
    fill_value: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    array = array_of(input)
    kind = new_type(dtype, device, requires_grad, array.dtype)
    return wrap(np.full_like(array, fitting(fill_value, kind), kind, memory_order(array)))


@method
def new_full(
    input: Tensor,
    size: Any,
    fill_value: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    dtype = dtype or input.dtype
    return full(size, fill_value, dtype=dtype, device=device, requires_grad=requires_grad)


@method
def new_tensor(
    input: Tensor,
    data: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    return tensor(data, dtype=dtype or input.dtype, device=device, requires_grad=requires_grad)


@method
def new(input: Tensor, *data: Any) -> Tensor:
    return wrap(from_sizes_or_data(data, input._array.dtype))


def _number(value: Any) -> Any:
    operand = operand_of(value)
    return operand.item() if type(operand) is np.ndarray else operand


def arange(
    start: Any = None,
    end: Any = None,
    step: Any = 1,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    if end is None:
        start, end = None, start
    start, end, step = map(_number, (0 if start is None else start, end, step))
    whole = float not in (type(start), type(end), type(step))
    kind = new_type(dtype, device, requires_grad, INT64 if whole else FLOAT32)
    if not step or (end - start) * step < 0:
        raise RuntimeError(f"step must lead from {start} to {end}, got {step}")
    if whole:
        return wrap(np.arange(start, end, step, dtype=INT64).astype(kind, copy=False))
    if category(kind) != FLOATING:
        raise TypeError(
            f"an arange of {kind} needs integers, got {start}, {end} and {step}; convert them "
            "with int()"
        )
    return wrap((start + step * np.arange(math.ceil((end - start) / step))).astype(kind))


def inclusive_range(
    start: Any, end: Any, step: Any = 1, *, dtype: Any = None, device: Any = None
) -> Tensor:
    """`torch.range`: floats, up to and with `end`."""
    start, end, step = map(_number, (start, end, step))
    if not step or (end - start) * step < 0:
        raise RuntimeError(f"step must lead from {start} to {end}, got {step}")
    values = start + step * np.arange(int((end - start) / step + 1))
    return wrap(values.astype(new_type(dtype, device, False, FLOAT32)))


def linspace(
    start: Any,
    end: Any,
    steps: int,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """As in torch, the first half counts up from `start`, and the second down from `end`."""
    kind, count = new_type(dtype, device, requires_grad), integer("steps", steps)
    working = kind if category(kind) == FLOATING else FLOAT64
    first, last = (converted(converted(_number(one), kind), working) for one in (start, end))
    step = (last - first) / working.type(max(count - 1, 1))
    # torch multiplies and adds with one rounding, so this is done in a wider type.
    places = np.arange(count, dtype=np.longdouble)
    ends = [float(first) + float(step) * places, float(last) - float(step) * places[::-1]]
    values = np.where(places < max(count // 2, 1), *ends).astype(working_type(working))
    return wrap(values.astype(kind))


def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    return wrap(np.eye(n, m, dtype=new_type(dtype, device, requires_grad)))


def get_default_dtype() -> Any:
    return DTYPES["float32"]


class finfo:
    """The limits of a float type, as Python numbers."""

    def __init__(self, type: Any = DTYPES["float32"]) -> None:
        limits = np.finfo(numpy_type(type))
        self.bits, self.eps, self.tiny = limits.bits, float(limits.eps), float(limits.tiny)
        self.min, self.max = float(limits.min), float(limits.max)


def iinfo(type: Any) -> Any:
    return np.iinfo(numpy_type(type))
