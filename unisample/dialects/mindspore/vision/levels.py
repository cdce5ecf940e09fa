"""From pixels to a model's input. In `map`, a run of these is one look-up in a table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from unisample.arguments import flag, show
from unisample.dialects.mindspore.transforms.arrays import TypeCast, dtype_of
from unisample.dialects.mindspore.transforms.operator import Operator, is_pil
from unisample.dialects.mindspore.vision.kinds import check_image, size_of
from unisample.dialects.mindspore.vision.opencv import cv2
from unisample.trees import Array
from unisample.vision.buffers import Buffers
from unisample.vision.options import number

_SMALL = 64 * 64
"""Images of up to so many pixels are looked up together."""
_CARRIERS = {1: np.uint8, 2: np.int16, 4: np.int32, 8: np.float64}
"""For each item size, a type that OpenCV's tables take. They only copy."""


class _Level(Operator):
    """What it makes of a value depends only on that value and its channel."""

    reads_hwc: bool | None = True
    """The layout that it expects; None for any."""
    transposes = False

    def on_images(self, images: Array) -> Array:
        """The last three axes are each an image's."""
        result: Array = self.apply(images)
        return result

    def fused(self, following: list[Operator]) -> tuple[Operator, int]:
        run: list[Operator] = []
        hwc = True
        for operator in [self, *following]:
            if isinstance(operator, _Level) and operator.reads_hwc in (None, hwc):
                hwc &= not operator.transposes
            elif not (isinstance(operator, TypeCast) and operator.data_type.kind in "iuf"):
                break
            run.append(operator)
        return (_Table(run, hwc), len(run) - 1) if run else (self, 0)


class Rescale(_Level):
    reads_hwc = None

    def __init__(self, rescale: float, shift: float) -> None:
        self.rescale, self.shift = number("rescale", rescale), number("shift", shift)

    def apply(self, array: Array) -> Array:
        # OpenCV rounds once, after the sum.
        scaled = np.multiply(array, np.float32(self.rescale), dtype=np.float64)
        return np.asarray(scaled + np.float32(self.shift), np.float32)


class Normalize(_Level):
    """`mean` and `std` are on the image's own scale. The result is float32."""

    def __init__(self, mean: Any, std: Any, is_hwc: bool = True) -> None:
        self.mean, self.std = _per_channel("mean", mean), _per_channel("std", std)
        if len(self.mean) != len(self.std) or self.std.min() <= 0:
            raise ValueError(
                f"std must have a positive value for each of mean's {len(self.mean)}, got {std}"
            )
        self.reads_hwc = self.is_hwc = flag("is_hwc", is_hwc)

    def apply(self, array: Array) -> Array:
        size_of(array)
        if array.ndim == 2:
            return self.apply(np.expand_dims(array, 2 * self.is_hwc)).reshape(array.shape)
        channels = array.shape[-1 if self.is_hwc else -3]
        if len(self.mean) not in (1, channels):
            raise ValueError(
                f"mean has {len(self.mean)} values, but with is_hwc={self.is_hwc} an image of "
                f"{array.shape} has {channels} channels; after ToTensor or HWC2CHW, pass "
                "is_hwc=False"
            )
        mean, std = self.mean[:, None, None], self.std[:, None, None]
        if self.is_hwc:  # a whole row at a time, as NumPy is slow on a last axis of three
            mean, std = (np.tile(values, (array.shape[-2], 1)) for values in (self.mean, self.std))
        result: Array = np.subtract(array, mean, dtype=np.float32, casting="unsafe", order="C")
        result /= std
        return result


def _per_channel(argument: str, given: Any) -> Array:
    if np.ndim(given) != 1 or not len(given):
        raise TypeError(f"{argument} must be a list with a value per channel, got {show(given)}")
    return np.array([number(argument, value) for value in given], np.float32)


class HWC2CHW(_Level):
    transposes = True

    def apply(self, array: Array) -> Array:
        return array if check_image(array).ndim == 2 else self.on_images(array)

    def on_images(self, images: Array) -> Array:
        return np.ascontiguousarray(np.moveaxis(images, -1, -3))


