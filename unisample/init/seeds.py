"""Seeds for parameters: from a name, or from the stream that calls with no seed share."""

import sys
from typing import Any, Literal, TypeVar

import numpy as np

from unisample.arguments import choice, seed_of, show
from unisample.backends import adapter, adapter_for
from unisample.generators import INIT_STREAM
from unisample.order.keys import derive_key

T = TypeVar("T")


def seed(seed: int) -> None:
    """Restart the stream of the calls that are given no seed. It starts as after `seed(0)`."""
    INIT_STREAM.manual_seed(seed_of(seed))


def follow(library: Literal["torch", "numpy"]) -> None:
    """Unless `seed` is called, have each call with no seed draw one from a global generator.

    Weights then follow whatever seeds that library, and are new in each run if nothing does.
    MindSpore's own initializers follow NumPy. In a program without torch, so does "torch".
    """
    INIT_STREAM.follows = choice("library", library, ("torch", "numpy"))


def _global_seed(library: str) -> int:
    if library == "torch" and sys.modules.get("torch"):
        return seed_from(adapter("torch").global_generator())
    return int(np.random.randint(1, 2**63, dtype=np.int64))


def also_seed(value: T) -> T:
    """`seed`, inside another library's seed call, to which it passes the value on.

    It reads the value as `torch.manual_seed` does. None leaves the stream as it is.

    >>> also_seed(-1)
    -1
    """
    if value is not None:
        seed(int(value) % 2**64)  # type: ignore[call-overload]
    return value


def seed_for(seed: int, name: str) -> int:
    """A parameter's own seed, from the run's seed and the parameter's name.

    >>> seed_for(0, "encoder.weight") == seed_for(0, "decoder.weight")
    False
    """
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, got {show(name)}")
    return derive_key(f"parameter {name}", seed_of(seed))


def seed_from(generator: Any) -> int:
    """The next seed of a `torch.Generator`, or of the torch dialect's, which gives the same."""
    if draws_of := getattr(adapter_for(type(generator)), "draws_of", None):
        return int(draws_of(generator).next_seed())
    if not hasattr(generator, "_draws"):
        raise TypeError(f"generator must be a torch Generator, got {show(generator)}; pass seed=")
    return int(generator._draws.next_seed())


def key_for(seed: int | None, shape: tuple[int, ...]) -> int:
    if seed is not None:
        return derive_key("weights", seed, *shape)
    if INIT_STREAM.seed is None and INIT_STREAM.follows:
        return derive_key("unseeded weights", _global_seed(INIT_STREAM.follows), 0)
    return derive_key("unseeded weights", INIT_STREAM.seed or 0, INIT_STREAM.next_call())
