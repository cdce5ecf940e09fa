"""Keys, and the random words that a key gives each position."""

import hashlib
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray

from unisample.arguments import Ints

Words = NDArray[np.uint64]

BLOCK = 16000
"""How many positions to work on at once. Their int64 temporaries stay in the cache, and under the
128 KiB that malloc serves without a system call."""

# The SplitMix64 constants (Steele, Lea and Flood, 2014; finaliser by David Stafford).
_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)
_BY_30, _BY_27, _BY_31, _BY_11 = (np.uint64(bits) for bits in (30, 27, 31, 11))


def derive_key(purpose: str, *parts: int) -> int:
    """Hash a purpose and some integers, such as a seed and an epoch, into a 64-bit key.

    >>> derive_key("shuffle", 1, 0) == derive_key("shuffle", 0, 1)
    False
    """
    text = ":".join([purpose, *map(str, parts)])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def words(key: int | Words, positions: Ints) -> Words:
    """One random 64-bit word per position. Distinct positions get distinct words."""
    word: Words = positions.view(np.uint64) * _STEP
    word += np.uint64(key)
    word ^= word >> _BY_30
    word *= _MIX_1
    word ^= word >> _BY_27
    word *= _MIX_2
    word ^= word >> _BY_31
    return word


def fractions(key: int | Words, positions: Ints, scale: float = 1.0) -> NDArray[np.float64]:
    """One uniform number in [0, scale) per position, with 53 random bits."""
    bits = (words(key, positions) >> _BY_11).view(np.int64)
    result: NDArray[np.float64] = np.multiply(bits, scale * 2.0**-53)
    return result


def integers(key: int, size: int, positions: Ints) -> Ints:
    """One integer below `size` per position; uniform to within size / 2**64."""
    word = words(key, positions)
    word -= word // np.uint64(size) * np.uint64(size)  # NumPy vectorises //, but not %
    return word.view(np.int64)


def digest(*arrays: NDArray[Any]) -> str:
    """A short fingerprint of some arrays' values, the same on every machine."""
    total = hashlib.sha256()
    for array in arrays:
        total.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return total.hexdigest()[:16]


class KeyedSeed(ISeedSequence):
    """Seeds a NumPy bit generator from some integers, far faster than a SeedSequence does."""

    def __init__(self, *parts: int) -> None:
        self._text = ":".join(map(str, parts)).encode()

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> NDArray[Any]:
        kind = np.dtype(dtype)
        data = hashlib.blake2b(self._text, digest_size=n_words * kind.itemsize).digest()
        return np.frombuffer(data, kind.newbyteorder("<")).astype(kind)
