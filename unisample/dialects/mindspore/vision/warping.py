"""Rotations and other affine maps."""

import math
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from unisample.arguments import flag
from unisample.dialects.mindspore.transforms.chance import python_chance
from unisample.dialects.mindspore.transforms.operator import Function, Operator, member
from unisample.dialects.mindspore.vision.kinds import (
    OPENCV_FILTERS,
    Inter,
    array_filter,
    check_image,
    check_pil,
    colour_of,
    implementation_for,
    single,
    size_of,
)
from unisample.dialects.mindspore.vision.opencv import cv2, warped
from unisample.dialects.rng.mindspore_operators import Draws
from unisample.trees import Array
from unisample.vision.options import Range, around, interval, listed, number


class _Warp(Operator):
    costly = True

    def __init__(self, resample: Inter, fill_value: Any) -> None:
        self.resample, self.fill_value = member("resample", resample, Inter), colour_of(fill_value)

    def _warped(self, image: Array, matrix: Array, size: Any, fill: tuple[int, ...]) -> Array:
        flags = OPENCV_FILTERS.get(self.resample, OPENCV_FILTERS[Inter.LINEAR])
        return warped(image, matrix, size, flags=flags, borderValue=fill)


class _Rotation(_Warp):
    def __init__(self, resample: Inter, expand: bool, center: Any, fill_value: Any) -> None:
        super().__init__(resample, fill_value)
        self.expand, self.center = flag("expand", expand), None
        if center is not None:
            x, y = (number("center", one) for one in listed("center", center, 2))
            self.center = x, y

    def rotated(self, degrees: float, image: Array) -> Array:
        rows, columns = size_of(image)
        center = self.center or ((columns - 1) / 2, (rows - 1) / 2)
        matrix, size = cv2().getRotationMatrix2D(center, degrees, 1.0), (columns, rows)
        if self.expand:
            width, height = _extent(center, rows, columns, degrees)
            matrix[:, 2] += (width - columns) / 2, (height - rows) / 2
            size = round(width), round(height)
        return self._warped(image, matrix, size, self.fill_value[::-1])  # as MindSpore fills


def _extent(center: Range, rows: int, columns: int, degrees: float) -> list[float]:
    """The width and height of the rotated image, with the rounding of OpenCV 4.11."""
    angle, middle = math.radians(degrees), single(center)
    cos, sin = single([math.cos(angle), math.sin(angle)]) / 2
    down, across = single([-sin, cos]) * rows, single([cos, sin]) * columns
    corners = np.array([middle + down - across, middle - down - across])
    extent: list[float] = np.ptp([*corners, *(2 * middle - corners)], axis=0).tolist()
    return extent


class Rotate(_Rotation):
    """Counter-clockwise."""

    def __init__(
        self,
        degrees: float,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Any = None,
        fill_value: Any = 0,
    ) -> None:
        super().__init__(array_filter("resample", resample), expand, center, fill_value)
        self.degrees = number("degrees", degrees) % 360

    def apply(self, array: Array) -> Array:
        return self.rotated(float(single(self.degrees)), array)


class RandomRotation(_Rotation):
    is_random = True

    def __init__(
        self,
        degrees: Any,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Any = None,
        fill_value: Any = 0,
    ) -> None:
        super().__init__(resample, expand, center, fill_value)
        self.python = implementation_for(self.resample)
        low, high = around("degrees", degrees)
        if not np.ndim(degrees):
            self.degrees = -(high % 360), high % 360
        elif high - low >= 360:
            self.degrees = -180, 180
        else:
            self.degrees = low % 360, high % 360 + 360 * (low % 360 > high % 360)

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        return partial(self.rotated, draws.about_middle(*self.degrees))

    def on_python(self, image: Any) -> Image.Image:
        picture, degrees = check_pil(image), python_chance().uniform(*self.degrees)
        fill = self.fill_value if len(picture.getbands()) > 1 else self.fill_value[0]
        return picture.rotate(
            degrees, Image.Resampling(self.resample), self.expand, self.center, None, fill
        )


