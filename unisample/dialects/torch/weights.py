"""Checking the weights of `multinomial` and `WeightedRandomSampler`."""

from typing import Any

import numpy as np

from unisample.backends import to_numpy
from unisample.samplers.weighted import checked_weights
from unisample.trees import Array


def drawable(weights: Any, count: int, replacement: bool) -> Array:
    """One row of weights that can give `count` draws, in the type that torch would work in."""
    given = np.asarray(to_numpy(weights))
    checked = checked_weights(given)
    if not replacement and count > (positive := np.count_nonzero(checked)):
        raise ValueError(
            f"num_samples must be at most the {positive} positive weights without replacement, "
            f"got {count}; lower it or pass replacement=True"
        )
    narrow = given.dtype.kind in "fV" and given.itemsize < 8
    return checked.astype(np.float32) if narrow else checked
