"""The random numbers that `random_map` gives each row."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from unisample.datasets.sources.base import RngContext
from unisample.order.keys import KeyedSeed, Words, derive_key, words


def row_generators(context: RngContext, place: int) -> Iterator[np.random.Generator]:
    """A generator for each row, for the random transform at this place in the chain.

    It is one object, reset each time, which is ten times as fast.
    """
    key = derive_key("transform", context.seed, context.epoch, place)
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
    """The `first_word` of each of the `row_generators`."""
    drawn = map(first_word, row_generators(context, place))
    return np.fromiter(drawn, np.uint64, len(context.positions))
