"""Sampling in proportion to one weight per row."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from unisample.arguments import DEFAULT_SEED, flag, integer, refuse_masked, seed_of, show
from unisample.backends import to_numpy
from unisample.order.keys import derive_key, digest
from unisample.order.weighted import AliasTable, Floats, draw_distinct
from unisample.samplers.base import Sampler
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import Order, is_longer


class WeightedRandomSampler(Sampler):
    """Draws row i in proportion to `weights[i]`. A zero weight is never drawn.

    `num_samples` defaults to the number of weights, or without replacement to the number of
    positive ones.

    >>> list(WeightedRandomSampler([0, 0, 1], 4))
    [2, 2, 2, 2]
    """

    def __init__(
        self,
        weights: ArrayLike,
        num_samples: int | None = None,
        *,
        replacement: bool = True,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.replacement = flag("replacement", replacement)
        self.seed = seed_of(seed)
        self._weights = checked_weights(weights)
        size = len(self._weights)
        available = size if self.replacement else int(np.count_nonzero(self._weights))
        self.num_samples = available if num_samples is None else integer("num_samples", num_samples)
        if not self.replacement:
            require_enough(available, self.num_samples)
        self._table = AliasTable(self._weights) if self.replacement else None
        super().__init__(size, self.num_samples)

    def order(self, epoch: int) -> Order:
        key = derive_key("weighted", self.seed, epoch)
        if self._table is None:
            return draw_distinct(key, self._weights, self.num_samples).take
        return partial(self._table.draw, key)

    def extends(self, saved: Identity) -> bool:
        return is_longer(self.order_identity, saved)

    def identity(self) -> Identity:
        return {
            "kind": "weighted",
            "size": self.size,
            "weights": digest(self._weights),
            "seed": self.seed,
            "replacement": self.replacement,
            "num_samples": self.num_samples,
        }


def require_enough(positive: int, num_samples: int) -> None:
    """For draws without replacement."""
    if num_samples > positive:
        raise ValueError(
            f"num_samples must be at most the {positive} positive weights without replacement, "
            f"got {num_samples}; lower it or pass replacement=True"
        )


def checked_weights(weights: ArrayLike) -> Floats:
    refuse_masked("weights", weights)
    given = np.asarray(to_numpy(weights))
    if given.dtype.kind not in "biufVO":
        raise TypeError(f"weights must be real numbers, got {given.dtype}: {show(weights)}")
    if given.ndim != 1 or not given.size:
        raise ValueError(f"weights must be flat and not empty, got shape {given.shape}")
    array = given.astype(np.float64)
    if not 0 <= array.min() <= array.max() < np.inf:
        first = int(np.argmin((array >= 0) & (array < np.inf)))
        raise ValueError(
            f"weights must be finite and not negative, got weights[{first}] = {array[first]}"
        )
    if not array.any():
        raise ValueError("weights must hold a positive value, got all zero")
    return array
