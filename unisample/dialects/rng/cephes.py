"""The logarithm, sine and cosine behind torch's float32 normal values on x86, bit for bit.

They are the polynomials of Moshier's Cephes library, with fused multiplications and additions.
"""

import math
from typing import Any

import numpy as np

from unisample.trees import Array

_LOG = np.array(
    [
        *(7.0376836292e-2, -1.1514610310e-1, 1.1676998740e-1, -1.2420140846e-1, 1.4249322787e-1),
        *(-1.6668057665e-1, 2.0000714765e-1, -2.4999993993e-1, 3.3333331174e-1),
    ],
    np.float32,
)
_SIN = np.array([-1.9515295891e-4, 8.3321608736e-3, -1.6666654611e-1], np.float32)
_COS = np.array([2.443315711809948e-5, -1.388731625493765e-3, 4.166664568298827e-2], np.float32)
# Each constant is split into parts, the first of which multiplies without rounding.
_LOG_2 = np.array([0.693359375, -2.12194440e-4], np.float32)
_QUARTER_PI = np.array([0.78515625, 2.4187564849853515625e-4, 3.77489497744594108e-8], np.float32)


def log(values: Array) -> Array:
    """Of positive float32 values."""
    fractions, exponents = np.frexp(values)
    doubled = fractions < np.float32(math.sqrt(0.5))
    x, powers = fractions - 1 + fractions * doubled, (exponents - doubled).astype(np.float32)
    square = x * x
    rest = _fused(_polynomial(_LOG, x) * x, square, powers * _LOG_2[1]) - square / 2
    return _fused(powers, _LOG_2[0], x + rest)


def cos_and_sin(angles: Array) -> tuple[Array, Array]:
    """Of float32 angles from 0 up."""
    quarters = ((angles * np.float32(4 / math.pi)).astype(np.int32) + 1) >> 1
    x = angles
    for part in _QUARTER_PI:
        x = _fused(-2 * quarters, part, x)
    square = x * x
    cos = _fused(_polynomial(_COS, square) * square, square, -square / 2) + 1
    sin = _fused(_polynomial(_SIN, square) * square, x, x)
    odd, sign = (quarters & 1).astype(bool), (1 - (quarters & 2)).astype(np.float32)
    return np.where(odd, -sin, cos) * sign, np.where(odd, cos, sin) * sign


def _polynomial(coefficients: Array, x: Array) -> Array:
    total: Array = coefficients[0]
    wide = x.astype(np.float64)
    for coefficient in coefficients[1:]:
        total = _fused(total, wide, coefficient)
    return total


def _fused(first: Any, second: Any, addend: Any) -> Array:
    total: Array = np.multiply(first, second, dtype=np.float64)
    total += addend
    return total.astype(np.float32)
