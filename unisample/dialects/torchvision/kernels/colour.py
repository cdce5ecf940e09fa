"""Changes of colour on arrays, by torchvision's rules for tensors, which are not Pillow's."""

from collections.abc import Sequence

import numpy as np

from unisample.dialects.torch.tensors.dtypes import FLOAT32
from unisample.dialects.torchvision.kernels.values import (
    as_floats,
    back_to,
    is_float,
    rescale,
    white,
)
from unisample.trees import Array
from unisample.vision import adjusting

_UINT8 = np.dtype(np.uint8)


def grey(array: Array, channels: int = 1) -> Array:
    if _in_colour(array):
        red, green, blue = np.split(as_floats(array), 3, -3)
        array = (red * 0.2989 + green * 0.587 + blue * 0.114).astype(array.dtype)
    return array.repeat(channels, -3)


def brightness(array: Array, factor: float) -> Array:
    return _blend(array, np.zeros((), np.float32), factor)


def contrast(array: Array, factor: float) -> Array:
    return _blend(array, as_floats(grey(array)).mean((-3, -2, -1), keepdims=True), factor)


def saturation(array: Array, factor: float) -> Array:
    return _blend(array, as_floats(grey(array)), factor) if _in_colour(array) else array


def sharpness(array: Array, factor: float) -> Array:
    if min(array.shape[-2:]) <= 2:
        return array
    smooth = as_floats(array).copy()  # the border stays as it is
    rows = smooth[..., :-2, :] + smooth[..., 1:-1, :] + smooth[..., 2:, :]
    around = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
    smooth[..., 1:-1, 1:-1] = back_to(array.dtype, (around + 4 * smooth[..., 1:-1, 1:-1]) / 13)
    return _blend(array, smooth, factor)


def hue(array: Array, turn: float) -> Array:
    if not _in_colour(array):
        return array
    red, green, blue = np.split(rescale(array, FLOAT32), 3, -3)
    highest = np.maximum(np.maximum(red, green), blue)
    chroma = highest - np.minimum(np.minimum(red, green), blue)
    bluish = np.where(green == highest, blue - red + 2 * chroma, red - green + 4 * chroma)
    sector = np.where(red == highest, green - blue, bluish) / np.where(chroma > 0, chroma, 1)
    places = sector + np.array([5, 3, 1], np.float32)[:, None, None] + 6 * turn
    places -= 6 * np.floor(places / 6)
    return rescale(highest - chroma * np.minimum(places, 4 - places).clip(0, 1), array.dtype)


def gamma(array: Array, power: float, gain: float) -> Array:
    values = array if is_float(array.dtype) else rescale(array, FLOAT32)
    return rescale((gain * values**power).clip(0, 1), array.dtype)


def invert(array: Array) -> Array:
    return white(array.dtype) - array


def posterize(array: Array, bits: int) -> Array:
    if is_float(array.dtype):
        kept: Array = np.floor(array * 2**bits).clip(0, 2**bits - 1) / 2**bits
        return kept
    dropped = max(white(array.dtype).bit_length() - bits, 0)
    return array >> dropped << dropped


def solarize(array: Array, threshold: float) -> Array:
    if threshold > white(array.dtype):
        raise TypeError(
            f"threshold must be at most {white(array.dtype)} for {array.dtype}, got {threshold}; "
            "give it on the image's own scale"
        )
    return np.where(as_floats(array) >= threshold, invert(array), array)


def autocontrast(array: Array) -> Array:
    values, top = as_floats(array), white(array.dtype)
    low = values.min((-2, -1), keepdims=True)
    span = values.max((-2, -1), keepdims=True) - low
    scale = np.where(span > 0, 1 / np.where(span > 0, span, 1) * top, 1)
    stretched: Array = ((values - np.where(span > 0, low, 0)) * scale).clip(0, top)
    return stretched.astype(array.dtype)


def equalize(array: Array) -> Array:
    planes = rescale(array, _UINT8).reshape(-1, 1, *array.shape[-2:])
    return rescale(adjusting.equalize(planes).reshape(array.shape), array.dtype, True)


def blur(array: Array, kernel_size: Sequence[int], sigma: Sequence[float]) -> Array:
    """Both are (along x, along y)."""
    values = as_floats(array).reshape(1, -1, *array.shape[-2:])
    for axis, size, spread in zip((3, 2), kernel_size, sigma, strict=True):
        values = adjusting.blur_along(values, axis, size, spread)
    return back_to(array.dtype, values).reshape(array.shape)


def _in_colour(array: Array) -> bool:
    if array.ndim < 3 or array.shape[-3] not in (1, 3):
        raise TypeError(
            f"the image must be (..., 1 or 3 channels, height, width), got {array.shape}"
        )
    return bool(array.shape[-3] == 3)


def _blend(array: Array, base: Array, factor: float) -> Array:
    """`base` at a factor of 0, and `array` at 1."""
    _in_colour(array)
    if factor < 0:
        raise ValueError(f"the factor must be at least 0, got {factor}")
    values = as_floats(array) * float(factor)
    values += base * (1.0 - float(factor))
    return values.clip(0, white(array.dtype), out=values).astype(array.dtype, copy=False)
