"""Transforms that crop, pad, resize, flip and erase."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.dialects.torchvision.host import Host
from unisample.dialects.torchvision.images import dimensions, option_for
from unisample.dialects.torchvision.options import mode_of, padding_of, two_sides
from unisample.dialects.torchvision.transforms import functional as F
from unisample.dialects.torchvision.transforms.base import Params, Sometimes, Step
from unisample.dialects.torchvision.transforms.functional.geometry import BILINEAR
from unisample.vision.options import listed, number, padding_mode_of

Box = tuple[int, int, int, int]
"""Top, left, height and width."""

BOX_KEYS = ("top", "left", "height", "width")
_ATTEMPTS = 10


class Resize(Step):
    """To (height, width), or so that the shorter side is `size`."""

    def __init__(
        self,
        size: Any,
        interpolation: Any = BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        listed("size", size, 1, 2)
        self.size, self.interpolation = size, mode_of(interpolation)
        self.max_size, self.antialias = max_size, antialias

    def _apply_params(self, img: Any, params: Params) -> Any:
        return self._functional.resize(
            img, self.size, self.interpolation, self.max_size, self.antialias
        )


class CenterCrop(Step):
    """An image that is too small is padded with zeros."""

    def __init__(self, size: Any) -> None:
        self.size = two_sides("size", size)

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.center_crop(img, self.size)


class FiveCrop(Step):
    """A tuple of the four corners and the centre."""

    def __init__(self, size: Any) -> None:
        self.size = two_sides("size", size)

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.five_crop(img, self.size)


class TenCrop(Step):
    """`FiveCrop` of the image, and of the flipped image."""

    def __init__(self, size: Any, vertical_flip: bool = False) -> None:
        self.size, self.vertical_flip = two_sides("size", size), vertical_flip

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.ten_crop(img, self.size, self.vertical_flip)


class Pad(Step):
    """`padding` is one width, (sides, top and bottom), or (left, top, right, bottom)."""

    def __init__(self, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> None:
        padding_of(padding)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode_of(padding_mode)

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.pad(img, self.padding, option_for(img, self.fill), self.padding_mode)


class RandomHorizontalFlip(Sometimes):
    """Mirror left and right, with probability `p`."""

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.hflip(img)


class RandomVerticalFlip(Sometimes):
    """Mirror top and bottom, with probability `p`."""

    def _apply_params(self, img: Any, params: Params) -> Any:
        return F.vflip(img)


class RandomCrop(Step):
    """Pad, and then crop at a random place."""

    def __init__(
        self,
        size: Any,
        padding: Any = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
    ) -> None:
        self.size, self.padding, self.pad_if_needed = (
            two_sides("size", size),
            padding,
            pad_if_needed,
        )
        self.fill, self.padding_mode = fill, padding_mode_of(padding_mode)

    @classmethod
    def get_params(cls, img: Any, output_size: Sequence[int]) -> Box:
        """A random top and left, with the height and width."""
        spare = cls._spare(dimensions(img)[1:], output_size)
        top, left = _corner(cls._host(), *spare) if any(spare) else (0, 0)
        return top, left, output_size[0], output_size[1]

    def forward(self, img: Any) -> Any:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            _, height, width = dimensions(img)
            lacking = max(self.size[1] - width, 0), max(self.size[0] - height, 0)
            img = F.pad(img, lacking, self.fill, self.padding_mode) if any(lacking) else img
        return F.crop(img, *self.get_params(img, self.size))

    @staticmethod
    def _spare(image: Sequence[int], size: Sequence[int]) -> tuple[int, int]:
        if size[0] > image[0] or size[1] > image[1]:
            raise ValueError(
                f"size must fit in the padded image's {tuple(image)}, got {tuple(size)}; pass "
                "pad_if_needed=True, or resize first"
            )
        return image[0] - size[0], image[1] - size[1]


class RandomResizedCrop(Step):
    """Resize a random box. `scale` is its share of the area, and `ratio` its width / height."""

    def __init__(
        self,
        size: Any,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Any = BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        self.size, self.scale, self.ratio = (
            two_sides("size", size),
            _ends("scale", scale),
            _ends("ratio", ratio),
        )
        self.interpolation, self.antialias = mode_of(interpolation), antialias

    @classmethod
    def get_params(cls, img: Any, scale: Sequence[float], ratio: Sequence[float]) -> Box:
        """A random box. If ten do not fit, the largest central one."""
        host, (_, rows, columns) = cls._host(), dimensions(img)
        for width, height in _random_sides(host, rows * columns, scale, ratio):
            if 0 < height <= rows and 0 < width <= columns:
                return *_corner(host, rows - height, columns - width), height, width
        height = round(columns / min(ratio)) if columns / rows < min(ratio) else rows
        width = round(rows * max(ratio)) if columns / rows > max(ratio) else columns
        return (rows - height) // 2, (columns - width) // 2, height, width

    def _draw_params(self, img: Any) -> Params:
        return dict(zip(BOX_KEYS, self.get_params(img, self.scale, self.ratio), strict=True))

    def _apply_params(self, img: Any, params: Params) -> Any:
        box = map(params.get, BOX_KEYS)
        return self._functional.resized_crop(
            img, *box, self.size, self.interpolation, self.antialias
        )


class RandomErasing(Sometimes):
    """Fill a random box with `value`: a number, one for each channel, or "random" for noise."""

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
    ) -> None:
        if isinstance(value, str) and value != "random":
            raise ValueError(f"value must be numbers or 'random', got {show(value)}")
        self.p, self.scale, self.ratio = (
            number("p", p, 0, 1),
            _ends("scale", scale),
            _ends("ratio", ratio),
        )
        self.value, self.inplace = value, inplace

    @classmethod
    def get_params(
        cls,
        img: Any,
        scale: Sequence[float],
        ratio: Sequence[float],
        value: Sequence[float] | None = None,
    ) -> tuple[int, int, int, int, Any]:
        """A random box and what goes into it. If ten do not fit, the whole image and itself."""
        host, (channels, rows, columns) = cls._host(), dimensions(img)
        for height, width in _random_sides(host, rows * columns, scale, ratio):
            if height < rows and width < columns:
                if value is None:
                    filler = host.normal(channels, height, width)
                else:
                    filler = np.array(value, host.float_type)[:, None, None]
                top, left = _corner(host, rows - height, columns - width)
                return top, left, height, width, host.tensor(filler)
        return 0, 0, rows, columns, img

    def _draw_params(self, img: Any) -> Params:
        noise = isinstance(self.value, str)
        value = None if noise else listed("value", self.value, *{1, dimensions(img)[0]})
        *box, filler = self.get_params(img, scale=self.scale, ratio=self.ratio, value=value)
        return dict(zip("ijhw", box, strict=True), v=None if filler is img else filler)

    def _apply_params(self, img: Any, params: Params) -> Any:
        return img if params["v"] is None else F.erase(img, **params, inplace=self.inplace)


def _ends(name: str, value: Sequence[float]) -> Sequence[float]:
    low, high = listed(name, value, 2)
    if not 0 <= low <= high:
        raise ValueError(f"{name} must be (lowest, highest), from 0 up, got {show(value)}")
    return value


def _corner(host: Host, spare_rows: int, spare_columns: int) -> tuple[int, int]:
    return host.integer(0, spare_rows + 1), host.integer(0, spare_columns + 1)


def _random_sides(
    host: Host, area: int, scale: Sequence[float], ratio: Sequence[float]
) -> Iterator[tuple[int, int]]:
    """Pairs of sides, the first `ratio` times the second. Each is drawn when it is asked for."""
    logarithms = _logarithms(host, host.float_type, float(ratio[0]), float(ratio[1]))
    for _ in range(_ATTEMPTS):
        covered = area * host.uniform(scale[0], scale[1])
        aspect = host.exp(host.uniform(*logarithms))
        yield round(math.sqrt(covered * aspect)), round(math.sqrt(covered / aspect))


@lru_cache(maxsize=64)
def _logarithms(host: Host, float_type: Any, low: float, high: float) -> tuple[float, float]:
    return host.log(low), host.log(high)
