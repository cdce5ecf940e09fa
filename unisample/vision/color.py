"""Transforms of an image's colours. Masks and boxes pass through them as they are."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from unisample.arguments import integer
from unisample.vision import adjusting, options
from unisample.vision.canvas import Canvas, Draws, between
from unisample.vision.transform import Transform

Amount = float | Sequence[float] | None


class ColorJitter(Transform):
    """Change brightness, contrast, saturation and hue by random amounts, in a random order.

    Each is a largest change, or (lowest, highest). The first three are factors around 1, and `hue`
    is a share of the colour circle, from -0.5 to 0.5.
    """

    draw_count = 8
    keeps_shape = True

    def __init__(
        self, brightness: Amount = 0, contrast: Amount = 0, saturation: Amount = 0, hue: Amount = 0
    ) -> None:
        self.brightness = jitter_range("brightness", brightness, 1, 0)
        self.contrast = jitter_range("contrast", contrast, 1, 0)
        self.saturation = jitter_range("saturation", saturation, 1, 0)
        self.hue = jitter_range("hue", hue, 0, -0.5, 0.5)

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        changes = [
            (adjusting.brightness, self.brightness),
            (adjusting.contrast, self.contrast),
            (adjusting.saturation, self.saturation),
            (adjusting.hue, self.hue),
        ]
        for chosen in np.argsort(draws[4:], axis=0):
            for number, (adjust, limits) in enumerate(changes):
                if limits is not None:
                    action = partial(_adjust, adjust, limits)
                    canvas.where(chosen == number, action, draws[number : number + 1])


def jitter_range(name: str, value: Amount, neutral: float, *bounds: float) -> options.Range | None:
    limits = options.around(name, 0 if value is None else value, neutral, *bounds)
    return None if limits == (neutral, neutral) else limits


def _adjust(adjust: Any, limits: options.Range, canvas: Canvas, draws: Draws) -> None:
    canvas.recolor(lambda planes: adjust(planes, between(draws[0], limits)))


class Grayscale(Transform):
    """Grey, in one channel or repeated in three."""

    def __init__(self, num_output_channels: int = 1) -> None:
        self.num_output_channels = integer("num_output_channels", num_output_channels)
        if num_output_channels not in (1, 3):
            raise ValueError(f"num_output_channels must be 1 or 3, got {num_output_channels}")

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        canvas.recolor(lambda planes: adjusting.grey(planes).repeat(self.num_output_channels, 1))


class RandomGrayscale(Transform):
    """Grey, with probability `p`, in as many channels as before."""

    draw_count = 1
    keeps_shape = True

    def __init__(self, p: float = 0.1) -> None:
        self.p = options.number("p", p, 0, 1)

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        canvas.where(draws[0] < self.p, _make_grey, draws)


def _make_grey(canvas: Canvas, draws: Draws) -> None:
    canvas.recolor(lambda planes: adjusting.grey(planes).repeat(planes.shape[1], 1))


class GaussianBlur(Transform):
    """Blur. `kernel_size` is odd, or an odd (width, height); `sigma` is fixed, or a range."""

    keeps_shape = True

    def __init__(
        self, kernel_size: int | Sequence[int], sigma: float | Sequence[float] = (0.1, 2.0)
    ) -> None:
        self.kernel_size = options.pair("kernel_size", kernel_size)
        if not all(size % 2 for size in self.kernel_size):
            raise ValueError(f"kernel_size must be odd, got {kernel_size}")
        ends = options.listed("sigma", sigma, 1, 2)
        self.sigma = options.interval("sigma", (ends[0], ends[-1]), 1e-6)

    @property
    def draw_count(self) -> int:  # type: ignore[override]
        return int(self.sigma[0] != self.sigma[1])

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        sigma = between(draws[0], self.sigma) if self.random else self.sigma[0]
        canvas.recolor(lambda planes: adjusting.blur(planes, self.kernel_size, sigma))
