"""Finding, saving and seeding other people's random generators.

Those are `random`'s and NumPy's, and any with torch's `manual_seed`, `get_state` and `set_state`.
"""

import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import length_hint
from types import FunctionType
from typing import Any

import numpy as np

from unisample.reachable import of_types, reachable

_FROM_NUMPY = (
    np.random.BitGenerator,
    np.random.Generator,
    np.random.RandomState,
    np.random.SeedSequence,
)
_TORCH_METHODS = ("manual_seed", "get_state", "set_state")


class SeedStream:
    """Numbers the calls of `unisample.init` that have no seed. It has a torch generator's methods.

    It is here so that workers reseed it, also if a row is the first to import that package.
    """

    def __init__(self) -> None:
        self.set_state({"seed": None, "calls": 0, "follows": None})

    def next_call(self) -> int:
        return next(self._numbers)  # atomic among threads

    def manual_seed(self, seed: int) -> None:
        self.set_state({"seed": seed, "calls": 0, "follows": None})

    def get_state(self) -> dict[str, Any]:
        calls = sys.maxsize - length_hint(self._numbers)
        return {"seed": self.seed, "calls": calls, "follows": self.follows}

    def set_state(self, state: dict[str, Any]) -> None:
        self.seed: int | None = state["seed"]
        self.follows: str | None = state["follows"]
        self._numbers = iter(range(state["calls"], sys.maxsize))


INIT_STREAM = SeedStream()
own_globals: dict[str, Any] = {"unisample.init": INIT_STREAM}
"""Our own modules add the generators that their functions draw from by default."""


def standard_generators() -> dict[str, Any]:
    """The generators behind the functions of `random` and of `numpy.random`."""
    methods: dict[str, Any] = {"random": random.random, "numpy": np.random.random}
    return {name: method.__self__ for name, method in methods.items()}


def find_generators(root: Any, besides: Any = None) -> list[Any]:
    """Each generator that `root` can get at, once.

    >>> rng = random.Random()
    >>> rng in find_generators({"transforms": [lambda row, rng=rng: row]})
    True
    """
    return generators_among(reachable(root, besides))


def generators_among(groups: Iterable[list[Any]]) -> list[Any]:
    """The generators among some objects, and among the globals beside their code."""
    found: list[Any] = []
    modules: dict[Any, None] = {}
    for group in groups:
        kinds = set(map(type, group))
        found += of_types(group, set(filter(_is_generator, kinds)))
        code = of_types(group, {kind for kind in kinds if issubclass(kind, type | FunctionType)})
        modules.update(dict.fromkeys(str(value.__module__) for value in code))
    for name in filter(sys.modules.get, modules):  # a library may keep one for all its transforms
        held = list(vars(sys.modules[name]).values())
        found += of_types(held, set(filter(_is_generator, set(map(type, held)))))
    sources = [one.bit_generator if isinstance(one, np.random.Generator) else one for one in found]
    distinct = {id(source): source for source in sources}
    for source in sources:  # a RandomState stands for the bit generator inside it
        if isinstance(source, np.random.RandomState):
            distinct.pop(id(source._bit_generator), None)
    return list(distinct.values())


def _is_generator(kind: type) -> bool:
    if issubclass(kind, random.Random):
        return not issubclass(kind, random.SystemRandom)
    return issubclass(kind, _FROM_NUMPY) or all(hasattr(kind, name) for name in _TORCH_METHODS)


def get_state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.BitGenerator | np.random.SeedSequence):
        return generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.get_state()


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.BitGenerator):
        generator.state = state
    elif isinstance(generator, np.random.SeedSequence):
        np.random.SeedSequence.__init__(generator, **state)
    else:
        generator.set_state(state)


def seed(generator: Any, key: int) -> None:
    """Start a generator anew from a 64-bit key."""
    if isinstance(generator, random.Random):
        generator.seed(key)
    elif isinstance(generator, np.random.BitGenerator):
        generator.state = type(generator)(key).state
    elif isinstance(generator, np.random.SeedSequence):  # only what `spawn` gives next changes
        set_state(generator, {**generator.state, "n_children_spawned": key % 2**31})
    elif isinstance(generator, np.random.RandomState):
        bits = generator._bit_generator  # it has no public name
        if isinstance(bits, np.random.MT19937):
            generator.seed(divmod(key, 2**32))  # ten times as fast as a new MT19937
        else:
            generator.set_state({**type(bits)(key).state, "has_gauss": 0, "gauss": 0.0})
    else:
        generator.manual_seed(key)


def as_lists(state: Any) -> Any:
    """A generator's state in JSON's types."""
    if isinstance(state, dict):
        return {name: as_lists(part) for name, part in state.items()}
    return state.tolist() if hasattr(state, "tolist") else state


@contextmanager
def generators_kept(generators: Iterable[Any] | None = None) -> Iterator[None]:
    """Put these generators back afterwards; by default those of `random` and `numpy.random`."""
    chosen = standard_generators().values() if generators is None else generators
    states = [(generator, get_state(generator)) for generator in chosen]
    try:
        yield
    finally:
        for generator, state in states:
            set_state(generator, state)
