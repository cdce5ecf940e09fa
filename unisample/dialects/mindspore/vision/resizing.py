"""Resizing. On arrays it is OpenCV's, whose LINEAR and CUBIC do not antialias."""

import math
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from unisample.arguments import integer
from unisample.dialects.mindspore.transforms.chance import python_chance
from unisample.dialects.mindspore.transforms.operator import Function, Operator, member
from unisample.dialects.mindspore.vision.cropping import (
    centred,
    cropped,
    cropped_pil,
    for_each,
    shared_size,
)
from unisample.dialects.mindspore.vision.decoding import decoded, stored_size
from unisample.dialects.mindspore.vision.kinds import (
    OPENCV_FILTERS,
    Box,
    Inter,
    array_filter,
    check_image,
    check_pil,
    implementation_for,
    single,
    size_of,
)
from unisample.dialects.mindspore.vision.opencv import call, cv2, without_ipp
from unisample.dialects.rng.mindspore_operators import Draws
from unisample.trees import Array
from unisample.vision import resampling
from unisample.vision.options import interval, pair, sides

_WORTH_A_THREAD = 96
"""The side of a result."""
_SMALLEST = float(np.finfo(np.float32).tiny)


def resized(image: Array, height: int, width: int, inter: Inter) -> Array:
    if size_of(image) == (height, width):
        return image
    if inter is Inter.PILCUBIC:
        if check_image(image, 3).dtype != np.uint8:
            raise TypeError(f"Inter.PILCUBIC takes uint8 images, got {image.dtype}")
        narrowed = resampling.resize(image, len(image), width, "bicubic")  # always this pass first
        return resampling.resize(narrowed, height, width, "bicubic")
    exact_anyway = image.dtype == np.uint8 and inter is not Inter.CUBIC
    run = call if exact_anyway else without_ipp
    return run(cv2().resize, image, (width, height), None, 0, 0, OPENCV_FILTERS[inter])


class Resize(Operator):
    """One number is the length of the shorter side."""

    def __init__(self, size: Any, interpolation: Inter = Inter.LINEAR) -> None:
        self.size = sides("size", size)
        self.interpolation = member("interpolation", interpolation, Inter)
        self.python = implementation_for(self.interpolation)
        self.costly = min(self.size) >= _WORTH_A_THREAD

    def apply(self, array: Array) -> Array:
        if len(self.size) == 2:
            return resized(array, *self.size, self.interpolation)
        (short,), (rows, columns) = self.size, size_of(array)
        ratio = np.float32(max(rows, columns)) / np.float32(min(rows, columns))
        long = int(ratio * np.float32(short))
        height, width = (short, long) if rows < columns else (long, short)
        return resized(array, height, width, self.interpolation)

    def on_python(self, image: Any) -> Image.Image:
        height, width = self.size[0], self.size[-1]
        picture = check_pil(image)
        if len(self.size) == 1:
            if min(picture.size) == width:
                return picture
            if (ratio := picture.width / picture.height) < 1:
                height = int(width / ratio)
            else:
                width = int(height * ratio)
        return picture.resize((width, height), self.interpolation.value)  # Pillow's own numbers


class RandomResize(Operator):
    """With any of four filters."""

    is_random = several = True

    def __init__(self, size: Any) -> None:
        filters = Inter.LINEAR, Inter.NEAREST, Inter.CUBIC, Inter.AREA
        self._choices = [Resize(size, inter) for inter in filters]
        self.costly = self._choices[0].costly

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        return partial(for_each, self._resized, draws.integer(0, 3))

    def _resized(self, image: Array, choice: int) -> Array:
        return self._choices[choice].apply(image)


class ResizedCrop(Operator):
    def __init__(
        self,
        top: int,
        left: int,
        height: int,
        width: int,
        size: Any,
        interpolation: Inter = Inter.BILINEAR,
    ) -> None:
        corner = integer("top", top), integer("left", left)
        self._box = (*corner, integer("height", height, 1), integer("width", width, 1))
        size = pair("size", size) if np.ndim(size) == 0 else size
        self._resize = Resize(size, array_filter("interpolation", interpolation))
        self.costly = self._resize.costly

    def apply(self, array: Array) -> Array:
        return self._resize.apply(cropped(array, self._box))


class RandomResizedCrop(Operator):
    is_random = looks = several = True

    def __init__(
        self,
        size: Any,
        scale: Any = (0.08, 1.0),
        ratio: Any = (3.0 / 4.0, 4.0 / 3.0),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        self._resize = Resize(pair("size", size), interpolation)
        self.python, self.costly = self._resize.python, self._resize.costly
        self.scale, self.ratio = interval("scale", scale, 0), interval("ratio", ratio, _SMALLEST)
        self.max_attempts = integer("max_attempts", max_attempts, 1)
        self._single_ratio = single(self.ratio).tolist()

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        return partial(for_each, self._cut, self._box(draws, *shared_size(arrays)))

    def _cut(self, image: Array, box: Box) -> Array:
        return self._resize.apply(cropped(image, box))

    def _box(self, draws: Draws, rows: int, columns: int) -> Box:
        narrowest, widest = self._single_ratio
        for _ in range(self.max_attempts):
            area = rows * columns * float(draws.real(*self.scale))
            logarithm = draws.real(math.log(narrowest), math.log(widest))
            ratio = float(np.float32(math.exp(logarithm)))
            width = _nearest(math.sqrt(area * ratio))
            height, width = max(_nearest(width / ratio), 1), max(width, 1)
            if height <= rows and width <= columns:
                left = draws.integer(0, columns - width)
                return draws.integer(0, rows - height), left, height, width
        height, width = _largest(rows, columns, narrowest, widest, _nearest)
        return (rows - height + 1) // 2, (columns - width + 1) // 2, height, width

    def on_python(self, image: Any) -> Image.Image:
        return self._resize.on_python(cropped_pil(image, self._python_box(check_pil(image))))

    def _python_box(self, image: Image.Image) -> Box:
        chance, (columns, rows) = python_chance(), image.size
        for _ in range(self.max_attempts):
            area = chance.uniform(*self.scale) * (rows * columns)
            ratio = math.exp(chance.uniform(*map(math.log, self.ratio)))
            width = round(math.sqrt(area * ratio))
            height = round(width / ratio)
            if 0 < height <= rows and 0 < width <= columns:
                top = chance.randint(0, rows - height)
                return top, chance.randint(0, columns - width), height, width
        return centred(image, *_largest(rows, columns, *self.ratio, round))


class RandomCropDecodeResize(RandomResizedCrop):
    """A RandomResizedCrop of a file's bytes."""

    def __init__(
        self,
        size: Any,
        scale: Any = (0.08, 1.0),
        ratio: Any = (3.0 / 4.0, 4.0 / 3.0),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        inter = array_filter("interpolation", interpolation)
        super().__init__(size, scale, ratio, inter, max_attempts)
        self.python, self.costly = False, True

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        return partial(for_each, self._cut, self._box(draws, *stored_size(arrays[0])))

    def _cut(self, image: Array, box: Box) -> Array:
        return self._resize.apply(decoded(image, box))


def _nearest(value: float) -> int:
    """C++ rounds a half up."""
    return int(value + 0.5)


def _largest(
    rows: int, columns: int, narrowest: float, widest: float, rounded: Function
) -> tuple[int, int]:
    """The height and width of the largest crop whose ratio is allowed."""
    if columns / rows < narrowest:
        return max(rounded(columns / narrowest), 1), columns
    if columns / rows > widest:
        return rows, max(rounded(rows * widest), 1)
    return rows, columns
