"""The initializers that fill a tensor in place and return it. Autograd records nothing."""

from functools import partial
from typing import Unpack

from unisample.init import distributions as d
from unisample.init.placing import RandomOptions, T, fill


def uniform_(tensor: T, a: float = 0.0, b: float = 1.0, **options: Unpack[RandomOptions]) -> T:
    """`uniform`, in place."""
    return fill(partial(d.uniform, a, b, names="a b"), tensor, **options)


def normal_(tensor: T, mean: float = 0.0, std: float = 1.0, **options: Unpack[RandomOptions]) -> T:
    """`normal`, in place."""
    return fill(partial(d.normal, mean, std), tensor, **options)


def trunc_normal_(
    tensor: T,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    **options: Unpack[RandomOptions],
) -> T:
    """`trunc_normal`, in place."""
    return fill(partial(d.trunc_normal, mean, std, a, b), tensor, **options)


def constant_(tensor: T, val: float) -> T:
    """`constant`, in place."""
    return fill(partial(d.constant, val), tensor)


def zeros_(tensor: T) -> T:
    """`zeros`, in place."""
    return fill(partial(d.constant, 0), tensor)


def ones_(tensor: T) -> T:
    """`ones`, in place."""
    return fill(partial(d.constant, 1), tensor)


def xavier_uniform_(tensor: T, gain: float = 1.0, **options: Unpack[RandomOptions]) -> T:
    """`xavier_uniform`, in place."""
    return fill(partial(d.xavier, False, gain), tensor, **options)


def xavier_normal_(tensor: T, gain: float = 1.0, **options: Unpack[RandomOptions]) -> T:
    """`xavier_normal`, in place."""
    return fill(partial(d.xavier, True, gain), tensor, **options)


def kaiming_uniform_(
    tensor: T,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    **options: Unpack[RandomOptions],
) -> T:
    """`kaiming_uniform`, in place."""
    return fill(partial(d.kaiming, False, a, mode, nonlinearity), tensor, **options)


def kaiming_normal_(
    tensor: T,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    **options: Unpack[RandomOptions],
) -> T:
    """`kaiming_normal`, in place."""
    return fill(partial(d.kaiming, True, a, mode, nonlinearity), tensor, **options)


def lecun_normal_(tensor: T, **options: Unpack[RandomOptions]) -> T:
    """`lecun_normal`, in place."""
    return fill(d.lecun_normal, tensor, **options)


def orthogonal_(tensor: T, gain: float = 1.0, **options: Unpack[RandomOptions]) -> T:
    """`orthogonal`, in place."""
    return fill(partial(d.orthogonal, gain), tensor, **options)
