"""`Stack`: images of one size, transformed together and at once."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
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
        if isinstance(top, int):
            self._set(self.planes[..., top : top + height, left : left + width], owned=False)
        else:
            self._set(_windows(np.ascontiguousarray(self.planes), top, left, height, width))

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
        rows, planes = np.flatnonzero(chosen), self._editable()
        planes[rows] = planes[rows, :, ::-1] if vertically else _mirrored(planes[rows])

    def warp(self, inverse: Array, height: int, width: int, interpolation: str, fill: Fill) -> None:
        count, channels = self.planes.shape[:2]
        matrices = np.broadcast_to(inverse, (count, 2, 3)).reshape(count, 6).tolist()
        resample, filler = resampling.FILTERS[interpolation], self._per_channel(fill)

        def transform(image: Image.Image, matrix: Any, outside: Any) -> Array:
            how = (width, height), Image.Transform.AFFINE, matrix, resample
            return resampling.from_pil(image.transform(*how, fillcolor=outside))

        is_photo = count == 1 and self.planes.dtype == np.uint8 and channels in (1, 3)
        if is_photo or interpolation != "nearest":
            images, outside = map(resampling.to_pil, self.pixels()), tuple(filler.tolist())
            results = [transform(*one, outside) for one in zip(images, matrices, strict=True)]
            self._set(np.array(results).transpose(0, 3, 1, 2), owned=False)
            return
        # Moving the pixels' numbers serves any type of value, and all images that move alike.
        area = self.height * self.width
        numbers = Image.fromarray(np.arange(area, dtype=np.int32).reshape(-1, self.width))
        sources = cache(lambda matrix: transform(numbers, matrix, area)[..., 0].astype(np.intp))
        values = np.empty((count, channels, area + 1), self.planes.dtype)
        values[..., :area], values[..., area] = self.planes.reshape(count, channels, -1), filler
        warped = np.empty((count, channels, height, width), self.planes.dtype)
        for result, source, matrix in zip(warped, values, matrices, strict=True):
            source.take(sources(tuple(matrix)), 1, result, "clip")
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
        return np.array((fill * channels)[:channels], self.planes.dtype)


def _windows(planes: Planes, top: Array, left: Array, height: int, width: int) -> Planes:
    """A window of each image. Its rows are gathered as single items, which is twice as fast."""
    count, channels, rows, columns = planes.shape
    shape = count, channels, rows - height + 1, columns - width + 1, height
    row, strides = f"V{width * planes.itemsize}", (*planes.strides, planes.strides[2])
    every = np.ndarray(shape, row, planes, strides=strides)
    chosen = np.ascontiguousarray(every[np.arange(count), :, top, left])
    return chosen.view(planes.dtype).reshape(count, channels, height, width)


def _mirrored(planes: Planes) -> Planes:
    """Bytes are reversed a word at a time, which is twice as fast."""
    if planes.itemsize > 1:
        return planes[..., ::-1]
    words = np.ascontiguousarray(planes).view(f"u{math.gcd(planes.shape[3], 8)}")
    return np.ascontiguousarray(words[..., ::-1]).byteswap(inplace=True).view(planes.dtype)
