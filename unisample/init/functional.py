"""The initializers that make a tensor from a shape."""

from functools import partial
from typing import Any, Unpack

from unisample.init import distributions as d
from unisample.init.placing import Options, ShapeLike, TensorOptions, WeightLayout, make


def uniform(
    shape: ShapeLike, low: float = 0.0, high: float = 1.0, **options: Unpack[Options]
) -> Any:
    """Uniform on [low, high). An integer `dtype` gives the whole numbers there, with no bias.

    >>> uniform(4, 5, 6, dtype="int8", seed=0)
    array([5, 5, 5, 5], dtype=int8)
    """
    return make(partial(d.uniform, low, high), shape, **options)


def normal(
    shape: ShapeLike, mean: float = 0.0, std: float = 1.0, **options: Unpack[Options]
) -> Any:
    """Normal. The mean comes first, as in torch and unlike MindSpore."""
    return make(partial(d.normal, mean, std), shape, **options)


def trunc_normal(
    shape: ShapeLike,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    **options: Unpack[Options],
) -> Any:
    """A normal cut to [a, b). The bounds are absolute, as in torch, not multiples of `std`."""
    return make(partial(d.trunc_normal, mean, std, a, b), shape, **options)


def constant(shape: ShapeLike, value: float, **options: Unpack[TensorOptions]) -> Any:
    """Every element equal to `value`."""
    return make(partial(d.constant, value), shape, **options)


def zeros(shape: ShapeLike, **options: Unpack[TensorOptions]) -> Any:
    """Every element 0."""
    return make(partial(d.constant, 0), shape, **options)


def ones(shape: ShapeLike, **options: Unpack[TensorOptions]) -> Any:
    """Every element 1."""
    return make(partial(d.constant, 1), shape, **options)


def xavier_uniform(shape: ShapeLike, gain: float = 1.0, **options: Unpack[Options]) -> Any:
    """Uniform with variance gain**2 * 2 / (fan_in + fan_out)."""
    return make(partial(d.xavier, False, gain), shape, **options)


def xavier_normal(shape: ShapeLike, gain: float = 1.0, **options: Unpack[Options]) -> Any:
    """Normal with variance gain**2 * 2 / (fan_in + fan_out). Unlike JAX's, it is not cut."""
    return make(partial(d.xavier, True, gain), shape, **options)


def kaiming_uniform(
    shape: ShapeLike,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    **options: Unpack[Options],
) -> Any:
    """Uniform with variance calculate_gain(nonlinearity, a)**2 / fan."""
    return make(partial(d.kaiming, False, a, mode, nonlinearity), shape, **options)


def kaiming_normal(
    shape: ShapeLike,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    **options: Unpack[Options],
) -> Any:
    """Normal with variance calculate_gain(nonlinearity, a)**2 / fan. It is not cut."""
    return make(partial(d.kaiming, True, a, mode, nonlinearity), shape, **options)


def lecun_normal(shape: ShapeLike, **options: Unpack[Options]) -> Any:
    """JAX's, as torch has none: a normal cut at two sigma, widened to variance 1 / fan_in."""
    return make(d.lecun_normal, shape, **options)


def orthogonal(shape: ShapeLike, gain: float = 1.0, **options: Unpack[Options]) -> Any:
    """A random orthogonal matrix, of outputs against all other axes, times `gain`."""
    return make(partial(d.orthogonal, gain), shape, **options)


def sparse(shape: ShapeLike, sparsity: float, std: float = 0.01, **options: Unpack[Options]) -> Any:
    """A normal matrix in which, for each input, that share of the outputs is 0."""
    return make(partial(d.sparse, sparsity, std), shape, **options)


def eye(shape: ShapeLike, **options: Unpack[TensorOptions]) -> Any:
    """A matrix with 1 on its diagonal."""
    return make(d.eye, shape, **options)


def dirac(
    shape: ShapeLike,
    groups: int = 1,
    *,
    layout: WeightLayout = "torch",
    **options: Unpack[TensorOptions],
) -> Any:
    """The kernel of a convolution that passes its inputs on, within each group."""
    return make(partial(d.dirac, groups), shape, layout=layout, **options)
