"""How many chunks are shuffled together by default."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from unisample.backends import to_numpy
from unisample.datasets.collate.records import is_array_like

GROUP_BYTES = 128 << 20
MOST_CHUNKS = 32
_TOO_FEW = 3
_OBJECT_BYTES = 40  # about what Python spends on one, and a reference to it


def chunks_per_group(count: int, chunk_bytes: int) -> int:
    """As many as fit, evened out so that no last group is left with a chunk or two."""
    most = min(max(GROUP_BYTES // max(chunk_bytes, 1), 1), MOST_CHUNKS)
    if most <= _TOO_FEW and most < count:
        warnings.warn(
            f"a chunk takes {chunk_bytes >> 20} MiB, so the default budget of {GROUP_BYTES >> 20} "
            f"MiB shuffles only {most} at a time, and sorted data stays sorted. Write smaller "
            "chunks, or choose cross_chunk_shuffle_count",
            stacklevel=2,
        )
    groups = max(-(-count // most), 1)
    return max(-(-count // groups), 1)


def bytes_in(records: Any) -> int:
    """About how much memory they take. Unlike `sys.getsizeof`, it is the same on every rank."""
    total, pending, seen = 0, [records], {}
    while pending:
        value = pending.pop()
        total += _OBJECT_BYTES
        if isinstance(value, str | bytes | bytearray):
            total += len(value)
        elif isinstance(value, list | tuple | set):
            pending += value
        elif isinstance(value, Mapping):
            pending += value.values()
        elif is_array_like(value):
            array = np.asarray(to_numpy(value))
            total += array.nbytes
            pending += array.ravel().tolist() if array.dtype == object else ()
        elif hasattr(value, "__dict__") and not callable(value) and id(value) not in seen:
            seen[id(value)] = value
            pending += vars(value).values()
    return total
