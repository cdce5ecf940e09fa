"""Changes of colour, on uint8 planes. Each rounds as Pillow does, and so as torchvision does."""

from functools import cache

import numpy as np
from PIL import Image

from unisample.trees import Array
from unisample.vision.canvas import PerImage, Planes, per_image

_LUMA = np.array([19595, 38470, 7471], np.uint32)  # ITU-R 601, in 65536ths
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
    wide = planes.astype(np.uint16)
    rows = wide[..., :-2, :] + wide[..., 1:-1, :] + wide[..., 2:, :]
    around = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
    smooth = planes.astype(np.float32)  # the border stays as it is
    smooth[..., 1:-1, 1:-1] = (around + 4 * wide[..., 1:-1, 1:-1] + 6) // 13
    return _blend(smooth, planes, factor)


def hue(planes: Planes, turn: PerImage) -> Planes:
    """Turn the hue by a share of the full circle, in Pillow's HSV of 8 bits a value."""
    if planes.shape[1] == 1:
        return planes
    hues, chromas, shares = _hsv_tables()
    red, green, blue = (planes[:, channel, None].astype(np.int32) for channel in range(3))
    turned = hues.take((red - green + 255) * 511 + (green - blue + 255), mode="clip")
    turned += per_image(np.multiply(turn, 255), np.int32).astype(np.uint8)  # it wraps around
    value, lowest = planes.max(1, keepdims=True), planes.min(1, keepdims=True)
    chroma = chromas.take(value.astype(np.uint16) << 8 | lowest, mode="clip")
    rounded, places = np.add(value, 0.5, dtype=np.float32), turned.astype(np.intp)
    for channel, share in enumerate(shares):
        planes[:, channel, None] = rounded - chroma * share.take(places, mode="clip")
    return planes


@cache
def _hsv_tables() -> tuple[Array, Array, Array]:
    """Looking Pillow's results up is four times as fast as its conversions.

    They are the hue, by red - green and green - blue; the chroma, by the highest and the lowest
    value; and by hue, the share of the chroma that each channel lies below the highest.
    """

    def hsv(colours: Array) -> Array:
        return np.asarray(Image.fromarray(colours.astype(np.uint8)).convert("HSV"))

    first, second = np.mgrid[-255:256, -255:256]
    colours = np.stack([first + second, second, np.zeros_like(first)], -1)
    hues = hsv(colours - colours.min(-1, keepdims=True))[..., 0].copy()
    highest, lowest = np.mgrid[:256, :256]
    chromas = hsv(np.stack([highest, lowest, lowest], -1))[..., 1] * highest / 255
    sectors = (np.array([[5], [3], [1]]) + np.arange(256) * 6 / 255) % 6
    shares = np.minimum(sectors, 4 - sectors).clip(0, 1)
    return hues, chromas.astype(np.float32), shares.astype(np.float32)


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
    counts = np.array([np.bincount(plane, minlength=256) for plane in flat])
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


def _look_up(tables: Array, flat: Array) -> Array:
    """Each row through its own table. `translate` is three times as fast as NumPy's `take`."""
    pairs = zip(flat, tables.clip(0, 255).astype(np.uint8), strict=True)
    values = bytearray().join(plane.tobytes().translate(table.data) for plane, table in pairs)
    return np.frombuffer(values, np.uint8)
