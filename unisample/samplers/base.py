"""The two kinds of sampler, of indices and of batches, and their shards."""

from array import array
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from unisample.arguments import Ints, choice, flag, integer, ranks
from unisample.order.keys import BLOCK
from unisample.samplers.checkpoint.progress import Point, Uneven
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import SamplerBase
from unisample.samplers.positions import Contiguous, Positions, Remaining, Strided, fits
from unisample.samplers.steps import FIRST_BLOCK, Steps

ShardLayout = Literal["strided", "contiguous"]


class Sampler(SamplerBase[int, Positions]):
    """A stream of indices. A subclass gives its length and its map from positions to indices.

    >>> class Backwards(Sampler):
    ...     def order(self, epoch):
    ...         return lambda positions: self.size - 1 - positions
    >>> [batch.tolist() for batch in Backwards(size=5, length=5).batch(2)]
    [[4, 3], [2, 1], [0]]
    """

    def __init__(self, size: int, length: int) -> None:
        super().__init__()
        self.size = integer("size", size)
        self._length = integer("length", length)

    def identity(self) -> Identity:
        return super().identity() | {"length": self._length}

    def plan(self, start: Point) -> Positions:
        return Remaining(self._length, start.progress)

    def lists(self, epoch: int, plan: Positions) -> Iterator[Sequence[int]]:
        # Unlike a list, an array makes each int as it is asked for, which stays in the cache.
        blocks = self.arrays(epoch, plan, range(plan.count))
        return (array("q", block.tobytes()) for block in blocks)

    def arrays(self, epoch: int, plan: Positions, items: range) -> Iterator[Ints]:
        """The indices of some consecutive items of a plan, a block at a time."""
        start, step = items.start, FIRST_BLOCK if len(items) > BLOCK else BLOCK
        while start < items.stop:
            positions = plan.locate(np.arange(start, min(start + step, items.stop)))
            yield self.indices_at(epoch, plan, positions)
            start, step = start + step, BLOCK

    def indices(self, start: int = 0, stop: int | None = None) -> Ints:
        """Items `start` to `stop` of this epoch as an int64 array, with no side effect.

        >>> import unisample as us
        >>> us.SequentialSampler(10**12).indices(5, 8).tolist()
        [5, 6, 7]
        """
        epoch = self.epoch
        plan = self.plan(Point(epoch))
        return self.planned_indices(epoch, plan, _window(plan.count, start, stop))

    def _reaches(self, point: Point) -> bool:
        return fits(self._length, point.progress)

    def planned_indices(self, epoch: int, plan: Positions, items: range) -> Ints:
        result, filled = np.empty(len(items), np.int64), 0
        for block in self.arrays(epoch, plan, items):
            result[filled : filled + len(block)] = block
            filled += len(block)
        return result

    def batch(self, batch_size: int, *, drop_last: bool = False) -> "BatchSampler":
        """This stream in int64 arrays of `batch_size`; the last may be short."""
        return Batched(self, batch_size, drop_last)

    def shard(
        self,
        num_replicas: int,
        rank: int,
        *,
        uneven: Uneven,
        layout: ShardLayout = "strided",
        nested: bool = False,
    ) -> "Sampler":
        """One rank's part of this stream.

        Where the length does not divide, `uneven` says what happens: "pad" repeats the epoch's
        first indices, "drop" leaves out its last, and "exact" gives the first ranks one more.
        A shard of a shard needs `nested=True`.

        >>> import unisample as us
        >>> list(us.SequentialSampler(10).shard(3, 1, uneven="pad"))
        [1, 4, 7, 0]
        >>> list(us.SequentialSampler(10).shard(3, 1, uneven="exact", layout="contiguous"))
        [4, 5, 6]
        """
        _check_shard(self, uneven, layout, nested)
        return Shard(self, num_replicas, rank, uneven, layout)


class BatchSampler(SamplerBase[Ints, Steps]):
    """A stream of batches: int64 arrays of indices."""

    batch_size: int | None = None
    """The size of a full batch, or None where sizes vary."""
    drop_last = False
    structured = False
    """Whether it matters which rows share a batch, so that they cannot be cut into other ones."""

    def lists(self, epoch: int, plan: Steps) -> Iterator[list[Ints]]:
        for block in plan.blocks():
            yield block.split(self.indices_at(epoch, plan.rows, plan.rows.locate(block.items)))

    def indices(self, start: int = 0, stop: int | None = None) -> Ints:
        """This epoch's batches joined into one array and cut to `start:stop`; no side effect."""
        epoch = self.epoch
        plan = self.plan(Point(epoch))
        items = plan.items(_window(plan.count_rows(), start, stop))
        return self.indices_at(epoch, plan.rows, plan.rows.locate(items))

    def shard(
        self,
        num_replicas: int,
        rank: int,
        *,
        uneven: Uneven,
        layout: ShardLayout = "strided",
        nested: bool = False,
    ) -> "BatchSampler":
        """Every `num_replicas`-th batch, with the same number of steps on all ranks.

        "pad" adds batches from the epoch's start, "drop" leaves out those that make no whole
        step, and "exact" splits the last batches, so that every index comes once. The contiguous
        layout cuts the indices into spans first, exactly as `.shard(...).batch(...)` does.

        >>> import unisample as us
        >>> batches = us.SequentialSampler(10).batch(4)
        >>> [batch.tolist() for batch in batches.shard(2, 1, uneven="exact")]
        [[4, 5, 6, 7], [9]]
        """
        _check_shard(self, uneven, layout, nested)
        if layout == "contiguous" and (self.batch_size is None or self.structured):
            raise ValueError(
                "layout must be 'strided' where batch sizes vary or the sampler chooses each "
                "batch's rows, got 'contiguous'"
            )
        if isinstance(self, BatchShard):
            raise ValueError(
                "a shard of batches cannot be sharded again; shard once, by the product of the "
                "two rank counts"
            )
        return BatchShard(self, num_replicas, rank, uneven, layout)

    def _reaches(self, point: Point) -> bool:
        if point.progress.rounds and (self.batch_size is None or self.structured):
            return False
        return fits(self.plan(Point(point.epoch)).rows.total, point.progress)


