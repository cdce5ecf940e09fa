"""`RandomErasing` (Zhong and others, 2020)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from unisample.arguments import choice
from unisample.trees import Array
from unisample.vision import options
from unisample.vision.canvas import Canvas, Draws, Planes, below
from unisample.vision.geometry import attempts
from unisample.vision.transform import Transform

_ATTEMPTS = 10


class RandomErasing(Transform):
    """With probability `p`, overwrite a rectangle. It may stand before or after `Normalize`.

    `scale` bounds its share of the area, and `ratio` its height over its width. `value` is a
    number, one per channel, or "random": normal noise after `Normalize`, and any level before.
    """

    draw_count = 4 + 2 * _ATTEMPTS
    keeps_shape = True

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Any = 0,
    ) -> None:
        self.p = options.number("p", p, 0, 1)
        self.scale = options.interval("scale", scale, 0, 1)
        self.ratio = options.interval("ratio", ratio, 1e-6)
        self.value: Any
        if isinstance(value, str):
            self.value = choice("value", value, ("random",))
        else:
            self.value = [
                options.number("value", one) for one in options.listed("value", value, 1, 3)
            ]

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        if np.any(draws[0] < self.p):
            canvas.recolor(partial(self._erase, np.reshape(draws, (self.draw_count, -1)).T))

    def _erase(self, all_draws: Array, planes: Planes) -> Planes:
        rows, columns = planes.shape[2:]
        for image in np.flatnonzero(all_draws[:, 0] < self.p):
            _, down, across, noise, *draws = all_draws[image].tolist()
            for height, width in attempts(rows * columns, self.scale, self.ratio, draws):
                if height < rows and width < columns:
                    top, left = below(down, rows - height + 1), below(across, columns - width + 1)
                    part = planes[image, :, top : top + height, left : left + width]
                    part[...] = self._values(part, noise)
                    break
        return planes

    def _values(self, part: Array, noise: float) -> Array:
        levels = part.dtype == np.uint8
        if self.value == "random":
            rng = np.random.default_rng(below(noise, 2**53))
            if levels:
                return rng.integers(0, 256, part.shape, np.uint8)
            return rng.standard_normal(part.shape, np.float32)
        if len(self.value) not in (1, len(part)):
            raise ValueError(f"value has 3 numbers, but the image has {len(part)} channel")
        if levels and not all(one in range(256) for one in self.value):
            raise ValueError(
                f"before Normalize, value must be whole and from 0 to 255, got {self.value}"
            )
        return np.reshape(self.value, (-1, 1, 1))
