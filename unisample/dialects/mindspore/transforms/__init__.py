"""Stands for `mindspore.dataset.transforms`. See docs/dialect-mindspore-vision.md.

>>> OneHot(3)(1)
array([0, 1, 0])
"""

import lazy_loader

from unisample.dialects.mindspore.transforms.arrays import (
    Concatenate,
    Duplicate,
    Fill,
    Mask,
    OneHot,
    PadEnd,
    Relational,
    Slice,
    TypeCast,
    Unique,
)
from unisample.dialects.mindspore.transforms.compound import (
    Compose,
    RandomApply,
    RandomChoice,
    RandomOrder,
)

__all__ = [
    "Compose",
    "Concatenate",
    "Duplicate",
    "Fill",
    "Mask",
    "OneHot",
    "PadEnd",
    "RandomApply",
    "RandomChoice",
    "RandomOrder",
    "Relational",
    "Slice",
    "TypeCast",
    "Unique",
]

__getattr__ = lazy_loader.attach(__name__, ["py_transforms"])[0]

OTHER_VALUES: frozenset[str] = frozenset()
"""The operators whose random values are not MindSpore's, where those can be repeated."""
