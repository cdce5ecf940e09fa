"""`Tensor` itself. The other modules add its operations as methods."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from unisample.arguments import show
from unisample.backends import adapter_for, per_type
from unisample.dialects.torch.tensors import dtypes
from unisample.dialects.torch.tensors.dtypes import CPU, FLOAT32, dtype_of
from unisample.dialects.torch_backend import StandsForTorch
from unisample.trees import Array


class ShapeError(RuntimeError, ValueError):
    """Shapes do not fit together. torch raises a RuntimeError for that, which programs catch."""


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, place: Any) -> Any:
        found = tuple.__getitem__(self, place)
        return Size(found) if type(place) is slice else found

    def __add__(self, other: Any) -> Any:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


class AnyTensor(type):
    """Code that asked for torch's class meant any tensor, also one from an unported library."""

    def __instancecheck__(cls, value: Any) -> bool:
        return is_tensor_class(type(value))


class Tensor(StandsForTorch, metaclass=AnyTensor):
    """A NumPy array with the methods and type rules of a torch tensor on the CPU.

    >>> Tensor([[0.25, 0.5]])
    tensor([[0.25, 0.5 ]])
    """

    __slots__ = ("__weakref__", "_array")
    __array_priority__ = 1000  # so that a NumPy number on the left leaves the operation to us

    _array: Array
    device, is_cpu, is_cuda, is_sparse, grad = CPU, True, False, False, None

    def __init_subclass__(cls) -> None:
        raise TypeError(f"{cls.__name__} cannot derive from the dialect's Tensor; hold one instead")

    @property
    def shape(self) -> Size:
        return Size(self._array.shape)

    @property
    def ndim(self) -> int:
        return self._array.ndim

    @property
    def dtype(self) -> dtypes.dtype:
        return dtype_of(self._array.dtype)

    @property
    def requires_grad(self) -> bool:
        return False

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        dtypes.refuse_gradients(value)

    def numpy(self, *, force: bool = False) -> Array:
        """An array that shares the tensor's memory."""
        return self._array.view()

    def tolist(self) -> Any:
        return self._array.tolist()

    def item(self) -> Any:
        if self._array.size != 1:
            raise RuntimeError(
                f"only a tensor of one element is a number or a truth value, got one of shape "
                f"{self._array.shape}; use tolist(), any() or all()"
            )
        return self._array.item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self._array.size != 1 or self._array.dtype.kind not in "biu":
            raise TypeError(f"only an integer tensor of one element is an index, got {show(self)}")
        return int(self._array.item())

    def __len__(self) -> int:
        if not self._array.ndim:
            raise TypeError("a tensor with no axes has no length or rows; use item()")
        return len(self._array)

    def __iter__(self) -> Iterator["Tensor"]:
        array = self._array
        return (wrap(array[row, ...]) for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.numpy().astype(self._array.dtype if dtype is None else dtype, copy=bool(copy))

    def __array_wrap__(self, array: Array, context: Any = None, scalar: bool = False) -> "Tensor":
        """As with torch's, NumPy's functions of a tensor give tensors, with bytes for booleans."""
        return from_numpy(array.astype(np.uint8) if array.dtype.kind == "b" else array)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __reduce__(self) -> tuple[Any, ...]:
        return wrap, (self._array,)

    def __format__(self, spec: str) -> str:
        return format(repr(self) if self._array.ndim else self.item(), spec)

    def __repr__(self) -> str:
        values = np.array2string(self._array, precision=4, separator=", ", prefix="tensor(")
        usual = self._array.dtype in (dtypes.BOOL, dtypes.INT64, FLOAT32)
        return f"tensor({values})" if usual else f"tensor({values}, dtype={self.dtype})"

    def __getattr__(self, name: str) -> Any:
        raise missing(f"Tensor.{name}")


def missing(name: str) -> AttributeError:
    return AttributeError(
        f"{name} is not among the dialect's tensor operations, which cover data code only; do this "
        "step in NumPy, between tensor.numpy() and tensors.from_numpy(array)"
    )


def wrap(array: Any, _new: Any = object.__new__) -> Tensor:
    """The tensor for an array, or a NumPy scalar, whose type is known to be one of torch's."""
    tensor: Tensor = _new(Tensor)
    tensor._array = array if type(array) is np.ndarray else np.asarray(array)
    return tensor


def fresh(array: Any) -> Tensor:
    """`wrap` for a result that torch lays out row by row, so that `view` takes it."""
    return wrap(np.asarray(array, order="C"))


def memory_order(array: Array) -> Literal["C", "K"]:
    """torch's copies keep the order of the axes in memory, unless the tensor was expanded."""
    expanded = 0 in array.strides and any(
        size > 1 and not stride for size, stride in zip(array.shape, array.strides, strict=True)
    )
    return "C" if expanded else "K"


def copied(array: Array, kind: Any = None) -> Array:
    return np.array(array, kind, order=memory_order(array))


def laid_out(result: Any, *operands: Array) -> Tensor:
    """`wrap`, with the axes in memory as in the first operand of the same shape, as torch has them.

    That decides what `view` takes, and the order in which `rand_like` draws.
    """
    for model in operands:
        if model.shape == result.shape and memory_order(model) == "K":
            if model.flags.c_contiguous:
                break
            like = np.empty_like(model, result.dtype)
            if like.strides == result.strides:
                return wrap(result)
            like[...] = result
            return wrap(like)
    return fresh(result)


def from_numpy(ndarray: Array) -> Tensor:
    """A tensor that shares the array's memory."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy takes an array, got {show(ndarray)}; use tensors.tensor")
    dtype_of(ndarray.dtype)
    return wrap(ndarray.view(np.ndarray))


@per_type
def is_tensor_class(kind: type) -> bool:
    """Whether this is our tensor class or a framework's."""
    return hasattr(kind, "__array__") and adapter_for(kind) is not None
