"""Many names in two arrays. A list of str is much larger, and workers cannot share it."""

from collections.abc import Sequence

import numpy as np

from unisample.arguments import Ints

_BLOCK = 1 << 18


def pack(names: Sequence[str]) -> bytes:
    """The names, each ended by the one byte that no file's name has. Packs can be joined."""
    return "\0".join([*names, ""]).encode("utf-8", "surrogateescape")


class Names:
    """Packed names, read by index.

    >>> Names(pack(["a", "bc"]) + pack(["d"])).take(np.array([2, 1]))
    ['d', 'bc']
    """

    def __init__(self, packed: bytes | bytearray) -> None:
        self.packed = np.frombuffer(packed, np.uint8)
        self._starts = np.zeros(packed.count(0) + 1, np.uint32 if len(packed) < 2**32 else np.int64)
        count = 1
        for start in range(0, len(packed), _BLOCK):  # in blocks, to need little more memory
            ends = np.flatnonzero(self.packed[start : start + _BLOCK] == 0)
            self._starts[count : count + len(ends)] = ends + (start + 1)
            count += len(ends)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def take(self, indices: Ints) -> list[str]:
        packed = self.packed.data
        spans = zip(self._starts[indices].tolist(), self._starts[indices + 1].tolist(), strict=True)
        return [str(packed[start : stop - 1], "utf-8", "surrogateescape") for start, stop in spans]
