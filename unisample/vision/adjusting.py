"""Changes of colour, on uint8 planes. Each rounds as Pillow does, and so as torchvision does."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image

from unisample.trees import Array
from unisample.vision.canvas import PerImage, Planes, per_image

_LUMA = np.array([19595, 38470, 7471], np.uint32)  # ITU-R 601, in 65536ths
_PRIMARIES = np.array([0, 170, 340], np.int16)[:, None, None]  # their hues, in 510ths of a turn
_MANY = 20_000  # from so many values on, Pillow counts them sooner than NumPy does
_NEGLIGIBLE = 1e-6  # a blur's weights below this cannot move a value by a hundredth of a level


def grey(planes: Planes) -> Planes:
    """One channel."""
    if planes.shape[1] == 1:
        return planes
    total = np.full((len(planes), 1, *planes.shape[2:]), 1 << 15, np.uint32)
    for channel, weight in enumerate(_LUMA):
        total += np.multiply(planes[:, channel, None], weight, dtype=np.uint32)
    total >>= 16
    return total.astype(np.uint8)


def brightness(planes: Planes, factor: PerImage) -> Planes:
    return _blend(per_image(0), planes, factor)


def saturation(planes: Planes, factor: PerImage) -> Planes:
    return _blend(grey(planes).astype(np.float32), planes, factor)


def contrast(planes: Planes, factor: PerImage) -> Planes:
    mean = grey(planes).reshape(len(planes), -1).mean(1)
    return _blend(per_image(np.floor(mean + 0.5)), planes, factor)


def sharpness(planes: Planes, factor: PerImage) -> Planes:
    return _blend(smooth(planes).astype(np.float32), planes, factor)


def smooth(planes: Planes) -> Planes:
    """Pillow's filter of that name. The border stays as it is."""
    wide, result = planes.astype(np.uint16), planes.copy()
    rows = wide[..., :-2, :] + wide[..., 1:-1, :] + wide[..., 2:, :]
    around = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
    result[..., 1:-1, 1:-1] = (around + 4 * wide[..., 1:-1, 1:-1] + 6) // 13
    return result


def hue(planes: Planes, turn: PerImage) -> Planes:
    """Turn the hue by a share of the full circle, in Pillow's HSV of 8 bits a value."""
    if planes.shape[1] == 1:
        return planes
    steps = np.subtract(planes[:, :2], planes[:, 1:], dtype=np.int16)
    places = np.multiply(steps[:, :1], 511, dtype=np.int32)
    places += steps[:, 1:]
    places += 255 * 511 + 255
    turned = _hues().take(places, mode="clip")
    turned += per_image(np.multiply(turn, 255), np.int32).astype(np.uint8)  # it wraps around

    # By how many 85ths of the chroma each channel lies below the highest.
    shares = np.multiply(turned, 2, dtype=np.int16) - _PRIMARIES
    np.abs(shares, out=shares)
    shares -= 255
    np.subtract(170, np.abs(shares, out=shares), out=shares)
    below = shares.clip(np.int16(0), np.int16(85), out=shares).astype(np.float32)

    value = planes.max(1, keepdims=True).astype(np.float32)
    saturation = np.floor((value - planes.min(1, keepdims=True)) * 255 / (value + (value == 0)))
    below *= saturation * value / (255 * 85)
    np.subtract(value + 0.5, below, out=below)
    return below.astype(np.uint8)


@cache
def _hues() -> Array:
    """Pillow's hue, by red - green and green - blue. Looking it up is the fastest way."""
    first, second = np.mgrid[-255:256, -255:256]
    colours = np.stack([first + second, second, np.zeros_like(first)], -1)
    image = Image.fromarray((colours - colours.min(-1, keepdims=True)).astype(np.uint8))
    return np.asarray(image.convert("HSV").getchannel("H"))


def posterize(planes: Planes, bits: int) -> Planes:
    planes &= 256 - (1 << (8 - bits))
    return planes


def solarize(planes: Planes, threshold: float) -> Planes:
    planes ^= (planes >= np.ceil(threshold).astype(np.uint8)).view(np.uint8) * np.uint8(255)
    return planes


def autocontrast(planes: Planes) -> Planes:
    """Stretch each channel from its darkest value to its lightest."""
    flat = planes.reshape(planes.shape[0] * planes.shape[1], -1)
    low, high = flat.min(1, keepdims=True), flat.max(1, keepdims=True)
    scale, levels = 255 / np.maximum(high - low, 1), np.arange(256)
    tables = np.where(high > low, levels * scale - low * scale, levels)
    return _look_up(tables, flat).reshape(planes.shape)


def equalize(planes: Planes) -> Planes:
    """Flatten each channel's histogram."""
    flat = planes.reshape(planes.shape[0] * planes.shape[1], -1)
    counts = np.array(list(map(_histogram, flat)))
    darker = counts.cumsum(1) - counts
    step = np.take_along_axis(darker, flat.max(1, keepdims=True), 1) // 255
    tables = np.where(step > 0, (darker + step // 2) // np.maximum(step, 1), np.arange(256))
    return _look_up(tables, flat).reshape(planes.shape)


def blur(planes: Planes, kernel_size: tuple[int, int], sigma: PerImage) -> Planes:
    """A Gaussian of (width, height) `kernel_size`, with the image reflected at its edges."""
    values = planes
    for axis, size in zip((3, 2), kernel_size, strict=True):
        values = blur_along(values, axis, size, sigma)
    return np.rint(values, out=values).astype(np.uint8)


def blur_along(values: Array, axis: int, size: int, sigma: PerImage) -> Array:
    """One of a blur's two passes, on values of any type. It gives float32."""
    weights = np.exp(-0.5 * (np.arange(size // 2 + 1)[:, None] / np.ravel(sigma)) ** 2)
    weights /= 2 * weights.sum(0) - weights[0]
    weights[weights < _NEGLIGIBLE] = 0
    return _convolve(values, weights[weights.any(1)], axis)


def _convolve(values: Array, weights: Array, axis: int) -> Array:
    """`weights[d]` has each image's weight for the values at a distance of d, on either side."""
    reach, length = len(weights) - 1, values.shape[axis]
    widths = [(reach, reach) if number == axis else (0, 0) for number in range(4)]
    padded = np.pad(values, widths, "reflect").astype(np.float32, copy=False)

    def shifted(distance: int) -> Array:
        part = slice(reach + distance, reach + distance + length)
        return padded[..., part] if axis == 3 else padded[..., part, :]

    total: Array = shifted(0) * per_image(weights[0])
    term = np.empty_like(total)
    for distance in range(1, reach + 1):
        np.add(shifted(-distance), shifted(distance), out=term)
        term *= per_image(weights[distance])
        total += term
    return total


def _blend(base: Array, planes: Planes, factor: PerImage) -> Planes:
    """`base` at a factor of 0, and `planes` at 1."""
    values = planes.astype(np.float32)
    values -= base
    values *= per_image(factor)
    values += base
    return values.clip(0, 255, out=values).astype(np.uint8)


def _histogram(values: Array) -> Sequence[int] | Array:
    if len(values) < _MANY:
        return np.bincount(values, minlength=256)
    return Image.fromarray(values[None]).histogram()


def _look_up(tables: Array, flat: Array) -> Array:
    """Each row through its own table. `translate` is three times as fast as NumPy's `take`."""
    pairs = zip(flat, tables.clip(0, 255).astype(np.uint8), strict=True)
    values = bytearray().join(plane.tobytes().translate(table.data) for plane, table in pairs)
    return np.frombuffer(values, np.uint8)
