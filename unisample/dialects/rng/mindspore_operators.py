"""The draws of MindSpore's random operators: GNU's C++ distributions, one value at a time."""

import random
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import chain
from typing import TypeVar

import numpy as np

from unisample.dialects.rng.twister import twister

T = TypeVar("T")

_TOP = 2**32 - 1
_FIRST, _CHUNK = 64, 1024
# NumPy 1 makes a float64 of a float32 scalar and a Python number.
_TWO, _WORD, _BELOW_ONE = np.float32(2), np.float32(2**32), np.float32(1 - 2**-24)


class Draws:
    """Values from a source of 32-bit words."""

    def __init__(self, words: Iterator[int]) -> None:
        self._word = words.__next__

    def inner(self, place: int) -> "Draws":
        """For the operator at this place in a compound one."""
        return self

    def integer(self, low: int, high: int) -> int:
        """Both ends are included."""
        count = high - low + 1
        bucket = _TOP // count
        while (word := self._word()) >= bucket * count:
            pass
        return low + word // bucket

    def fraction(self) -> float:
        """A double in [0, 1)."""
        return min((self._word() + self._word() * 2.0**32) / 2.0**64, 1 - 2.0**-53)

    def real(self, low: float, high: float) -> np.float32:
        """In single precision throughout."""
        start = np.float32(low)
        return (
            min(np.float32(self._word()) / _WORD, _BELOW_ONE) * (np.float32(high) - start) + start
        )

    def about_middle(self, low: float, high: float) -> float:
        """As `real`, with the rounding of a draw from -1 to 1 that is then stretched."""
        start, end = np.float32(low), np.float32(high)
        return float((end + start) / _TWO + self.real(-1, 1) * ((end - start) / _TWO))

    def shuffled(self, items: list[T]) -> list[T]:
        """As `std::shuffle` does a short list: after an odd one out, two swaps for each draw."""
        partners = [0] if len(items) % 2 else [0, self.integer(0, 1)]
        for slot in range(len(partners), len(items), 2):
            partners += divmod(self.integer(0, (slot + 1) * (slot + 2) - 1), slot + 2)
        result = items[:]
        for slot, partner in enumerate(partners):
            result[slot], result[partner] = result[partner], result[slot]
        return result


class TwisterDraws(Draws):
    """One operator's own generator. Each operator inside it has another, from `inner_seed`.

    >>> TwisterDraws(7, 7).integer(0, 99)
    7
    """

    def __init__(self, seed: int, inner_seed: int) -> None:
        super().__init__(chain(_first_words(seed), _later_words(seed)))
        self._inner_seed = inner_seed
        self._inner: dict[int, TwisterDraws] = {}

    def inner(self, place: int) -> Draws:
        if place not in self._inner:
            self._inner[place] = TwisterDraws(self._inner_seed, self._inner_seed)
        return self._inner[place]


def draws_from(source: random.Random) -> Draws:
    """The same distributions, with values that are not MindSpore's."""
    return Draws(iter(partial(source.getrandbits, 32), -1))


@lru_cache(64)
def _first_words(seed: int) -> list[int]:
    """Every direct call of an operator starts again from these, and seeding is slow."""
    words: list[int] = twister(seed).random_raw(_FIRST).tolist()
    return words


def _later_words(seed: int) -> Iterator[int]:
    source = twister(seed)
    source.random_raw(_FIRST)
    while True:
        yield from source.random_raw(_CHUNK).tolist()
