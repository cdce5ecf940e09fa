"""What the dialects' checkpoints are made of.

Their orders come from generators, so a resume puts those back, draws the order again, and checks
that it is the one that was drawn before.
"""

import base64
import json
import random
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from unisample import generators
from unisample.backends import adapter_for, to_numpy
from unisample.trees import WITH_LISTS, map_tree

_MAX_STATE_BYTES = 1 << 20


def states_of(found: Sequence[Any]) -> list[Any]:
    return list(map(generators.get_state, found))


def restore(found: Sequence[Any], encoded: Sequence[str]) -> None:
    if len(found) != len(encoded):
        raise ValueError(
            f"state belongs to another sampler: it has {len(encoded)} random generators, and this "
            f"one {len(found)}. Build it as in the run that saved the state"
        )
    states = list(map(_decoded, found, encoded))
    for generator, state in zip(found, states, strict=True):
        generators.set_state(generator, state)


def encode(states: Sequence[Any]) -> list[str]:
    """Generators' states as text of about 3 kB each."""
    texts = (json.dumps(generators.as_lists(state)).encode() for state in states)
    return [base64.b64encode(zlib.compress(text)).decode() for text in texts]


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
    """A running checksum of indices or rows. An object that is neither data nor text adds nothing."""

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
