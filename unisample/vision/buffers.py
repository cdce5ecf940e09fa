"""Memory for large batches. What a finished batch gives back serves the next.

The system clears fresh memory page by page, which takes as long as normalising into it.
"""

import math
import weakref
from collections import deque
from typing import Any

import numpy as np

from unisample.trees import Array

_LARGE = 1 << 20
_MAX_SPARE = 4

_spare_ref: "weakref.ref[deque[Array]] | None" = None


class _Lease:
    """The base of one array and all its views. Only leases keep the spare blocks alive."""

    def __init__(self, block: Array, spare: deque[Array]) -> None:
        self._block, self._spare = block, spare
        self.__array_interface__ = block.__array_interface__

    def __del__(self) -> None:
        self._spare.append(self._block)


def empty(shape: tuple[int, ...], dtype: Any) -> Array:
    """As `numpy.empty`."""
    global _spare_ref
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _LARGE:
        return np.empty(shape, dtype)
    spare = None if _spare_ref is None else _spare_ref()
    if spare is None:
        spare = deque(maxlen=_MAX_SPARE)
        _spare_ref = weakref.ref(spare)
    try:
        block = spare.pop()
    except IndexError:
        block = None
    if block is None or len(block) != size:
        block = np.empty(size, np.uint8)
    return np.ndarray(shape, dtype, np.asarray(_Lease(block, spare)))
