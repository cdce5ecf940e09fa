"""`Normalize`."""

from typing import Any

import numpy as np

from unisample.arguments import choice
from unisample.trees import Array
from unisample.vision import options
from unisample.vision.canvas import Allocate, Canvas, Draws, Planes
from unisample.vision.resampling import copy_pixels
from unisample.vision.transform import Transform


class Normalize(Transform):
    """From uint8 to float32: `(pixel / 255 - mean) / std`, as ToTensor and Normalize together.

    `mean` and `std` are on the 0-1 scale: one number, or one per channel. With three, a grey image
    gets three channels. `layout` is "CHW" or "HWC".

    >>> Normalize(0.5, 0.5)(np.array([[0, 255]], np.uint8))
    array([[[-1.,  1.]]], dtype=float32)
    """

    def __init__(self, mean: Any, std: Any, *, layout: str = "CHW") -> None:
        self.mean, self.std = _shares("mean", mean), _shares("std", std)
        if not all(self.std):
            raise ValueError(f"std must be above 0, got {self.std}")
        self.layout = choice("layout", layout, ("CHW", "HWC"))

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        canvas.convert(self._write)

    def undo(self, pixels: Array) -> Array:
        """Back to levels from 0 to 255, for values that have their channels last."""
        levels: Array = (pixels * self.std + self.mean) * 255
        return levels

    def _write(self, planes: Planes, allocate: Allocate) -> Planes:
        count, channels, height, width = planes.shape
        channels = max(channels, len(self.mean), len(self.std))
        scale, shift = np.empty((2, channels, 1), np.float32)
        scale[:, 0] = [1 / (255 * std) for std in self.std]
        shift[:, 0] = np.divide(self.mean, self.std)
        if self.layout == "CHW":
            result = allocate((channels, height, width), np.float32)
            result[...] = planes
            values = result.reshape(count, channels, -1)
        else:
            pixels = allocate((height, width, channels), np.float32)
            result = pixels.transpose(0, 3, 1, 2)
            copy_pixels(pixels, np.broadcast_to(planes, result.shape).transpose(0, 2, 3, 1))
            values = pixels.reshape(count, height, -1)
            scale, shift = np.tile(scale[:, 0], width), np.tile(shift[:, 0], width)
        values *= scale
        values -= shift
        return result


def _shares(name: str, value: Any) -> tuple[float, ...]:
    values = tuple(options.number(name, one) for one in options.listed(name, value, 1, 3))
    if not all(0 <= one <= 1 for one in values):
        raise ValueError(f"{name} must be on the 0-1 scale, got {values}; divide levels by 255")
    return values