class AffineMap(_Warp):
    def _moved(self, image: Array, degrees: float, shift: Any, scale: float, shear: Any) -> Array:
        """Shear, turn and scale about the centre, then shift. MindSpore rounds to float32."""
        rows, columns = size_of(check_image(image))
        turn, across, down = single(np.radians(single([degrees, shear[0], -shear[1]]).tolist()))
        first = single([math.cos(turn + down), math.sin(turn + down)])
        upright, slant = single(math.cos(down)), single(math.tan(across))
        second = -first * slant / upright + single([-math.sin(turn), math.cos(turn)])
        linear = np.stack([single(scale) * first / upright, single(scale) * second], 1)
        (a, b), (c, d) = linear
        x, y, one = single([(columns - 1) / 2, (rows - 1) / 2, 1])
        offset = single([(one - a) * x - b * y, (one - d) * y - c * x]) + single(shift)
        matrix = np.column_stack([linear, offset])
        return self._warped(image, matrix, (columns, rows), self.fill_value)


class Affine(AffineMap):
    """`translate` is in shares of the width and the height."""

    def __init__(
        self,
        degrees: float,
        translate: Any,
        scale: float,
        shear: Any,
        resample: Inter = Inter.NEAREST,
        fill_value: Any = 0,
    ) -> None:
        super().__init__(array_filter("resample", resample), fill_value)
        self.degrees, self.scale = number("degrees", degrees, -180, 180), number("scale", scale, 0)
        self.translate = _numbers("translate", translate, 1, 2)
        self.shear = [*_numbers("shear", shear, 180, 1, 2), 0.0][:2]

    def apply(self, array: Array) -> Array:
        shift = single(self.translate) * single(size_of(array)[::-1])
        return self._moved(array, self.degrees, shift, self.scale, self.shear)


class RandomAffine(AffineMap):
    """On arrays `translate` is (left, right) or (left, right, up, down), in shares of the sides.

    On PIL images its first two are the greatest shifts across and down, as in torchvision.
    There MindSpore fills with black, whatever `fill_value` is.
    """

    is_random = True

    def __init__(
        self,
        degrees: Any,
        translate: Any = None,
        scale: Any = None,
        shear: Any = None,
        resample: Inter = Inter.NEAREST,
        fill_value: Any = 0,
    ) -> None:
        super().__init__(resample, fill_value)
        self.python, self.degrees = implementation_for(self.resample), around("degrees", degrees)
        shifts = [] if translate is None else _numbers("translate", translate, 1, 2, 4)
        self.translate = _two_ranges(shifts)
        self.scale = (1.0, 1.0) if scale is None else interval("scale", scale, 0)
        if np.ndim(shear):
            self.shear = _two_ranges(_numbers("shear", shear, math.inf, 2, 4))
        else:
            self.shear = around("shear", shear or 0), (0.0, 0.0)

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        return partial(self._drawn, [draws.real(0, 1) for _ in range(6)])

    def _drawn(self, shares: list[np.float32], image: Array) -> Array:
        shifts = single(self.translate) * single(size_of(image)[::-1])[:, None]
        low, high = single([self.degrees, *shifts, self.scale, *self.shear]).T
        degrees, across, down, scale, *shear = single(shares) * (high - low) + low
        return self._moved(image, math.fmod(degrees, 360), (across, down), scale, shear)

    def on_python(self, image: Any) -> Image.Image:
        picture, uniform = check_pil(image), python_chance().uniform
        return self._on_pil(picture, [uniform(*ends) for ends in self._ranges(picture)])

    def _ranges(self, picture: Image.Image) -> list[Range]:
        """Of the angle, the two shifts, the scale and the two shears."""
        shifts = [(-most, most) for most in np.multiply(self.translate[0], picture.size)]
        return [self.degrees, *shifts, self.scale, *self.shear]

    def _on_pil(self, picture: Image.Image, drawn: list[float]) -> Image.Image:
        turn, shift, scale = math.radians(drawn[0]), np.round(drawn[1:3]), drawn[3]
        across, down = (turn + math.radians(shear) for shear in drawn[4:])
        # Pillow wants the map from the result back to the source.
        back = np.array([[math.cos(across), math.sin(across)], [-math.sin(down), math.cos(down)]])
        back *= 1 / scale / (back[0, 0] * back[1, 1] - back[0, 1] * back[1, 0])
        center = (np.array(picture.size) + 1) / 2
        matrix = np.column_stack([back, (back * (-center - shift)).sum(1) + center])
        return picture.transform(
            picture.size,
            Image.Transform.AFFINE,
            matrix.ravel().tolist(),
            Image.Resampling(self.resample),
        )


def _numbers(argument: str, value: Any, most: float, *lengths: int) -> list[float]:
    return [number(argument, one, -most, most) for one in listed(argument, value, *lengths)]


def _two_ranges(ends: list[float]) -> tuple[Range, Range]:
    a, b, c, d = [*ends, 0.0, 0.0, 0.0, 0.0][:4]
    return (a, b), (c, d)
