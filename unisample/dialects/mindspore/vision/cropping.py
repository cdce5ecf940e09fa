"""Crops, padding and flips."""

from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from unisample.arguments import flag, integer
from unisample.dialects.mindspore.transforms.chance import python_chance
from unisample.dialects.mindspore.transforms.operator import Function, Operator, member
from unisample.dialects.mindspore.vision.kinds import (
    Border,
    Box,
    check_image,
    check_pil,
    colour_of,
    size_of,
)
from unisample.dialects.mindspore.vision.opencv import call, cv2
from unisample.dialects.rng.mindspore_operators import Draws
from unisample.trees import Array
from unisample.vision.canvas import Padding
from unisample.vision.options import listed, padding_of, pair

_OPENCV_BORDERS = {Border.CONSTANT: 0, Border.EDGE: 1, Border.SYMMETRIC: 2, Border.REFLECT: 4}
_NONE = Padding(0, 0, 0, 0)


def cropped(image: Array, box: Box) -> Array:
    top, left, height, width = box
    rows, columns = size_of(image)
    if top + height > rows or left + width > columns:
        raise ValueError(
            f"a crop of {height} x {width} at ({top}, {left}) must lie inside the image, which is "
            f"{rows} x {columns}; resize or pad it first"
        )
    if image.ndim == 2:
        return image[top : top + height, left : left + width]
    return image[..., top : top + height, left : left + width, :]


def cropped_pil(image: Image.Image, box: Box) -> Image.Image:
    top, left, height, width = box
    return image.crop((left, top, left + width, top + height))


def centred(image: Image.Image, height: int, width: int) -> Box:
    """In Python, MindSpore rounds a half to even."""
    return round((image.height - height) / 2), round((image.width - width) / 2), height, width


def shared_size(images: tuple[Array, ...]) -> tuple[int, int]:
    """That of some columns, such as an image and its mask, which take the same draws."""
    size, *others = map(size_of, images)
    if any(other != size for other in others):
        raise ValueError(f"the input columns must have one height and width, got {[size, *others]}")
    return size


def for_each(function: Function, argument: Any, *images: Array) -> tuple[Array, ...]:
    return tuple([function(image, argument) for image in images])


class Crop(Operator):
    def __init__(self, coordinates: Any, size: Any) -> None:
        top, left = (integer("coordinates", one) for one in listed("coordinates", coordinates, 2))
        self.coordinates, self.size = (top, left), pair("size", size)

    def apply(self, array: Array) -> Array:
        return cropped(array, (*self.coordinates, *self.size))