class Shard(Sampler):
    """The result of `Sampler.shard`."""

    def __init__(
        self, sampler: Sampler, num_replicas: int, rank: int, uneven: Uneven, layout: ShardLayout
    ) -> None:
        SamplerBase.__init__(self, sampler)
        self.sampler = sampler
        self.num_replicas, self.rank = ranks(num_replicas, rank)
        self.uneven, self.layout = uneven, layout
        self.sharded |= self.num_replicas > 1

    def plan(self, start: Point) -> Positions:
        return _deal(self, self.sampler.plan(start), start)


class Batched(BatchSampler):
    """The result of `Sampler.batch`."""

    batch_size: int

    def __init__(self, sampler: Sampler, batch_size: int, drop_last: bool) -> None:
        self.batch_size = integer("batch_size", batch_size, 1)
        self.drop_last = flag("drop_last", drop_last)
        self.sampler = sampler
        super().__init__(sampler)

    def plan(self, start: Point) -> Steps:
        return Steps.of_size(self.sampler.plan(start), self.batch_size, self.drop_last)


class BatchShard(BatchSampler):
    """The result of `BatchSampler.shard`. `short_too` also pads or drops a short last batch."""

    def __init__(
        self,
        sampler: BatchSampler,
        num_replicas: int,
        rank: int,
        uneven: Uneven,
        layout: ShardLayout = "strided",
        short_too: bool = False,
    ) -> None:
        self.sampler = sampler
        self.batch_size, self.drop_last = sampler.batch_size, sampler.drop_last
        self.num_replicas, self.rank = ranks(num_replicas, rank)
        self.uneven, self.layout, self._short_too = uneven, layout, short_too
        self._dealt: tuple[Steps, Steps] | None = None
        start = sampler.epoch_cursor.upcoming()
        for point in {start, Point(start.epoch)}:
            self.plan(point)  # refuses a tail that cannot be shared out
        super().__init__(sampler)
        self.sharded |= self.num_replicas > 1

    def plan(self, start: Point) -> Steps:
        steps, dealt = self.sampler.plan(start), self._dealt
        if dealt is None or dealt[0] is not steps:  # a sampler that keeps its plans is dealt once
            dealt = self._dealt = steps, self._own(steps, start)
        return dealt[1]

    def _own(self, steps: Steps, start: Point) -> Steps:
        if self.layout == "contiguous":
            return Steps.of_size(_deal(self, steps.rows, start), steps.size, self.drop_last)
        if self.num_replicas == 1 and not self._short_too:
            return steps
        if self.uneven == "exact":
            return steps.share_out(self.num_replicas, self.rank)
        deal = steps.pad if self.uneven == "pad" else steps.drop
        return deal(self.num_replicas, self.rank, short_too=self._short_too)


def require_sampler(sampler: Any) -> Sampler | BatchSampler:
    if not isinstance(sampler, Sampler | BatchSampler):
        raise TypeError(
            f"sampler must be one of unisample's samplers, got {type(sampler).__name__}; for a "
            "list of indices use SubsetSampler, and for a Loader, as_dataloader or as_dataset"
        )
    return sampler


def _deal(shard: Shard | BatchShard, rows: Positions, start: Point) -> Positions:
    if shard.num_replicas == 1:
        return rows
    if shard.layout == "strided":
        return Strided(rows, shard.num_replicas, shard.rank, shard.uneven)
    return Contiguous(rows.total, start.progress, shard.num_replicas, shard.rank, shard.uneven)


def _check_shard(
    stream: SamplerBase[Any, Any], uneven: object, layout: object, nested: object
) -> None:
    choice("uneven", uneven, ("pad", "drop", "exact"))
    choice("layout", layout, ("strided", "contiguous"))
    if stream.sharded and not flag("nested", nested):
        raise ValueError(
            "this sampler is already sharded, and sharding it again would leave rows unread; "
            "shard once, or pass nested=True to split this shard further on purpose"
        )
    if stream.sharded and layout == "contiguous":
        raise ValueError("layout must be 'strided' for a shard of a shard, got 'contiguous'")


def _window(count: int, start: int, stop: int | None) -> range:
    return range(count)[integer("start", start) : None if stop is None else integer("stop", stop)]
