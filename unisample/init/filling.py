"""Filling an array a block at a time, with the same result on any number of threads."""

from collections.abc import Callable

import numpy as np

from unisample.init.draws import Draw
from unisample.order.keys import KeyedSeed
from unisample.parallel import in_parallel
from unisample.trees import Array

Fill = Callable[[Array, Callable[[], int]], None]
"""Fills an array. It asks for a key only if it is random."""

_BLOCK = 1 << 16  # each block has its own stream, so this is part of the values that a seed gives


def blockwise(draw: Draw, bounds: tuple[float, float] | None = None) -> Fill:
    """Fill in row-major order from `draw`, clipping the values to `bounds`."""

    def fill(array: Array, key_of: Callable[[], int]) -> None:
        key, size = key_of(), array.size
        target = array.reshape(-1) if array.flags.c_contiguous else array

        def work(blocks: slice) -> None:
            for block in range(blocks.start, blocks.stop):
                start = block * _BLOCK
                bits = np.random.SFC64(KeyedSeed(key, block))  # type: ignore[arg-type]
                values = draw(bits, min(_BLOCK, size - start))
                if bounds is not None:
                    values.clip(*bounds, out=values)
                _write(target, start, values)

        in_parallel(work, -(-size // _BLOCK), 16 * size)  # a value costs more than copying 16 bytes

    return fill


def _write(array: Array, start: int, values: Array) -> None:
    """`array.flat[start:] = values`, a whole slab at a time."""
    if array.ndim == 1:
        array[start : start + len(values)] = values
        return
    row_size = array[0].size
    while len(values):
        row, offset = divmod(start, row_size)
        if rows := 0 if offset else len(values) // row_size:
            done = rows * row_size
            array[row : row + rows] = values[:done].reshape(rows, *array.shape[1:])
        else:
            done = row_size - offset
            _write(array[row], offset, values[:done])
        start, values = start + done, values[done:]
