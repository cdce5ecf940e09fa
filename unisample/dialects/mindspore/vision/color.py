"""Brightness, contrast, saturation, hue and sharpness, and conversions of colour."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from PIL import Image, ImageEnhance

from unisample.arguments import integer
from unisample.dialects.mindspore.transforms.chance import python_chance
from unisample.dialects.mindspore.transforms.operator import Function, Operator, member, unchanged
from unisample.dialects.mindspore.vision.kinds import (
    ConvertMode,
    check_image,
    check_pil,
    single,
)
from unisample.dialects.mindspore.vision.opencv import call, cv2, without_ipp
from unisample.dialects.rng.mindspore_operators import Draws
from unisample.trees import Array
from unisample.vision.options import around, interval, listed, number, sides

_SMOOTH = single([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / np.float32(13)
_UNSEEN = 0.00195
"""MindSpore's RandomColor takes a factor that is this near to 0 or 1 for that number."""


def _grey(image: Array) -> Array:
    return call(cv2().cvtColor, check_image(image, 3), cv2().COLOR_RGB2GRAY)


def _in_rgb(grey: Array) -> Array:
    return call(cv2().cvtColor, grey, cv2().COLOR_GRAY2RGB)


def _blend(first: Array, weight: float, second: Array, other: float) -> Array:
    return call(cv2().addWeighted, first, weight, second, other, 0.0)


class _Adjust(Operator):
    """A change by one factor."""

    python: bool | None = None
    costly = True
    neutral: ClassVar[float] = 1
    _enhancer: ClassVar[Any]
    factor: float

    def apply(self, array: Array) -> Array:
        return self.change(float(np.float32(self.factor)), array)

    def on_python(self, image: Any) -> Image.Image:
        return self.change_pil(self.factor, check_pil(image))

    @staticmethod
    def change(factor: float, image: Array) -> Array:
        raise NotImplementedError

    @classmethod
    def change_pil(cls, factor: float, image: Image.Image) -> Image.Image:
        changed: Image.Image = cls._enhancer(image).enhance(factor)
        return changed


class AdjustBrightness(_Adjust):
    _enhancer = ImageEnhance.Brightness

    def __init__(self, brightness_factor: float) -> None:
        self.factor = number("brightness_factor", brightness_factor, 0)

    @staticmethod
    def change(factor: float, image: Array) -> Array:
        return _blend(check_image(image, 1, 3), factor, image, 0.0)


class AdjustContrast(_Adjust):
    _enhancer = ImageEnhance.Contrast

    def __init__(self, contrast_factor: float) -> None:
        self.factor = number("contrast_factor", contrast_factor, 0)

    @staticmethod
    def change(factor: float, image: Array) -> Array:
        mean = cv2().mean(_grey(image))[0]
        level = np.full(image.shape, mean if image.dtype.kind == "f" else round(mean), image.dtype)
        return _blend(level, 1 - factor, image, factor)


class AdjustSaturation(_Adjust):
    _enhancer = ImageEnhance.Color

    def __init__(self, saturation_factor: float) -> None:
        self.factor = number("saturation_factor", saturation_factor, 0)

    @staticmethod
    def change(factor: float, image: Array) -> Array:
        return _blend(_in_rgb(_grey(image)), 1 - factor, image, factor)


class AdjustHue(_Adjust):
    neutral = 0

    def __init__(self, hue_factor: float) -> None:
        self.factor = number("hue_factor", hue_factor, -0.5, 0.5)

    @staticmethod
    def change(factor: float, image: Array) -> Array:
        if check_image(image, 3).dtype != np.uint8:
            raise TypeError(f"the hue is turned on uint8 images, got {image.dtype}; rescale later")
        hsv = without_ipp(cv2().cvtColor, image, cv2().COLOR_RGB2HSV_FULL)
        hsv[..., 0] += np.uint8(int(np.float32(factor) * np.float32(255)) % 256)
        # OpenCV rounds down in its vector loop, and to the nearest in the rest of a row. The loop
        # takes 32 pixels a step in MindSpore's build, and may take 64 in this one.
        width = hsv.shape[1]
        steps = width - width % 32
        padded = np.pad(hsv, ((0, 0), (0, -width % 64), (0, 0)))
        rgb = without_ipp(cv2().cvtColor, padded, cv2().COLOR_HSV2RGB_FULL)[:, :width]
        if steps < width:
            rgb[:, steps:] = without_ipp(cv2().cvtColor, hsv[:, steps:], cv2().COLOR_HSV2RGB_FULL)
        return rgb

    @classmethod
    def change_pil(cls, factor: float, image: Image.Image) -> Image.Image:
        if image.mode in ("1", "L", "I", "F"):
            return image
        levels, turn = list(range(256)), int(factor * 255) % 256
        turned = image.convert("HSV").point(levels[turn:] + levels[:turn] + 2 * levels)
        return turned.convert(image.mode)


