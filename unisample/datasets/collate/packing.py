"""The rule that lays rows end to end in packs of one length."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import integer
from unisample.datasets.collate.batchifiers import SequenceRule
from unisample.datasets.collate.model_inputs import PackedInputs
from unisample.order.grouped import spans
from unisample.order.packing import next_fit
from unisample.trees import ColumnError


class Packed(NamedTuple):
    """A packed column. Each part starts with the axes (packs, capacity)."""

    tokens: Any
    segment_ids: Any
    """Which of its pack's rows a token is from, counted from 1; 0 on padding."""
    positions: Any
    """A token's place in its row, counted from 0; 0 on padding."""


@dataclass(frozen=True)
class Pack(SequenceRule):
    """Lay rows end to end, in order, and start a new pack where the next row does not fit.

    With `packs`, every batch has that many, of which the last may be empty; otherwise as many as
    it needs. `value` fills the rest. A row over the capacity is an error, unless `truncate` is set.

    >>> Pack(4)([[7, 8], [9]])
    Packed(tokens=array([[7, 8, 9, 0]]), segment_ids=array([[1, 1, 2, 0]], dtype=int32), \
positions=array([[0, 1, 0, 0]], dtype=int32))
    """

    capacity: int
    _: KW_ONLY
    packs: int | None = None
    value: Any = 0
    truncate: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        integer("capacity", self.capacity, 1, 2**31 - 1)
        if self.packs is not None:
            integer("packs", self.packs, 1)

    def __call__(self, rows: Sequence[Any]) -> Packed:
        flat, lengths, _ = self._joined(rows, 0, self.capacity if self.truncate else None)
        if lengths.max() > self.capacity:
            raise ColumnError(
                f"a row has length {lengths.max()}, above capacity={self.capacity}; raise "
                "capacity, or pass truncate=True"
            )
        sizes = next_fit(lengths, self.capacity)
        if len(sizes) > (packs := self.packs or len(sizes)):
            raise ColumnError(
                f"the rows need {len(sizes)} packs of {self.capacity}, above packs={packs}; give "
                "PackingSampler the same capacity and packs, and the lengths that the rows have "
                "after any map"
            )
        used = np.zeros(packs, np.int64)
        used[: len(sizes)] = np.add.reduceat(lengths, np.cumsum(sizes) - sizes)
        real = np.arange(self.capacity) < used[:, None]
        tokens = np.full((*real.shape, *flat.shape[1:]), self._fill(flat.dtype), flat.dtype)
        segment_ids, positions = np.zeros(real.shape, np.int32), np.zeros(real.shape, np.int32)
        tokens[real] = flat
        segment_ids[real] = np.repeat(spans(np.ones_like(sizes), sizes), lengths)
        positions[real] = spans(np.zeros_like(lengths), lengths)
        return Packed(tokens, segment_ids, positions)

    def for_transformers(self) -> PackedInputs:
        """A rule for whole rows that gives a causal model `input_ids`, `position_ids`, `labels`.

        Rows are token ids, or dicts with `input_ids`. The tokens are the labels of rows that have
        none. Labels are -100 at padding and at each row's first token. Not every model keeps the
        rows apart: `unisample.adapters.transformers.check_packing` tells.

        >>> Pack(6).for_transformers()([[5, 6, 7], [8, 9]])["labels"].tolist()
        [[-100, 6, 7, -100, 9, -100]]
        """
        return PackedInputs(self)
