"""Random tensors. Each takes the words from its generator that torch's CPU generator would."""

import math
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.dialects.rng.torch_draws import NORMAL_BLOCK, Draws
from unisample.dialects.torch.functions import functions_of
from unisample.dialects.torch.generators import default_of, draws_of
from unisample.dialects.torch.tensors.arithmetic import add, mul
from unisample.dialects.torch.tensors.core import Tensor, fresh, wrap
from unisample.dialects.torch.tensors.creation import blank_like, new_type
from unisample.dialects.torch.tensors.dtypes import (
    FLOAT32,
    FLOAT64,
    FLOATING,
    INT64,
    NumPyType,
    category,
)
from unisample.dialects.torch.tensors.framework import FRAMEWORK
from unisample.dialects.torch.tensors.methods import method
from unisample.dialects.torch.tensors.operands import array_of, converted, operand_of, shape_of
from unisample.trees import Array

_FUNCTIONS = functions_of(FRAMEWORK)
_FEW = NORMAL_BLOCK - 1


def _draws(generator: Any) -> Draws:
    return draws_of(generator, "numpy")


def _floats(kind: NumPyType) -> NumPyType:
    if category(kind) != FLOATING:
        raise RuntimeError(f"these draws need a float type, got {kind}; for integers, use randint")
    return kind


def _fill(tensor: Tensor, values: Array) -> Tensor:
    """torch writes its draws in the order of the tensor's memory."""
    array = tensor._array
    if not array.flags.c_contiguous:
        array = array.transpose(np.argsort([-stride for stride in array.strides], kind="stable"))
    array[...] = values.reshape(array.shape)
    return tensor


@method
def uniform_(input: Tensor, a: float = 0, to: float = 1, *, generator: Any = None) -> Tensor:
    low, high, array = float(a), float(to), input._array
    if not low <= high:
        raise RuntimeError(f"the lower bound must not exceed the upper, got {low} and {high}")
    return _fill(input, _draws(generator).uniform(low, high, array.size, _floats(array.dtype)))


@method
def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: Any = None) -> Tensor:
    mean, std, array = float(mean), float(std), input._array
    if not std >= 0:
        raise RuntimeError(f"std must be at least 0, got {std}")
    draws, kind = _draws(generator), _floats(array.dtype)
    if array.flags.c_contiguous:
        return _fill(input, draws.normal(mean, std, array.size, kind))
    # torch fills any other layout by its rule for few values.
    counts = [min(_FEW, array.size - start) for start in range(0, array.size, _FEW)]
    return _fill(input, np.concatenate([draws.normal(mean, std, one, kind) for one in counts]))


@method
def random_(input: Tensor, a: Any = None, to: Any = None, *, generator: Any = None) -> Tensor:
    """`random_(to)` or `random_(from, to)`. With no bounds, an int64 tensor takes any seed."""
    array = input._array
    if a is not None or to is not None:
        drawn = _FUNCTIONS.randint(a, to, (array.size,), generator=generator)._array
    elif array.dtype == INT64:
        drawn = _draws(generator).long_words(array.size) % np.uint64(2**63)
    else:
        raise TypeError(f"random_ needs bounds for a tensor of {array.dtype}; pass them")
    return _fill(input, drawn)


def rand(
    *sizes: Any,
    size: Any = None,
    generator: Any = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    shape, kind = (
        shape_of(sizes if size is None else [size]),
        new_type(dtype, device, requires_grad),
    )
    return wrap(_draws(generator).uniform(0, 1, math.prod(shape), _floats(kind)).reshape(shape))


def randn(
    *sizes: Any,
    size: Any = None,
    generator: Any = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    shape, kind = (
        shape_of(sizes if size is None else [size]),
        new_type(dtype, device, requires_grad),
    )
    return wrap(_draws(generator).normal(0, 1, math.prod(shape), _floats(kind)).reshape(shape))


def rand_like(
    input: Any,
    *,
    generator: Any = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    return uniform_(blank_like(input, dtype, device, requires_grad), generator=generator)


def randn_like(
    input: Any,
    *,
    generator: Any = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    return normal_(blank_like(input, dtype, device, requires_grad), generator=generator)


def randint_like(
    input: Any,
    low: Any = None,
    high: Any = None,
    *,
    generator: Any = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    return random_(blank_like(input, dtype, device, requires_grad), low, high, generator=generator)


def randint(
    low: Any = None,
    high: Any = None,
    size: Any = None,
    *,
    generator: Any = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`randint(high, size)` or `randint(low, high, size)`."""
    kind = new_type(dtype, device, requires_grad, INT64)
    return wrap(converted(_FUNCTIONS.randint(low, high, size, generator=generator)._array, kind))


def randperm(
    n: int,
    *,
    generator: Any = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    kind = new_type(dtype, device, requires_grad, INT64)
    return wrap(converted(_FUNCTIONS.randperm(n, generator=generator)._array, kind))


@method
def multinomial(
    input: Any, num_samples: int, replacement: bool = False, *, generator: Any = None
) -> Tensor:
    drawn: Tensor = _FUNCTIONS.multinomial(input, num_samples, replacement, generator=generator)
    return drawn


@method
def bernoulli(input: Any, *, generator: Any = None) -> Tensor:
    """Ones with the probabilities in `input`.

    The form with one number for all is left out, as torch's values for it depend on its build.
    """
    chances = array_of(input)
    kind = FLOAT64 if _floats(chances.dtype) == FLOAT64 else FLOAT32
    if not ((chances >= 0) & (chances <= 1)).all():
        raise RuntimeError(f"input must hold probabilities from 0 to 1, got {show(input)}")
    fractions = _draws(generator).uniform(0, 1, chances.size, kind).reshape(chances.shape)
    return fresh((fractions < converted(chances, kind)).astype(chances.dtype))


def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Any = None,
    *,
    generator: Any = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """With a `size`, `mean` and `std` are numbers. With none, one or both are tensors."""
    if size is not None:
        blank = np.empty(shape_of([size]), new_type(dtype, device, requires_grad))
        return normal_(wrap(blank), mean, std, generator=generator)
    centres, spreads = operand_of(mean), operand_of(std)
    arrays = [operand for operand in (centres, spreads) if type(operand) is np.ndarray]
    if not arrays:
        raise TypeError("size must be given where mean and std are numbers")
    noise = wrap(np.empty(np.broadcast(*arrays).shape, arrays[0].dtype))
    if type(spreads) is not np.ndarray:
        return add(normal_(noise, 0, spreads, generator=generator), centres, out=noise)
    if not (spreads >= 0).all():
        raise RuntimeError(f"std must be at least 0, got {show(std)}")
    return add(mul(normal_(noise, generator=generator), spreads), centres, out=noise)


def get_rng_state() -> Tensor:
    return wrap(default_of("numpy").get_state())


def set_rng_state(new_state: Any) -> None:
    default_of("numpy").set_state(new_state)