class CenterCrop(Operator):
    """A smaller image is padded with zeros."""

    python = None

    def __init__(self, size: Any) -> None:
        self.size = pair("size", size)

    def apply(self, array: Array) -> Array:
        (height, width), (rows, columns) = self.size, size_of(array)
        down, across = max(height - rows, 0), max(width - columns, 0)
        margins = Padding((across + 1) // 2, (down + 1) // 2, across // 2, down // 2)
        top, left = max(rows - height, 0) // 2, max(columns - width, 0) // 2
        return cropped(Pad(0).by(array, margins), (top, left, height, width))

    def on_python(self, image: Any) -> Image.Image:
        return cropped_pil(check_pil(image), centred(image, *self.size))


class FiveCrop(Operator):
    """The four corners and the centre of a PIL image."""

    python = True

    def __init__(self, size: Any) -> None:
        self.size = pair("size", size)

    def on_python(self, image: Any) -> tuple[Image.Image, ...]:
        height, width = self.size
        down, across = check_pil(image).height - height, image.width - width
        if min(down, across) < 0:
            raise ValueError(f"size must fit in {image.height} x {image.width}, got {self.size}")
        corners = [(top, left, height, width) for top in (0, down) for left in (0, across)]
        return tuple(cropped_pil(image, box) for box in [*corners, centred(image, height, width)])


class TenCrop(FiveCrop):
    """Those of the image, and those of its mirror image."""

    def __init__(self, size: Any, use_vertical_flip: bool = False) -> None:
        super().__init__(size)
        self.use_vertical_flip = flag("use_vertical_flip", use_vertical_flip)

    def on_python(self, image: Any) -> tuple[Image.Image, ...]:
        flip = ImageOps.flip if self.use_vertical_flip else ImageOps.mirror
        return super().on_python(image) + super().on_python(flip(image))


class Pad(Operator):
    python = None

    def __init__(
        self, padding: Any, fill_value: Any = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        self.padding, self.fill_value = padding_of(padding), colour_of(fill_value)
        self.padding_mode = member("padding_mode", padding_mode, Border)

    def apply(self, array: Array) -> Array:
        return self.by(check_image(array, 1, 3), self.padding)

    def on_python(self, image: Any) -> Image.Image:
        return self.pil_by(check_pil(image), self.padding)

    def by(self, image: Array, margins: Padding) -> Array:
        if margins == _NONE:
            return image
        left, top, right, bottom = margins
        border = _OPENCV_BORDERS[self.padding_mode]
        return call(
            cv2().copyMakeBorder, image, top, bottom, left, right, border, value=self.fill_value
        )

    def pil_by(self, image: Image.Image, margins: Padding) -> Image.Image:
        if self.padding_mode is Border.CONSTANT:
            fill = self.fill_value[0] if image.mode in ("1", "L") else self.fill_value
            return ImageOps.expand(image, margins, fill)
        pixels = np.asarray(image)
        widths = [(margins.top, margins.bottom), (margins.left, margins.right), (0, 0)]
        padded = Image.fromarray(np.pad(pixels, widths[: pixels.ndim], self.padding_mode.value))
        if image.mode == "P":
            padded.putpalette(image.getpalette() or [])
        return padded


class RandomCrop(Operator):
    python = None
    is_random = looks = several = True

    def __init__(
        self,
        size: Any,
        padding: Any = None,
        pad_if_needed: bool = False,
        fill_value: Any = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        self.size, self.pad_if_needed = pair("size", size), flag("pad_if_needed", pad_if_needed)
        self._pad = Pad(0 if padding is None else padding, fill_value, padding_mode)

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        check_image(arrays[0])
        margins, down, across = self._room(*shared_size(arrays))
        left, top = (draws.integer(0, across), draws.integer(0, down)) if down or across else (0, 0)
        return partial(for_each, self._cut, (margins, (top, left, *self.size)))

    def _cut(self, image: Array, plan: tuple[list[Padding], Box]) -> Array:
        for margins in plan[0]:
            image = self._pad.by(image, margins)
        return cropped(image, plan[1])

    def on_python(self, image: Any) -> Image.Image:
        margins, down, across = self._room(check_pil(image).height, image.width)
        for some in margins:
            image = self._pad.pil_by(image, some)
        draw = python_chance().randint
        top, left = (draw(0, down), draw(0, across)) if down or across else (0, 0)
        return cropped_pil(image, (top, left, *self.size))

    def _room(self, rows: int, columns: int) -> tuple[list[Padding], int, int]:
        """Each padding in turn, and how far the crop can then move down and across."""
        left, top, right, bottom = self._pad.padding
        down, across = rows + top + bottom - self.size[0], columns + left + right - self.size[1]
        if down >= 0 and across >= 0:
            return [self._pad.padding], down, across
        if not self.pad_if_needed:
            raise ValueError(
                f"size must fit in the padded image of {rows + top + bottom} x "
                f"{columns + left + right}, got {self.size}; pass pad_if_needed=True, or resize"
            )
        rows, columns = max(-down, 0), max(-across, 0)  # what is lacking goes on both sides
        return [self._pad.padding, Padding(columns, rows, columns, rows)], abs(down), abs(across)


class HorizontalFlip(Operator):
    def apply(self, array: Array) -> Array:
        size_of(array)
        return call(cv2().flip, array, 1)

    def on_python(self, image: Any) -> Image.Image:
        return ImageOps.mirror(image)


class VerticalFlip(Operator):
    def apply(self, array: Array) -> Array:
        size_of(array)
        return call(cv2().flip, array, 0)

    def on_python(self, image: Any) -> Image.Image:
        return ImageOps.flip(image)
