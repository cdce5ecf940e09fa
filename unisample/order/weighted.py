"""Weighted draws.

Only integer arithmetic and correctly rounded float operations are used, so that every machine
draws the same indices.
"""

import numpy as np
from numpy.typing import NDArray

from unisample.arguments import Ints
from unisample.order.keys import BLOCK, fractions

Floats = NDArray[np.float64]

_LN_2 = 0.6931471805599453
_SQRT_HALF = 0.7071067811865476


class AliasTable:
    """Walker's alias method: draws with replacement in constant time each.

    >>> AliasTable(np.array([0.0, 2.0, 0.0])).draw(1, np.arange(4)).tolist()
    [1, 1, 1, 1]
    """

    def __init__(self, weights: Floats) -> None:
        size = len(weights)
        heaviest = int(weights.argmax())
        scaled = weights / weights[heaviest]
        scaled *= 2.0 ** (62 - size.bit_length())
        mass = scaled.astype(np.int64)
        total = int(mass.sum())
        capacity = -(-total // size)
        mass[heaviest] += capacity * size - total

        # Lay the light buckets' deficits end to end, and the heavy ones' surpluses beside them.
        # A light bucket is filled by the heavy one under its start. A heavy one that gives too
        # much that way is filled in turn by the next heavy one.
        is_light = mass < capacity
        light, heavy = np.flatnonzero(is_light), np.flatnonzero(~is_light)
        deficits = np.zeros(len(light) + 1, np.int64)
        np.cumsum(capacity - mass.take(light), out=deficits[1:])
        surpluses = np.cumsum(mass.take(heavy) - capacity)
        served = np.searchsorted(deficits, surpluses)
        mass[heavy] = capacity - (deficits.take(served) - surpluses)

        self._keep = np.divide(mass, capacity, out=scaled)
        self._alias = mass  # its memory is free again
        giver = np.cumsum(np.bincount(served, minlength=len(deficits)), out=deficits)
        self._alias[light] = heavy.take(giver[:-1])
        self._alias[heavy] = np.append(heavy[1:], heavy[-1])

    def draw(self, key: int, positions: Ints) -> Ints:
        """One index per position. A zero weight keeps none of its bucket and is no alias."""
        point = fractions(key, positions, len(self._keep))
        bucket = point.astype(np.int64)
        point -= bucket
        drawn: Ints = self._alias.take(bucket)
        drawn += (bucket - drawn) * (point < self._keep.take(bucket))  # `where`, without branches
        return drawn


def draw_distinct(key: int, weights: Floats, count: int) -> Ints:
    """`count` draws without replacement: the earliest of exponential clocks, one per weight.

    >>> sorted(draw_distinct(1, np.array([1.0, 0.0, 1e-300, 5.0]), 3).tolist())
    [0, 2, 3]
    """
    candidates = np.flatnonzero(weights)
    times = np.empty(len(candidates), np.int64)
    for start in range(0, len(candidates), BLOCK):
        block = candidates[start : start + BLOCK]
        times[start : start + BLOCK] = _arrival(key, block, weights.take(block))

    # Sorting values is several times faster than argsort, so the place rides in the low bits.
    low_bits = (1 << len(candidates).bit_length()) - 1
    ranked = times & ~low_bits
    ranked |= np.arange(len(candidates))
    if count < len(ranked):
        ranked.partition(count)
        ranked = ranked[:count]
    ranked.sort()
    ranked &= low_bits
    # The bits that made room still decide near ties. The input is all but sorted, so this is quick.
    return candidates.take(ranked.take(times.take(ranked).argsort(kind="stable")))


def _arrival(key: int, indices: Ints, weights: Floats) -> Ints:
    """Integers ordered as -log(u) / weight, with an exponent wide enough for any weights."""
    mantissa, exponent = np.frexp(weights)
    time = np.abs(_log(1.0 - fractions(key, indices))) / mantissa
    return (time.view(np.int64) >> 1) + ((1100 - exponent.astype(np.int64)) << 51)


def _log(values: Floats) -> Floats:
    """The natural log, to 1e-8. NumPy's own differs in the last bit between processors."""
    exponent = np.frexp(values * _SQRT_HALF)[1]
    mantissa = np.ldexp(values, -exponent)  # within a factor sqrt(2) of 1
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = (((square * (2 / 9) + 2 / 7) * square + 2 / 5) * square + 2 / 3) * square + 2.0
    return series * ratio + exponent * _LN_2
