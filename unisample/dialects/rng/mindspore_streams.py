"""The orders of MindSpore's operations on streams: `shuffle`, and a randomly read `concat`."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TypeVar

import numpy as np

from unisample.dialects.rng.mindspore_draws import fractions

T = TypeVar("T")

_WORDS, _HALF = 312, 156
_ONE, _LOW, _MATRIX = np.uint64(1), np.uint64(2**31 - 1), np.uint64(0xB5026F5AA96619E9)


def wide_twister(seed: int) -> Iterator[int]:
    """The words of the 64-bit Mersenne Twister, which NumPy lacks.

    >>> next(wide_twister(5489))  # the first output of a default std::mt19937_64
    14514284786278117030
    """
    values = [seed]
    for number in range(1, _WORDS):
        values.append((6364136223846793005 * (values[-1] ^ values[-1] >> 62) + number) % 2**64)
    state, rounds = np.array(values, np.uint64), 2
    while True:
        state = np.concatenate([state[-_WORDS:], np.empty(rounds * _HALF, np.uint64)])
        for start in range(0, rounds * _HALF, _HALF):  # a word depends on the one 156 before it
            old = state[start : start + _WORDS]
            mixed = old[:_HALF] & ~_LOW | old[1 : _HALF + 1] & _LOW
            fresh = old[_HALF:] ^ mixed >> _ONE ^ (mixed & _ONE) * _MATRIX
            state[start + _WORDS : start + _WORDS + _HALF] = fresh
        words = state[_WORDS:]
        words = words ^ words >> np.uint64(29) & np.uint64(0x5555555555555555)
        words ^= words << np.uint64(17) & np.uint64(0x71D67FFFEDA60000)
        words ^= words << np.uint64(37) & np.uint64(0xFFF7EEE000000000)
        yield from (words ^ words >> np.uint64(43)).tolist()
        rounds = min(2 * rounds, 64)


def buffer_shuffle(blocks: Iterable[list[T]], size: int, words: Iterator[int]) -> Iterator[list[T]]:
    """The items, each drawn from a buffer of `size`. It uses one word per item.

    >>> list(buffer_shuffle([["a", "b", "c"]], 2, iter([1, 0, 0])))
    [['b'], ['a', 'c']]
    """
    held: list[T] = []
    for block in blocks:
        room, drawn = size - len(held), []
        held += block[:room]
        for item, word in zip(block[room:], words, strict=False):
            slot = word % size
            drawn.append(held[slot])
            held[slot] = held[-1]
            held[-1] = item
        if drawn:
            yield drawn
    drawn = []
    for left, word in zip(range(len(held), 0, -1), words, strict=False):
        slot = word % left
        drawn.append(held[slot])
        held[slot] = held[left - 1]
    if drawn:
        yield drawn


def interleave(source: np.random.MT19937, sizes: Sequence[int]) -> Iterator[int]:
    """Which part gives each row. A part is drawn in proportion to the rows that it has left."""
    left, total = list(sizes), sum(sizes)
    for point in fractions(source, total + 1)[:-1].tolist():  # one more is spent on the end
        parts = [part for part, count in enumerate(left) if count]
        bounds = list(accumulate(left[part] / total for part in parts))
        part = parts[bisect_left(bounds, point, hi=len(parts) - 1)]
        left[part] -= 1
        total -= 1
        yield part
