"""Resizing, cropping, padding and flipping. A size is (height, width)."""

import math
from collections.abc import Sequence
from typing import Any

from unisample.arguments import flag, integer
from unisample.vision import options
from unisample.vision.canvas import Canvas, Draws, Padding, below, between
from unisample.vision.running import SMALL
from unisample.vision.transform import Transform

Size = int | Sequence[int]

_ATTEMPTS = 10


class _Resizing(Transform):
    size: tuple[int, ...]
    interpolation: str

    @property
    def stacks(self) -> bool:  # type: ignore[override]
        return self.size[0] * self.size[-1] <= SMALL

    @property
    def blends(self) -> bool:  # type: ignore[override]
        return self.interpolation != "nearest"


class Resize(_Resizing):
    """Resize, with antialiasing. A single `size` is the shorter side's, and keeps the proportions.

    `max_size` then limits the longer side. `interpolation` is "nearest", "bilinear", "bicubic" or
    "lanczos".
    """

    def __init__(
        self,
        size: Size,
        interpolation: Any = "bilinear",
        max_size: int | None = None,
        antialias: bool = True,
    ) -> None:
        self.size = options.sides("size", size)
        self.interpolation = options.interpolation_of(interpolation)
        if max_size is not None and len(self.size) == 2:
            raise ValueError(f"max_size needs a single size, for the shorter side, got {self.size}")
        self.max_size = (
            None if max_size is None else integer("max_size", max_size, self.size[0] + 1)
        )
        options.require_antialias(antialias)

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        if len(self.size) == 2:
            height, width = self.size
        else:
            shorter, longer = sorted((canvas.height, canvas.width))
            shorter, longer = self.size[0], int(self.size[0] * longer / shorter)
            if self.max_size is not None and longer > self.max_size:
                shorter, longer = max(int(self.max_size * shorter / longer), 1), self.max_size
            height, width = (
                (longer, shorter) if canvas.width <= canvas.height else (shorter, longer)
            )
        canvas.resize(height, width, self.interpolation)


class RandomResizedCrop(_Resizing):
    """A random part, resized. `scale` bounds its share of the area; `ratio`, width / height."""

    draw_count = 2 + 2 * _ATTEMPTS
    crops_at_random = True

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Any = "bilinear",
        antialias: bool = True,
    ) -> None:
        self.size = options.pair("size", size)
        self.scale = options.interval("scale", scale, 0)
        self.ratio = options.interval("ratio", ratio, 1e-6)
        self.interpolation = options.interpolation_of(interpolation)
        options.require_antialias(antialias)

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        canvas.each(self._crop_and_resize, draws)

    def _crop_and_resize(self, canvas: Canvas, draws: Draws) -> None:
        canvas.crop(*self._region(canvas.height, canvas.width, draws))
        canvas.resize(self.size[0], self.size[-1], self.interpolation)

    def _region(self, rows: int, columns: int, draws: Draws) -> tuple[int, int, int, int]:
        for width, height in attempts(rows * columns, self.scale, self.ratio, draws[2:]):
            if 0 < width <= columns and 0 < height <= rows:
                top, left = below(draws[0], rows - height + 1), below(draws[1], columns - width + 1)
                return top, left, height, width
        # No attempt fits: the largest central part of an allowed ratio.
        height, width = rows, columns
        if columns / rows < self.ratio[0]:
            height = max(round(columns / self.ratio[0]), 1)
        elif columns / rows > self.ratio[1]:
            width = max(round(rows * self.ratio[1]), 1)
        return (rows - height) // 2, (columns - width) // 2, height, width


def attempts(area: int, scale: options.Range, ratio: options.Range, draws: Draws) -> Any:
    """For each two draws, the sides of a rectangle: `ratio` bounds the first over the second."""
    log_ratio = math.log(ratio[0]), math.log(ratio[1])
    for first in range(0, len(draws), 2):
        part = area * between(draws[first], scale)
        aspect = math.exp(between(draws[first + 1], log_ratio))
        yield round(math.sqrt(part * aspect)), round(math.sqrt(part / aspect))


class CenterCrop(Transform):
    """The central part. A smaller image is first padded with black."""

    blends = False

    def __init__(self, size: Size) -> None:
        self.size = options.pair("size", size)

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        height, width = self.size
        down, across = max(height - canvas.height, 0), max(width - canvas.width, 0)
        if down or across:
            padding = Padding(across // 2, down // 2, (across + 1) // 2, (down + 1) // 2)
            canvas.pad(padding, (0,), "constant")
        top, left = round((canvas.height - height) / 2), round((canvas.width - width) / 2)
        canvas.crop(top, left, height, width)


class Pad(Transform):
    """A border. `padding` is one width, (sides, top and bottom), or (left, top, right, bottom).

    `padding_mode` is "constant", "edge", "reflect" or "symmetric".
    """

    blends = False

    def __init__(self, padding: Size, fill: Any = 0, padding_mode: str = "constant") -> None:
        self.padding, self.fill = options.padding_of(padding), options.fill_of(fill)
        self.padding_mode = options.padding_mode_of(padding_mode)

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        if any(self.padding):
            canvas.pad(self.padding, self.fill, self.padding_mode)


class RandomCrop(Pad):
    """A part at a random place, after padding as `Pad` does."""

    draw_count = 2
    crops_at_random = True

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
    ) -> None:
        self.size = options.pair("size", size)
        super().__init__(0 if padding is None else padding, fill, padding_mode)
        self.pad_if_needed = flag("pad_if_needed", pad_if_needed)

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        super().apply(canvas, draws)
        height, width = self.size
        down, across = max(height - canvas.height, 0), max(width - canvas.width, 0)
        if (down or across) and not self.pad_if_needed:
            raise ValueError(
                f"RandomCrop's size {self.size} is larger than the image, "
                f"{(canvas.height, canvas.width)}; resize it first, or pass pad_if_needed=True"
            )
        if down or across:
            canvas.pad(Padding(across, down, across, down), self.fill, self.padding_mode)
        top = below(draws[0], canvas.height - height + 1)
        canvas.crop(top, below(draws[1], canvas.width - width + 1), height, width)


class _RandomFlip(Transform):
    draw_count = 1
    keeps_shape = True
    blends = False
    _vertically: bool

    def __init__(self, p: float = 0.5) -> None:
        self.p = options.number("p", p, 0, 1)

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        canvas.flip(draws[0] < self.p, vertically=self._vertically)


class RandomHorizontalFlip(_RandomFlip):
    """Swap left and right, with probability `p`."""

    _vertically = False


class RandomVerticalFlip(_RandomFlip):
    """Swap top and bottom, with probability `p`."""

    _vertically = True
