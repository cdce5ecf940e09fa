"""AutoAugment, RandAugment and TrivialAugmentWide: random picks from one list of operations."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from unisample.arguments import integer
from unisample.dialects.torchvision.images import (
    array_of,
    dimensions,
    is_pil,
    option_for,
    realized,
    waits,
)
from unisample.dialects.torchvision.kernels.values import white
from unisample.dialects.torchvision.options import mode_of
from unisample.dialects.torchvision.transforms import functional as F
from unisample.dialects.torchvision.transforms.base import Params, Step
from unisample.dialects.torchvision.transforms.functional.geometry import NEAREST
from unisample.dialects.torchvision.transforms.policies import AutoAugmentPolicy, pairs_of
from unisample.vision.randaugment import OPERATIONS

__all__ = ["AutoAugment", "AutoAugmentPolicy", "RandAugment", "TrivialAugmentWide"]

Pick = tuple[str, int, bool]
"""An operation, its magnitude's bin, and whether it goes the negative way."""

SIGNED = frozenset(OPERATIONS[1:10])
_PLAIN = {"AutoContrast": F.autocontrast, "Equalize": F.equalize, "Invert": F.invert}
_BY_FACTOR = {
    "Brightness": F.adjust_brightness,
    "Color": F.adjust_saturation,
    "Contrast": F.adjust_contrast,
    "Sharpness": F.adjust_sharpness,
}


class Augment(Step):
    """A subclass picks operations. These are the largest magnitudes."""

    _shear, _angle, _factor, _lost_bits = 0.3, 30.0, 0.9, 4
    num_magnitude_bins = 10
    interpolation: Any
    fill: Any

    def _picks(self) -> Iterator[Pick]:
        raise NotImplementedError

    def _shift(self, length: int) -> float:
        return 150 / 331 * length

    def _negative(self) -> bool:
        return bool(self._host().integer(0, 2))

    def _threshold(self, img: Any, level: int) -> float:
        return self._between(255, 0, level)

    def _draw_params(self, img: Any) -> Params:
        return {"picks": list(self._picks())}

    def _apply_params(self, img: Any, params: Params) -> Any:
        for name, level, negative in params["picks"]:
            if name != "Identity":
                img = self._operate(img, name, level, -1 if negative else 1)
        return img

    def _operate(self, img: Any, name: str, level: int, sign: int) -> Any:
        if name in _PLAIN:
            return _PLAIN[name](img)
        if name in _BY_FACTOR:
            return _BY_FACTOR[name](img, 1 + sign * self._between(0, self._factor, level))
        if name == "Solarize":
            return F.solarize(img, self._threshold(img, level))
        if name == "Posterize":
            per_bit = np.float32((self.num_magnitude_bins - 1) / self._lost_bits)
            return F.posterize(img, 8 - round(np.float32(level) / per_bit))
        how = {"interpolation": self.interpolation, "fill": option_for(img, self.fill)}
        if name == "Rotate":
            return F.rotate(img, sign * self._between(0, self._angle, level), **how)
        axis, along = "XY".index(name[-1]), [0.0, 0.0]
        if name.startswith("Shear"):
            along[axis] = math.degrees(math.atan(sign * self._between(0, self._shear, level)))
            return F.affine(img, 0.0, [0, 0], 1.0, along, center=[0, 0], **how)
        along[axis] = sign * int(self._between(0, self._shift(dimensions(img)[2 - axis]), level))
        return F.affine(img, 0.0, along, 1.0, [0.0, 0.0], **how)

    def _between(self, first: float, last: float, level: int) -> float:
        """A value of `torch.linspace`, which counts from the nearer end in float32."""
        bins, start, end = self.num_magnitude_bins, np.float32(first), np.float32(last)
        step = float((end - start) / np.float32(bins - 1))
        origin, steps = (start, level) if level < bins // 2 else (end, level + 1 - bins)
        return float(np.float32(float(origin) + step * steps))


def white_of(img: Any) -> int:
    return 255 if is_pil(img) or waits(img) else white(array_of(realized(img)).dtype)


class AutoAugment(Augment):
    """One of a policy's 25 pairs of operations."""

    def __init__(
        self,
        policy: Any = AutoAugmentPolicy.IMAGENET,
        interpolation: Any = NEAREST,
        fill: Any = None,
    ) -> None:
        self.policy, self.interpolation, self.fill = policy, mode_of(interpolation), fill
        self.policies = pairs_of(policy)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(policy={self.policy}, fill={self.fill})"

    @classmethod
    def get_params(cls, transform_num: int) -> tuple[int, Any, Any]:
        """The pair's number, two draws to hold against its probabilities, and two signs."""
        host = cls._host()
        number, chances = (
            host.integer(0, transform_num),
            host.draws.uniform(0, 1, 2, host.float_type),
        )
        return number, host.tensor(chances), host.tensor(host.draws.integers(0, 2, 2))

    def _picks(self) -> Iterator[Pick]:
        number, chances, signs = self.get_params(len(self.policies))
        drawn = zip(self.policies[number], chances.tolist(), signs.tolist(), strict=False)
        for (name, probability, level), chance, sign in drawn:
            if chance <= self._host().rounded(probability):
                yield name, level or 0, not sign


class RandAugment(Augment):
    """`num_ops` of 14 operations, each at `magnitude` out of `num_magnitude_bins - 1`."""

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Any = NEAREST,
        fill: Any = None,
    ) -> None:
        self.num_ops = integer("num_ops", num_ops)
        self.num_magnitude_bins = integer("num_magnitude_bins", num_magnitude_bins, 2)
        self.magnitude = integer("magnitude", magnitude, 0, num_magnitude_bins - 1)
        self.interpolation, self.fill = mode_of(interpolation), fill

    def _picks(self) -> Iterator[Pick]:
        for _ in range(self.num_ops):
            name = OPERATIONS[self._host().integer(0, len(OPERATIONS))]
            yield name, self.magnitude, name in SIGNED and self._negative()


class TrivialAugmentWide(Augment):
    """One of 14 operations, at a random magnitude from a wide range."""

    _shear, _angle, _factor, _lost_bits = 0.99, 135.0, 0.99, 6

    def __init__(
        self, num_magnitude_bins: int = 31, interpolation: Any = NEAREST, fill: Any = None
    ) -> None:
        self.num_magnitude_bins = integer("num_magnitude_bins", num_magnitude_bins, 2)
        self.interpolation, self.fill = mode_of(interpolation), fill

    def _shift(self, length: int) -> float:
        return 32.0

    def _picks(self) -> Iterator[Pick]:
        host = self._host()
        name = OPERATIONS[host.integer(0, len(OPERATIONS))]
        if name != "Identity":
            level = 0 if name in _PLAIN else host.integer(0, self.num_magnitude_bins)
            yield name, level, name in SIGNED and self._negative()
