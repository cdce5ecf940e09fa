"""Blanking out parts of an image."""

import math
from functools import partial
from typing import Any

import numpy as np

from unisample.arguments import choice, flag, integer, show
from unisample.dialects.mindspore.transforms.chance import numpy_chance, python_chance
from unisample.dialects.mindspore.transforms.operator import Function, Operator, share
from unisample.dialects.rng.mindspore_operators import Draws
from unisample.trees import Array
from unisample.vision.options import interval, listed, number


class CutOut(Operator):
    """Squares of zeros, which may reach past the image's edge or miss it."""

    is_random = looks = True

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self.length = integer("length", length, 1)
        self.num_patches = integer("num_patches", num_patches, 1)
        self.is_hwc = flag("is_hwc", is_hwc)

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        shape = arrays[0].shape
        size = shape[:2] if self.is_hwc else shape[1:]
        if len(shape) != 3 or min(size) < self.length:
            raise ValueError(
                f"CutOut takes three axes, with a height and width of at least length="
                f"{self.length}, got {shape}; is is_hwc={self.is_hwc} right?"
            )
        ends = [
            [draws.integer(0, side + self.length) for side in size] for _ in range(self.num_patches)
        ]
        return partial(self._blanked, ends)

    def _blanked(self, ends: list[list[int]], image: Array) -> Array:
        result = image.copy()
        pixels = result if self.is_hwc else np.moveaxis(result, 0, -1)
        for bottom, right in ends:
            pixels[max(bottom - self.length, 0) : bottom, max(right - self.length, 0) : right] = 0
        return result


class RandomErasing(Operator):
    """One rectangle of a (channels, height, width) array. `value` may be "random"."""

    python = True

    def __init__(
        self,
        prob: float = 0.5,
        scale: Any = (0.02, 0.33),
        ratio: Any = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
        max_attempts: int = 10,
    ) -> None:
        self.prob, self.inplace = share("prob", prob), flag("inplace", inplace)
        self.scale, self.ratio = interval("scale", scale, 0), interval("ratio", ratio, 0)
        self.max_attempts, self._fill = integer("max_attempts", max_attempts, 1), None
        if isinstance(value, str):
            choice("value", value, ("random",))
        else:
            levels = [number("value", level) for level in listed("value", value, 1, 3)]
            self._fill = np.reshape(levels, (-1, 1, 1))

    def on_python(self, image: Any) -> Array:
        if not isinstance(image, np.ndarray) or image.ndim != 3:
            raise TypeError(
                f"RandomErasing takes an array of (channels, height, width), got {show(image)}; "
                "put ToTensor() or HWC2CHW() before it"
            )
        chance, (channels, rows, columns) = python_chance(), image.shape
        for _ in range(self.max_attempts if chance.random() < self.prob else 0):
            area, ratio = (
                chance.uniform(*self.scale) * (rows * columns),
                chance.uniform(*self.ratio),
            )
            width = round(math.sqrt(area * ratio))
            height = round(width / ratio)
            if height < rows and width < columns:
                top, left = chance.randint(0, rows - height), chance.randint(0, columns - width)
                fill = self._fill
                if fill is None:
                    fill = numpy_chance().normal(size=(channels, height, width))
                result = image if self.inplace else image.copy()
                result[:, top : top + height, left : left + width] = fill
                return result
        return image
