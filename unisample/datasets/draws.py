"""The random numbers that `random_map` gives each row."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from unisample.datasets.sources.base import RngContext
from unisample.order.keys import KeyedSeed, Words, derive_key, words

_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645  # PCG64's (O'Neill, 2014)
_LOW_64, _LOW_32, _BY_32 = 2**64 - 1, np.uint64(2**32 - 1), np.uint64(32)


def row_generators(context: RngContext, place: int) -> Iterator[np.random.Generator]:
    """A generator for each row, for the random transform at this place in the chain.

    It is one object, reset each time, which is ten times as fast.
    """
    key = _key(context, place)
    # This kind of seed also makes `rng.spawn`, which would not follow the row, an error.
    bits = np.random.PCG64(KeyedSeed(key))  # type: ignore[arg-type]
    generator = np.random.Generator(bits)
    core = {"state": 0, "inc": key << 64 | key | 1}
    state: Any = {"bit_generator": "PCG64", "state": core, "has_uint32": 0, "uinteger": 0}
    for core["state"] in words(key, context.positions).tolist():
        bits.state = state
        yield generator


def first_word(generator: np.random.Generator) -> int:
    """All that one of our own transforms takes from a row's generator."""
    return int(generator.bit_generator.random_raw())


def first_words(context: RngContext, place: int) -> Words:
    """The `first_word` of each of the `row_generators`: one step of PCG64 for all rows at once."""
    key = _key(context, place)
    state, factor = words(key, context.positions), np.uint64(_MULTIPLIER & _LOW_64)
    # The new state has 128 bits: state * _MULTIPLIER + (key << 64 | key | 1).
    product = state * factor
    low = product + np.uint64(key | 1)
    high = _high_product(state, factor)
    high += state * np.uint64(_MULTIPLIER >> 64)
    high += np.uint64(key)
    high += low < product
    folded, turn = high ^ low, high >> np.uint64(58)
    result: Words = folded >> turn | folded << (-turn & np.uint64(63))
    return result


def _key(context: RngContext, place: int) -> int:
    return derive_key("transform", context.seed, context.epoch, place)


def _high_product(values: Words, factor: np.uint64) -> Words:
    """The upper 64 bits of each product."""
    low, high = values & _LOW_32, values >> _BY_32
    factor_low, factor_high = factor & _LOW_32, factor >> _BY_32
    middle = high * factor_low + (low * factor_low >> _BY_32)
    carried = low * factor_high + (middle & _LOW_32)
    result: Words = high * factor_high + (middle >> _BY_32) + (carried >> _BY_32)
    return result
