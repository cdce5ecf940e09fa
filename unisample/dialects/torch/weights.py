"""Checking the weights of `multinomial` and `WeightedRandomSampler`."""

from typing import Any

import numpy as np

from unisample.backends import to_numpy
from unisample.samplers.weighted import checked_weights, require_enough
from unisample.trees import Array


def drawable(weights: Any, count: int, replacement: bool) -> Array:
    """One row of weights that can give `count` draws, in the type that torch would work in."""
    given = np.asarray(to_numpy(weights))
    checked = checked_weights(given)
    if not replacement:
        require_enough(int(np.count_nonzero(checked)), count)
    narrow = given.dtype.kind in "fV" and given.itemsize < 8
    return checked.astype(np.float32) if narrow else checked