class AdjustSharpness(_Adjust):
    python = False
    _enhancer = ImageEnhance.Sharpness

    def __init__(self, sharpness_factor: float) -> None:
        self.factor = number("sharpness_factor", sharpness_factor, 0)

    @staticmethod
    def change(factor: float, image: Array) -> Array:
        smooth = without_ipp(cv2().filter2D, check_image(image), -1, _SMOOTH)
        smooth[[0, -1]], smooth[:, [0, -1]] = image[[0, -1]], image[:, [0, -1]]
        return _blend(image, factor, smooth, 1 - factor)


class RandomColorAdjust(Operator):
    """The four changes in any order. A single number is a distance to either side of none."""

    python = None
    is_random = costly = True

    def __init__(
        self,
        brightness: Any = (1, 1),
        contrast: Any = (1, 1),
        saturation: Any = (1, 1),
        hue: Any = (0, 0),
    ) -> None:
        self._changes: list[tuple[type[_Adjust], tuple[float, float]]] = [
            (AdjustBrightness, around("brightness", brightness, 1, 0)),
            (AdjustContrast, around("contrast", contrast, 1, 0)),
            (AdjustSaturation, around("saturation", saturation, 1, 0)),
            (AdjustHue, around("hue", hue, 0, -0.5, 0.5)),
        ]

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        factors = [
            (kind, float(draws.real(*ends)))
            for kind, ends in draws.shuffled(self._changes)
            if ends != (kind.neutral, kind.neutral)
        ]
        return partial(self._changed, factors)

    @staticmethod
    def _changed(factors: list[tuple[type[_Adjust], float]], image: Array) -> Array:
        check_image(image, 3)
        for kind, factor in factors:
            image = kind.change(factor, image)
        return image

    def on_python(self, image: Any) -> Image.Image:
        picture, chance = check_pil(image), python_chance()
        factors = [(kind, chance.uniform(*ends)) for kind, ends in self._changes]
        chance.shuffle(factors)
        for kind, factor in factors:
            picture = kind.change_pil(factor, picture)
        return picture


class _RandomFactor(Operator):
    python = None
    is_random = costly = True
    _kind: ClassVar[type[_Adjust]]

    def __init__(self, degrees: Any = (0.1, 1.9)) -> None:
        self.degrees = interval("degrees", degrees, 0)

    def on_python(self, image: Any) -> Image.Image:
        return self._kind.change_pil(python_chance().uniform(*self.degrees), check_pil(image))


class RandomColor(_RandomFactor):
    """Changes the saturation."""

    _kind = AdjustSaturation

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        factor = draws.real(*self.degrees)
        if abs(factor - np.float32(1)) < _UNSEEN:
            return unchanged
        return partial(self._changed, np.float32(0) if factor < _UNSEEN else factor)

    @staticmethod
    def _changed(factor: np.float32, image: Array) -> Array:
        return _blend(image, float(factor), _in_rgb(_grey(image)), float(np.float32(1) - factor))


class RandomSharpness(_RandomFactor):
    _kind = AdjustSharpness

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        return partial(AdjustSharpness.change, draws.about_middle(*self.degrees))


class GaussianBlur(Operator):
    """Pairs are (width, height). With no `sigma`, the width decides it for both."""

    costly = True

    def __init__(self, kernel_size: Any, sigma: Any = None) -> None:
        given = sides("kernel_size", kernel_size)
        if not all(side % 2 for side in given):
            raise ValueError(f"kernel_size must be odd, got {kernel_size}")
        self.kernel_size = given[0], given[-1]
        sigmas = [number("sigma", one, 0) for one in listed("sigma", sigma or 0, 1, 2)]
        usual = single(self.kernel_size) * np.float32(0.15) + np.float32(0.35)
        chosen = [float(np.float32(one) or usual[axis]) for axis, one in enumerate(sigmas)]
        self.sigma = chosen[0], chosen[-1]

    def apply(self, array: Array) -> Array:
        across, down = self.sigma
        blur = cv2().GaussianBlur
        return without_ipp(blur, check_image(array), self.kernel_size, across, None, down)


class ConvertColor(Operator):
    def __init__(self, convert_mode: ConvertMode) -> None:
        self.convert_mode = member("convert_mode", convert_mode, ConvertMode)

    def apply(self, array: Array) -> Array:
        result = call(cv2().cvtColor, check_image(array, 1, 3, 4), self.convert_mode.value)
        return result[..., 0] if result.shape[2:] == (1,) else result


class Grayscale(Operator):
    python = True

    def __init__(self, num_output_channels: int = 1) -> None:
        self.num_output_channels = integer("num_output_channels", num_output_channels)
        if num_output_channels not in (1, 3):
            raise ValueError(f"num_output_channels must be 1 or 3, got {num_output_channels}")

    def on_python(self, image: Any) -> Image.Image:
        grey = check_pil(image).convert("L")
        return grey if self.num_output_channels == 1 else grey.convert("RGB")
