"""Our samplers and Loader in the shapes that DataLoader, and the tools around it, expect."""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch.utils import data

from unisample import backends
from unisample.adapters.torch import private_api
from unisample.datasets.base import wrap
from unisample.datasets.collate.batchifiers import Rule, batchify
from unisample.datasets.collate.records import Rows
from unisample.datasets.columns import is_table
from unisample.loading.loader import Loader, require_loader
from unisample.samplers.base import BatchSampler, Sampler, require_sampler
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.prefetched import PrefetchedIterator
from unisample.trees import Tree


def as_sampler(sampler: Sampler | BatchSampler) -> data.Sampler[Any]:
    """A sampler for DataLoader's `sampler=`, or a batch sampler for its `batch_sampler=`.

    >>> import unisample as us
    >>> batches = as_sampler(us.SequentialSampler(3).batch(2))
    >>> list(data.DataLoader([5, 6, 7], batch_sampler=batches))
    [tensor([5, 6]), tensor([7])]
    """
    if isinstance(require_sampler(sampler), BatchSampler):
        return _ShardedBatches(sampler) if sampler.sharded else _Batches(sampler)
    return _ShardedIndices(sampler) if sampler.sharded else _Indices(sampler)


def as_dataloader(loader: Loader) -> "DataLoader":
    """A torch DataLoader that yields the Loader's batches as torch tensors, and shares its state.

    >>> import unisample as us
    >>> list(as_dataloader(us.Loader([5, 6, 7], 2)))
    [tensor([5, 6]), tensor([7])]
    """
    return DataLoader(require_loader(loader))


class _Indices(data.Sampler[Any]):
    """It has no `state_dict`: StatefulDataLoader would take that for the loop's position."""

    def __init__(self, stream: Sampler | BatchSampler) -> None:
        self.stream = stream

    def __iter__(self) -> Iterator[Any]:
        return PrefetchedIterator.of(self.stream)

    def __len__(self) -> int:
        return len(self.stream)

    @property
    def epoch(self) -> int:
        return self.stream.epoch

    def set_epoch(self, epoch: int) -> None:
        self.stream.set_epoch(epoch)


class _Batches(_Indices, data.BatchSampler):
    """Accelerate drops a `sampler=` of batches unless it is a BatchSampler."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self.batch_size = stream.batch_size
        self.sampler = self  # the one place where Accelerate and Lightning both look for set_epoch


class _Sharded(data.DistributedSampler[Any]):
    """Lightning leaves a DistributedSampler as it is."""

    shuffle = False

    @property
    def generator(self) -> None:
        """Accelerate reads this just before it shards a loader, and at no other time."""
        raise ValueError(
            "this sampler is already sharded, and Accelerate would shard it again, leaving rows "
            "unread; give prepare() the unsharded sampler, or as_dataloader(Loader(..., "
            "distributed=True))"
        )


class _ShardedIndices(_Indices, _Sharded):  # type: ignore[override]
    pass


class _ShardedBatches(_Batches, _Sharded):  # type: ignore[override]
    pass


class _LoaderRows(_Indices):
    """A Loader's indices one by one: its DataLoader's `.sampler`."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    @property
    def stream(self) -> Any:  # type: ignore[override]
        return self._loader.engine.order

    def set_epoch(self, epoch: int) -> None:
        # Under limit_train_batches, Lightning saves mid-epoch and rightly resumes with the next.
        if epoch == self.epoch + 1 and private_api.is_lightning_setting_epoch(sys._getframe(1)):
            self.stream.epoch_cursor.jump(Point(epoch))
        else:
            super().set_epoch(epoch)

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(super().__iter__())

    def __len__(self) -> int:
        return int(self.stream.plan(Point(self.epoch)).count_rows())


class _ShardedLoaderRows(_LoaderRows, _Sharded):  # type: ignore[override]
    pass


class DataLoader(private_api.AcceleratePrepared, data.DataLoader[Any]):
    """What `as_dataloader` returns. The Loader does the work; the attributes describe it."""

    use_stateful_dataloader = True  # so that Accelerate's save_state includes it

    def __init__(self, loader: Loader, **rebuilt: Any) -> None:
        private_api.check_accelerate()
        # Lightning builds the object again to put in a sampler for its ranks. Take those ranks.
        theirs = getattr(rebuilt.get("batch_sampler"), "sampler", rebuilt.get("sampler"))
        if isinstance(theirs, data.DistributedSampler) and not isinstance(theirs, _Sharded):
            loader.engine.reshard(theirs.num_replicas, theirs.rank)
        self.loader = loader
        stream: Any = loader.engine.order
        rows = _ShardedLoaderRows(loader) if stream.sharded else _LoaderRows(loader)
        dataset: Any = wrap(loader.dataset) if is_table(loader.dataset) else loader.dataset
        plain = loader.last_batch != "pad" and not loader.with_info
        collate = partial(_collate, loader.engine.fetcher.rule, plain)
        if loader.batch_size is None:
            super().__init__(dataset, batch_sampler=as_sampler(stream), collate_fn=collate)
            vars(self)["sampler"] = rows
        else:
            drop = loader.last_batch == "drop" or getattr(stream, "drop_last", False)
            super().__init__(
                dataset, loader.batch_size, sampler=rows, drop_last=drop, collate_fn=collate
            )
            if stream.sharded and isinstance(stream, BatchSampler):  # its tail is shared out
                vars(self)["batch_sampler"] = as_sampler(stream)

    def __iter__(self) -> Any:
        loader = self.loader
        return iter(loader) if loader.backend == "torch" else loader.engine.run_pass(_on_host())

    def __len__(self) -> int:
        return len(self.loader)

    @property
    def epoch(self) -> int:
        return self.loader.epoch

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        return self.loader.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.loader.load_state_dict(state_dict)

    def needs_no_preparing(self) -> bool:
        """True unless Accelerate has to shard this loader."""
        several = torch.distributed.is_initialized() and torch.distributed.get_world_size() > 1
        return self.loader.engine.order.sharded or not several


def _on_host() -> backends.Converter:
    return backends.find("torch").converter(None)


def _collate(rule: Rule, plain: bool, rows: list[Any]) -> Tree:
    """For a stock DataLoader that a tool has built from our attributes."""
    private_api.check_accelerate()
    if not plain:
        raise ValueError(
            "last_batch='pad' and with_info need the Loader to do its own sharding; build it with "
            "distributed=True before you hand it to Accelerate"
        )
    return next(_on_host().stream(iter([batchify(Rows(rows), rule)])))
