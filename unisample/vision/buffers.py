"""Memory for large batches. What a finished batch gives back serves the next.

The system clears fresh memory page by page, which takes as long as normalising into it.
"""

import math
from collections import deque
from typing import Any

import numpy as np

from unisample.trees import Array

_LARGE = 1 << 20
_MAX_SPARE = 4

# For the same reason, glibc should keep the memory of each image's temporaries. It keeps blocks up
# to the size of the largest that it has seen freed, below 32 MiB. This one is never touched.
np.empty(31 << 20, np.uint8)


class Buffers:
    """Keeps the memory of a few arrays that nothing refers to any more."""

    def __init__(self) -> None:
        self._spare: deque[Array] = deque(maxlen=_MAX_SPARE)

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffers, ()

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """As `numpy.empty`."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size < _LARGE:
            return np.empty(shape, dtype)
        try:
            block = self._spare.pop()
        except IndexError:
            block = None
        if block is None or not size <= len(block) <= 2 * size:
            block = np.empty(size, np.uint8)
        return np.ndarray(shape, dtype, np.asarray(_Lease(block, self._spare)))


class _Lease:
    """The base of one array and all its views."""

    def __init__(self, block: Array, spare: deque[Array]) -> None:
        self._block, self._spare = block, spare
        self.__array_interface__ = block.__array_interface__

    def __del__(self) -> None:
        self._spare.append(self._block)
