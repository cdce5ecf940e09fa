"""Stacking one column's values into an array, without changing any of them."""

import numbers
import struct
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.datasets.collate.records import native, unmasked
from unisample.parallel import LARGE, in_parallel
from unisample.trees import Array, ColumnError, ColumnOverflowError, ColumnTypeError, too_deep

NUMBERS = (int, float, complex, np.number, np.bool_)

_dtype_of = attrgetter("dtype")


class RaggedError(ColumnError):
    """Rows of different shapes cannot be stacked."""


def stack_arrays(values: Sequence[Array]) -> Array:
    """Stack arrays, or NumPy scalars, along a new first axis."""
    dtypes = set(map(_dtype_of, values))
    if len(dtypes) == 1:
        dtype = dtypes.pop()
        if values[0].nbytes * len(values) >= LARGE and len(set(map(np.shape, values))) == 1:
            return _stack_large(values, native(dtype))
        return _stack(values, native(dtype))
    kinds = {dtype.kind for dtype in dtypes}
    if len(kinds) == 1 and kinds <= set("USTMmO"):
        stacked = _stack(values, None)
        if kinds <= set("Mm"):  # a finer unit has a shorter range
            for value, row in zip(values, stacked, strict=True):
                if not np.array_equal(row.astype(value.dtype), value, equal_nan=True):
                    raise ColumnOverflowError(f"{value} does not fit {stacked.dtype}; use one unit")
        return stacked
    if not kinds <= set("biufcV"):
        names = " and ".join(sorted(map(str, dtypes)))
        raise ColumnTypeError(f"rows hold both {names}; give the column one type")
    if kinds <= set("biu") and np.result_type(*dtypes).kind == "f":
        return _checked(values)  # NumPy makes floats of uint64 beside a signed type
    # bfloat16 and the 8-bit floats would swallow the integers beside them.
    return stack_numbers([v.astype(np.float32) if _is_small_float(v) else v for v in values])


def _is_small_float(array: Array) -> bool:
    return array.dtype.itemsize <= 2 and array.dtype.char != "e" and "float" in array.dtype.name


def stack_integers(values: Sequence[int]) -> Array:
    """Stack Python ints."""
    try:
        return _packed(values, np.int64, "q")
    except struct.error:
        return _checked(values)


def stack_floats(values: Sequence[float]) -> Array:
    """Stack Python floats."""
    return _packed(values, np.float64, "d")


def _packed(values: Sequence[Any], dtype: type, code: str) -> Array:
    """`struct` takes less than two thirds of the time of `numpy.fromiter`."""
    array: Array = np.empty(len(values), dtype)
    struct.pack_into(f"={len(values)}{code}", array.data, 0, *values)
    return array


def stack_numbers(values: Sequence[Any]) -> Array:
    """Stack numbers, or nested lists or arrays of them, in a type that holds each exactly."""
    array = _stack(values, None)
    if array.ndim > 2:
        _refuse_masked(values, array.ndim - 2)
    kind = array.dtype.kind
    if kind in "biuV":
        return array
    # Only an integer of 2**53 or more can have been rounded on its way into a float.
    if kind in "fc" and (array.itemsize < 8 or not (np.abs(array) >= 2.0**53).any()):
        return array
    return _checked(values)


def _refuse_masked(values: Sequence[Any], levels: int) -> None:
    """NumPy drops the masks of arrays inside lists. The innermost lists hold only numbers."""
    for _ in range(levels):
        lists = [value for value in values if isinstance(value, (list, tuple))]
        values = list(chain.from_iterable(lists))
        if any(hasattr(kind, "mask") for kind in set(map(type, values))):
            for value in values:
                unmasked(value)


def join(arrays: Sequence[Array]) -> Array:
    """Concatenate arrays along their first axis."""
    if len(set(map(_dtype_of, arrays))) == 1:
        return np.concatenate(arrays, dtype=native(arrays[0].dtype))
    return stack_arrays([row for array in arrays for row in array])


def stack_columns(named: dict[Any, Any]) -> Array:
    """A table's numeric columns side by side, as one matrix."""
    for name, column in named.items():
        if not isinstance(column, np.ndarray) or column.dtype.kind not in "biufcV":
            raise ColumnTypeError(
                f"a table given as one column becomes a matrix, but its {name!r} is not numeric; "
                "drop that column, or pass the table's columns one by one"
            )
    if not named:
        raise ColumnError("the table has no columns")
    return np.ascontiguousarray(stack_arrays(list(named.values())).swapaxes(0, 1))


def _stack(values: Sequence[Any], dtype: Any) -> Array:
    try:
        return np.array(values, dtype, order="C")
    except ValueError as error:
        raise (too_deep() if "maximum number" in str(error) else _ragged(values)) from None


def _stack_large(values: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    stacked = np.empty((len(values), *values[0].shape), dtype)
    in_parallel(lambda part: np.stack(values[part], out=stacked[part]), len(values), stacked.nbytes)
    return stacked


def _ragged(values: Sequence[Any]) -> RaggedError:
    fix = "give the column a rule, such as batchify=Pad() or batchify='list'"
    try:
        first, other, *_ = dict.fromkeys(map(np.shape, values))
    except ValueError:
        return RaggedError(f"a row holds lists of different lengths; {fix}")
    return RaggedError(f"rows have shapes {first} and {other}, which do not stack; {fix}")


def _checked(values: Sequence[Any]) -> Array:
    """The slow way, a value at a time."""
    objects = _stack(values, object)
    items = [
        item.item() if isinstance(item, np.generic | np.ndarray) else item for item in objects.flat
    ]
    for item in items:
        if not isinstance(item, int | float | complex):
            raise mixed(next((n for n in items if isinstance(n, numbers.Number)), 0), item)
    whole = [item for item in items if isinstance(item, int)]
    if len(whole) == len(items):
        low, high = min(whole, default=0), max(whole, default=0)
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
                return np.array(items, dtype).reshape(objects.shape)
        raise ColumnOverflowError(
            f"no 64-bit integer type holds both {low} and {high}; store them as strings, "
            "or pass batchify='list'"
        )
    for item in whole:
        if item.bit_length() > 1023 or float(item) != item:
            raise ColumnOverflowError(
                f"the integer {show(item)} stands beside floats, and no float equals it; "
                "give the column one type"
            )
    exact = [float(item) if isinstance(item, int) else item for item in items]
    return np.array(exact).reshape(objects.shape)


def mixed(first: object, other: object) -> ColumnTypeError:
    missing = first is None or other is None
    fix = "fill in or drop the missing values" if missing else "give the column one type"
    return ColumnTypeError(
        f"rows hold both {show(first)} ({type(first).__name__}) and {show(other)} "
        f"({type(other).__name__}); {fix}"
    )
