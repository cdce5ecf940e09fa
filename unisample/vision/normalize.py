"""`Normalize`."""

from functools import lru_cache
from typing import Any

import numpy as np

from unisample.arguments import choice
from unisample.trees import Array
from unisample.vision import options
from unisample.vision.canvas import Allocate, Canvas, Draws, Planes
from unisample.vision.resampling import copy_pixels
from unisample.vision.transform import Transform

Shares = tuple[float, ...]

_CACHED_BYTES = 1 << 19  # so many stay in the processor's cache from one step to the next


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
        chw = self.layout == "CHW"
        shape = (channels, height, width) if chw else (height, width, channels)
        batch = allocate(shape, np.float32)
        scale, shift = _factors(tuple(self.mean), tuple(self.std), self.layout, shape, count > 1)
        together = max(_CACHED_BYTES // batch.strides[0], 1)
        for first in range(0, count, together):
            values, source = batch[first : first + together], planes[first : first + together]
            if chw:
                values[...] = source
            else:
                copy_pixels(values, np.broadcast_to(source.transpose(0, 2, 3, 1), values.shape))
            values *= scale
            values -= shift
        return batch if chw else batch.transpose(0, 3, 1, 2)


@lru_cache(maxsize=64)
def _factors(
    mean: Shares, std: Shares, layout: str, shape: tuple[int, ...], small: bool
) -> tuple[Array, Array]:
    """What to multiply by and subtract, repeated so that NumPy's inner loop is a long one."""
    by_channel = np.s_[:, None, None] if layout == "CHW" else np.s_[None, None, :]
    if not small:
        shape = (shape[0], 1, 1) if layout == "CHW" else (1, *shape[1:])
    scale, shift = (1 / (255 * np.array(std)))[by_channel], np.divide(mean, std)[by_channel]
    return np.full(shape, scale, np.float32), np.full(shape, shift, np.float32)


def _shares(name: str, value: Any) -> Shares:
    values = tuple(options.number(name, one) for one in options.listed(name, value, 1, 3))
    if not all(0 <= one <= 1 for one in values):
        raise ValueError(f"{name} must be on the 0-1 scale, got {values}; divide levels by 255")
    return values
