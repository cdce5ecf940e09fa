"""Random values from raw bit-generator words, whose stream NumPy keeps stable.

Each function returns `count` values in `dtype`, which is float32 or float64.
"""

import math
from collections.abc import Callable

import numpy as np

from unisample.init.dtypes import DType
from unisample.trees import Array

Bits = np.random.BitGenerator
Draw = Callable[[Bits, int], Array]

NORMAL_REACH = 9.5
"""No standard normal value drawn here is larger in size."""


def uniform(low: float, high: float, dtype: DType, bits: Bits, count: int) -> Array:
    """From `low` to `high`; rounding may touch either. Every machine gets the same values."""
    values = _signed_words(dtype, bits, count)
    half, unit = high / 2 - low / 2, 2.0 ** (1 - 8 * dtype.itemsize)
    if half * unit < 2.0**-126:  # one factor would lose precision
        values *= unit
        values *= half
    else:
        values *= half * unit
    if middle := high / 2 + low / 2:
        values += middle
    return values


def integers(low: int, high: int, bits: Bits, count: int) -> Array:
    """From `low` up to `high`, with no bias. Negative values come as their two's complement."""
    top = np.uint64(high - low - 1)
    mask = np.uint64((1 << int(top).bit_length()) - 1)

    def attempt(bits: Bits, count: int) -> Array:
        values: Array = bits.random_raw(count) & mask
        return values[values <= top]

    return _rejection_sample(attempt, bits, count) + np.uint64(low % 2**64)


def normal(mean: float, std: float, dtype: DType, bits: Bits, count: int) -> Array:
    """The Box-Muller transform, which NumPy's vector code runs faster than its own ziggurat."""
    pairs = (count + 1) // 2
    values = _signed_words(dtype, bits, 2 * pairs)
    radius, angle = values[:pairs], values[pairs:]
    unit = 2.0 ** (1 - 8 * dtype.itemsize)
    np.abs(radius, out=radius)
    radius += 0.5
    radius *= unit  # in (0, 1], and finest near 0, where the tails come from
    np.log(radius, out=radius)
    radius *= -2
    np.sqrt(radius, out=radius)
    if std != 1:
        radius *= std
    angle *= math.pi * unit
    cosine = np.cos(angle)
    np.sin(angle, out=angle)
    angle *= radius
    radius *= cosine
    if mean:
        values += mean
    return values[:count]


def truncated(
    mean: float, std: float, a: float, b: float, dtype: DType, bits: Bits, count: int
) -> Array:
    """A normal cut to [a, b], by rejection (Robert, 1995). Rounding may pass either bound."""
    low, high = (a - mean) / std, (b - mean) / std
    if (math.erf(high / math.sqrt(2)) - math.erf(low / math.sqrt(2))) / 2 > 0.3:
        values = normal(0, 1, dtype, bits, count)
        if low > -NORMAL_REACH or high < NORMAL_REACH:
            low, high = max(low, -NORMAL_REACH), min(high, NORMAL_REACH)

            def inside(bits: Bits, count: int) -> Array:
                again = normal(0, 1, dtype, bits, count)
                return again[(again >= low) & (again <= high)]

            outside = np.flatnonzero((values < low) | (values > high))
            values[outside] = _rejection_sample(inside, bits, len(outside))
        values *= std
        values += mean
        return values

    # The interval has little mass. Draw offsets from the bound that is nearer to the mean.
    near, start, side = (a, low, 1) if low + high > 0 else (b, -high, -1)
    width = (b - a) / std
    rate = start / 2 + math.hypot(start, 2) / 2

    def offsets(bits: Bits, count: int) -> Array:
        first, second = uniform(0, 1, np.dtype(float), bits, 2 * count).reshape(2, count)
        if start <= 0 or width * rate < 1:
            offset = first * width
            log_acceptance = -offset * (offset / 2 + start) - min(start, 0) ** 2 / 2
        else:
            offset = -np.log(np.maximum(first, 2.0**-64)) / rate
            log_acceptance = -((offset - 1 / rate) ** 2) / 2
        kept: Array = offset[(second < np.exp(log_acceptance)) & (offset <= width)]
        return kept

    return near + side * std * _rejection_sample(offsets, bits, count)


def _signed_words(dtype: DType, bits: Bits, count: int) -> Array:
    """Uniform signed integers as wide as `dtype`, converted to it."""
    words = bits.random_raw(-(-count * dtype.itemsize // 8)).astype("<u8", copy=False)
    values: Array = words.view(f"<i{dtype.itemsize}")[:count].astype(dtype)
    return values


def _rejection_sample(attempt: Draw, bits: Bits, count: int) -> Array:
    """The first `count` values from a draw that rejects some."""
    found = attempt(bits, count + count // 8 + 8)
    while len(found) < count:
        found = np.concatenate([found, attempt(bits, 2 * (count - len(found)) + 8)])
    return found[:count]
