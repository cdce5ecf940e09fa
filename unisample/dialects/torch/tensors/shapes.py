"""A tensor's shape, and other views of its memory."""

import functools
import math
from operator import index
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from unisample.dialects.torch.tensors.core import ShapeError, Tensor, fresh, wrap
from unisample.dialects.torch.tensors.dtypes import numpy_type
from unisample.dialects.torch.tensors.methods import add_members, method, named
from unisample.dialects.torch.tensors.operands import array_of, axes_of, axis_of, shape_of
from unisample.trees import Array


@method
def size(input: Tensor, dim: int | None = None) -> Any:
    return input.shape if dim is None else input._array.shape[dim]


@method
def dim(input: Tensor) -> int:
    return input._array.ndim


@method
def numel(input: Any) -> int:
    return array_of(input).size


@method
def element_size(input: Tensor) -> int:
    return input._array.itemsize


@method
def is_contiguous(input: Tensor) -> bool:
    return input._array.flags.c_contiguous


@method
def contiguous(input: Tensor) -> Tensor:
    return input if input._array.flags.c_contiguous else fresh(input._array)


@method
def reshape(input: Any, *sizes: Any, shape: Any = None) -> Tensor:
    array, wanted = array_of(input), shape_of(sizes if shape is None else shape)
    try:
        return wrap(array.reshape(wanted))
    except ValueError:
        raise ShapeError(
            f"the shape {wanted} does not fit a tensor of shape {array.shape}"
        ) from None


@method
def view(input: Tensor, *sizes: Any, size: Any = None, dtype: Any = None) -> Tensor:
    array = input._array
    if dtype is not None or (sizes and type(sizes[0]).__name__ == "dtype"):
        return wrap(array.view(numpy_type(sizes[0] if dtype is None else dtype)))
    viewed = reshape(input, *sizes, shape=size)
    if not (array.flags.c_contiguous or np.may_share_memory(viewed._array, array)):
        raise ShapeError(
            f"this tensor's layout has no view of shape {viewed._array.shape}; use reshape"
        )
    return viewed


@method
def view_as(input: Tensor, other: Any) -> Tensor:
    return view(input, array_of(other).shape)


@method
def reshape_as(input: Tensor, other: Any) -> Tensor:
    return reshape(input, array_of(other).shape)


@method
def flatten(input: Any, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    array = array_of(input)
    start, stop = axis_of(start_dim, array.ndim), axis_of(end_dim, array.ndim) + 1
    if start >= stop:
        raise ShapeError(f"start_dim must not lie after end_dim, got {start_dim} and {end_dim}")
    shape = array.shape
    return wrap(array.reshape(*shape[:start], math.prod(shape[start:stop]), *shape[stop:]))


@method
def ravel(input: Any) -> Tensor:
    return wrap(array_of(input).ravel())


@method
def resize_(input: Tensor, *sizes: Any) -> Tensor:
    """The first values in memory, in another shape. Those past the old end are zeros."""
    shape, array = shape_of(sizes), input._array
    if shape != array.shape:
        if not array.flags.c_contiguous:
            raise ShapeError("resize_ needs a tensor that lies row by row; call contiguous() first")
        values, count = array.reshape(-1), math.prod(shape)
        if count > len(values):
            values = np.pad(values, (0, count - len(values)))
        input._array = values[:count].reshape(shape)
    return input


def _also_in_place(function: Any) -> Any:
    """`method`, and the method with a final underscore, by which a tensor becomes that view."""
    function = method(function)

    @functools.wraps(function)
    def in_place(input: Tensor, *args: Any, **options: Any) -> Tensor:
        input._array = function(input, *args, **options)._array
        return input

    method(named(f"{function.__name__}_", in_place))
    return function


@_also_in_place
def squeeze(input: Any, dim: Any = None, *more: int) -> Tensor:
    array = array_of(input)
    if dim is None:
        return wrap(array.squeeze())
    axes = axes_of((dim, *more) if more else dim, array.ndim)
    return wrap(array.squeeze(tuple([axis for axis in axes if array.shape[axis] == 1])))


@_also_in_place
def unsqueeze(input: Any, dim: int) -> Tensor:
    array = array_of(input)
    return wrap(array[(slice(None),) * axis_of(dim, array.ndim + 1) + (None, ...)])


@_also_in_place
def transpose(input: Any, dim0: int, dim1: int) -> Tensor:
    array = array_of(input)
    axes = axes_of((dim0, dim1), array.ndim)
    return wrap(array.swapaxes(*axes) if axes else array)


@_also_in_place
def t(input: Any) -> Tensor:
    array = array_of(input)
    if array.ndim > 2:
        raise ShapeError(f"t() takes at most two axes, got shape {array.shape}; use permute")
    return wrap(array.T)


@method
def permute(input: Any, *order: Any, dims: Any = None) -> Tensor:
    return wrap(array_of(input).transpose(shape_of(order if dims is None else dims)))


@method
def movedim(input: Any, source: Any, destination: Any) -> Tensor:
    return wrap(np.moveaxis(array_of(input), source, destination))


@method
def expand(input: Any, *sizes: Any, size: Any = None) -> Tensor:
    array, wanted = array_of(input), shape_of(sizes if size is None else size)
    added = len(wanted) - array.ndim
    shape = [
        array.shape[axis - added] if length == -1 and axis >= added >= 0 else length
        for axis, length in enumerate(wanted)
    ]
    try:
        return wrap(as_strided(array, shape, np.broadcast_to(array, shape).strides))
    except ValueError:
        raise ShapeError(f"a tensor of shape {array.shape} cannot expand to {wanted}") from None


@method
def expand_as(input: Tensor, other: Any) -> Tensor:
    return expand(input, array_of(other).shape)


def along(array: Array, axis: int, place: Any) -> Array:
    """The view at an index or a slice of one axis."""
    return array[(slice(None),) * axis + (place, ...)]


@method
def select(input: Any, dim: int, index: int) -> Tensor:
    array = array_of(input)
    return wrap(along(array, axis_of(dim, array.ndim), int(index)))


@method
def narrow(input: Any, dim: int, start: int, length: int) -> Tensor:
    array = array_of(input)
    axis = axis_of(dim, array.ndim)
    first = index(start) + (array.shape[axis] if start < 0 else 0)
    if not 0 <= first <= first + length <= array.shape[axis]:
        raise ShapeError(
            f"start and length must lie within the axis's {array.shape[axis]} elements, got "
            f"{start} and {length}"
        )
    return wrap(along(array, axis, slice(first, first + length)))


@method
def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    axis, array = axis_of(dimension, input.ndim), input._array
    windows = sliding_window_view(array, size, axis, writeable=array.flags.writeable)
    return wrap(along(windows, axis, slice(None, None, step)))


def meshgrid(*tensors: Any, indexing: Any = None) -> tuple[Tensor, ...]:
    lines = tensors[0] if isinstance(tensors[0], list | tuple) else tensors
    grids = np.meshgrid(*map(array_of, lines), indexing=indexing or "ij", sparse=True, copy=False)
    shape = np.broadcast_shapes(*[grid.shape for grid in grids])
    return tuple([expand(grid, shape) for grid in grids])


moveaxis, swapaxes, broadcast_to = movedim, transpose, expand
add_members(
    nelement=numel,
    ndimension=dim,
    moveaxis=movedim,
    swapaxes=transpose,
    broadcast_to=expand,
    T=property(lambda self: wrap(self._array.T)),
    mT=property(lambda self: transpose(self, -2, -1)),
)
