"""The reading half of a dataset. Every dataset is a `Source` seen through a `Selection`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import Ints
from unisample.backends import adapter_for, to_numpy
from unisample.datasets.records import IMMUTABLE, FreshRows, Rows, is_array_like, own
from unisample.trees import Path, Tree


class Draws(NamedTuple):
    """What decides a batch's random transforms: each row's place in the epoch's global order."""

    seed: int
    epoch: int
    positions: Ints
    records: Tree = None
    """For chunked data, the batch itself: it was read before its transforms could be."""


class Source(ABC):
    """Reads records by index."""

    random = 0
    """How many random transforms a read runs. Only then does it need `Draws`."""
    layout: tuple[tuple[Path, np.dtype[Any], tuple[int, ...]], ...] | None = None
    """Each column's type and row shape, if reads always return finished batches of those."""

    @abstractmethod
    def read(self, indices: Ints, draws: Draws | None) -> Tree:
        """The records: a tree of arrays that nothing else refers to, or of `Rows`."""

    def read_many(self, batches: Sequence[Ints]) -> Iterator[Tree]:
        """`read` for each of several batches. Only a source with a `layout` is asked."""
        return (self.read(indices, None) for indices in batches)

    def set_epoch(self, epoch: int) -> None:  # noqa: B027
        """Pass the epoch on to a user's dataset that has a `set_epoch`."""


def collect(function: Callable[[Any], Any], inputs: Sequence[Any], indices: Ints) -> Rows:
    """Call a user's function once per row. An exception gets a note with the row's index."""
    rows = Rows()
    append = rows.append
    try:
        # A function that fills one buffer again and again would make all rows equal its last.
        first = function(inputs[0])
        append(own(first))
        if len(inputs) == 1:
            return rows
        second = function(inputs[1])
        if _overlap(first, second):
            rows = FreshRows([rows[0], own(second)])
            for value in inputs[2:]:
                rows.append(own(function(value)))
        else:
            append(second)
            for value in inputs[2:]:
                append(function(value))
    except Exception as error:
        error.add_note(f"unisample was reading the row at index {indices[len(rows)]}")
        raise
    return rows


def note_batch(error: Exception, indices: Ints) -> None:
    """For an exception out of a user's function of a whole batch."""
    shown = np.array2string(indices, max_line_width=10**6, threshold=1024, separator=", ")
    error.add_note(f"unisample was reading the rows at indices {shown}")


def _overlap(first: Any, second: Any) -> bool:
    kind = type(first)
    if kind is not type(second) or kind is int:
        return False
    if kind is np.ndarray:
        return np.may_share_memory(first, second)
    if kind is tuple or isinstance(first, tuple):
        return any(map(_overlap, first, second))
    if first is second:
        return not isinstance(first, IMMUTABLE)
    if kind is dict or isinstance(first, Mapping):
        return any(map(_overlap, first.values(), second.values()))
    if hasattr(kind, "__dataclass_fields__") and hasattr(first, "__dict__"):
        return _overlap(vars(first), vars(second))
    if adapter_for(kind) is not None and is_array_like(first):
        return np.may_share_memory(to_numpy(first), to_numpy(second))
    # A long list is a sequence of values, not a record with a buffer among its fields.
    return kind is list and any(map(_overlap, first[:8], second[:8]))
