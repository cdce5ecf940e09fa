"""Rotating, shifting, scaling and shearing. Angles are in degrees, and points are (x, y)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from unisample.arguments import flag
from unisample.trees import Array
from unisample.vision import options
from unisample.vision.canvas import Canvas, Draws, PerImage, between
from unisample.vision.transform import Transform

WARP_FILTERS = ("nearest", "bilinear", "bicubic")

Point = tuple[PerImage, PerImage]


def inverse_affine(
    center: Point,
    clockwise: PerImage = 0.0,
    shift: Point = (0.0, 0.0),
    scale: PerImage = 1.0,
    shear: Point = (0.0, 0.0),
) -> Array:
    """What undoes: shear along x, shear along y, scale and rotate about `center`, then shift."""
    angle = np.radians(clockwise)
    # Rounding makes right angles exact.
    cos, sin = np.round(np.cos(angle), 15) / scale, np.round(np.sin(angle), 15) / scale
    along_x, along_y = np.tan(np.radians(shear[0])), np.tan(np.radians(shear[1]))
    yx, yy = along_y * cos - sin, along_y * sin + cos
    xx, xy = cos + along_x * yx, sin + along_x * yy
    x, y = center[0] + shift[0], center[1] + shift[1]
    entries = xx, xy, center[0] - xx * x - xy * y, yx, yy, center[1] - yx * x - yy * y
    return np.stack(np.broadcast_arrays(*entries), -1).reshape(-1, 2, 3)


class _Warping(Transform):
    def __init__(self, interpolation: Any, fill: Any, center: Sequence[float] | None) -> None:
        self.interpolation = options.interpolation_of(interpolation, WARP_FILTERS)
        self.fill = options.fill_of(fill)
        self.center = None
        if center is not None:
            x, y = (options.number("center", one) for one in options.listed("center", center, 2))
            self.center = x, y

    @property
    def blends(self) -> bool:  # type: ignore[override]
        return self.interpolation != "nearest"

    def _center_of(self, canvas: Canvas) -> Point:
        return self.center or (canvas.width / 2, canvas.height / 2)


class RandomRotation(_Warping):
    """Rotate counter-clockwise, by up to `degrees` either way or within (lowest, highest).

    With `expand`, the result is large enough for the whole image.
    """

    draw_count = 1

    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: Any = "nearest",
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Any = 0,
    ) -> None:
        self.degrees, self.expand = options.around("degrees", degrees), flag("expand", expand)
        if self.expand and center is not None:
            raise ValueError(f"center={center} conflicts with expand=True, which re-centres")
        super().__init__(interpolation, fill, center)

    @property
    def keeps_shape(self) -> bool:  # type: ignore[override]
        return not self.expand

    stacks = keeps_shape

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        angle, height, width = between(draws[0], self.degrees), canvas.height, canvas.width
        if self.expand:
            height, width = _rotated_size(height, width, angle)
        shift = (width - canvas.width) / 2, (height - canvas.height) / 2
        inverse = inverse_affine(self._center_of(canvas), -angle, shift)
        canvas.warp(inverse, height, width, self.interpolation, self.fill)


def _rotated_size(height: int, width: int, angle: float) -> tuple[int, int]:
    if angle % 90 == 0:
        return (width, height) if angle % 180 else (height, width)
    cos, sin = abs(math.cos(math.radians(angle))), abs(math.sin(math.radians(angle)))

    def covering(side: int, other: int) -> int:
        extent = side * cos + other * sin
        return math.ceil((side + extent) / 2) - math.floor((side - extent) / 2)

    return covering(height, width), covering(width, height)


class RandomAffine(_Warping):
    """Rotate clockwise, shift, scale and shear, each by a random amount.

    `translate` is the largest shift, as shares of (width, height). `shear` is along x: a largest
    angle, or (lowest, highest); two more values add a shear along y.
    """

    draw_count = 6
    keeps_shape = True

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        interpolation: Any = "nearest",
        fill: Any = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        self.degrees = options.around("degrees", degrees)
        shares = options.listed("translate", (0, 0) if translate is None else translate, 2)
        self.translate = tuple(options.number("translate", share, 0, 1) for share in shares)
        self.scale = options.interval("scale", (1, 1) if scale is None else scale, 1e-6)
        angles = options.listed("shear", 0 if shear is None else shear, 1, 2, 4)
        along_x = options.around("shear", angles[0] if len(angles) == 1 else angles[:2])
        self.shear = *along_x, *options.interval("shear", angles[2:] or (0, 0))
        super().__init__(interpolation, fill, center)

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        across, down = self.translate[0] * canvas.width, self.translate[1] * canvas.height
        inverse = inverse_affine(
            self._center_of(canvas),
            between(draws[0], self.degrees),
            (
                np.rint(between(draws[1], (-across, across))),
                np.rint(between(draws[2], (-down, down))),
            ),
            between(draws[3], self.scale),
            (between(draws[4], self.shear[:2]), between(draws[5], self.shear[2:])),
        )
        canvas.warp(inverse, canvas.height, canvas.width, self.interpolation, self.fill)
