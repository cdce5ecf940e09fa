"""Resizing (height, width, channels) pixels, as Pillow does and so as torchvision does."""

from importlib.util import find_spec
from typing import Any

import numpy as np
from PIL import Image

from unisample.arguments import Ints
from unisample.trees import Array

Box = tuple[float, float, float, float]
"""Top, left, height and width."""

FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
}

HAS_SIMD = find_spec("cykooz_resizer") is not None  # it has no wheel for Linux on Arm
if HAS_SIMD:
    import cykooz_resizer as simd

    _SIMD_FILTERS = {
        "bilinear": simd.ResizeAlg.convolution(simd.FilterType.bilinear),
        "bicubic": simd.ResizeAlg.convolution(simd.FilterType.catmull_rom),
        "lanczos": simd.ResizeAlg.convolution(simd.FilterType.lanczos3),
    }
    _SIMD_TYPES = {1: simd.PixelType.U8, 3: simd.PixelType.U8x3}


def resize(pixels: Array, height: int, width: int, interpolation: str) -> Array:
    """Pillow's very pixels."""
    return from_pil(to_pil(pixels).resize((width, height), FILTERS[interpolation]))


def resize_box(pixels: Array, box: Box, height: int, width: int, interpolation: str) -> Array:
    """A part of the pixels, antialiased and fast. The filter also reaches those around it.

    Bilinear is within one grey level of Pillow, or two where both passes round a tie the other
    way. Filters that overshoot are clipped between the passes, which may come in the other order.
    """
    rows, columns = pixels.shape[:2]
    top, left = box[:2]
    bottom, right = min(top + box[2], rows), min(left + box[3], columns)
    if not HAS_SIMD:
        image, edges = to_pil(pixels), (left, top, right, bottom)
        return from_pil(image.resize((width, height), FILTERS[interpolation], edges))
    part = simd.CropBox(left, top, right - left, bottom - top)
    return _by_simd(pixels, [(height, width)], interpolation, part)


def resize_by_axis(pixels: Array, height: int, width: int, interpolation: str) -> Array:
    """The width and then the height, which gives torch's very pixels. It needs `HAS_SIMD`."""
    return _by_simd(pixels, [(len(pixels), width), (height, width)], interpolation, None)


def _by_simd(pixels: Array, sizes: list[tuple[int, int]], interpolation: str, part: Any) -> Array:
    rows, columns, channels = pixels.shape
    image = simd.ImageData(columns, rows, _SIMD_TYPES[channels], interleaved(pixels).tobytes())
    resizer, how = simd.Resizer(), simd.ResizeOptions(_SIMD_FILTERS[interpolation], False, part)
    for height, width in sizes:
        source, image = image, simd.ImageData(width, height, _SIMD_TYPES[channels])
        resizer.resize(source, image, how)
    return np.frombuffer(image.get_buffer(), np.uint8).reshape(*sizes[-1], channels)


def nearest_sources(before: int, after: int) -> Ints:
    """For each place along a resized axis, the one that Pillow's nearest neighbour takes."""
    places = Image.fromarray(np.arange(before, dtype=np.int32)[None])
    return np.asarray(places.resize((after, 1), FILTERS["nearest"]), np.int64).ravel()


def copy_pixels(destination: Array, pixels: Array) -> None:
    """Copy between arrays that have their channels last, in whatever order they lie in memory."""
    if _is_interleaved(pixels):
        destination[...] = pixels
    else:  # NumPy would run an inner loop of three values for each pixel
        for channel in range(pixels.shape[-1]):
            destination[..., channel] = pixels[..., channel]


def interleaved(pixels: Array) -> Array:
    """The same pixels, with each row's values side by side in memory."""
    if _is_interleaved(pixels):
        return pixels
    result = np.empty(pixels.shape, pixels.dtype)
    copy_pixels(result, pixels)
    return result


def to_pil(pixels: Array) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else interleaved(pixels))


def from_pil(image: Image.Image) -> Array:
    return np.atleast_3d(np.asarray(image))


def _is_interleaved(pixels: Array) -> bool:
    size, channels = pixels.itemsize, pixels.shape[-1]
    return channels == 1 or pixels.strides[-2:] == (size * channels, size)
