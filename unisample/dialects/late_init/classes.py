"""MindSpore's initializer classes, drawing with `unisample.init`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from unisample import init as us_init
from unisample.arguments import choice
from unisample.dialects.late_init.base import Initializer
from unisample.init.distributions import fans
from unisample.init.dtypes import is_float
from unisample.trees import Array


class _Random(Initializer):
    def _initialize(self, array: Array) -> None:
        # For one shard of a parameter, MindSpore sets `_seed` and seeds NumPy with its number.
        seed = None if self._seed is None else int(np.random.randint(2**63, dtype=np.int64))
        if is_float(array.dtype):
            self._draw(array, seed)
        else:  # MindSpore cuts the draws to integers
            array[...] = self._draw(np.empty(array.shape, np.float32), seed)

    def _draw(self, array: Array, seed: int | None) -> Array:
        raise NotImplementedError


@dataclass(eq=False)
class Constant(Initializer):
    value: Any

    def _initialize(self, array: Array) -> None:
        array.fill(self.value)


class Zero(Initializer):
    def _initialize(self, array: Array) -> None:
        array.fill(0)


class One(Initializer):
    def _initialize(self, array: Array) -> None:
        array.fill(1)


class Identity(Initializer):
    def _initialize(self, array: Array) -> None:
        us_init.eye_(array)


@dataclass(eq=False)
class Dirac(Initializer):
    groups: int = 1

    def _initialize(self, array: Array) -> None:
        us_init.dirac_(array, self.groups)


@dataclass(eq=False)
class Uniform(_Random):
    scale: float = 0.07

    def _draw(self, array: Array, seed: int | None) -> Array:
        return us_init.uniform_(array, -self.scale, self.scale, seed=seed)


@dataclass(eq=False)
class Normal(_Random):
    sigma: float = 0.01
    mean: float = 0.0

    def _draw(self, array: Array, seed: int | None) -> Array:
        return us_init.normal_(array, self.mean, self.sigma, seed=seed)


@dataclass(eq=False)
class TruncatedNormal(Normal):
    a: float = -2.0
    b: float = 2.0

    def _draw(self, array: Array, seed: int | None) -> Array:
        return us_init.trunc_normal_(array, self.mean, self.sigma, self.a, self.b, seed=seed)


@dataclass(eq=False)
class _WithGain(_Random):
    gain: float = 1.0


class XavierUniform(_WithGain):
    def _draw(self, array: Array, seed: int | None) -> Array:
        return us_init.xavier_uniform_(array, self.gain, seed=seed)


class XavierNormal(_WithGain):
    def _draw(self, array: Array, seed: int | None) -> Array:
        return us_init.xavier_normal_(array, self.gain, seed=seed)


class Orthogonal(_WithGain):
    def _draw(self, array: Array, seed: int | None) -> Array:
        return us_init.orthogonal_(array, self.gain, seed=seed)


@dataclass(eq=False)
class _He(_Random):
    negative_slope: float = 0
    mode: str = "fan_in"
    nonlinearity: str = "leaky_relu"


class HeUniform(_He):
    def _draw(self, array: Array, seed: int | None) -> Array:
        return us_init.kaiming_uniform_(
            array, self.negative_slope, self.mode, self.nonlinearity, seed=seed
        )


class HeNormal(_He):
    def _draw(self, array: Array, seed: int | None) -> Array:
        return us_init.kaiming_normal_(
            array, self.negative_slope, self.mode, self.nonlinearity, seed=seed
        )


@dataclass(eq=False)
class Sparse(_Random):
    sparsity: float
    sigma: float = 0.01

    def _draw(self, array: Array, seed: int | None) -> Array:
        return us_init.sparse_(array, self.sparsity, self.sigma, seed=seed)


@dataclass(eq=False)
class VarianceScaling(_Random):
    """As in MindSpore, "truncated_normal" draws uniform values."""

    scale: float = 1.0
    mode: str = "fan_in"
    distribution: str = "truncated_normal"

    def _draw(self, array: Array, seed: int | None) -> Array:
        fan_in, fan_out = fans(array.shape)
        by_mode = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}
        std = math.sqrt(self.scale / by_mode[choice("mode", self.mode, tuple(by_mode))])
        kinds = ("untruncated_normal", "truncated_normal", "uniform")
        if choice("distribution", self.distribution, kinds) == "untruncated_normal":
            return us_init.normal_(array, 0, std, seed=seed)
        return us_init.uniform_(array, -math.sqrt(3) * std, math.sqrt(3) * std, seed=seed)


NAMED: dict[str, type[Initializer]] = {
    kind.__name__.lower(): kind
    for kind in (
        *(Zero, One, Identity, Dirac, Uniform, Normal, TruncatedNormal, Orthogonal, Sparse),
        *(XavierUniform, XavierNormal, HeUniform, HeNormal, VarianceScaling),
    )
} | {
    "zeros": Zero,
    "ones": One,
    "he_uniform": HeUniform,
    "he_normal": HeNormal,
    "xavier_uniform": XavierUniform,
    "xavier_normal": XavierNormal,
}
