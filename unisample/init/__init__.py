"""Initializers that give the same weights in every framework.

Distributions, defaults and the default layout are torch's. Each comes in two forms: one makes a
tensor from a shape, and one, whose name ends in `_`, fills a tensor in place.

>>> from unisample import init
>>> weight = init.kaiming_uniform((4, 3), seed=init.seed_for(0, "layer1.weight"))
>>> weight.shape, weight.dtype
((4, 3), dtype('float32'))
"""

from unisample.init.distributions import calculate_gain
from unisample.init.functional import (
    constant,
    dirac,
    eye,
    kaiming_normal,
    kaiming_uniform,
    lecun_normal,
    normal,
    ones,
    orthogonal,
    sparse,
    trunc_normal,
    uniform,
    xavier_normal,
    xavier_uniform,
    zeros,
)
from unisample.init.in_place import (
    constant_,
    dirac_,
    eye_,
    kaiming_normal_,
    kaiming_uniform_,
    lecun_normal_,
    normal_,
    ones_,
    orthogonal_,
    sparse_,
    trunc_normal_,
    uniform_,
    xavier_normal_,
    xavier_uniform_,
    zeros_,
)
from unisample.init.seeds import also_seed, follow, seed, seed_for

__all__ = [
    "also_seed",
    "calculate_gain",
    "constant",
    "constant_",
    "dirac",
    "dirac_",
    "eye",
    "eye_",
    "follow",
    "kaiming_normal",
    "kaiming_normal_",
    "kaiming_uniform",
    "kaiming_uniform_",
    "lecun_normal",
    "lecun_normal_",
    "normal",
    "normal_",
    "ones",
    "ones_",
    "orthogonal",
    "orthogonal_",
    "seed",
    "seed_for",
    "sparse",
    "sparse_",
    "trunc_normal",
    "trunc_normal_",
    "uniform",
    "uniform_",
    "xavier_normal",
    "xavier_normal_",
    "xavier_uniform",
    "xavier_uniform_",
    "zeros",
    "zeros_",
]
