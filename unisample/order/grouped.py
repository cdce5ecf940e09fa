"""Shuffles within groups, for any number of groups at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unisample.arguments import Ints
from unisample.order.keys import BLOCK, derive_key, words

# Both numbers are part of the order that a seed gives.
_TINY = 16  # up to here one word picks among all orders; a Feistel network would be uneven
_ROUNDS = 8

_BY_32 = np.uint64(32)


def histogram(values: Ints) -> tuple[Ints, Ints, Ints]:
    """The distinct values, ascending; each value's place among them; and how often each occurs."""
    if not values.size or values.min() < 0 or values.max() > 4 * len(values):
        return np.unique(values, return_inverse=True, return_counts=True)
    counts = np.bincount(values)
    distinct = np.flatnonzero(counts)
    return distinct, (np.cumsum(counts > 0) - 1).take(values), counts.take(distinct)


def spans(starts: Ints, sizes: Ints) -> Ints:
    """The ranges of `sizes` numbers from `starts`, laid end to end.

    >>> spans(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    numbers = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    numbers += np.arange(len(numbers))
    return numbers


def group_numbers(numbers: Ints) -> NDArray[np.integer[Any]]:
    """The numbers in the smallest type that holds them, as one is kept for every row."""
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


def by_group(groups: NDArray[np.integer[Any]], key: int | None = None) -> Ints:
    """The indices that sort `groups`. Equal ones keep their order, or with a key are shuffled.

    >>> by_group(np.array([1, 0, 1, 0])).tolist()
    [1, 3, 0, 2]
    """
    # One integer holds the group, a hash and the index, so any sort gives the same result.
    low, high = len(groups).bit_length(), int(groups.max(initial=0)).bit_length()
    ranked = np.empty(len(groups), np.int64)
    for start in range(0, len(groups), BLOCK):
        part = ranked[start : start + BLOCK]
        indices = np.arange(start, start + len(part))
        np.left_shift(groups[start : start + BLOCK], 63 - high, out=part, dtype=np.int64)
        part |= indices
        if key is not None:
            part |= (words(key, indices) >> np.uint64(high + 1)).view(np.int64) & -(1 << low)
    ranked.sort()
    ranked &= (1 << low) - 1
    return ranked


def permuted(key: int, groups: Ints, cycles: Ints, sizes: Ints, offsets: Ints) -> Ints:
    """Where each offset goes in the shuffle of `range(size)` that its group and cycle decide.

    `Permutation` is faster for one size, but would cost a Python call per group.

    >>> zeros = np.zeros(5, np.int64)
    >>> sorted(permuted(7, zeros, zeros, zeros + 5, np.arange(5)).tolist())
    [0, 1, 2, 3, 4]
    """
    salts = words(key, words(key, groups).view(np.int64) + cycles).view(np.int64)
    result = np.empty_like(offsets)
    for shuffle, chosen in ((_inserted, sizes <= _TINY), (_walked, sizes > _TINY)):
        if chosen.all():
            return shuffle(salts, sizes, offsets)
        if (some := np.flatnonzero(chosen)).size:
            result[some] = shuffle(salts.take(some), sizes.take(some), offsets.take(some))
    return result


def _inserted(salts: Ints, sizes: Ints, offsets: Ints) -> Ints:
    """Build the order by inserting item after item, each where a digit of the salt says."""
    digits, places = salts.view(np.uint64), np.zeros(len(salts), np.int8)
    last, own = (sizes - 1).astype(np.int8), offsets.astype(np.int8)
    for item in range(1, int(sizes.max(initial=0))):
        rest = digits // np.uint64(item + 1)
        digit = (digits - rest * np.uint64(item + 1)).astype(np.int8)
        places += (own < item) & (item <= last) & (digit <= places)
        places += digit * (own == item)
        digits = rest
    return places.astype(np.int64)


_ROUND_KEYS = [derive_key("grouped", number) for number in range(_ROUNDS)]


def _walked(salts: Ints, sizes: Ints, cells: Ints) -> Ints:
    """A Feistel network as in `Permutation`, on a grid of its own for each cell."""
    bits = np.frexp(sizes - 1)[1].astype(np.int64) >> 1
    mask = (1 << bits) - 1
    row, column = cells >> bits, cells & mask
    unsigned, height = row.view(np.uint64), ((sizes + mask) >> bits).view(np.uint64)
    for first, second in zip(_ROUND_KEYS[::2], _ROUND_KEYS[1::2], strict=True):
        unsigned += (words(first, salts + column) >> _BY_32) * height >> _BY_32
        np.minimum(unsigned, unsigned - height, out=unsigned)  # row %= height
        column ^= words(second, salts + row).view(np.int64) & mask
    cells = row << bits | column
    if (outside := np.flatnonzero(cells >= sizes)).size:
        cells[outside] = _walked(salts.take(outside), sizes.take(outside), cells.take(outside))
    return cells