class ToTensor(_Level):
    """To (channels, height, width), divided by 255. The result is a NumPy array."""

    transposes = True

    def __init__(self, output_type: Any = np.float32) -> None:
        self.output_type = dtype_of("output_type", output_type)

    def __call__(self, *values: Any) -> Any:
        if len(values) == 1 and is_pil(values[0]):
            return self.on_python(*values)
        return super().__call__(*values)

    def on_python(self, image: Any) -> Array:
        """It divides in double precision."""
        planes = HWC2CHW().apply(np.atleast_3d(np.asarray(image)))
        return (planes / 255).astype(self.output_type)

    def apply(self, array: Array) -> Array:
        return self.on_images(np.atleast_3d(check_image(array)))

    def on_images(self, images: Array) -> Array:
        planes, share = np.moveaxis(images, -1, -3), np.float32(1) / np.float32(255)
        scaled: Array = np.multiply(planes, share, dtype=np.float32, casting="unsafe", order="C")
        return scaled.astype(self.output_type, copy=False)


class _Table(Operator):
    """Some operators in turn. For uint8, they are run once on each of the 256 levels."""

    columnwise = True

    def __init__(self, operators: list[Operator], hwc: bool) -> None:
        self._operators, self._hwc, self._buffers = operators, hwc, Buffers()
        self._tables: dict[int, Array] = {}

    def apply(self, array: Array) -> Array:
        if self._suits(array):
            return self._looked_up([array])[0, ...]
        for operator in self._operators:
            array = operator.apply(array)
        return array

    def on_column(self, arrays: Sequence[Array] | Array) -> Array:
        first = np.asarray(arrays[0])
        if self._suits(first):
            return self._looked_up(arrays)
        if first.ndim != 3 or math.prod(first.shape[:2]) > _SMALL:
            return np.array([self.apply(np.asarray(array)) for array in arrays])
        return self._computed(np.asarray(arrays))

    @staticmethod
    def _suits(image: Array) -> bool:
        return image.dtype == np.uint8 and image.ndim == 3 and 0 < image.shape[2] <= 4

    def _computed(self, images: Array) -> Array:
        for operator in self._operators:
            images = (operator.on_images if isinstance(operator, _Level) else operator.apply)(
                images
            )
        return images

    def _table(self, channels: int) -> Array:
        """(channels, 256)"""
        if channels not in self._tables:
            levels = self._computed(
                np.arange(256, dtype=np.uint8).repeat(channels).reshape(1, 256, -1)
            )
            self._tables[channels] = (levels[0].T if self._hwc else levels[:, 0]).copy()
        return self._tables[channels]

    def _looked_up(self, images: Sequence[Array] | Array) -> Array:
        rows, columns, channels = images[0].shape
        table, opencv = self._table(channels), cv2()
        shape = (rows, columns, channels) if self._hwc else (channels, rows, columns)
        result = self._buffers.empty((len(images), *shape), table.dtype)
        table, out = (array.view(_CARRIERS[table.itemsize]) for array in (table, result))
        if self._hwc or channels == 1:
            tall, table = np.asarray(images).reshape(-1, columns, channels), table.T[None].copy()
            opencv.LUT(tall, table, out.reshape(tall.shape))
        elif rows * columns <= _SMALL:
            planes = opencv.split(np.asarray(images).reshape(len(images), -1, channels))
            for channel, plane in enumerate(planes):
                opencv.LUT(plane, table[channel], out[:, channel].reshape(plane.shape))
        else:
            for image, targets in zip(images, out, strict=True):
                for plane, levels, target in zip(opencv.split(image), table, targets, strict=True):
                    opencv.LUT(plane, levels, target)
        return result


class ToType(TypeCast):
    pass


class ToNumpy(Operator):
    def apply(self, array: Array) -> Array:
        return array


class ToPIL(Operator):
    python = True

    def on_python(self, image: Any) -> Image.Image:
        if isinstance(image, Image.Image):
            return image
        pixels = check_image(np.asarray(image), 1, 2, 3, 4)
        if pixels.shape[2:] == (1,):
            pixels = pixels[..., 0]
        if pixels.ndim == 3 and pixels.dtype != np.uint8:
            raise TypeError(f"ToPIL takes colour as uint8, got {pixels.dtype}; cast it first")
        return Image.fromarray(pixels)
