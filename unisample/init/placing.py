"""From a distribution to a tensor: a new one on some backend, or one that exists."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypedDict, TypeVar, get_args

import numpy as np

from unisample import backends
from unisample.arguments import choice, integer, seed_of, show
from unisample.init.distributions import Distribution, Shape
from unisample.init.dtypes import DType, dtype_of
from unisample.init.seeds import key_for, seed_from
from unisample.trees import Array

WeightLayout = Literal["torch", "mindspore", "jax", "flax"]
ShapeLike = int | Sequence[int]
T = TypeVar("T")

_LAYOUTS = get_args(WeightLayout)
_ALIGN = 64  # JAX takes over a buffer that is aligned like this, and copies any other


class TensorOptions(TypedDict, total=False):
    dtype: Any
    """float32 by default. A name, or any of the frameworks' own."""
    backend: str | backends.Backend
    device: Any


class RandomOptions(TypedDict, total=False):
    seed: int | None
    """With none, each call draws a new stream."""
    layout: WeightLayout
    """"torch" is (out, in, *kernel); "jax" is (*kernel, in, out), with the same values."""


class Options(TensorOptions, RandomOptions, total=False):
    pass


class InPlaceOptions(RandomOptions, total=False):
    generator: Any
    """A torch Generator to take the seed from."""


def make(
    distribution: Distribution,
    shape: ShapeLike,
    *,
    seed: int | None = None,
    layout: WeightLayout = "torch",
    dtype: Any = None,
    backend: str | backends.Backend = "numpy",
    device: Any = None,
) -> Any:
    found, kind, sizes = backends.find(backend), dtype_of(dtype), _shape_of(shape)
    converter = found.converter(device)
    if isinstance(found, backends.Framework):
        found.check_exact(kind)
    array = _empty(sizes, kind)
    _fill(distribution, array, seed, layout)
    return next(converter.stream(iter([array])))


def fill(
    distribution: Distribution,
    tensor: T,
    *,
    seed: int | None = None,
    layout: WeightLayout | None = None,
    generator: Any = None,
) -> T:
    if generator is not None:
        if seed is not None:
            raise ValueError("seed and generator both decide the values; pass one of them")
        seed = seed_from(generator)
    if isinstance(tensor, np.ndarray):
        _fill(distribution, _without_overlap(np.asarray(tensor)), seed, layout or "torch")
        return tensor
    framework, editing = backends.adapter_for(type(tensor)), None
    if framework is not None and getattr(tensor, "is_meta", False):  # it holds no values
        return tensor
    if framework is not None and hasattr(tensor, "shape") and hasattr(tensor, "dtype"):
        editing = framework.editing(tensor, dtype_of(tensor.dtype))
    if framework is None or editing is None:
        raise TypeError(
            "tensor must be a NumPy array, a torch or MindSpore tensor or a Flax NNX variable, got "
            f"{show(tensor)}. For a shape, or for a JAX array, which cannot change, use the "
            "function without the final _"
        )
    with editing as array:
        if layout is None and framework.name == "jax" and array.ndim > 1:
            raise TypeError(
                f"a Flax variable of shape {array.shape} needs layout=: pass 'jax' for a kernel, "
                "whose outputs come last, or 'torch' for an embedding or any other parameter that "
                "has the same shape in torch"
            )
        _fill(distribution, _without_overlap(array), seed, layout or "torch")
    return tensor


def _fill(distribution: Distribution, array: Array, seed: int | None, layout: WeightLayout) -> None:
    seed = None if seed is None else seed_of(seed)
    outputs_last = choice("layout", layout, _LAYOUTS) in ("jax", "flax")
    if outputs_last and array.ndim > 1:
        array = np.moveaxis(array, (-1, -2), (0, 1))
    write = distribution(array.shape, dtype_of(array.dtype))
    if array.size:
        write(array, partial(key_for, seed, array.shape))


def _without_overlap(array: Array) -> Array:
    axes = zip(array.shape, array.strides, strict=True)
    if not array.flags.c_contiguous and any(size > 1 and not stride for size, stride in axes):
        raise ValueError("tensor is broadcast, so its elements share memory; fill a copy of it")
    return array


def _shape_of(shape: Any) -> Shape:
    sizes = shape if isinstance(shape, Sequence) or np.ndim(shape) == 1 else (shape,)
    return tuple([integer("each size in shape", size) for size in sizes])


def _empty(shape: Shape, dtype: DType) -> Array:
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes < 1 << 16:
        return np.empty(shape, dtype)
    memory = np.empty(nbytes + _ALIGN, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _ALIGN)
