"""The enumerations, with MindSpore's values, and checks of the operators' inputs."""

from enum import Enum, IntEnum
from typing import Any

import numpy as np
from PIL import Image

from unisample.dialects.mindspore.transforms.operator import member
from unisample.trees import Array
from unisample.vision.options import fill_of

Box = tuple[int, int, int, int]
"""Top, left, height and width."""


class Inter(IntEnum):
    NEAREST = 0
    ANTIALIAS = 1
    BILINEAR = LINEAR = 2
    BICUBIC = CUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Border(str, Enum):  # noqa: UP042
    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class ConvertMode(IntEnum):
    """The values are OpenCV's."""

    COLOR_BGR2BGRA = COLOR_RGB2RGBA = 0
    COLOR_BGRA2BGR = COLOR_RGBA2RGB = 1
    COLOR_BGR2RGBA = COLOR_RGB2BGRA = 2
    COLOR_RGBA2BGR = COLOR_BGRA2RGB = 3
    COLOR_BGR2RGB = COLOR_RGB2BGR = 4
    COLOR_BGRA2RGBA = COLOR_RGBA2BGRA = 5
    COLOR_BGR2GRAY = 6
    COLOR_RGB2GRAY = 7
    COLOR_GRAY2BGR = COLOR_GRAY2RGB = 8
    COLOR_GRAY2BGRA = COLOR_GRAY2RGBA = 9
    COLOR_BGRA2GRAY = 10
    COLOR_RGBA2GRAY = 11


OPENCV_FILTERS = {Inter.NEAREST: 0, Inter.LINEAR: 1, Inter.CUBIC: 2, Inter.AREA: 3}


def implementation_for(inter: Inter) -> bool | None:
    """An operator's `python`: some filters are only Pillow's, and some only for arrays."""
    return {Inter.ANTIALIAS: True, Inter.AREA: False, Inter.PILCUBIC: False}.get(inter)


def array_filter(argument: str, value: Any) -> Inter:
    if (inter := member(argument, value, Inter)) is Inter.ANTIALIAS:
        raise ValueError(f"{argument} must be a filter for arrays, got Inter.ANTIALIAS")
    return inter


def colour_of(value: Any) -> tuple[int, ...]:
    return tuple(map(int, fill_of(value) * 3))[:3]


def single(values: Any) -> Array:
    """In float32, as MindSpore's C++ holds its arguments."""
    return np.asarray(values, np.float32)


def size_of(image: Array) -> tuple[int, int]:
    """The height and width of (height, width) or (..., height, width, channels)."""
    if image.ndim < 2 or not image.size:
        raise ValueError(
            f"an image must have the shape (height, width) or (..., height, width, channels), got "
            f"{image.shape}; if this is a file's bytes, put Decode() first"
        )
    return image.shape if image.ndim == 2 else image.shape[-3:-1]


def check_image(image: Array, *channels: int) -> Array:
    """A single one, which has one of these numbers of channels, if any are given."""
    size_of(image)
    if image.ndim > 3 or (channels and (image.shape[2:] or (1,))[0] not in channels):
        rule = f" with {' or '.join(map(str, channels))} channels" * bool(channels)
        raise ValueError(
            f"this operator takes one image of (height, width, channels){rule}, got {image.shape}; "
            "put it before HWC2CHW, ToTensor and batch"
        )
    return image


def check_pil(image: Any) -> Image.Image:
    if not isinstance(image, Image.Image):
        raise TypeError(
            f"here this operator takes a PIL image, got {type(image).__name__}; put ToPIL() before "
            "it, or use Decode(to_pil=True)"
        )
    return image
