"""AutoAugment and its successors, which draw a few changes and their strengths for each image."""

import math
from collections.abc import Iterable
from enum import Enum
from functools import partial
from typing import Any, ClassVar

import numpy as np

from unisample.arguments import integer
from unisample.dialects.mindspore.transforms.operator import Function, member
from unisample.dialects.mindspore.vision import color, tone
from unisample.dialects.mindspore.vision.kinds import Inter, array_filter, check_image
from unisample.dialects.mindspore.vision.warping import AffineMap, Rotate
from unisample.dialects.rng.mindspore_operators import Draws
from unisample.trees import Array
from unisample.vision.randaugment import OPERATIONS

Change = tuple[str, int, int]
"""An operation, the bin of its magnitude, and its direction."""

_NAMES = sorted(OPERATIONS)
_BY_FACTOR: dict[str, Function] = {
    "Brightness": color.AdjustBrightness.change,
    "Color": color.AdjustSaturation.change,
    "Contrast": color.AdjustContrast.change,
    "Sharpness": color.AdjustSharpness.change,
}
_WITHOUT_MAGNITUDE: dict[str, Function] = {
    "AutoContrast": tone.AutoContrast().apply,
    "Equalize": tone.Equalize().apply,
    "Identity": np.asarray,
    "Invert": tone.Invert().apply,
}


class AutoAugmentPolicy(str, Enum):  # noqa: UP042
    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


class _Augment(AffineMap):
    is_random = True
    _most_shear: ClassVar[float] = 0.3
    _most_degrees: ClassVar[float] = 30
    _most_factor: ClassVar[float] = 0.9
    _most_lost_bits: ClassVar[int] = 4
    _top_threshold: ClassVar[int] = 255

    def __init__(self, bins: int, interpolation: Inter, fill_value: Any) -> None:
        super().__init__(array_filter("interpolation", interpolation), fill_value)
        self.num_magnitude_bins = integer("num_magnitude_bins", bins, 2)
        red, green, blue = self.fill_value  # MindSpore mixes them up
        self._rotation = Rotate(0, self.resample, fill_value=(red, blue, green))

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        return partial(self._changed, list(self._changes(draws)))

    def _changes(self, draws: Draws) -> Iterable[Change]:
        raise NotImplementedError

    def _most_shift(self, side: int) -> np.float32:
        return np.float32(150) / np.float32(331) * np.float32(side)

    def _changed(self, changes: list[Change], image: Array) -> Array:
        check_image(image, 3)
        for change in changes:
            image = self._change(*change, image)
        return image

    def _change(self, name: str, place: int, sign: int, image: Array) -> Any:
        steps = np.float32(self.num_magnitude_bins - 1)

        def share_of(most: Any) -> np.float32:
            return np.float32(place) * (np.float32(most) / steps)

        if name in _WITHOUT_MAGNITUDE:
            return _WITHOUT_MAGNITUDE[name](image)
        if name in _BY_FACTOR:
            factor = np.float32(1 + sign * float(share_of(self._most_factor)))
            return _BY_FACTOR[name](float(factor), image)
        if name == "Posterize":
            return tone.posterized(round(np.float32(8) - share_of(self._most_lost_bits)), image)
        if name == "Solarize":
            threshold = float(np.float32(self._top_threshold) - share_of(self._top_threshold))
            return tone.solarized(threshold, threshold, image)
        if name == "Rotate":
            return self._rotation.rotated(sign * float(share_of(self._most_degrees)), image)
        shift, shear, axis = [0, 0], [0.0, 0.0], "XY".index(name[-1])
        if name.startswith("Shear"):
            shear[axis] = sign * float(share_of(self._most_shear) * np.float32(180)) / math.pi
        else:
            side = image.shape[1 - axis]
            # MindSpore takes these pixels for shares of the side, which leaves only the fill.
            shift[axis] = sign * int(share_of(self._most_shift(side))) * side
        return self._moved(image, 0, shift, 1, shear)


def _below(draws: Draws, count: int) -> int:
    """MindSpore draws up to `count` itself, and so takes the first twice as often as another."""
    return draws.integer(0, count) % count


class AutoAugment(_Augment):
    """One of the pairs of operations that were learnt on a dataset."""

    _top_threshold = 256

    def __init__(
        self,
        policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Any = 0,
    ) -> None:
        # Only now, as that whole dialect comes with it.
        from unisample.dialects.torchvision.transforms.policies import pairs_of

        super().__init__(10, interpolation, fill_value)
        self.policy = member("policy", policy, AutoAugmentPolicy)
        self._pairs = pairs_of(self.policy)  # type: ignore[arg-type]

    def _changes(self, draws: Draws) -> Iterable[Change]:
        pair = self._pairs[draws.integer(0, len(self._pairs) - 1)]
        chances = [draws.real(0, 1) for _ in pair]
        signs = [2 * draws.integer(0, 1) - 1 for _ in pair]
        for (name, prob, place), chance, sign in zip(pair, chances, signs, strict=True):
            if chance <= np.float32(prob):
                yield name, place or 0, sign


class RandAugment(_Augment):
    """`num_ops` of 14 operations, each at `magnitude` out of `num_magnitude_bins - 1`."""

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Any = 0,
    ) -> None:
        super().__init__(num_magnitude_bins, interpolation, fill_value)
        self.num_ops = integer("num_ops", num_ops, 0, 1000)
        self.magnitude = integer("magnitude", magnitude, 0, self.num_magnitude_bins - 1)

    def _changes(self, draws: Draws) -> Iterable[Change]:
        for _ in range(self.num_ops):
            yield _NAMES[_below(draws, len(_NAMES))], self.magnitude, 1 - 2 * _below(draws, 2)


class TrivialAugmentWide(_Augment):
    """One of 14 operations, at any magnitude."""

    _most_shear, _most_degrees, _most_factor, _most_lost_bits = 0.99, 135, 0.99, 6

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Any = 0,
    ) -> None:
        super().__init__(num_magnitude_bins, interpolation, fill_value)

    def _most_shift(self, side: int) -> np.float32:
        return np.float32(32)

    def _changes(self, draws: Draws) -> Iterable[Change]:
        name = _NAMES[_below(draws, len(_NAMES))]
        place = 0 if name in _WITHOUT_MAGNITUDE else _below(draws, self.num_magnitude_bins)
        yield name, place, 1 - 2 * _below(draws, 2)
