"""What the samplers by length share: checked lengths, and epochs that are planned whole."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unisample.arguments import Ints, choice, index_array, seed_of
from unisample.backends import to_numpy
from unisample.order.grouped import spans
from unisample.order.keys import derive_key, digest
from unisample.samplers.base import BatchSampler
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import Order
from unisample.samplers.positions import Remaining
from unisample.samplers.steps import Block, Steps

TooLong = Literal["error", "drop", "keep"]

MAX_ROW_LENGTH = 2**32  # so that sums of lengths fit int64
_PLANS_KEPT = 4


class Batches(NamedTuple):
    """An epoch's batches, in order."""

    sizes: Ints
    shapes: Ints
    """The sizes that padding fills them up to."""
    short: int = 0
    """How many at the end are incomplete."""
    divisible: int | None = None
    """How many at the end may be split, if not all."""
    packs: int | None = None
    """The first axis of every finished batch, where that is not its rows."""


class PlannedSampler(BatchSampler):
    """Batches by row length. Every epoch has the same number."""

    sized_by = "lengths"
    structured = True

    def __init__(
        self, lengths: ArrayLike, limit: int, limit_name: str, too_long: TooLong, seed: int
    ) -> None:
        super().__init__()
        self.seed = seed_of(seed)
        self.too_long = choice("too_long", too_long, ("error", "drop", "keep"))
        self._lengths = index_array("lengths", to_numpy(lengths), MAX_ROW_LENGTH)
        self.size = len(self._lengths)
        self._kept: Ints | None = None
        self._plans: dict[Point, Steps] = {}
        if not (long := np.flatnonzero(self._lengths > min(limit, MAX_ROW_LENGTH))).size:
            return
        if too_long == "error":
            raise ValueError(
                f"lengths must be at most {limit_name}, got {self._lengths[long[0]]} for row "
                f"{long[0]} ({len(long)} too long in all); raise the limit, or pass "
                "too_long='drop' to leave such rows out, or 'keep' to count them as the limit"
            )
        if too_long == "drop":
            self._kept = np.flatnonzero(self._lengths <= limit)
            self._lengths = self._lengths.take(self._kept)
        else:
            self._lengths[long] = limit

    @abstractmethod
    def _batches(self, key: int) -> Batches:
        """The batches of the epoch that has this key."""

    @abstractmethod
    def _places(self, key: int) -> Order:
        """From positions in those batches, laid end to end, to places in `_sorted`."""

    @abstractmethod
    def _sorted(self, key: int) -> Ints:
        """The rows that are kept, by number among them, in the order that places refer to."""

    def order(self, epoch: int) -> Order:
        key = self._key(epoch)
        rows, places = self._sorted(key), self._places(key)
        rows = rows if self._kept is None else self._kept.take(rows)
        return lambda positions: rows.take(places(positions))

    def plan(self, start: Point) -> Steps:
        if (steps := self._plans.get(start)) is None:
            batches = self._batches(self._key(start.epoch))
            plain = Steps.of_sizes(Remaining(len(self._lengths), start.progress), batches.sizes)
            steps = _PlannedSteps(plain.rows, 0, 0, plain.ends, plain.pattern, batches=batches)
            # A new dict, as MindSpore's threads may be reading the old one.
            self._plans = dict([*self._plans.items(), (start, steps)][-_PLANS_KEPT:])
        return steps

    def identity(self) -> Identity:
        kept = () if self._kept is None else (self._kept,)
        return {"size": self.size, "lengths": digest(self._lengths, *kept), "seed": self.seed}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_plans": {}}

    def _key(self, epoch: int) -> int:
        return derive_key("lengths", self.seed, epoch)


@dataclass(kw_only=True)
class _PlannedSteps(Steps):
    """Steps that keep their shapes: a short batch is filled with its own rows, which fit."""

    batches: Batches
    filled: Ints | None = None  # each batch's size after padding

    def share_out(self, num_replicas: int, rank: int) -> Steps:
        steps = super().share_out(num_replicas, rank)
        whole = max(len(self.ends) - (self.batches.divisible or len(self.ends)), 0)
        if not np.array_equal(steps.ends[:whole], self.ends[:whole]):
            raise ValueError(
                f"the last batches cannot be split among {num_replicas} ranks without more shapes "
                "than boundaries allow; use 'pad' to fill up the last step, or 'drop' to leave it "
                "out (last_batch= of a Loader, uneven= of shard)"
            )
        return steps

    def drop(self, num_replicas: int, rank: int, *, short_too: bool = False) -> Steps:
        count = max(len(self.ends) - short_too * self.batches.short, 0)
        ends = self.ends[: count - count % num_replicas]
        return replace(self, ends=ends, num_replicas=num_replicas, rank=rank)

    def pad(self, num_replicas: int, rank: int, *, short_too: bool = False) -> Steps:
        steps = super().pad(num_replicas, rank)
        if not short_too:
            return steps
        shapes, left = self.batches.shapes, len(self.ends)
        filled = np.append(shapes[len(shapes) - left :], np.resize(shapes, len(steps.ends) - left))
        return replace(self, ends=steps.ends, num_replicas=num_replicas, rank=rank, filled=filled)

    def masks(self) -> Iterator[NDArray[np.bool_]]:
        sizes = np.diff(self.ends, prepend=0)[self.rank :: self.num_replicas]
        for mask, size in zip(super().masks(), sizes.tolist(), strict=True):
            mask[size:] = False
            yield mask

    def tail_sizes(self) -> Ints:
        sizes = super().tail_sizes()
        if self.batches.packs is not None:
            return np.full_like(sizes, self.batches.packs)
        return sizes if self.filled is None else self.filled.reshape(sizes.shape)

    def _block(self, start: int, stop: int, plain: bool) -> Block:
        if self.filled is None:
            return super()._block(start, stop, plain)
        batches = np.arange(start, stop) * self.num_replicas + self.rank
        starts, shapes = self._edges(batches), self.filled.take(batches)
        within = spans(0 * starts, shapes) % np.repeat(self.ends.take(batches) - starts, shapes)
        return Block(np.repeat(starts, shapes) + within, [0, *np.cumsum(shapes).tolist()])
