"""Calling a user's function once per row, although it may fill the same buffers again and again."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from unisample.arguments import INT64_MAX, Ints
from unisample.backends import adapter_for, to_numpy
from unisample.datasets.collate.records import IMMUTABLE, FreshRows, Rows, copy_row, is_array_like
from unisample.datasets.sources.base import note_row
from unisample.trees import Array

_WATCHED = 65  # rows of the first batch, which shows a ring of up to 64 buffers
_CROP = 256  # a row may be this small a part of its buffer
# By batch size, the rows to compare the last with: the one before, and one that lies a whole number
# of turns back for most small rings.
_EARLIER = [[-2, *[-1 - lag for lag in (24, 12, 6, 4) if lag < count][:1]] for count in range(26)]


class Collector:
    """Copying every row would double a cheap row's cost, so that starts once reuse is seen.

    It is looked for among the first batch's rows, and at one end of every later batch.
    """

    def __init__(self) -> None:
        self._longest = 1  # a batch of more rows than this may show a longer ring
        self._reuses = False

    def read(self, get: Callable[[int], Any], indices: Ints) -> Rows:
        """A dataset's rows. If they may have overwritten each other, they are read again."""
        inputs = indices.tolist()
        rows = self.apply(get, inputs, indices, 0)
        if not self._reuses and len(rows) > 1:
            last = rows[-1]
            for earlier in _EARLIER[min(len(rows), 25)]:
                if _overlap(last, rows[earlier]) and inputs[-1] != inputs[earlier]:
                    self._reuses = True
                    return self.apply(get, inputs, indices, 0)
        return rows

    def apply(
        self, function: Callable[[Any], Any], inputs: Sequence[Any], indices: Ints, watched: int = 2
    ) -> Rows:
        """Each input's result, from one call, as that may edit the input.

        The first `watched` are compared as they come.
        """
        if self._longest < len(inputs):
            watched = min(len(inputs), _WATCHED)
            self._longest = watched if watched < _WATCHED else INT64_MAX
        rows, copies = Rows(), self._reuses
        append = rows.append
        try:
            if watched and not copies and len(inputs) > 1:
                first = function(inputs[0])
                append(copy_row(first))
                for number in range(1, watched):
                    row = function(inputs[number])
                    if _overlap(first, row):
                        copies = True
                        self._reuses |= bool(indices[number] != indices[0])
                    append(copy_row(row) if copies or watched > 2 else row)
                inputs = inputs[watched:]
            if copies:
                rows = FreshRows(rows)
                for value in inputs:
                    rows.append(copy_row(function(value)))
            else:
                for value in inputs:
                    append(function(value))
        except Exception as error:
            note_row(error, indices[len(rows)])
            raise
        return rows


def _overlap(first: Any, second: Any) -> bool:
    kind = type(first)
    if kind is not type(second) or kind is int:
        return False
    if kind is np.ndarray:
        return np.may_share_memory(first, second) and _is_buffer(first, second)
    try:
        if kind is tuple or isinstance(first, tuple):
            return any(map(_overlap, first, second))
        if first is second:
            return not isinstance(first, IMMUTABLE)
        if kind is dict or isinstance(first, Mapping):
            return any(map(_overlap, first.values(), second.values()))
        if kind is list:  # a long one is a sequence of values, not a record with a buffer in it
            return any(map(_overlap, first[:8], second[:8]))
        if hasattr(kind, "__dataclass_fields__") and hasattr(first, "__dict__"):
            return _overlap(vars(first), vars(second))
    except RecursionError:  # records that refer to each other; a copy is always safe
        return True
    if isinstance(first, np.ndarray) or (adapter_for(kind) is not None and is_array_like(first)):
        return _overlap(np.asarray(to_numpy(first)), np.asarray(to_numpy(second)))
    return False


def _is_buffer(first: Array, second: Array) -> bool:
    """Whether arrays that overlap may be a buffer, and are not two windows on a long series."""
    if first.ctypes.data == second.ctypes.data:
        return True
    base: Any = first
    while getattr(base, "base", None) is not None and hasattr(base.base, "nbytes"):
        base = base.base
    whole = base.untyped_storage().nbytes() if hasattr(base, "untyped_storage") else base.nbytes
    return bool(whole <= _CROP * first.nbytes)
