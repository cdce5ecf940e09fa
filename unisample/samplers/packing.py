"""Batches whose rows, end to end, fill packs of one length."""

import numpy as np
from numpy.typing import ArrayLike

from unisample.arguments import DEFAULT_SEED, Ints, flag, integer
from unisample.order.grouped import by_group, group_numbers, histogram, spans
from unisample.order.keys import derive_key
from unisample.order.packing import best_fit, coarse, next_fit
from unisample.order.permutation import Permutation
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import Order
from unisample.samplers.planned import Batches, PlannedSampler, TooLong


class PackingSampler(PlannedSampler):
    """Batches of rows that fit `packs` packs of `capacity` tokens. `Pack` lays them out.

    Args:
        lengths: Each row's length.
        capacity: The tokens in one pack.
        packs: Packs per batch. A batch lists their rows, pack after pack.
        keep_order: Fill one pack after another with the rows in order, the same in every epoch.
            By default, packing is best-fit from the longest row down, and packs are shuffled.
        too_long: A row over the capacity is an "error"; or "drop" it; or "keep" it, in a pack of
            its own, for `Pack(truncate=True)` to cut.
        seed: Decides the packs' order, and which of equally long rows goes where.

    >>> sorted(batch.tolist() for batch in PackingSampler([6, 7, 4, 3], 10))
    [[0, 2], [1, 3]]
    >>> [batch.tolist() for batch in PackingSampler([6, 7, 4, 3], 10, keep_order=True)]
    [[0], [1], [2, 3]]
    """

    def __init__(
        self,
        lengths: ArrayLike,
        capacity: int,
        *,
        packs: int = 1,
        keep_order: bool = False,
        too_long: TooLong = "error",
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.capacity, self.packs = integer("capacity", capacity, 1), integer("packs", packs, 1)
        self.keep_order = flag("keep_order", keep_order)
        super().__init__(lengths, self.capacity, f"capacity ({self.capacity})", too_long, seed)
        if self.keep_order:
            self._sizes = next_fit(self._lengths, self.capacity)
            return
        distinct, codes, counts = histogram(self._lengths)
        distinct, merged, _ = histogram(coarse(distinct, self.capacity))
        self._groups = group_numbers(len(distinct) - 1 - merged).take(codes)  # longest first
        rows = np.bincount(merged, counts).astype(np.int64)
        pack_of = best_fit(distinct[::-1], rows[::-1], self.capacity)
        # Each pack's places among the rows by length. An epoch decides which row has which.
        self._members, self._sizes = by_group(pack_of), np.bincount(pack_of)

    def identity(self) -> Identity:
        return super().identity() | {
            "kind": "packing",
            "capacity": self.capacity,
            "packs": self.packs,
            "keep_order": self.keep_order,
        }

    def _pack_order(self, key: int) -> Ints:
        count = len(self._sizes)
        return np.arange(count) if self.keep_order else Permutation(key, count).whole()

    def _batches(self, key: int) -> Batches:
        by_pack = self._sizes.take(self._pack_order(key))
        sizes = np.add.reduceat(by_pack, np.arange(0, len(by_pack), self.packs))
        return Batches(sizes, sizes, short=int(len(by_pack) % self.packs > 0), packs=self.packs)

    def _places(self, key: int) -> Order:
        if self.keep_order:
            return np.asarray
        order, starts = self._pack_order(key), np.cumsum(self._sizes) - self._sizes
        members, shuffled = self._members, spans(starts.take(order), self._sizes.take(order))
        return lambda positions: members.take(shuffled.take(positions))

    def _sorted(self, key: int) -> Ints:
        if self.keep_order:
            return np.arange(len(self._lengths))
        return by_group(self._groups, derive_key("rows", key))
