"""The initializers that fill a tensor in place and return it. Autograd records nothing."""

from functools import partial
from typing import Unpack

from unisample.init import distributions as d
from unisample.init.placing import InPlaceOptions, T, WeightLayout, fill


def uniform_(tensor: T, a: float = 0.0, b: float = 1.0, **options: Unpack[InPlaceOptions]) -> T:
    """`uniform`, in place."""
    return fill(partial(d.uniform, a, b, names="a b"), tensor, **options)


def normal_(tensor: T, mean: float = 0.0, std: float = 1.0, **options: Unpack[InPlaceOptions]) -> T:
    """`normal`, in place."""
    return fill(partial(d.normal, mean, std), tensor, **options)


def trunc_normal_(
    tensor: T,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    **options: Unpack[InPlaceOptions],
) -> T:
    """`trunc_normal`, in place."""
    return fill(partial(d.trunc_normal, mean, std, a, b), tensor, **options)


def constant_(tensor: T, val: float) -> T:
    """`constant`, in place."""
    return fill(partial(d.constant, val), tensor, layout="torch")


def zeros_(tensor: T) -> T:
    """`zeros`, in place."""
    return fill(partial(d.constant, 0), tensor, layout="torch")


def ones_(tensor: T) -> T:
    """`ones`, in place."""
    return fill(partial(d.constant, 1), tensor, layout="torch")


def xavier_uniform_(tensor: T, gain: float = 1.0, **options: Unpack[InPlaceOptions]) -> T:
    """`xavier_uniform`, in place."""
    return fill(partial(d.xavier, False, gain), tensor, **options)


def xavier_normal_(tensor: T, gain: float = 1.0, **options: Unpack[InPlaceOptions]) -> T:
    """`xavier_normal`, in place."""
    return fill(partial(d.xavier, True, gain), tensor, **options)


def kaiming_uniform_(
    tensor: T,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    **options: Unpack[InPlaceOptions],
) -> T:
    """`kaiming_uniform`, in place."""
    return fill(partial(d.kaiming, False, a, mode, nonlinearity), tensor, **options)


def kaiming_normal_(
    tensor: T,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    **options: Unpack[InPlaceOptions],
) -> T:
    """`kaiming_normal`, in place."""
    return fill(partial(d.kaiming, True, a, mode, nonlinearity), tensor, **options)


def lecun_normal_(tensor: T, **options: Unpack[InPlaceOptions]) -> T:
    """`lecun_normal`, in place."""
    return fill(d.lecun_normal, tensor, **options)


def orthogonal_(tensor: T, gain: float = 1.0, **options: Unpack[InPlaceOptions]) -> T:
    """`orthogonal`, in place."""
    return fill(partial(d.orthogonal, gain), tensor, **options)


def sparse_(tensor: T, sparsity: float, std: float = 0.01, **options: Unpack[InPlaceOptions]) -> T:
    """`sparse`, in place."""
    return fill(partial(d.sparse, sparsity, std), tensor, **options)


def eye_(tensor: T) -> T:
    """`eye`, in place."""
    return fill(d.eye, tensor, layout="torch")


def dirac_(tensor: T, groups: int = 1, *, layout: WeightLayout | None = None) -> T:
    """`dirac`, in place."""
    return fill(partial(d.dirac, groups), tensor, layout=layout)
