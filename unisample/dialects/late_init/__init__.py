"""Initializer objects, for ported code that chooses one now and runs it later.

They take the arguments of MindSpore's classes, and draw with `unisample.init`. A MindSpore layer
takes one as `weight_init=`, and calling one fills a tensor of any framework.

>>> import numpy as np
>>> Constant(2)(np.empty(2))
array([2., 2.])
"""

from unisample.dialects.late_init.base import Initializer, as_initializer
from unisample.dialects.late_init.classes import (
    Constant,
    Dirac,
    HeNormal,
    HeUniform,
    Identity,
    Normal,
    One,
    Orthogonal,
    Sparse,
    TruncatedNormal,
    Uniform,
    VarianceScaling,
    XavierNormal,
    XavierUniform,
    Zero,
)
from unisample.dialects.late_init.running import fill_, initializer

__all__ = [
    "Constant",
    "Dirac",
    "HeNormal",
    "HeUniform",
    "Identity",
    "Initializer",
    "Normal",
    "One",
    "Orthogonal",
    "Sparse",
    "TruncatedNormal",
    "Uniform",
    "VarianceScaling",
    "XavierNormal",
    "XavierUniform",
    "Zero",
    "as_initializer",
    "fill_",
    "initializer",
]
