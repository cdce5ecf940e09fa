"""`Tensor`, for data code that wraps its arrays in `mindspore.Tensor`."""

from typing import Any, NoReturn, Self

import numpy as np

from unisample.arguments import show
from unisample.backends import to_numpy
from unisample.trees import Array

__all__ = ["Tensor"]

_OPERATORS = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
)
_OTHERS = ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert", "setitem")
_FROM_PYTHON = {np.dtype(np.float64): np.dtype(np.float32), np.dtype(np.int32): np.dtype(np.int64)}


class Tensor:
    """An array with MindSpore's choice of type. It holds data, and does no arithmetic.

    In a row it counts as its array, and so reaches the loop as the backend's tensor.

    >>> Tensor([1, 2.5]).asnumpy()
    array([1. , 2.5], dtype=float32)
    """

    __slots__ = ("_array",)

    def __init__(self, input_data: Any, dtype: Any = None) -> None:
        array = np.array(to_numpy(input_data), order="C")
        if array.dtype.kind not in "biufc":
            raise TypeError(
                f"input_data must be numbers or an array of them, got {show(input_data)}"
            )
        if dtype is None and (type(input_data) is float or isinstance(input_data, list | tuple)):
            dtype = _FROM_PYTHON.get(array.dtype)
        self._array: Array = array if dtype is None else array.astype(dtype, copy=False)

    @classmethod
    def from_numpy(cls, array: Array) -> Self:
        """A tensor that shares the array's memory."""
        if not isinstance(array, np.ndarray):
            raise TypeError(f"array must be a NumPy array, got {show(array)}")
        tensor = cls.__new__(cls)
        tensor._array = array
        return tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def ndim(self) -> int:
        return self._array.ndim

    @property
    def size(self) -> int:
        return self._array.size

    @property
    def dtype(self) -> np.dtype[Any]:
        """One of the dialect's `dtype` module."""
        return self._array.dtype

    def asnumpy(self) -> Array:
        """The array itself, which is no copy."""
        return self._array

    numpy = asnumpy

    def astype(self, dtype: Any, copy: bool = True) -> Self:
        return self.from_numpy(self._array.astype(dtype, copy=copy))

    def item(self) -> Any:
        return self._array.item()

    def tolist(self) -> Any:
        return self._array.tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> Self:
        return self.from_numpy(np.asarray(self._array[index]))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __repr__(self) -> str:
        return f"Tensor({self._array!r})"

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(_lacks(name))


def _lacks(name: str) -> str:
    return (
        f"the dialect's Tensor only holds data, and has no {name}; compute on tensor.asnumpy(), "
        "or on the batch in the training loop"
    )


def _refusal(name: str) -> Any:
    def refuse(*operands: Any) -> NoReturn:
        raise TypeError(_lacks(name))

    return refuse


for _name in (*_OPERATORS, *(f"r{name}" for name in _OPERATORS), *_OTHERS):
    setattr(Tensor, f"__{_name}__", _refusal(f"__{_name}__"))
