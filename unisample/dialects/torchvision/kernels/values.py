"""Between PIL images and arrays, and between types of value."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from unisample.arguments import choice
from unisample.backends import to_numpy
from unisample.dialects.torch.tensors.dtypes import FLOATING, NumPyType, category
from unisample.trees import Array
from unisample.vision.resampling import interleaved

_MODES = {2: ("LA",), 3: ("RGB", "YCbCr", "HSV"), 4: ("RGBA", "CMYK", "RGBX")}
_GREY_MODES = {"uint8": "L", "int16": "I;16", "int32": "I", "float32": "F"}
_GREY_TYPES = {mode: kind for kind, mode in _GREY_MODES.items()}


def planes_of(image: Image.Image) -> Array:
    """(channels, height, width), read-only."""
    if image.mode != "RGB":
        return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
    # Pillow picks a band out four times as fast as NumPy does.
    bands = b"".join([image.tobytes("raw", band) for band in "RGB"])
    return np.frombuffer(bands, np.uint8).reshape(3, image.height, image.width)


def levels_of(image: Image.Image) -> Array:
    """The planes in the type that `ToTensor` reads them as."""
    planes = planes_of(image).astype(_GREY_TYPES.get(image.mode, "uint8"), copy=False)
    return planes * np.uint8(255) if image.mode == "1" else planes


def image_of(pixels: Array, mode: str | None) -> Image.Image:
    """From (height, width) or (height, width, channels). Floats are on the 0-1 scale."""
    if pixels.ndim not in (2, 3) or (pixels := np.atleast_3d(pixels)).shape[2] > 4:
        raise ValueError(
            f"an image must have two or three axes, and up to 4 channels, got {pixels.shape}; the "
            "channels come first in a tensor, and last in an array"
        )
    if is_float(pixels.dtype) and mode != "F":
        pixels = (pixels * 255).astype(np.uint8)
    height, width, channels = pixels.shape
    if pixels.dtype.name not in (_GREY_MODES if channels == 1 else ("uint8",)):
        raise TypeError(f"no PIL image has {channels} channels of {pixels.dtype}; convert to uint8")
    modes = _MODES.get(channels) or (_GREY_MODES[pixels.dtype.name],)
    mode = choice("mode", mode or modes[0], modes)
    return Image.frombytes(mode, (width, height), np.ascontiguousarray(interleaved(pixels)).data)


def through_array(kernel: Callable[..., Array]) -> Callable[..., Image.Image]:
    """A kernel for arrays, as one for PIL images."""

    def for_pil(image: Image.Image, *arguments: Any) -> Image.Image:
        return image_of(kernel(planes_of(image), *arguments).transpose(1, 2, 0), image.mode)

    return for_pil


def is_float(kind: NumPyType) -> bool:
    return category(kind) == FLOATING


def white(kind: NumPyType) -> int:
    return int(np.iinfo(kind).max) if kind.kind in "iu" else 1


def as_floats(array: Array) -> Array:
    """In the type that torch works such values out in."""
    return array.astype(np.float64 if array.dtype == np.float64 else np.float32, copy=False)


def back_to(kind: NumPyType, values: Array) -> Array:
    if kind.kind in "iu":
        values = np.rint(values).clip(np.iinfo(kind).min, white(kind))
    return values.astype(kind, copy=False)


def rescale(array: Array, kind: NumPyType, by_reciprocal: bool = False) -> Array:
    """White stays white. v1 divides; v2 multiplies `by_reciprocal`, which rounds otherwise."""
    if array.dtype == kind:
        return array
    if is_float(kind):
        values = array.astype(kind, "C")
        if is_float(array.dtype):
            return values
        values = as_floats(values)
        if by_reciprocal:
            values *= 1 / white(array.dtype)
        else:
            values /= white(array.dtype)
        return values.astype(kind, copy=False)
    if is_float(array.dtype):
        if kind.itemsize >= max(array.itemsize, 4):
            raise RuntimeError(
                f"{array.dtype} is too coarse to be scaled to {kind}; use a narrower type"
            )
        return (array * (white(kind) + 1.0 - 1e-3)).astype(kind)
    more_bits = white(kind).bit_length() - white(array.dtype).bit_length()
    return array.astype(kind) << more_bits if more_bits > 0 else (array >> -more_bits).astype(kind)


def normalize(array: Array, mean: Any, std: Any, inplace: bool) -> Array:
    if not is_float(array.dtype) or array.ndim < 3:
        error = ValueError if is_float(array.dtype) else TypeError
        raise error(
            f"the image must hold floats in (..., channels, height, width), got {array.dtype} in "
            f"{array.shape}; put ToTensor() or ToDtype(float32, scale=True) before Normalize"
        )
    mean, std = _per_channel("mean", mean, array), _per_channel("std", std, array)
    if not std.all():
        raise ValueError(f"std must not be 0, got {std.ravel().tolist()}")
    result: Array = np.subtract(
        array, mean, out=array if inplace and array.flags.writeable else None
    )
    result /= std
    return result


def _per_channel(name: str, given: Any, array: Array) -> Array:
    values = np.asarray(to_numpy(given), array.dtype)
    if values.ndim != 1:
        return values
    if len(values) != 1 and array.shape[-3] not in (1, len(values)):
        raise ValueError(
            f"{name} must have one value, or one for each of the image's {array.shape[-3]} "
            f"channels, got {len(values)}"
        )
    return values[:, None, None]


def erase(
    array: Array, top: int, left: int, height: int, width: int, value: Any, inplace: bool
) -> Array:
    result = array if inplace and array.flags.writeable else array.copy("K")
    result[..., top : top + height, left : left + width] = to_numpy(value)
    return result
