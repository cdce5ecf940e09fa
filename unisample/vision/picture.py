"""`Picture`: one image whose crops, resize and flips wait, so that only their result is made."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unisample.trees import Array
from unisample.vision import resampling
from unisample.vision.canvas import Allocate, Canvas, Fill, Padding, PerImage, Planes
from unisample.vision.decoding import open_image
from unisample.vision.jpeg import REDUCTIONS, Jpeg
from unisample.vision.orientation import UPRIGHT, Orientation
from unisample.vision.stack import Stack

Region = tuple[int, int, int, int]
"""Top, left, height and width."""

_FILTER_REACH = 3  # Lanczos's, the widest, in pixels of the result


class Picture(Canvas):
    """The pending work is, in this order: cut a region, resize it, cut a window, and orient it.

    With `approximate`, a JPEG may be decoded at a smaller scale, and any filter be the fast one.
    """

    _orientation: Orientation
    _region: Region
    _resized: tuple[int, int, str] | None
    _window: Region
    _stack: Stack | None
    """Kept from one step to the next, with the pixels that it owns."""

    def __init__(self, source: Jpeg | Array, allocate: Allocate, approximate: bool) -> None:
        self._allocate, self._approximate = allocate, approximate
        self._start(source)

    def crop(self, top: PerImage, left: PerImage, height: int, width: int) -> None:
        transposed, upside_down, mirrored = self._orientation
        top = self.height - top - height if upside_down else top
        left = self.width - left - width if mirrored else left
        self.height, self.width, self._stack = height, width, None
        if transposed:
            top, left, height, width = left, top, width, height
        if self._resized is None:
            self._region = self._region[0] + top, self._region[1] + left, height, width
        else:
            self._window = self._window[0] + top, self._window[1] + left, height, width

    def resize(self, height: int, width: int, interpolation: str) -> None:
        if (height, width) == (self.height, self.width):
            return
        if interpolation != "bilinear" and (interpolation == "nearest" or not self._approximate):
            self._start(resampling.resize(self.pixels(), height, width, interpolation))
            return
        if self._resized is not None:
            self._start(self.pixels())
        self.height, self.width, self._stack = height, width, None
        stored = (width, height) if self._orientation.transposed else (height, width)
        self._resized, self._window = (*stored, interpolation), (0, 0, *stored)

    def flip(self, chosen: PerImage, *, vertically: bool) -> None:
        if chosen:
            transposed, upside_down, mirrored = self._orientation
            flipped = transposed, upside_down != vertically, mirrored == vertically
            self._orientation, self._stack = Orientation(*flipped), None

    def pad(self, padding: Padding, fill: Fill, mode: str) -> None:
        self._at_once(Stack.pad, padding, fill, mode)

    def warp(self, inverse: Array, height: int, width: int, interpolation: str, fill: Fill) -> None:
        self._at_once(Stack.warp, inverse, height, width, interpolation, fill)

    def recolor(self, function: Callable[[Planes], Planes]) -> None:
        self._at_once(Stack.recolor, function)

    def convert(self, function: Callable[[Planes, Allocate], Planes]) -> None:
        self._at_once(Stack.convert, function)

    def call(self, function: Callable[[Array], Any]) -> None:
        pixels = self.pixels()
        result = function(np.array(pixels[..., 0] if pixels.shape[2] == 1 else pixels, order="C"))
        self._start(open_image(result, None))

    def stack(self) -> Stack:
        """The image, with nothing pending."""
        if self._stack is None:
            return Stack(self.pixels().transpose(2, 0, 1)[None], self._allocate)
        return self._stack

    def pixels(self) -> Array:
        """(height, width, channels). It may be a view of the caller's array."""
        top, left, height, width = self._region
        if self._resized is None:
            source, _ = self._decoded(top + height, 1)
            return self._orientation.apply(source[top : top + height, left : left + width])

        resized_height, resized_width, interpolation = self._resized
        down = _Axis(top, height, resized_height, self._window[0], self._window[2])
        across = _Axis(left, width, resized_width, self._window[1], self._window[3])
        reduction = self._reduction()
        source, reduction = self._decoded(down.span(reduction)[0].stop * reduction, reduction)
        (rows, top_edge, tall), (columns, left_edge, wide) = (
            down.span(reduction),
            across.span(reduction),
        )
        box, size = (top_edge, left_edge, tall, wide), self._window[2:]
        result = resampling.resize_box(source[rows, columns], box, *size, interpolation)
        return self._orientation.apply(result)

    def _decoded(self, rows: int, reduction: int) -> tuple[Array, int]:
        if isinstance(self._source, Jpeg):
            return self._source.decode_checked(rows, reduction)
        return self._source, 1

    def _start(self, source: Jpeg | Array) -> None:
        if isinstance(source, Jpeg):
            self._orientation, height, width = source.orientation, source.height, source.width
        else:
            self._orientation, (height, width) = UPRIGHT, source.shape[:2]
        self._source, self._resized, self._stack = source, None, None
        self._region = self._window = 0, 0, height, width
        turned = self._orientation.transposed
        self.height, self.width = (width, height) if turned else (height, width)

    def _at_once(self, method: Callable[..., None], *arguments: Any) -> None:
        method(stack := self.stack(), *arguments)
        self._start(stack.pixels()[0])
        self._stack = stack

    def _reduction(self) -> int:
        """How far decoding may shrink the region: it stays at least as large as the result."""
        if self._resized is None or not (self._approximate and isinstance(self._source, Jpeg)):
            return 1
        room = min(self._region[2] // self._resized[0], self._region[3] // self._resized[1])
        return next((factor for factor in REDUCTIONS if factor <= room), 1)


class _Axis(NamedTuple):
    """Along one axis: the region, the length that it is resized to, and the window in that."""

    start: int
    length: int
    resized: int
    window_start: int
    window_length: int

    def span(self, reduction: int) -> tuple[slice, float, float]:
        """The shrunk source's pixels that the window draws on; and its start and length in them."""
        step = self.length / self.resized / reduction
        low, length = self.start / reduction + self.window_start * step, self.window_length * step
        reach = _FILTER_REACH * max(step, 1) + 1
        first = max(self.start // reduction, math.floor(low - reach))
        end = min(
            math.ceil((self.start + self.length) / reduction), math.ceil(low + length + reach)
        )
        return slice(first, end), low - first, length
