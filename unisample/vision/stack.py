"""`Stack`: images of one size, transformed together and at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from unisample.trees import Array
from unisample.vision import resampling
from unisample.vision.canvas import (
    Action,
    Allocate,
    Canvas,
    Draws,
    Fill,
    Padding,
    PerImage,
    Planes,
)


class Stack(Canvas):
    """`planes` may be a view, with any order in memory. It is the stack's to edit once `owned`."""

    def __init__(
        self, planes: Planes, allocate: Allocate, single: Callable[[Array], Any] | None = None
    ) -> None:
        self._allocate, self._single = allocate, single
        self.converted = False
        self._set(planes, owned=False)

    def crop(self, top: PerImage, left: PerImage, height: int, width: int) -> None:
        if np.ndim(top) == 0:
            self._set(self.planes[..., top : top + height, left : left + width], owned=False)
        else:
            windows = sliding_window_view(self.planes, (height, width), (2, 3))
            self._set(windows[np.arange(len(top)), :, top, left])

    def pad(self, padding: Padding, fill: Fill, mode: str) -> None:
        left, top, right, bottom = padding
        if mode != "constant":
            widths = (0, 0), (0, 0), (top, bottom), (left, right)
            self._set(np.pad(self.planes, widths, mode))  # type: ignore[call-overload]
            return
        shape = *self.planes.shape[:2], top + self.height + bottom, left + self.width + right
        padded = np.full(shape, self._per_channel(fill)[:, None, None], self.planes.dtype)
        padded[..., top : top + self.height, left : left + self.width] = self.planes
        self._set(padded)

    def resize(self, height: int, width: int, interpolation: str) -> None:
        if interpolation == "nearest":
            rows = resampling.nearest_sources(self.height, height)
            columns = resampling.nearest_sources(self.width, width)
            self._set(self.planes.take(rows, 2).take(columns, 3))
        else:
            unused = np.empty((0, len(self.planes)))
            self.each(lambda image, _: image.resize(height, width, interpolation), unused)

    def flip(self, chosen: PerImage, *, vertically: bool) -> None:
        def reverse(canvas: Any, draws: Draws) -> None:
            canvas._set(np.flip(canvas.planes, 2 if vertically else 3), owned=False)

        self.where(chosen, reverse, np.empty((0, len(self.planes))))

    def warp(self, inverse: Array, height: int, width: int, interpolation: str, fill: Fill) -> None:
        count, channels = self.planes.shape[:2]
        matrices = np.broadcast_to(inverse, (count, 2, 3)).reshape(count, 6).tolist()
        resample, filler = resampling.FILTERS[interpolation], self._per_channel(fill)
        warped = np.empty((count, channels, height, width), self.planes.dtype)

        def transform(image: Image.Image, matrix: list[float], outside: Any) -> Array:
            how = (width, height), Image.Transform.AFFINE, matrix, resample
            return np.asarray(image.transform(*how, fillcolor=outside))

        if interpolation == "nearest":  # moving the pixels' numbers serves any type of value
            area = self.height * self.width
            numbers = Image.fromarray(np.arange(area, dtype=np.int32).reshape(-1, self.width))
            values = np.empty((count, channels, area + 1), self.planes.dtype)
            values[..., :area], values[..., area] = self.planes.reshape(count, channels, -1), filler
            for result, source, matrix in zip(warped, values, matrices, strict=True):
                source.take(transform(numbers, matrix, area), 1, result, "clip")
        else:
            for result, source, matrix in zip(warped, self.pixels(), matrices, strict=True):
                image = transform(resampling.to_pil(source), matrix, tuple(filler.tolist()))
                result[...] = np.atleast_3d(image).transpose(2, 0, 1)
        self._set(warped)

    def recolor(self, function: Callable[[Planes], Planes]) -> None:
        self._set(function(self._editable()))

    def convert(self, function: Callable[[Planes, Allocate], Planes]) -> None:
        self._set(function(self.planes, self._allocate))
        self.converted = True

    def where(self, chosen: PerImage, action: Action, draws: Draws) -> None:
        if np.all(chosen):
            action(self, draws)
        elif len(rows := np.flatnonzero(chosen)):
            planes = self._editable()
            part = Stack(planes[rows], self._allocate, self._single)
            part._owned = True
            action(part, draws[:, rows])
            planes[rows] = part.planes

    def each(self, action: Action, draws: Draws) -> None:
        assert self._single is not None
        results = []
        for pixels, own in zip(
            resampling.interleaved(self.pixels()), draws.T.tolist(), strict=True
        ):
            action(image := self._single(pixels), own)
            results.append(image.pixels())
        self._set(np.array(results).transpose(0, 3, 1, 2), owned=False)

    def pixels(self) -> Array:
        """A view: (images, height, width, channels)."""
        return self.planes.transpose(0, 2, 3, 1)

    def _set(self, planes: Planes, owned: bool = True) -> None:
        self.planes, self._owned = planes, owned
        self.height, self.width = planes.shape[2:]

    def _editable(self) -> Planes:
        if not self._owned:
            self._set(np.array(self.planes, order="C"))
        return self.planes

    def _per_channel(self, fill: Fill) -> Array:
        channels = self.planes.shape[1]
        if len(fill) not in (1, channels) and len(set(fill)) > 1:
            raise ValueError(f"fill has {len(fill)} values, but the image has {channels} channel")
        return np.resize(np.array(fill, self.planes.dtype), channels)
