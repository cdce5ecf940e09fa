"""Where an operator that is called directly, or that runs on PIL images, gets its draws."""

import os
import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar, cast

import numpy as np

from unisample.dialects.mindspore import seeding
from unisample.dialects.rng.mindspore_operators import Draws, TwisterDraws, draws_from
from unisample.generators import own_globals
from unisample.workers.reseeding import in_seeded_task

T = TypeVar("T")

GLOBAL = cast(random.Random, random)

_UNSEEDED = own_globals["mindspore dialect"] = random.Random()
if os.name == "posix":
    os.register_at_fork(after_in_child=_UNSEEDED.seed)

_source: ContextVar[random.Random | None] = ContextVar("source", default=None)
_seed: ContextVar[int | None] = ContextVar("seed", default=None)


@contextmanager
def _holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def drawing_from(source: random.Random | None) -> AbstractContextManager[None]:
    """Inside, it stands for the global generators."""
    return _holding(_source, source)


def seeded_with(seed: int | None) -> AbstractContextManager[None]:
    """Inside, it stands for the dataset seed."""
    return _holding(_seed, seed)


def python_chance() -> random.Random:
    """MindSpore's Python operators draw from the global generator of `random`."""
    return _source.get() or GLOBAL


def numpy_chance() -> np.random.RandomState:
    """And some of them from NumPy's."""
    source = _source.get()
    if source is None:
        return cast(np.random.RandomState, np.random)
    return np.random.RandomState(source.getrandbits(32))


def direct_draws() -> Draws:
    """With a seed, MindSpore's other operators start from it again at every direct call."""
    if (seed := _seed.get()) is None:
        if in_seeded_task.get():  # or else every worker would draw the same
            return draws_from(GLOBAL)
        seed = seeding.current().native
        if seed == seeding.UNSEEDED:
            return draws_from(_source.get() or _UNSEEDED)
    return TwisterDraws(seed, seed)
