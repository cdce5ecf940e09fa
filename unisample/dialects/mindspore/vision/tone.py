"""Operators that give each level of a channel a new one."""

from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from unisample.arguments import integer
from unisample.dialects.mindspore.transforms.operator import Function, Operator
from unisample.dialects.mindspore.vision.kinds import check_image, check_pil, size_of
from unisample.dialects.mindspore.vision.opencv import call, cv2
from unisample.dialects.rng.mindspore_operators import Draws
from unisample.trees import Array
from unisample.vision.options import interval, listed, number

_LEVELS = np.arange(256, dtype=np.float32)
_TOP = np.float32(255)


def _bytes(image: Array, *channels: int) -> Array:
    if check_image(image, *channels).dtype != np.uint8:
        raise TypeError(f"this operator takes uint8 images, got {image.dtype}; rescale later")
    return image


def _by_channel(function: Function, image: Array) -> Array:
    planes = cv2().split(_bytes(image, 1, 3))
    merged: Array = cv2().merge([function(plane) for plane in planes])
    return merged.reshape(image.shape)


class Invert(Operator):
    python = None

    def apply(self, array: Array) -> Array:
        size_of(array)
        return _inverted(array)

    def on_python(self, image: Any) -> Image.Image:
        return ImageOps.invert(check_pil(image))


def _inverted(image: Array) -> Array:
    if image.dtype == np.uint8 or image.dtype.kind == "f":
        return 255 - image
    limits = np.iinfo(image.dtype)
    return (255 - image.astype(np.int64)).clip(limits.min, limits.max).astype(image.dtype)


class Equalize(Operator):
    python = None
    costly = True

    def apply(self, array: Array) -> Array:
        return _by_channel(cv2().equalizeHist, array)

    def on_python(self, image: Any) -> Image.Image:
        return ImageOps.equalize(check_pil(image))


class AutoContrast(Operator):
    """`cutoff` is a percentage at each end. On arrays only its whole part counts."""

    python = None
    costly = True

    def __init__(self, cutoff: float = 0.0, ignore: Any = None) -> None:
        self.cutoff = number("cutoff", cutoff, 0, 50)
        given = [] if ignore is None else np.ravel(ignore).tolist()
        self.ignore = [integer("ignore", level, 0, 255) for level in given]

    def apply(self, array: Array) -> Array:
        return _by_channel(self._stretched, array)

    def _stretched(self, plane: Array) -> Array:
        counts = cv2().calcHist([plane], [0], None, [256], [0, 256]).ravel().astype(np.int64)
        counts[self.ignore] = 0
        cut = int(np.float32(int(self.cutoff)) / np.float32(100) * np.float32(counts.sum()))
        low = int(counts.cumsum().searchsorted(cut, "right"))
        high = 255 - int(counts[::-1].cumsum().searchsorted(cut, "right"))
        if high <= low:
            return plane
        scale = _TOP / np.float32(high - low)
        return call(cv2().LUT, plane, (_LEVELS * scale - low * scale).clip(0, 255).astype(np.uint8))

    def on_python(self, image: Any) -> Image.Image:
        return ImageOps.autocontrast(check_pil(image), self.cutoff, self.ignore)


class AdjustGamma(Operator):
    python = None

    def __init__(self, gamma: float, gain: float = 1) -> None:
        self.gamma, self.gain = number("gamma", gamma, 0), number("gain", gain)

    def apply(self, array: Array) -> Array:
        gamma, gain = np.float32(self.gamma), np.float32(self.gain)
        if array.dtype.kind == "f":
            changed: Array = ((array * gain) ** gamma).clip(0, 1)
            return changed
        table = (_LEVELS / _TOP) ** gamma * np.float32(255.999) * gain
        return call(cv2().LUT, _bytes(array, 1, 3), table.clip(0, 255).astype(np.uint8))

    def on_python(self, image: Any) -> Image.Image:
        picture = check_pil(image)
        if (bands := len(picture.getbands())) not in (1, 3):
            return picture
        table = 255.999 * self.gain * (np.arange(256) / 255) ** self.gamma
        return picture.point(table.astype(int).tolist() * bands)


def posterized(bits: int, image: Array) -> Array:
    return _bytes(image) & np.uint8(256 - 2 ** (8 - bits))


class Posterize(Operator):
    def __init__(self, bits: int) -> None:
        self.bits = integer("bits", bits, 0, 8)

    def apply(self, array: Array) -> Array:
        return posterized(self.bits, array)


class RandomPosterize(Operator):
    is_random = True

    def __init__(self, bits: Any = (8, 8)) -> None:
        self.bits = _whole_range("bits", bits, 1, 8)

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        return partial(posterized, draws.integer(*self.bits))


def solarized(low: float, high: float, image: Array) -> Array:
    chosen = check_image(image, 1, 3) >= low
    if high > low:
        chosen &= image <= high
    return np.where(chosen, _inverted(image), image)


class Solarize(Operator):
    """Inverts the levels between two thresholds, or from a single one up."""

    def __init__(self, threshold: Any) -> None:
        ends = listed("threshold", threshold, 1, 2)
        self.threshold = interval("threshold", (ends[0], ends[-1]), 0, 255)

    def apply(self, array: Array) -> Array:
        return solarized(*self.threshold, array)


class RandomSolarize(Operator):
    """Draws both thresholds."""

    is_random = True

    def __init__(self, threshold: Any = (0, 255)) -> None:
        self.threshold = _whole_range("threshold", threshold, 0, 255)

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        low, high = sorted(draws.integer(*self.threshold) for _ in range(2))
        return partial(solarized, low, high)


def _whole_range(argument: str, value: Any, low: int, high: int) -> tuple[int, int]:
    ends = [integer(argument, end, low, high) for end in listed(argument, value, 1, 2)]
    interval(argument, (ends[0], ends[-1]))
    return ends[0], ends[-1]
