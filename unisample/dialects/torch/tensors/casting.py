"""Changing a tensor's type, the typed classes, and what torch does about devices and gradients."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from unisample.dialects.torch.tensors.core import Tensor, copied, is_tensor_class, wrap
from unisample.dialects.torch.tensors.dtypes import (
    DTYPES,
    FLOAT32,
    NumPyType,
    check_placement,
    dtype_of,
    numpy_type,
    refuse_gradients,
    require_cpu,
)
from unisample.dialects.torch.tensors.methods import add_members, method, named, quiet
from unisample.dialects.torch.tensors.operands import array_of, from_sizes_or_data
from unisample.dialects.torch_backend import loaded_torch

_CLASS_NAMES = {
    "bool": "Bool",
    "uint8": "Byte",
    "int8": "Char",
    "int16": "Short",
    "int32": "Int",
    "int64": "Long",
    "float16": "Half",
    "bfloat16": "BFloat16",
    "float32": "Float",
    "float64": "Double",
}


class _Typed(type):
    """`LongTensor` and its like make tensors of one type, and stand for those in `isinstance`."""

    dtype: Any

    def __call__(cls, *data: Any, device: Any = None) -> Tensor:
        require_cpu(device)
        return wrap(from_sizes_or_data(data, numpy_type(cls.dtype)))

    def __instancecheck__(cls, value: Any) -> bool:
        return (
            is_tensor(value) and str(value.dtype).lower().removeprefix("torch.") == cls.dtype._name
        )


def _typed_class(name: str) -> Any:
    """Under torch's full name, by which the `type` method of torch's own tensors knows it."""
    short = f"{_CLASS_NAMES[name]}Tensor"
    members = {"dtype": DTYPES[name], "__module__": __package__, "__qualname__": short}
    return _Typed(f"torch.{short}", (), members)


TYPED = {name: _typed_class(name) for name in _CLASS_NAMES}


def is_tensor(obj: Any) -> bool:
    """Whether this is the dialect's tensor, or a framework's."""
    return is_tensor_class(type(obj))


@quiet
def _cast(input: Tensor, kind: NumPyType) -> Tensor:
    return input if input._array.dtype == kind else wrap(copied(input._array, kind))


@method
def to(
    input: Tensor,
    *targets: Any,
    device: Any = None,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor:
    """`targets` are a device, a type or both, or else a tensor whose type to take."""
    for target in targets:
        if is_tensor(target):
            dtype = dtype_of(array_of(target).dtype)
        elif isinstance(target, type) or type(target).__name__ == "dtype":
            dtype = target
        elif target is not None and type(target) is not bool:
            device = target
    check_placement(device)
    flags = [target for target in targets if type(target) is bool]  # non_blocking, then copy
    copy = copy or any(flags[1:])
    result = _cast(input, numpy_type(dtype, input._array.dtype))
    return clone(input) if result is input and copy else result


@method
def cuda(input: Tensor, device: Any = None, non_blocking: bool = False) -> Tensor:
    check_placement("cuda")
    return input


def _type(input: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """With no argument, the name of the tensor's typed class."""
    if dtype is None:
        return TYPED[input._array.dtype.name].__name__
    if dtype is Tensor:
        return _cast(input, FLOAT32)
    if getattr(dtype, "is_cuda", False) or ".cuda." in str(dtype):
        require_cpu("cuda")
    if isinstance(dtype, str):
        dtype = next((one for one in TYPED.values() if one.__name__ == dtype), dtype)
    return _cast(
        input,
        numpy_type(dtype.dtype if isinstance(dtype, type) and hasattr(dtype, "dtype") else dtype),
    )


method(named("type", _type))


@method
def type_as(input: Tensor, other: Any) -> Tensor:
    return _cast(input, array_of(other).dtype)


def _add_cast(name: str) -> None:
    def cast(input: Tensor) -> Tensor:
        return _cast(input, DTYPES[name]._numpy)

    method(named(_CLASS_NAMES[name].lower(), cast))


for _name in _CLASS_NAMES:
    _add_cast(_name)


@method
def is_floating_point(input: Any) -> bool:
    return dtype_of(array_of(input).dtype).is_floating_point


@method
def clone(input: Any) -> Tensor:
    return wrap(copied(array_of(input)))


@method
def detach(input: Any) -> Tensor:
    return wrap(array_of(input))


@method
def requires_grad_(input: Tensor, requires_grad: bool = True) -> Tensor:
    refuse_gradients(requires_grad)
    return input


@contextmanager
def no_grad() -> Iterator[None]:
    """These tensors record no gradients anyway, but torch's own, if it is loaded, would."""
    torch = loaded_torch()
    with nullcontext() if torch is None else torch.no_grad():
        yield


def _initialise(self: Tensor, *data: Any, device: Any = None) -> None:
    require_cpu(device)
    shares = len(data) == 1 and is_tensor(data[0])
    self._array = array_of(data[0]) if shares else from_sizes_or_data(data, FLOAT32)


def _itself(input: Tensor) -> Tensor:
    return input


def _set_data(self: Tensor, value: Any) -> None:
    self._array = array_of(value)


add_members(
    __init__=_initialise,
    data=property(detach, _set_data),
    cpu=_itself,
    pin_memory=_itself,
    detach_=_itself,
)
