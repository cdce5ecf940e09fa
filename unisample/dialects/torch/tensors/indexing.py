"""Reading and writing some of a tensor's elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unisample.dialects.torch.tensors.core import (
    ShapeError,
    Tensor,
    copied,
    fresh,
    is_tensor_class,
    laid_out,
    wrap,
)
from unisample.dialects.torch.tensors.dtypes import BOOL, INT64, common_type
from unisample.dialects.torch.tensors.methods import add_members, method, with_in_place
from unisample.dialects.torch.tensors.operands import (
    array_of,
    axis_of,
    converted,
    fitting,
    from_data,
    operand_of,
)
from unisample.trees import Array

_SHORT = 32  # torch reads a shorter list that holds more than numbers as a tuple of indices


def _located(array: Array, key: Any) -> tuple[Array, Any]:
    """The view that a key's integers and slices give, and what its arrays then pick from that.

    NumPy would count an integer among the arrays, which can put the axes in another order.
    """
    if not isinstance(key, tuple):
        key = key if _is_several(key) else (key,)
    parts = list(map(_part, key))
    if not any(part is ... for part in parts):
        parts.append(...)  # so that one element is a view too
    if np.ndarray not in map(type, parts):
        return array[tuple(parts)], None
    viewing: list[Any] = []
    picking: list[Any] = []
    for part in parts:
        if type(part) is np.ndarray:
            viewing += [slice(None)] * (part.ndim if part.dtype == BOOL else 1)
            picking.append(part)
        else:
            viewing.append(part)
            if type(part) is not int:
                picking.append(part if part is ... else slice(None))
    if len(viewing) - viewing.count(None) > array.ndim:  # an ellipsis for no axes parts no arrays
        picking = [part for part in picking if part is not ...]
    return array[tuple(viewing)], tuple(picking)


def _is_several(key: Any) -> bool:
    if type(key) is not list or len(key) >= _SHORT:
        return False
    return any(
        item is None or item is ... or isinstance(item, Tensor | Sequence | np.ndarray | slice)
        for item in key
    )


def _part(part: Any) -> Any:
    kind = type(part)
    if kind is int or part is None or part is ...:
        return part
    if kind is slice:
        if part.step is not None and part.step <= 0:
            raise ValueError(f"a slice's step must be positive, got {part.step}; use flip")
        return part
    if isinstance(part, np.ndarray) or is_tensor_class(kind):
        array = array_of(part)
    else:
        array = from_data(part)
        array = array if array.size else array.astype(INT64)
    if array.dtype.kind not in "biu":
        raise IndexError(f"indices must be integers or booleans, got {array.dtype}; use .long()")
    if array.dtype == np.uint8 and not isinstance(part, np.generic):  # an old form of mask
        return array.astype(BOOL)
    return array if array.ndim or array.dtype == BOOL else int(array)


def _read(self: Tensor, key: Any) -> Tensor:
    if type(key) is int or (type(key) is slice and key.step is None):
        return wrap(self._array[key, ...])
    view, picks = _located(self._array, key)
    return wrap(view) if picks is None else fresh(view[picks])


def _write(self: Tensor, key: Any, value: Any) -> None:
    plain = type(key) is int or (type(key) is slice and key.step is None)
    view, picks = (self._array, (key, ...)) if plain else _located(self._array, key)
    _store(view, ... if picks is None else picks, value)


def _store(array: Array, key: Any, value: Any) -> None:
    values = value._array if type(value) is Tensor else fitting(value, array.dtype)
    try:
        array[key] = values
    except ValueError as error:
        raise ShapeError(str(error)) from None


add_members(
    __getitem__=_read,
    __setitem__=_write,
    __contains__=lambda self, element: bool((self == element).any()),
    __reversed__=lambda self: self.flip(0),
)


@method
def fill_(input: Tensor, value: Any) -> Tensor:
    _store(input._array, ..., value)
    return input


@method
def zero_(input: Tensor) -> Tensor:
    return fill_(input, 0)


@method
def copy_(input: Tensor, src: Any, non_blocking: bool = False) -> Tensor:
    return fill_(input, src)


@method
def fill_diagonal_(input: Tensor, fill_value: Any) -> Tensor:
    np.fill_diagonal(input._array, operand_of(fill_value))
    return input


def _mask(mask: Any) -> Array:
    array = array_of(mask)
    if array.dtype != BOOL:
        raise RuntimeError(f"a mask must hold booleans, got {array.dtype}; convert it with .bool()")
    return array


@with_in_place
def masked_fill(input: Any, mask: Any, value: Any) -> Tensor:
    array = array_of(input)
    return fresh(np.where(_mask(mask), fitting(value, array.dtype), array))


@method
def masked_select(input: Any, mask: Any) -> Tensor:
    array, chosen = np.broadcast_arrays(array_of(input), _mask(mask))
    return fresh(array[chosen])


@method
def nonzero(input: Any, *, as_tuple: bool = False) -> Any:
    array = array_of(input)
    return tuple(map(fresh, np.atleast_1d(array).nonzero())) if as_tuple else argwhere(array)


@method
def argwhere(input: Any) -> Tensor:
    return fresh(np.argwhere(array_of(input)))


def where(condition: Any, input: Any = None, other: Any = None) -> Any:
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    first, second = operand_of(input), operand_of(other)
    kind = common_type(first, second)
    operands = array_of(condition), converted(first, kind), converted(second, kind)
    return laid_out(np.where(*operands), *operands)


add_members(where=lambda input, condition, other: where(condition, input, other))


def _places(index: Any) -> Array:
    """Indices that torch does not count from the end."""
    places = array_of(index)
    if places.size and places.min() < 0:
        raise IndexError(f"index must not be negative, got {places.min()}")
    return places


@method
def index_select(input: Any, dim: int, index: Any) -> Tensor:
    return fresh(array_of(input).take(_places(index).reshape(-1), dim))


@method
def take(input: Any, index: Any) -> Tensor:
    return fresh(array_of(input).take(array_of(index)))


@with_in_place
def index_fill(input: Any, dim: int, index: Any, value: Any) -> Tensor:
    array = copied(array_of(input))
    _store(array, _slices_key(array, dim, array_of(index)), value)
    return wrap(array)


@with_in_place
def index_copy(input: Any, dim: int, index: Any, source: Any) -> Tensor:
    return index_fill(input, dim, _places(index), array_of(source))


@with_in_place
def index_add(input: Any, dim: int, index: Any, source: Any) -> Tensor:
    array = copied(array_of(input))
    np.add.at(array, _slices_key(array, dim, _places(index)), array_of(source))
    return wrap(array)


def _slices_key(array: Array, dim: int, places: Array) -> tuple[Any, ...]:
    return (slice(None),) * axis_of(dim, array.ndim) + (places,)


def _elementwise_key(array: Array, dim: int, index: Any) -> tuple[Array, ...]:
    """Each element's own place, but along `dim` the one that `index` holds."""
    places = _places(index)
    if places.ndim != array.ndim:
        raise ShapeError(
            f"index must have the tensor's {array.ndim} axes, got shape {places.shape}"
        )
    key: list[Array] = list(np.indices(places.shape, sparse=True))
    key[axis_of(dim, array.ndim)] = places
    return tuple(key)


def _corner(src: Any, index: Any) -> Array:
    """A source may be larger than its index."""
    return array_of(src)[tuple(map(slice, array_of(index).shape))]


@method
def gather(input: Any, dim: int, index: Any) -> Tensor:
    array = array_of(input)
    return fresh(array[_elementwise_key(array, dim, index)])


@with_in_place
def scatter(input: Any, dim: int, index: Any, src: Any = None, *, value: Any = None) -> Tensor:
    array, values = copied(array_of(input)), operand_of(value if src is None else src)
    values = _corner(values, index) if np.ndim(values) else values
    _store(array, _elementwise_key(array, dim, index), values)
    return fresh(array)


@with_in_place
def scatter_add(input: Any, dim: int, index: Any, src: Any) -> Tensor:
    array = copied(array_of(input))
    np.add.at(array, _elementwise_key(array, dim, index), _corner(src, index))
    return wrap(array)
