"""Cropping, padding and flipping, of arrays and of PIL images."""

from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from unisample.dialects.torchvision.options import fill_of
from unisample.trees import Array
from unisample.vision.canvas import Padding
from unisample.vision.resampling import interleaved


def crop(array: Array, top: int, left: int, height: int, width: int) -> Array:
    """What lies outside the image is zero."""
    inside = array[..., max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    rows, columns = inside.shape[-2:]
    if (rows, columns) == (height, width):
        return inside
    result = np.zeros((*array.shape[:-2], height, width), array.dtype)
    down, across = max(-top, 0), max(-left, 0)
    result[..., down : down + rows, across : across + columns] = inside
    return result


def crop_pil(image: Image.Image, top: int, left: int, height: int, width: int) -> Image.Image:
    return image.crop((left, top, left + width, top + height))


def mirror(array: Array) -> Array:
    return array[..., ::-1]


def mirror_pil(image: Image.Image) -> Image.Image:
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)


def upend(array: Array) -> Array:
    return array[..., ::-1, :]


def upend_pil(image: Image.Image) -> Image.Image:
    return image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)


def pad(array: Array, padding: Padding, fill: Any, mode: str) -> Array:
    if min(padding) < 0:
        left, top, right, bottom = (max(-width, 0) for width in padding)
        array = array[..., top : array.shape[-2] - bottom, left : array.shape[-1] - right]
        padding = Padding(*(max(width, 0) for width in padding))
    left, top, right, bottom = padding
    *leading, height, width = array.shape
    if mode != "constant":
        rows, columns = _sources(height, top, bottom, mode), _sources(width, left, right, mode)
        return array.take(rows, -2).take(columns, -1)
    result = np.zeros((*leading, top + height + bottom, left + width + right), array.dtype)
    if any(levels := fill_of(fill, leading[-1] if leading else 1)):
        result[...] = np.reshape(levels, (-1, 1, 1))
    result[..., top : top + height, left : left + width] = array
    return result


@lru_cache(maxsize=256)
def _sources(length: int, before: int, after: int, mode: Any) -> Array:
    sources: Array = np.pad(np.arange(length), (before, after), mode)
    return sources


def pad_pil(image: Image.Image, padding: Padding, fill: Any, mode: str) -> Image.Image:
    if mode == "constant":
        padded = ImageOps.expand(image, padding, colour_of(fill, image))
    else:
        pixels = np.asarray(image)
        planes = pad(np.atleast_3d(pixels).transpose(2, 0, 1), padding, None, mode)
        padded = Image.fromarray(
            interleaved(planes.transpose(1, 2, 0)) if pixels.ndim == 3 else planes[0]
        )
    if image.mode == "P":
        padded.putpalette(image.getpalette() or [])
    return padded


def colour_of(fill: Any, image: Image.Image) -> Any:
    """`fill` as Pillow takes it for this image."""
    levels = fill_of(fill, len(image.getbands()))
    colour = tuple(levels if image.mode == "F" else map(int, levels))
    return colour if len(colour) > 1 else colour[0]
