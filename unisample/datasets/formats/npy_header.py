"""The header of a `.npy` file."""

import math
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

MAGIC = npy.MAGIC_PREFIX


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    by_column: bool


def read_header(stream: IO[bytes], size: int) -> Header:
    """Of a file of `size` bytes. The stream is left where the values start."""
    version = npy.read_magic(stream)[0]
    read = npy.read_array_header_2_0 if version > 1 else npy.read_array_header_1_0
    shape, by_column, dtype = read(stream)
    if version > 2 and dtype.names:  # version 3 differs only in having UTF-8 names
        dtype.names = tuple(name.encode("latin1").decode() for name in dtype.names)
    needed = stream.tell() + math.prod(shape) * dtype.itemsize
    if size < needed and not dtype.hasobject:
        raise ValueError(f"it is truncated: {size} of {needed} bytes")
    return Header(shape, dtype, by_column)
