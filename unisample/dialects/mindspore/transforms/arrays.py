"""Operators on arrays of any kind: labels, tokens and the like."""

import operator as comparisons
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from unisample.arguments import integer, show
from unisample.dialects.mindspore import dtype as types
from unisample.dialects.mindspore.transforms.operator import Operator, share
from unisample.trees import Array


def dtype_of(argument: str, value: Any) -> np.dtype[Any]:
    """NumPy's dtype for one of its own, of MindSpore's, torch's or JAX's, or for a name."""
    framework = type(value).__module__.partition(".")[0]
    name = str(value).removeprefix("torch.").lower()
    found: np.dtype[Any] | None
    try:
        found = np.dtype(name if framework in ("mindspore", "torch") else value)
    except TypeError:
        found = types.string if name == "string" else None
    if value is None or found is None or found.kind not in "biufUS":
        raise TypeError(
            f"{argument} must be a type of booleans, integers, floats or text that NumPy has, "
            f"such as dtype.float32, got {show(value)}"
        )
    return found


def _like(array: Array, argument: str, value: Any) -> Array:
    """A value in the array's type, to be put in it or compared with it."""
    given = np.asarray(value)
    if _is_text(given) != _is_text(array):
        raise TypeError(f"{argument} must be of the column's kind, {array.dtype}, got {value!r}")
    return given if _is_text(given) else given.astype(array.dtype)


def _is_text(array: Array) -> bool:
    return array.dtype.kind in "US"


def _scalar(argument: str, value: Any) -> Any:
    if not isinstance(value, str | bytes | int | float | np.generic):
        raise TypeError(f"{argument} must be a number or text, got {show(value)}")
    return value


class TypeCast(Operator):
    columnwise = True

    def __init__(self, data_type: Any) -> None:
        self.data_type = dtype_of("data_type", data_type)

    def apply(self, array: Array) -> Array:
        if _is_text(array) != (self.data_type.kind in "US"):
            raise TypeError(
                f"TypeCast does not convert between text and numbers, got {array.dtype} for "
                f"{self.data_type}; use a function of your own"
            )
        return array.astype(self.data_type, copy=False)

    def on_column(self, arrays: Sequence[Array] | Array) -> Array:
        return self.apply(np.asarray(arrays))


class OneHot(Operator):
    """The result has the labels' type, or float64 with smoothing. Axes of length 1 are dropped."""

    columnwise = True

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        self.num_classes = integer("num_classes", num_classes, 1)
        self.smoothing_rate = share("smoothing_rate", smoothing_rate)

    def apply(self, array: Array) -> Array:
        return self.on_column(array[None])[0, ...]

    def on_column(self, arrays: Sequence[Array] | Array) -> Array:
        labels, count = np.asarray(arrays), self.num_classes
        if labels.dtype.kind not in "iu":
            raise TypeError(f"OneHot takes integers, got {labels.dtype}; put a TypeCast before it")
        if len(wrong := labels[(labels < 0) | (labels >= count)]):
            raise ValueError(
                f"labels must be from 0 to num_classes - 1 = {count - 1}, got {wrong[0]}"
            )
        result = (labels[..., None] == np.arange(count)).astype(labels.dtype)
        if self.smoothing_rate:
            result = result * (1 - self.smoothing_rate) + self.smoothing_rate / count
        kept = [side for side in result.shape[1:] if side != 1]
        return np.reshape(result, (len(labels), *kept))


class Fill(Operator):
    def __init__(self, fill_value: Any) -> None:
        self.fill_value = _scalar("fill_value", fill_value)

    def apply(self, array: Array) -> Array:
        return np.full(array.shape, _like(array, "fill_value", self.fill_value))


class PadEnd(Operator):
    """Pads or cuts each axis at its end."""

    def __init__(self, pad_shape: Sequence[int | None], pad_value: Any = None) -> None:
        if not isinstance(pad_shape, list | tuple):
            raise TypeError(f"pad_shape must be a list of lengths, got {show(pad_shape)}")
        self.pad_shape = [None if n is None else integer("pad_shape", n, 1) for n in pad_shape]
        self.pad_value = None if pad_value is None else _scalar("pad_value", pad_value)

    def apply(self, array: Array) -> Array:
        if not array.ndim:
            return array
        if array.ndim != len(self.pad_shape):
            raise ValueError(
                f"pad_shape must have a length for each axis of {array.shape}, got {self.pad_shape}"
            )
        filler = np.zeros((), array.dtype)
        if self.pad_value is not None:
            filler = _like(array, "pad_value", self.pad_value)
        shape = [new or old for new, old in zip(self.pad_shape, array.shape, strict=True)]
        result = np.full(shape, filler, np.result_type(array, filler))
        kept = tuple(slice(min(sides)) for sides in zip(shape, array.shape, strict=True))
        result[kept] = array[kept]
        return result


class Slice(Operator):
    """One choice for each axis. Unlike NumPy's indexing, an integer keeps its axis."""

    def __init__(self, *slices: Any) -> None:
        self.slices = [self._choice(one) for one in slices]

    @staticmethod
    def _choice(given: Any) -> slice | list[int]:
        if given is None or given is Ellipsis or given is True:
            return slice(None)
        if isinstance(given, slice):
            return given
        places = given if isinstance(given, list) else [given]
        return [integer("slices", place, -(2**63)) for place in places]

    def apply(self, array: Array) -> Array:
        if len(self.slices) > array.ndim:
            raise ValueError(
                f"Slice has {len(self.slices)} choices, more than the axes of {array.shape}"
            )
        for axis, choice in enumerate(self.slices):
            array = array[(slice(None),) * axis + (choice,)]
        return array


class Concatenate(Operator):
    """Joins flat arrays: `prepend`, each input column, and `append`."""

    several = True

    def __init__(self, axis: int = 0, prepend: Any = None, append: Any = None) -> None:
        self.axis = integer("axis", axis, -1, 0)
        self.prepend = [] if prepend is None else [np.array(prepend)]
        self.append = [] if append is None else [np.array(append)]

    def apply(self, *arrays: Array) -> Array:
        parts = [*self.prepend, *arrays, *self.append]
        kinds = {part.dtype.kind if _is_text(part) else part.dtype for part in parts}
        if len(kinds) > 1 or any(part.ndim != 1 for part in parts):
            found = ", ".join(f"{part.dtype}{list(part.shape)}" for part in parts)
            raise ValueError(f"Concatenate takes flat arrays of one type, got {found}")
        return np.concatenate(parts)


class Duplicate(Operator):
    def apply(self, array: Array) -> tuple[Array, Array]:
        return array, array.copy()


class Relational(IntEnum):
    EQ = 0
    NE = 1
    GT = 2
    GE = 3
    LT = 4
    LE = 5


class Mask(Operator):
    """Compares each value with `constant`, which is first cast to their type."""

    def __init__(self, operator: Relational, constant: Any, dtype: Any = types.bool_) -> None:
        self.operator, self.constant = Relational(operator), _scalar("constant", constant)
        self.dtype = dtype_of("dtype", dtype)

    def apply(self, array: Array) -> Array:
        compare = getattr(comparisons, self.operator.name.lower())
        return np.asarray(compare(array, _like(array, "constant", self.constant)), self.dtype)


class Unique(Operator):
    """The distinct values as they first appear, each value's place among them, and their counts."""

    def apply(self, array: Array) -> tuple[Array, Array, Array]:
        values, firsts, places, counts = np.unique(array.ravel(), True, True, True)
        order = firsts.argsort()
        return (
            values[order],
            order.argsort()[places].astype(np.int32),
            counts[order].astype(np.int32),
        )
