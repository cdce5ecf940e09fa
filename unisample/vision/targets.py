"""Masks and boxes, which follow their image's geometry and ignore its colours."""

from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.backends import to_numpy
from unisample.trees import Array
from unisample.vision.canvas import Canvas, Fill, Padding, PerImage
from unisample.vision.stack import Stack


class Mask(Canvas):
    """Values of any type, moved by nearest neighbour. New pixels get `fill`."""

    def __init__(self, values: Array, fill: float) -> None:
        if np.array(fill).astype(values.dtype) != fill and not np.isnan(fill):
            raise ValueError(f"mask_fill must fit the mask's type, {values.dtype}, got {fill}")
        self._flat, self._fill = values.ndim == 2, (fill,)
        self._stack = Stack(np.atleast_3d(values).transpose(2, 0, 1)[None], np.empty)
        self._measure()

    def crop(self, top: PerImage, left: PerImage, height: int, width: int) -> None:
        self._stack.crop(top, left, height, width)
        self._measure()

    def pad(self, padding: Padding, fill: Fill, mode: str) -> None:
        self._stack.pad(padding, self._fill, mode)
        self._measure()

    def resize(self, height: int, width: int, interpolation: str) -> None:
        self._stack.resize(height, width, "nearest")
        self._measure()

    def flip(self, chosen: PerImage, *, vertically: bool) -> None:
        self._stack.flip(chosen, vertically=vertically)

    def warp(self, inverse: Array, height: int, width: int, interpolation: str, fill: Fill) -> None:
        self._stack.warp(inverse, height, width, "nearest", self._fill)
        self._measure()

    def result(self) -> Array:
        (values,) = self._stack.pixels()
        return np.array(values[..., 0] if self._flat else values, order="C")

    def _measure(self) -> None:
        self.height, self.width = self._stack.height, self._stack.width


class Boxes(Canvas):
    """Rows of (left, top, right, bottom), in pixels. They are clipped to the image."""

    def __init__(self, value: Any, height: int, width: int) -> None:
        boxes = np.asarray(to_numpy(value))
        if boxes.dtype.kind == "O":  # as Arrow gives a list of lists
            boxes = np.array(boxes.tolist())
        if boxes.size and (boxes.shape[-1:] != (4,) or boxes.ndim > 2):
            raise ValueError(f"boxes must have the shape (count, 4), got {boxes.shape}")
        self._single = boxes.shape == (4,)
        self._corners = boxes.astype(np.float64).reshape(-1, 2, 2)  # box, corner, x or y
        if not (self._corners[:, 0] <= self._corners[:, 1]).all():
            raise ValueError(
                f"boxes must be (left, top, right, bottom), got {show(boxes.tolist())}; for COCO's "
                "(left, top, width, height), add the first two to the last two"
            )
        self._place(self._corners, height, width)

    def crop(self, top: PerImage, left: PerImage, height: int, width: int) -> None:
        self._place(self._corners - (left, top), height, width)

    def pad(self, padding: Padding, fill: Fill, mode: str) -> None:
        left, top, right, bottom = padding
        self._place(
            self._corners + np.array([left, top]),
            top + self.height + bottom,
            left + self.width + right,
        )

    def resize(self, height: int, width: int, interpolation: str) -> None:
        self._place(self._corners * (width / self.width, height / self.height), height, width)

    def flip(self, chosen: PerImage, *, vertically: bool) -> None:
        if chosen:
            axis, size = (1, self.height) if vertically else (0, self.width)
            self._corners[..., axis] = size - self._corners[:, ::-1, axis]

    def warp(self, inverse: Array, height: int, width: int, interpolation: str, fill: Fill) -> None:
        """Each becomes the upright box around its four corners. An empty one stays empty."""
        ((linear, shift),) = ((matrix[:, :2], matrix[:, 2]) for matrix in inverse)
        corners = self._corners[:, [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1]]
        moved = (corners - shift) @ np.linalg.inv(linear).T
        low, high = moved.min(1), moved.max(1)
        high = np.where(self.visible()[:, None], high, low)
        self._place(np.stack([low, high], 1), height, width)

    def visible(self) -> Array:
        """Whether each box has any area left."""
        return np.asarray((self._corners[:, 0] < self._corners[:, 1]).all(1))

    def result(self) -> Array:
        return self._corners.astype(np.float32).reshape((4,) if self._single else (-1, 4))

    def _place(self, corners: Array, height: int, width: int) -> None:
        self._corners, self.height, self.width = corners.clip(0, (width, height)), height, width
