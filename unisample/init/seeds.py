"""Seeds for parameters: from a name, or from the stream that calls with no seed share."""

import itertools

from unisample.arguments import seed_of, show
from unisample.order.keys import derive_key

_stream = zip(itertools.repeat(0), itertools.count())  # one `next` is atomic among threads


def seed(seed: int) -> None:
    """Restart the stream of the calls that are given no seed. It starts as after `seed(0)`."""
    global _stream
    _stream = zip(itertools.repeat(seed_of(seed)), itertools.count())


def seed_for(seed: int, name: str) -> int:
    """A parameter's own seed, from the run's seed and the parameter's name.

    >>> seed_for(0, "encoder.weight") == seed_for(0, "decoder.weight")
    False
    """
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, got {show(name)}")
    return derive_key(f"parameter {name}", seed_of(seed))


def key_for(seed: int | None, shape: tuple[int, ...]) -> int:
    if seed is None:
        return derive_key("unseeded weights", *next(_stream))
    return derive_key("weights", seed, *shape)
