"""Reading arguments: tensors of any framework, numbers, nested data, shapes and axes."""

import functools
from collections.abc import Sequence
from operator import index
from typing import Any, cast

import numpy as np

from unisample.arguments import show
from unisample.backends import Framework, adapter_for
from unisample.dialects.torch.tensors import dtypes
from unisample.dialects.torch.tensors.core import Tensor, copied, is_tensor_class
from unisample.dialects.torch.tensors.dtypes import (
    FLOAT32,
    INT64,
    NUMBER_TYPES,
    NumPyType,
    dtype_of,
)
from unisample.trees import Array


def array_of(value: Any) -> Array:
    """The array behind an argument: our tensor, any framework's, or a NumPy array."""
    if type(value) is Tensor:
        return value._array
    if is_tensor_class(type(value)):
        framework = cast(Framework, adapter_for(type(value)))
        if framework.name == "torch":
            dtypes.refuse_gradients(value.requires_grad)
            dtypes.require_cpu(value.device)
        value = framework.to_numpy(value)
    elif not isinstance(value, np.ndarray):
        raise TypeError(f"a tensor is needed, got {show(value)}; make one with tensors.tensor")
    dtype_of(value.dtype)
    return np.asarray(value)


def operand_of(value: Any) -> Any:
    """A Python number for a number, and else `array_of`."""
    kind = type(value)
    if kind is Tensor:
        return value._array
    if kind is int or kind is float or kind is bool:
        return value
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    return array_of(value)


def converted(operand: Any, kind: NumPyType) -> Array:
    """An array or a number in this type. An integer that does not fit wraps around, as in torch."""
    if type(operand) is np.ndarray:
        return operand if operand.dtype == kind else copied(operand, kind)
    wraps = kind.kind in "iu" and kind is not INT64
    return np.array(operand).astype(kind) if wraps else np.array(operand, kind)


def fitting(value: Any, kind: NumPyType) -> Array:
    """A number to write into a tensor. Unlike an operand, it must fit the type."""
    number = operand_of(value)
    if kind.kind in "iu" and type(number) is not np.ndarray:
        low, high = _limits(kind)
        if not low <= number <= high:
            raise RuntimeError(f"the value {number} does not fit {kind}; use a wider dtype")
    return converted(number, kind)


@functools.cache
def _limits(kind: NumPyType) -> tuple[int, int]:
    """An unsigned type takes negative numbers too."""
    limits = np.iinfo(kind)
    return limits.min or -limits.max, limits.max


def shape_of(sizes: Sequence[Any]) -> tuple[int, ...]:
    """The shape that was given as `f(2, 3)` or as `f((2, 3))`."""
    if len(sizes) == 1 and isinstance(sizes[0], tuple | list):
        sizes = sizes[0]
    return tuple(map(index, sizes))


def axis_of(dim: Any, ndim: int) -> int:
    """`dim` counted from the start. A tensor with no axes takes 0 and -1."""
    count, axis = ndim or 1, index(dim)
    if not -count <= axis < count:
        raise IndexError(f"dim must be from {-count} to {count - 1}, got {axis}")
    return axis % count


def axes_of(dim: Any, ndim: int) -> tuple[int, ...]:
    """The same for one `dim` or several."""
    dims = dim if isinstance(dim, tuple | list) else [dim]
    axes = tuple([axis_of(one, ndim) for one in dims])
    return axes if ndim else ()


def from_data(data: Any, kind: Any = None) -> Array:
    """A new array with the values of a number, an array, a tensor or nested sequences of those."""
    if isinstance(data, np.ndarray) or is_tensor_class(type(data)):
        array = array_of(data)
        return copied(array, kind)
    types: set[Any] = set()
    plain = _plain(data, types)
    if kind is None:
        kind = functools.reduce(dtypes.promoted, types) if types else FLOAT32
    if kind.kind == "u":  # torch lets negative numbers wrap around
        numbers = np.array(plain)
        for extreme in (numbers.min(initial=0), numbers.max(initial=0)):
            fitting(extreme, kind)
        return numbers.astype(kind)
    return np.array(plain, kind)


def _plain(data: Any, types: set[Any]) -> Any:
    """The data as NumPy can read it. The types that its parts ask for are added to `types`."""
    kind = type(data)
    if kind is list or kind is tuple:
        kinds = set(map(type, data))
        if kinds <= NUMBER_TYPES.keys():
            types.update(map(NUMBER_TYPES.get, kinds))
            return data
    elif isinstance(data, np.generic):
        types.add(dtype_of(data.dtype)._numpy)
        return data
    elif isinstance(data, int | float):
        types.add(NUMBER_TYPES[type(operand_of(data))])
        return data
    elif isinstance(data, np.ndarray) or is_tensor_class(kind):
        array = array_of(data)
        types.add(array.dtype)
        # Within a list, torch reads a tensor of one element as a number.
        return array.item() if array.size == 1 and is_tensor_class(kind) else array
    elif isinstance(data, str | dict) or not (
        hasattr(kind, "__len__") and hasattr(kind, "__getitem__")
    ):
        raise TypeError(f"a tensor is made of numbers, got {show(data)} of type {kind.__name__}")
    return [_plain(item, types) for item in data]


def from_sizes_or_data(arguments: tuple[Any, ...], kind: Any) -> Array:
    """What the class constructors take: a `Size` or integers are a shape, and all else is data."""
    if len(arguments) == 1 and type(arguments[0]).__name__ == "Size":
        arguments = arguments[0] or ((),)
    elif len(arguments) == 1 and not isinstance(arguments[0], int | float | np.generic):
        given = arguments[0]
        if isinstance(given, np.ndarray) or is_tensor_class(type(given)):
            return converted(array_of(given), kind)
        return from_data(given, kind)
    return np.zeros(shape_of(arguments or (0,)), kind)
