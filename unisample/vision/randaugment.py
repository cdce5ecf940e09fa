"""RandAugment (Cubuk and others, 2020), with torchvision's operations and magnitudes."""

import math
from functools import partial
from typing import Any

import numpy as np

from unisample.arguments import integer
from unisample.vision import adjusting, options
from unisample.vision.affine import WARP_FILTERS, inverse_affine
from unisample.vision.canvas import Canvas, Draws, below
from unisample.vision.transform import Transform

OPERATIONS = (
    *("Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate"),
    *("Brightness", "Color", "Contrast", "Sharpness"),
    *("Posterize", "Solarize", "AutoContrast", "Equalize"),
)

_MAX_SHEAR, _MAX_SHIFT, _MAX_ANGLE, _MAX_FACTOR = 0.3, 150 / 331, 30, 0.9
_BY_FACTOR = {
    "Brightness": adjusting.brightness,
    "Color": adjusting.saturation,
    "Contrast": adjusting.contrast,
    "Sharpness": adjusting.sharpness,
}


class RandAugment(Transform):
    """`num_ops` of 14 operations, each at `magnitude` out of `num_magnitude_bins - 1`."""

    keeps_shape = True

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Any = "nearest",
        fill: Any = None,
    ) -> None:
        self.num_ops = integer("num_ops", num_ops, 0, 1000)
        self.num_magnitude_bins = integer("num_magnitude_bins", num_magnitude_bins, 2)
        self.magnitude = integer("magnitude", magnitude, 0, self.num_magnitude_bins - 1)
        self.interpolation = options.interpolation_of(interpolation, WARP_FILTERS)
        self.fill = options.fill_of(fill)

    @property
    def draw_count(self) -> int:  # type: ignore[override]
        return 2 * self.num_ops

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        for first in range(0, self.draw_count, 2):
            chosen = below(draws[first], len(OPERATIONS))
            for number, name in enumerate(OPERATIONS[1:], 1):
                action = partial(self.operate, name)
                canvas.where(chosen == number, action, draws[first + 1 : first + 2])

    def operate(self, name: str, canvas: Canvas, draws: Draws) -> None:
        """One operation. The draw decides its direction."""
        strength = self.magnitude / (self.num_magnitude_bins - 1)
        signed = np.where(draws[0] < 0.5, -strength, strength)
        if name in _BY_FACTOR:
            canvas.recolor(partial(_BY_FACTOR[name], factor=1 + _MAX_FACTOR * signed))
        elif name == "Posterize":
            canvas.recolor(partial(adjusting.posterize, bits=8 - round(4 * strength)))
        elif name == "Solarize":
            threshold = round(255 * (1 - strength), 6)
            canvas.recolor(partial(adjusting.solarize, threshold=threshold))
        elif name in ("AutoContrast", "Equalize"):
            canvas.recolor(adjusting.equalize if name == "Equalize" else adjusting.autocontrast)
        else:
            inverse = _movement(name, signed, canvas.height, canvas.width)
            canvas.warp(inverse, canvas.height, canvas.width, self.interpolation, self.fill)


def _movement(name: str, signed: Any, height: int, width: int) -> Any:
    center = width / 2, height / 2
    if name == "Rotate":
        return inverse_affine(center, -_MAX_ANGLE * signed)
    if name == "TranslateX":
        return inverse_affine(center, shift=(np.trunc(_MAX_SHIFT * width * signed), 0))
    if name == "TranslateY":
        return inverse_affine(center, shift=(0, np.trunc(_MAX_SHIFT * height * signed)))
    angle = np.arctan(_MAX_SHEAR * signed) * 180 / math.pi
    return inverse_affine((0, 0), shear=(angle, 0) if name == "ShearX" else (0, angle))
