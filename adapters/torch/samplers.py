"""Our samplers in the shapes that DataLoader, and the tools around it, expect."""

from collections.abc import Iterator
from typing import Any

from torch.utils import data

from unisample.adapters.torch import private_api
from unisample.samplers.base import BatchSampler, Sampler, require_sampler
from unisample.samplers.prefetched import PrefetchedIterator

_SHARDED_TWICE = (
    "this sampler is already sharded, and Accelerate would shard it again, leaving rows unread; "
    "give prepare() the unsharded sampler, or as_dataloader(Loader(...))"
)


def as_sampler(sampler: Sampler | BatchSampler) -> data.Sampler[Any]:
    """A sampler for DataLoader's `sampler=`, or a batch sampler for its `batch_sampler=`.

    >>> import unisample as us
    >>> batches = as_sampler(us.SequentialSampler(3).batch(2))
    >>> list(data.DataLoader([5, 6, 7], batch_sampler=batches))
    [tensor([5, 6]), tensor([7])]
    """
    if isinstance(require_sampler(sampler), BatchSampler):
        return _ShardedBatches(sampler) if sampler.sharded else _Batches(sampler)
    return _ShardedIndices(sampler) if sampler.sharded else Indices(sampler)


class Indices(data.Sampler[Any]):
    """It has no `state_dict`: StatefulDataLoader would take that for the loop's position."""

    def __init__(self, stream: Sampler | BatchSampler) -> None:
        self.stream = stream

    def __iter__(self) -> Iterator[Any]:
        if self.stream.sharded and private_api.accelerate_is_sharding():
            raise ValueError(_SHARDED_TWICE)
        return PrefetchedIterator.of(self.stream)

    def __len__(self) -> int:
        return len(self.stream)

    @property
    def epoch(self) -> int:
        return self.stream.epoch

    def set_epoch(self, epoch: int) -> None:
        cursor = self.stream.epoch_cursor
        chosen = cursor.upcoming().epoch
        rewinds = epoch < chosen and (cursor.origin().loaded or cursor.latest() is None)
        if rewinds and (private_api.fabric_is_iterating() or private_api.accelerate_is_iterating()):
            raise ValueError(
                f"Fabric and Accelerate count a DataLoader's epochs from 0, and ask for {epoch}, "
                f"but the sampler was set or loaded at epoch {chosen}; use as_dataloader("
                f"Loader(...)), or under Accelerate call the prepared loader's set_epoch({chosen})"
            )
        self.stream.set_epoch(epoch)


class _Batches(Indices, data.BatchSampler):
    """Accelerate drops a `sampler=` of batches unless it is a BatchSampler."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self.batch_size = stream.batch_size
        self.sampler = self  # the one place where Accelerate and Lightning both look for set_epoch


class Sharded(data.DistributedSampler[Any]):
    """Lightning leaves a DistributedSampler as it is."""

    shuffle = False

    @property
    def generator(self) -> None:
        """Accelerate reads this just before it shards a loader, unless its sampler is seedable."""
        raise ValueError(_SHARDED_TWICE)


class _ShardedIndices(Indices, Sharded):  # type: ignore[override]
    pass


class _ShardedBatches(_Batches, Sharded):  # type: ignore[override]
    pass
