"""Sorting, searching and counting."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unisample.dialects.torch.tensors import ties
from unisample.dialects.torch.tensors.core import Tensor, fresh, laid_out
from unisample.dialects.torch.tensors.dtypes import (
    FLOAT32,
    FLOAT64,
    INT64,
    common_type,
    working_type,
)
from unisample.dialects.torch.tensors.methods import method
from unisample.dialects.torch.tensors.operands import array_of, axis_of, converted, operand_of
from unisample.dialects.torch.tensors.reductions import Found
from unisample.trees import Array

_RADIX_FROM = 2**15  # torch sorts a line of so many integers upwards by radix, which is stable


def _order(array: Array, axis: int, descending: bool) -> Array:
    """The indices that sort each line, with equal values kept in their order."""
    keys = converted(array, working_type(array.dtype))
    if not descending:
        return keys.argsort(axis, kind="stable").astype(INT64, copy=False)
    backwards = np.flip(keys, axis).argsort(axis, kind="stable")
    return np.asarray(array.shape[axis] - 1 - np.flip(backwards, axis), INT64)


def _reorder(
    order: Array,
    array: Array,
    axis: int,
    pick: Callable[[list[int]], list[int]],
    count: int,
    every: bool = False,
) -> None:
    """Let `pick` order each line that has a tie among its first `count` values, or `every` line."""
    values = np.moveaxis(np.take_along_axis(array, order, axis), axis, -1)
    before, after = values[..., :-1], values[..., 1:]
    rises = (before != after) & ~(np.isnan(before) & np.isnan(after))
    lines = np.moveaxis(order, axis, -1)
    for place in map(tuple, np.argwhere(~rises[..., :count].all(-1) | every)):
        rank = np.zeros(array.shape[axis], INT64)
        rank[lines[place][1:]] = rises[place].cumsum()
        lines[place][:count] = pick(rank.tolist())


def _found(array: Array, places: Array, axis: int, shape: Any = None) -> Found:
    parts = np.take_along_axis(array, places, axis), places
    return Found(
        *[laid_out(part if shape is None else part.reshape(shape), array) for part in parts]
    )


@method
def sort(input: Any, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Found:
    given = array_of(input)
    array, axis = np.atleast_1d(given), axis_of(dim, given.ndim)
    order, length = _order(array, axis, descending), array.shape[axis]
    whole_line = array.ndim == 1 and array.dtype.kind in "iu"
    by_radix = whole_line and not descending and length >= _RADIX_FROM
    if not (stable or by_radix or length <= ties.STABLE_UP_TO):
        _reorder(order, array, axis, ties.sort, length)
    return _found(array, order, axis, given.shape)


@method
def argsort(input: Any, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Tensor:
    return sort(input, dim, descending, stable=stable).indices


@method
def topk(input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Found:
    array = array_of(input)
    axis = axis_of(dim, array.ndim)
    if not 0 <= k <= array.shape[axis]:
        raise RuntimeError(f"k must be from 0 to {array.shape[axis]}, got {k}")
    order, count = _order(array, axis, largest), int(k)
    if count:
        _reorder(order, array, axis, lambda rank: ties.top(rank, count, sorted), count, not sorted)
    return _found(array, order.take(np.arange(count), axis), axis)


@method
def median(input: Any, dim: Any = None, keepdim: bool = False) -> Any:
    """Of an even count, the lower of the two in the middle."""
    if dim is None:
        return median(array_of(input).ravel(), 0).values
    array = array_of(input)
    axis = axis_of(dim, array.ndim)
    middle = _order(array, axis, False).take([(array.shape[axis] - 1) // 2], axis)
    missing = np.isnan(array)
    places = np.where(missing.any(axis, keepdims=True), missing.argmax(axis, keepdims=True), middle)
    return _found(array, places, axis, None if keepdim else places.squeeze(axis).shape)


@method
def unique(
    input: Any,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    array = array_of(input)
    if not (return_inverse or return_counts):
        return fresh(np.unique(array, axis=dim, equal_nan=False))
    values, inverse, counts = np.unique(array, False, True, True, dim, equal_nan=False)
    inverse = inverse.reshape(array.shape if dim is None else -1)
    wanted = [values] + [inverse] * return_inverse + [counts] * return_counts
    return tuple(map(fresh, wanted))


@method
def bincount(input: Any, weights: Any = None, minlength: int = 0) -> Tensor:
    if weights is None:
        return fresh(np.bincount(array_of(input), minlength=minlength).astype(INT64, copy=False))
    shares = array_of(weights)
    sums = np.bincount(array_of(input), shares, minlength)
    return fresh(sums.astype(FLOAT32 if shares.dtype == FLOAT32 else FLOAT64))


def searchsorted(
    sorted_sequence: Any, input: Any, *, right: bool = False, side: Any = None
) -> Tensor:
    edges, values = array_of(sorted_sequence), operand_of(input)
    if edges.ndim != 1:
        raise ValueError(f"sorted_sequence must have one axis, got shape {edges.shape}")
    kind = common_type(edges, values)
    side = side or ("right" if right else "left")
    return fresh(converted(edges, kind).searchsorted(converted(values, kind), side).astype(INT64))


def bucketize(input: Any, boundaries: Any, *, right: bool = False) -> Tensor:
    return searchsorted(boundaries, input, right=right)


def isin(elements: Any, test_elements: Any, *, invert: bool = False) -> Tensor:
    values, tests = operand_of(elements), operand_of(test_elements)
    kind = common_type(values, tests)
    return fresh(np.isin(converted(values, kind), converted(tests, kind), invert=invert))
