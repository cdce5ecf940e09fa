"""What the dialects' checkpoints are made of.

Their orders come from generators, so a resume puts those back, draws the order again, and checks
that it is the one that was drawn before.
"""

import base64
import json
import random
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from unisample import generators
from unisample.backends import adapter_for, global_generators, to_numpy
from unisample.trees import WITH_LISTS, map_tree

_MAX_STATE_BYTES = 1 << 20
_STORED = "stored "

Generators = dict[str, Any]
"""Generators, or their states, by name."""


def generators_of(code: Any, besides: Any = None) -> Generators:
    """All that a user's sampler or stream could draw from."""
    named = global_generators()
    known = set(map(id, named.values()))
    found = generators.find_generators(code, besides)
    stored = [
        one for one in found if id(one) not in known and type(one) is not np.random.SeedSequence
    ]
    return named | {f"{_STORED}{number}": one for number, one in enumerate(stored)}


def states_of(found: Generators) -> Generators:
    return {name: generators.get_state(generator) for name, generator in found.items()}


def restore(found: Generators, encoded: Mapping[str, str]) -> None:
    """Put back those that were saved. The two runs may have loaded different frameworks."""
    here, there = (sum(name.startswith(_STORED) for name in names) for names in (found, encoded))
    if here != there:
        raise ValueError(
            f"state belongs to another sampler or source: it holds {there} random generators, and "
            f"this one {here}. Build it as in the run that saved the state"
        )
    states = {name: _decoded(found[name], encoded[name]) for name in found.keys() & encoded.keys()}
    for name, state in states.items():
        generators.set_state(found[name], state)


def encode(states: Generators) -> dict[str, str]:
    """Each state as text of up to 4 kB."""
    texts = {name: json.dumps(generators.as_lists(state)) for name, state in states.items()}
    return {
        name: base64.b64encode(zlib.compress(text.encode())).decode()
        for name, text in texts.items()
    }


def _decoded(generator: Any, encoded: str) -> Any:
    state = json.loads(zlib.decompressobj().decompress(base64.b64decode(encoded), _MAX_STATE_BYTES))
    if isinstance(generator, random.Random):
        version, words, gauss = state
        return version, tuple(words), gauss
    if isinstance(state, dict):
        return state
    framework, array = adapter_for(type(generator.get_state())), np.array(state, np.uint8)
    return array if framework is None else framework.from_numpy(array)


def checksum(value: Any, earlier: int = 0) -> int:
    """A running checksum of indices or rows. Only numbers, arrays and text count."""

    def add(leaf: Any) -> None:
        nonlocal earlier
        leaf = to_numpy(leaf)
        if isinstance(leaf, np.ndarray | np.generic) and not leaf.dtype.hasobject:
            earlier = zlib.crc32(leaf.tobytes(), earlier)
        elif isinstance(leaf, list | int | float | str | bytes | range | slice):
            earlier = zlib.crc32(ascii(leaf).encode(), earlier)

    map_tree(WITH_LISTS, add, value)
    return earlier


def other_order(what: str) -> ValueError:
    return ValueError(
        f"the state cannot be resumed: {what} now gives other items than in the run that saved it. "
        "It must be built the same way, on the same rank, and draw only from seeded generators "
        "that nothing else uses during a pass. To start the pass afresh, load no state"
    )
