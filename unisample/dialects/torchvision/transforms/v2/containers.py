"""v2's transforms that hold others. They pass several inputs on, and draw from torch."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from unisample.dialects.rng.torch_draws import weighted
from unisample.dialects.torchvision.transforms import containers as v1
from unisample.dialects.torchvision.transforms.v2.base import Transform


class _Container(Transform, v1.Container):
    def forward(self, *inputs: Any) -> Any:
        several = len(inputs) > 1
        result = inputs if several else inputs[0]
        for transform in self._chosen():
            result = transform(*result) if several else transform(result)
        return result


class Compose(_Container, v1.Compose):
    pass


class RandomApply(_Container, v1.RandomApply):
    def _chosen(self) -> Iterable[Callable[..., Any]]:
        host = self._host()
        return self.transforms if host.uniform() < host.rounded(self.p) else ()


class RandomChoice(_Container, v1.RandomChoice):
    """One of the transforms, by the weights `p`."""

    def _chosen(self) -> Iterable[Callable[..., Any]]:
        host, weights = self._host(), [1] * len(self.transforms) if self.p is None else self.p
        shares = np.divide(weights, sum(weights)).astype(host.float_type)
        return [self.transforms[weighted(host.draws, shares, 1, False)[0]]]


class RandomOrder(_Container, v1.RandomOrder):
    """All of the transforms, in a random order."""

    def _chosen(self) -> Iterable[Callable[..., Any]]:
        order = self._host().draws.permutation(len(self.transforms))
        return [self.transforms[place] for place in order.tolist()]
