"""Joining, splitting, repeating and turning tensors."""

import functools
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import index
from typing import Any

import numpy as np

from unisample.arguments import choice, integer, show
from unisample.dialects.torch.tensors.core import ShapeError, Tensor, copied, fresh, wrap
from unisample.dialects.torch.tensors.dtypes import promoted
from unisample.dialects.torch.tensors.methods import check_store, method, named, numpy_keywords
from unisample.dialects.torch.tensors.operands import (
    array_of,
    axes_of,
    axis_of,
    fitting,
    operand_of,
    shape_of,
)
from unisample.dialects.torch.tensors.shapes import along
from unisample.trees import Array


def _arrays(tensors: Sequence[Any]) -> tuple[list[Array], Any]:
    """The tensors' arrays, and their common type."""
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"tensors must be a list or a tuple of tensors, got {show(tensors)}")
    if not tensors:
        raise ShapeError("tensors must hold at least one tensor, got none")
    arrays = [one._array if type(one) is Tensor else array_of(one) for one in tensors]
    return arrays, functools.reduce(promoted, {array.dtype for array in arrays})


def _unlike(arrays: list[Array], rule: str) -> ShapeError:
    shapes = list(dict.fromkeys(array.shape for array in arrays))
    return ShapeError(f"tensors must have {rule}, got the shapes {show(shapes)}")


def _delivered(result: Array, out: Tensor | None) -> Tensor:
    if out is None:
        return fresh(result)
    check_store(result.dtype, result.shape, target := array_of(out))
    target[...] = result
    return out


@numpy_keywords
def stack(tensors: Sequence[Any], dim: int = 0, *, out: Any = None) -> Tensor:
    arrays, kind = _arrays(tensors)
    axis = axis_of(dim, arrays[0].ndim + 1)
    try:
        stacked = np.array(arrays, kind, order="C")
    except ValueError:
        raise _unlike(arrays, "one shape") from None
    return _delivered(np.moveaxis(stacked, 0, axis) if axis else stacked, out)


@numpy_keywords
def cat(tensors: Sequence[Any], dim: int = 0, *, out: Any = None) -> Tensor:
    arrays, kind = _arrays(tensors)
    arrays = [array for array in arrays if array.shape != (0,)]  # as in torch, these fit any shape
    if not arrays:
        return _delivered(np.empty(0, kind), out)
    axis = axis_of(dim, arrays[0].ndim)
    try:
        joined = np.concatenate(arrays, axis, dtype=kind, casting="unsafe")
    except ValueError:
        raise _unlike(arrays, f"an axis {axis}, and one size along every other") from None
    return _delivered(joined, out)


def hstack(tensors: Sequence[Any]) -> Tensor:
    arrays = list(map(np.atleast_1d, _arrays(tensors)[0]))
    return cat(arrays, int(arrays[0].ndim > 1))


def vstack(tensors: Sequence[Any]) -> Tensor:
    return cat(list(map(np.atleast_2d, _arrays(tensors)[0])))


def dstack(tensors: Sequence[Any]) -> Tensor:
    return cat(list(map(np.atleast_3d, _arrays(tensors)[0])), 2)


def column_stack(tensors: Sequence[Any]) -> Tensor:
    return cat([one if one.ndim > 1 else one.reshape(-1, 1) for one in _arrays(tensors)[0]], 1)


def pad_sequence(
    sequences: Any,
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """`torch.nn.utils.rnn.pad_sequence`."""
    left = choice("padding_side", padding_side, ("left", "right")) == "left"
    arrays = _arrays(list(sequences))[0]
    longest, first = max(map(len, arrays)), arrays[0]
    sizes = (len(arrays), longest) if batch_first else (longest, len(arrays))
    padded = np.full((*sizes, *first.shape[1:]), fitting(padding_value, first.dtype))
    for row, array in zip(padded if batch_first else padded.swapaxes(0, 1), arrays, strict=True):
        try:
            row[slice(longest - len(array), None) if left else slice(len(array))] = array
        except ValueError:
            raise _unlike(arrays, "one size along every axis but the first") from None
    return wrap(padded)


def _pieces(array: Array, axis: int, cuts: Any) -> tuple[Tensor, ...]:
    return tuple([wrap(along(array, axis, slice(*ends))) for ends in pairwise(cuts)])


@numpy_keywords
def split(tensor: Any, split_size_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    array, sizes = array_of(tensor), split_size_or_sections
    length = array.shape[axis := axis_of(dim, array.ndim)]
    if not isinstance(sizes, list | tuple):
        step = integer("split_size", sizes, 1 if length else 0)
        return _pieces(array, axis, [*range(0, length or 1, step or 1), length])
    cuts = list(accumulate(map(index, sizes), initial=0))
    if cuts[-1] != length or cuts != sorted(cuts):
        raise ShapeError(f"the sizes must add up to the axis's {length}, got {show(sizes)}")
    return _pieces(array, axis, cuts)


def _split_method(input: Tensor, split_size: Any, dim: int = 0) -> tuple[Tensor, ...]:
    return split(input, split_size, dim)


method(named("split", _split_method))


@method
def chunk(input: Any, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    length, count = array_of(input).shape[dim], integer("chunks", chunks, 1)
    return split(input, -(-length // count) if length else [0] * count, dim)


@method
def tensor_split(input: Any, indices_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    where = indices_or_sections
    where = where.tolist() if hasattr(where, "tolist") else where
    return tuple(map(wrap, np.array_split(array_of(input), where, dim)))


@method
def unbind(input: Any, dim: int = 0) -> tuple[Tensor, ...]:
    return tuple(wrap(np.moveaxis(array_of(input), dim, 0)))


@method
def tile(input: Any, *counts: Any, dims: Any = None) -> Tensor:
    return fresh(np.tile(array_of(input), shape_of(counts if dims is None else dims)))


@method
def repeat(input: Tensor, *counts: Any, repeats: Any = None) -> Tensor:
    counts = shape_of(counts if repeats is None else repeats)
    if len(counts) < input.ndim:
        raise ShapeError(f"repeat needs a count for each of {input.ndim} axes, got {counts}")
    return tile(input, counts)


@method
def repeat_interleave(input: Any, repeats: Any = None, dim: int | None = None) -> Tensor:
    array = array_of(input)
    if repeats is None:
        return fresh(np.arange(len(array), dtype=array.dtype).repeat(array))
    return fresh(array.repeat(operand_of(repeats), dim))


@method
def flip(input: Any, *axes: Any, dims: Any = None) -> Tensor:
    array = array_of(input)
    chosen = axes_of(shape_of(axes) if dims is None else dims, array.ndim)
    return wrap(copied(np.flip(array, chosen)))


@method
def fliplr(input: Any) -> Tensor:
    return flip(input, 1)


@method
def flipud(input: Any) -> Tensor:
    return flip(input, 0)


@method
def rot90(input: Any, k: int = 1, dims: Any = (0, 1)) -> Tensor:
    return wrap(copied(np.rot90(array_of(input), index(k), dims)))


@method
def roll(input: Any, shifts: Any, dims: Any = None) -> Tensor:
    return fresh(np.roll(array_of(input), shape_of([shifts]), dims))


concat = concatenate = cat
