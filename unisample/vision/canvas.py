"""What transforms act on: an image, a stack of images, a mask, or boxes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unisample.trees import Array

Draws = Any
"""Uniform numbers in [0, 1). `draws[i]` is a float, or for a stack an array with one per image."""
PerImage = Any
"""A number, or for a stack either that or an array with one per image."""
Planes = Array
"""Pixels as (images, channels, height, width)."""
Fill = tuple[float, ...]
"""One value, or one per channel."""
Action = Callable[["Canvas", Draws], None]
Allocate = Callable[[tuple[int, ...], Any], Array]
"""From one image's shape and type, to the place for the results: (images, *shape)."""


class Padding(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


class Canvas(ABC):
    """An image, its mask and its boxes each take the same calls, and so stay aligned."""

    height: int
    width: int

    @abstractmethod
    def crop(self, top: PerImage, left: PerImage, height: int, width: int) -> None:
        """Keep a part, which lies inside."""

    @abstractmethod
    def pad(self, padding: Padding, fill: Fill, mode: str) -> None: ...

    @abstractmethod
    def resize(self, height: int, width: int, interpolation: str) -> None: ...

    @abstractmethod
    def flip(self, chosen: PerImage, *, vertically: bool) -> None: ...

    @abstractmethod
    def warp(self, inverse: Array, height: int, width: int, interpolation: str, fill: Fill) -> None:
        """`inverse`, of shape (images, 2, 3), takes (x, y, 1) in the result to the source."""

    def recolor(self, function: Callable[[Planes], Planes]) -> None:  # noqa: B027
        """Change an image's values. `function` may edit the planes that it gets."""

    def convert(self, function: Callable[[Planes, Allocate], Planes]) -> None:  # noqa: B027
        """Write an image into its batch. `function` returns a view of what it has allocated."""

    def call(self, function: Callable[[Array], Any]) -> None:  # noqa: B027
        """Pass an image through a function of the user's."""

    def where(self, chosen: PerImage, action: Action, draws: Draws) -> None:
        """Act on the chosen images. On a stack, the action must keep their shape."""
        if chosen:
            action(self, draws)

    def each(self, action: Action, draws: Draws) -> None:
        """Act on one image at a time."""
        action(self, draws)


def below(draw: PerImage, count: int) -> PerImage:
    """A uniform integer in `range(count)`."""
    return int(draw * count) if type(draw) is float else (draw * count).astype(np.int64)


def between(draw: PerImage, limits: tuple[float, float]) -> PerImage:
    return limits[0] + draw * (limits[1] - limits[0])


def per_image(values: PerImage, dtype: Any = np.float32) -> Array:
    """Values shaped so that they broadcast over planes."""
    return np.asarray(values, dtype).reshape(-1, 1, 1, 1)
