"""Many names in two arrays. A list of str is much larger, and workers cannot share it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from unisample.arguments import Ints

_BLOCK = 1 << 18
_BUCKETS = 32


def pack(names: Sequence[str]) -> bytes:
    """The names, each ended by the one byte that no file's name has. Packs can be joined."""
    return "\0".join([*names, ""]).encode("utf-8", "surrogateescape")


def unpack(packed: bytes | bytearray) -> list[str]:
    return packed.decode("utf-8", "surrogateescape").split("\0")[:-1]


def count_names(packed: bytes | bytearray) -> int:
    return len(packed) - int(np.count_nonzero(np.frombuffer(packed, np.uint8)))


def pack_sorted(blocks: Iterator[list[str]]) -> list[bytes]:
    """All the names in order, in several packs. Only a part of them is ever held as str.

    >>> unpack(b"".join(pack_sorted(iter([["d", "b"], ["c", "a", "e"]]))))
    ['a', 'b', 'c', 'd', 'e']
    """
    first = sorted(next(blocks, []))
    if (second := next(blocks, None)) is None:
        return [pack(first)]
    bounds = first[:: len(first) // _BUCKETS + 1]
    buckets = [bytearray() for _ in range(len(bounds) + 1)]
    for block in chain([first, second], blocks):
        block.sort()
        cuts = [0, *(bisect_left(block, bound) for bound in bounds), len(block)]
        for bucket, (start, stop) in zip(buckets, pairwise(cuts), strict=True):
            bucket += pack(block[start:stop])
    return [pack(sorted(unpack(buckets.pop(0)))) for _ in range(len(buckets))]


class Names:
    """Packed names, read by index.

    >>> Names(pack(["a", "bc"]) + pack(["d"])).take(np.array([2, 1]))
    ['d', 'bc']
    """

    def __init__(self, packed: bytes | bytearray) -> None:
        self._packed = np.frombuffer(packed, np.uint8)
        offset_type = np.uint32 if len(packed) < 2**32 else np.int64
        self._starts = np.zeros(count_names(packed) + 1, offset_type)
        count = 1
        for start in range(0, len(packed), _BLOCK):  # in blocks, to need little more memory
            ends = np.flatnonzero(self._packed[start : start + _BLOCK] == 0)
            self._starts[count : count + len(ends)] = ends + (start + 1)
            count += len(ends)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def take(self, indices: Ints) -> list[str]:
        packed = self._packed.data
        spans = zip(self._starts[indices].tolist(), self._starts[indices + 1].tolist(), strict=True)
        return [str(packed[start : stop - 1], "utf-8", "surrogateescape") for start, stop in spans]
