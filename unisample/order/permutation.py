"""A keyed permutation of `range(size)` that can be read at any position in constant memory."""

from collections.abc import Callable

import numpy as np

from unisample.arguments import Ints
from unisample.order.keys import BLOCK, derive_key, integers, words

# On a small grid a Feistel network is slow and measurably uneven, so small sizes sort words.
# Both numbers are part of the order that a seed gives.
_SORT_BITS = 14
_ROUNDS = 6

_SORT_LIMIT = 1 << _SORT_BITS
_TABLE_LIMIT = 1 << 18  # longer tables miss the cache, and hashing is as fast


class Permutation:
    """Maps positions to `range(size)`. Each run of `size` positions is a new permutation.

    >>> sorted(Permutation(key=7, size=5)(np.arange(5)).tolist())
    [0, 1, 2, 3, 4]
    """

    def __init__(self, key: int, size: int) -> None:
        self._key = key
        self._size = size
        self._current: tuple[int, Callable[[Ints], Ints]] | None = None

    def __call__(self, positions: Ints) -> Ints:
        if not positions.size:
            return positions.copy()
        if positions.max() < self._size:
            return self._cycle(0, positions)
        cycles, offsets = np.divmod(positions, self._size)
        present, rows = np.unique(cycles, return_inverse=True)
        if self._size <= _SORT_LIMIT:
            counters = present[:, None] * self._size + np.arange(self._size)
            return _sorted(self._key, counters)[rows, offsets]
        for row, cycle in enumerate(present.tolist()):
            chosen = rows == row
            offsets[chosen] = self._cycle(cycle, offsets[chosen])
        return offsets

    def whole(self) -> Ints:
        """The first permutation, all of it."""
        order = np.arange(self._size)
        if self._size <= _SORT_LIMIT:
            return _sorted(self._key, order)
        for start in range(0, self._size, BLOCK):
            order[start : start + BLOCK] = self._cycle(0, order[start : start + BLOCK])
        return order

    def _cycle(self, cycle: int, offsets: Ints) -> Ints:
        current = self._current
        if current is None or current[0] != cycle:
            if self._size <= _SORT_LIMIT:
                current = cycle, _sorted(self._key, np.arange(self._size)).take
            else:
                current = cycle, _Feistel(self._key, cycle, self._size)
            self._current = current
        return current[1](offsets)


def _sorted(key: int, counters: Ints) -> Ints:
    """The index rides in the low bits, so there are no ties."""
    keys = words(key, counters).view(np.int64)
    keys &= -_SORT_LIMIT
    keys |= np.arange(counters.shape[-1])
    keys.sort()
    keys &= _SORT_LIMIT - 1
    return keys


class _Feistel:
    """A Feistel network on a grid of `height` x 2**bits cells, just larger than `size`.

    Rounds take turns: add a hash of the column to the row, then xor a hash of the row into the
    column. Once enough positions have been asked for, the hashes are looked up in tables, which
    changes no result.
    """

    def __init__(self, key: int, cycle: int, size: int) -> None:
        self._size = size
        self._bits = (size - 1).bit_length() // 2
        self._width = 1 << self._bits
        self._height = -(-size // self._width)
        self._keys = [derive_key("round", key, cycle, number) for number in range(_ROUNDS)]
        self._tables: list[Ints] = []
        self._asked = 0

    def __call__(self, positions: Ints) -> Ints:
        self._asked += len(positions)
        if not self._tables and self._height <= min(self._asked, _TABLE_LIMIT):
            sides = np.arange(self._width), np.arange(self._height)
            self._tables = [self._hash(number, sides[number % 2]) for number in range(_ROUNDS)]
        cells = self._encrypt(positions)
        # A cell past the end is encrypted again until it lands inside, which keeps it one-to-one.
        outside = np.flatnonzero(cells >= self._size)
        while outside.size:
            cells[outside] = again = self._encrypt(cells[outside])
            outside = outside[again >= self._size]
        return cells

    def _hash(self, number: int, values: Ints) -> Ints:
        if self._tables:
            return self._tables[number].take(values)
        return integers(self._keys[number], self._width if number % 2 else self._height, values)

    def _encrypt(self, cells: Ints) -> Ints:
        row, column = cells >> self._bits, cells & (self._width - 1)
        unsigned, height = row.view(np.uint64), np.uint64(self._height)
        for number in range(0, _ROUNDS, 2):
            row += self._hash(number, column)
            np.minimum(unsigned, unsigned - height, out=unsigned)  # row %= height
            column ^= self._hash(number + 1, row)
        row <<= self._bits
        row |= column
        return row
