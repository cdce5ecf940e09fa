"""The header of a `.npy` file."""

import io
import math
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

MAGIC = npy.MAGIC_PREFIX

_VERSIONS = ((1, 0), (2, 0), (3, 0))
_MAX_HEADER = 1 << 14  # NumPy refuses one past 10,000 bytes


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    by_column: bool
    stop: int
    """Where the array's bytes end."""


def read_header(stream: IO[bytes], size: int) -> Header:
    """Of a file of `size` bytes. The stream is left where the values start."""
    if (found := npy.read_magic(stream)) not in _VERSIONS:
        raise ValueError(f"it is damaged, or in the unknown .npy version {found}")
    version = found[0]
    # NumPy would ask for as many bytes as the header claims to have.
    length = stream.read(4 if version > 1 else 2)
    head = io.BytesIO(length + stream.read(min(int.from_bytes(length, "little"), _MAX_HEADER)))
    read = npy.read_array_header_2_0 if version > 1 else npy.read_array_header_1_0
    try:
        shape, by_column, dtype = read(head)
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise ValueError(f"its header is damaged: {error}") from None
    if min(shape, default=0) < 0:
        raise ValueError(f"its header is damaged: it gives the shape {shape}")
    if version > 2 and dtype.names:  # version 3 differs only in having UTF-8 names
        dtype.names = tuple(name.encode("latin1").decode() for name in dtype.names)
    needed = stream.tell() + math.prod(shape) * dtype.itemsize
    if size < needed and not dtype.hasobject:
        raise ValueError(f"it is truncated: {size} of {needed} bytes")
    return Header(shape, dtype, by_column, needed)


def has_second_array(stream: IO[bytes], size: int, first: Header) -> bool:
    """As when `numpy.save` is called twice on one file. Any other bytes there are padding."""
    if size <= first.stop or first.dtype.hasobject:
        return False
    stream.seek(first.stop)
    return stream.read(len(MAGIC)) == MAGIC
