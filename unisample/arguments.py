"""Argument checks. Each error names the argument, the rule and the value received."""

import operator
import reprlib
from collections.abc import Iterable, Iterator, Sized
from typing import Any, Self, SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]
Size: TypeAlias = SupportsIndex | Sized
T = TypeVar("T")

INT64_MAX = 2**63 - 1
MAX_RANKS = 2**24
MAX_DEPTH = 128
"""How long a chain of transforms or of shards may be. Python's stack must hold a copy of it."""


def show(value: object) -> str:
    """A short form of `value` for a message."""
    try:
        return reprlib.repr(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return f"an enormous {type(value).__name__}"


def integer(name: str, value: Any, minimum: int = 0, maximum: int = INT64_MAX) -> int:
    """`value` as a Python int within the bounds. NumPy integers count; bools and floats do not."""
    try:
        if isinstance(value, bool | np.bool_):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise TypeError(
            f"{name} must be an integer, got {show(value)} of type {type(value).__name__}"
        ) from None
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {show(number)}")
    if number > maximum:
        raise ValueError(f"{name} must be at most {maximum}, got {show(number)}")
    return number


class _Default(int):
    """A default that can be told from the same value given."""

    shown: str

    def __new__(cls, value: int) -> Self:
        default = super().__new__(cls, value)
        default.shown = repr(value)
        return default

    def __repr__(self) -> str:
        return self.shown


DEFAULT_SEED: int = _Default(0)
DEFAULT_FALSE: Any = _Default(False)


def is_default(value: object) -> bool:
    return type(value) is _Default


def seed_of(value: Any) -> int:
    """A seed: any integer from 0 to 2**128 - 1."""
    return DEFAULT_SEED if is_default(value) else integer("seed", value, maximum=2**128 - 1)


def size_of(name: str, value: Any) -> int:
    """A count given as an integer, or as anything that has a length."""
    sized = isinstance(value, Sized) and not isinstance(value, str | bytes)
    return len(value) if sized and getattr(value, "ndim", 1) != 0 else integer(name, value)


def flag(name: str, value: object) -> bool:
    """A real bool, so that a string such as "false" is not read as true."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {show(value)}")
    return bool(value)


def choice(name: str, value: T, allowed: tuple[str, ...]) -> T:
    """One of the `allowed` words."""
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, allowed))}, got {show(value)}"
        )
    return value


def ranks(num_replicas: Any, rank: Any) -> tuple[int, int]:
    """A rank count, and a rank below it."""
    count, number = integer("num_replicas", num_replicas, 1, MAX_RANKS), integer("rank", rank)
    if number >= count:
        raise ValueError(f"rank must be below num_replicas ({count}), got {number}")
    return count, number


def refuse_masked(name: str, values: Any) -> None:
    """`numpy.asarray` drops a mask, and what that hid would pass for data."""
    if type(values) is not np.ndarray and hasattr(values, "mask") and np.ma.is_masked(values):
        raise ValueError(f"{name} must have none missing, got masked values; use .filled(value)")


def is_iterable(value: object) -> bool:
    return isinstance(value, Iterable) or hasattr(type(value), "__getitem__")


def is_one_shot(value: object) -> bool:
    """Whether it is an iterator of Python's own. Others may start again in `__iter__`."""
    return isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools")


def within(indices: Ints, size: int) -> bool:
    """Whether there are indices, and all lie in `range(size)`."""
    unsigned = indices.view(np.uint64)  # makes negative indices huge
    # On short arrays, argmax takes a fifth of the time of max.
    return unsigned.size > 0 and unsigned.item(unsigned.argmax()) < size


def index_array(name: str, values: Any, size: int = INT64_MAX) -> Ints:
    """A private int64 copy of `values`, which must be flat and lie in `range(size)`."""
    refuse_masked(name, values)
    try:
        array = np.asarray(values)
    except ValueError:  # lists of different lengths
        array = np.empty((0, 0))
    if array.ndim != 1:
        raise TypeError(f"{name} must be a flat sequence of integers, got {show(values)}")
    if not array.size:
        return np.empty(0, np.int64)
    if array.dtype.kind not in "iu":
        fix = "; for a mask, pass numpy.flatnonzero(mask)" if array.dtype.kind == "b" else ""
        raise TypeError(f"{name} must be int64 integers, got {array.dtype}: {show(values)}{fix}")
    low, high = int(array.min()), int(array.max())
    if low < 0:
        raise ValueError(f"{name} must not be negative, got {low}")
    if high >= size:
        raise ValueError(f"{name} must be below {size}, got {high}")
    return array.astype(np.int64)
