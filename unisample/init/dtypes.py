"""Element types: naming them, and checking that values fit them."""

import functools
import math
import numbers
import sys
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.backends import adapter_for, needs_extra, to_numpy

DType = np.dtype[Any]

_FLOATS = (np.float16, np.float32, np.float64)


def dtype_of(given: Any) -> DType:
    """A NumPy dtype from its name, or from any framework's own."""
    if given is None:
        return np.dtype(np.float32)
    if isinstance(given, np.dtype) and given.isnative and given.type in _FLOATS:
        return given
    if not isinstance(given, type) and adapter_for(type(given)) is not None:
        return _frameworks_dtype(str(given))
    return _checked(given, given)


@functools.lru_cache(maxsize=64)
def _frameworks_dtype(text: str) -> DType:
    return _checked(text.rpartition(".")[2].lower(), text)


def _checked(name: Any, given: Any) -> DType:
    if isinstance(name, str) and name == "bfloat16":
        name = _ml_dtypes().bfloat16
    try:
        dtype: DType = np.dtype(name)
    except TypeError:
        dtype = np.dtype(object)
    if not dtype.isnative or not (dtype.kind in "biu" or is_float(dtype)):
        raise TypeError(
            f"dtype must be bfloat16, float16, 32 or 64, or an integer type, got {show(given)}"
        )
    return dtype


def is_float(dtype: DType) -> bool:
    return dtype.type in _FLOATS or dtype.name == "bfloat16"


def require_float(dtype: DType) -> None:
    if not is_float(dtype):
        raise TypeError(f"dtype must be a floating type for this distribution, got {dtype}")


def real(name: str, value: Any, minimum: float = -math.inf) -> int | float:
    """A finite number. A tensor of one value, as MindSpore passes bounds, counts."""
    if type(value) not in (int, float):
        array = to_numpy(value)
        if isinstance(array, np.ndarray | np.generic) and array.size == 1:
            value = array.item()
        if not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a real number, got {show(value)}")
        value = int(value) if isinstance(value, int) else float(value)
    if not abs(value) <= sys.float_info.max:
        raise ValueError(f"{name} must be finite, got {show(value)}")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}")
    return value  # type: ignore[no-any-return]


@functools.cache
def largest(dtype: DType) -> float:
    finfo = _ml_dtypes().finfo if dtype.name == "bfloat16" else np.finfo
    return float(finfo(dtype).max)


def require_within(what: str, value: float, dtype: DType) -> None:
    if abs(value) > largest(dtype):
        raise OverflowError(
            f"{what} must fit {dtype}, at most {largest(dtype)} in size, got {value}"
        )


@functools.lru_cache(maxsize=256)
def inner_bounds(low: float, high: float, dtype: DType) -> tuple[float, float]:
    """The first and the last value of `dtype` in [low, high); or `low` alone, if they are equal."""
    first, last, beyond = np.array([low, high, np.inf]).astype(dtype)
    if low == high:
        return float(first), float(first)
    with np.errstate(over="ignore"):
        first = first if float(first) >= low else np.nextafter(first, beyond)
        last = last if float(last) < high else np.nextafter(last, -beyond)
    if first > last:
        raise ValueError(
            f"{dtype} has no value from {low} up to {high}; widen the bounds or the type"
        )
    return float(first), float(last)


def _ml_dtypes() -> Any:
    with needs_extra("ml_dtypes", "torch"):
        import ml_dtypes
    return ml_dtypes
