"""A Loader in the shape of a DataLoader, for the tools that require one."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch.utils import data

from unisample import backends
from unisample.adapters.torch import accelerating, private_api, skipping
from unisample.adapters.torch.passes import Passes
from unisample.adapters.torch.resuming import HasLoader
from unisample.adapters.torch.samplers import Indices, Sharded
from unisample.datasets.base import wrap
from unisample.datasets.collate.batchifiers import Rule, batchify
from unisample.datasets.collate.records import Rows
from unisample.datasets.columns import is_table
from unisample.loading.loader import Loader, require_loader
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.prefetched import PrefetchedIterator
from unisample.samplers.steps import UNKNOWN
from unisample.trees import Tree


def as_dataloader(loader: Loader) -> "DataLoader":
    """A torch DataLoader that yields the Loader's batches as torch tensors, and shares its state.

    >>> import unisample as us
    >>> list(as_dataloader(us.Loader([5, 6, 7], 2)))
    [tensor([5, 6]), tensor([7])]
    """
    return DataLoader(require_loader(loader))


class _LoaderRows(Indices):
    """A Loader's indices one by one: its DataLoader's `.sampler`."""

    def __init__(self, passes: Passes) -> None:
        self.passes = passes

    @property
    def stream(self) -> Any:  # type: ignore[override]
        return self.passes.loader.engine.order

    def set_epoch(self, epoch: int) -> None:
        self.passes.announcements.to_sampler(epoch)

    def __iter__(self) -> Iterator[int]:
        self.passes.announcements.begin_pass()
        return chain.from_iterable(super().__iter__())

    def __len__(self) -> int:
        plan = self.stream.plan(Point(self.epoch))
        if plan.count == UNKNOWN:
            raise TypeError(
                "this Loader's number of rows is not known. Lightning and Fabric need it to shard "
                "a loader, so give the Loader its ranks: num_replicas=trainer.world_size, "
                "rank=trainer.global_rank"
            )
        return int(plan.count_rows())


class _ShardedLoaderRows(_LoaderRows, Sharded):  # type: ignore[override]
    pass


class _InnerRows(_LoaderRows):
    """The same, as `.batch_sampler.sampler`."""

    def set_epoch(self, epoch: int) -> None:
        self.passes.announcements.to_batch_sampler(epoch)


class _ShardedInnerRows(_InnerRows, Sharded):  # type: ignore[override]
    pass


class _LoaderBatches(data.BatchSampler):
    """A Loader's batches of indices. Lightning makes one more, only to carry its own sampler."""

    sampler: Any

    def __init__(self, sampler: Iterable[int], batch_size: Any, drop_last: bool) -> None:
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        passes = self.sampler.passes
        passes.announcements.begin_pass()
        if not private_api.accelerate_has_started():
            return PrefetchedIterator.of(self.sampler.stream)
        if private_api.accelerate_is_iterating():
            raise ValueError(
                "this loader was built from the parts of as_dataloader's, and would shard it again "
                "or read ahead of its state; hand as_dataloader(...) to accelerator.prepare"
            )
        return skipping.Epoch(passes).steps()

    def __len__(self) -> int:
        return len(self.sampler.stream)

    def set_epoch(self, epoch: int) -> None:
        self.sampler.passes.loader.set_epoch(epoch)


class DataLoader(HasLoader, private_api.AcceleratePrepared, data.DataLoader[Any]):
    """What `as_dataloader` returns. The Loader does the work; the attributes describe it."""

    use_stateful_dataloader = True  # so that Accelerate's save_state includes it

    def __init__(self, loader: Loader, **rebuilt: Any) -> None:
        private_api.check_accelerate()
        # Lightning builds the object again to put in a sampler for its ranks. Take those ranks.
        theirs = getattr(rebuilt.get("batch_sampler"), "sampler", rebuilt.get("sampler"))
        if isinstance(theirs, data.DistributedSampler) and not isinstance(theirs, Sharded):
            loader.engine.reshard(theirs.num_replicas, theirs.rank)
        self.loader, self._passes = loader, Passes(loader)
        order = loader.engine.order
        drop = loader.last_batch == "drop" or getattr(order, "drop_last", False)
        plain = loader.last_batch != "pad" and not loader.with_info
        dataset: Any = wrap(loader.dataset) if is_table(loader.dataset) else loader.dataset
        inner = (_ShardedInnerRows if order.sharded else _InnerRows)(self._passes)
        super().__init__(
            dataset,
            batch_sampler=_LoaderBatches(inner, loader.batch_size, drop),
            collate_fn=partial(_collate, loader.engine.fetcher.rule, plain),
            generator=torch.Generator(),  # a DataLoader built from ours draws a seed from this
        )
        rows = (_ShardedLoaderRows if order.sharded else _LoaderRows)(self._passes)
        vars(self).update(sampler=rows, batch_size=loader.batch_size, drop_last=drop)

    @property
    def dataset(self) -> Any:
        dataset = vars(self)["dataset"]
        return skipping.StandIn(dataset) if private_api.accelerate_has_started() else dataset

    @dataset.setter
    def dataset(self, dataset: Any) -> None:
        vars(self)["dataset"] = dataset

    def __iter__(self) -> Any:
        return self._passes.run()

    def __len__(self) -> int:
        return len(self.loader)

    @property
    def epoch(self) -> int:
        return self.loader.epoch

    def set_epoch(self, epoch: int) -> None:
        self._passes.announcements.withdraw()
        self.loader.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        return self.loader.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.loader.load_state_dict(state_dict)
        self._passes.announcements.withdraw()

    def prepare_for_accelerate(self) -> None:
        if not self._passes.prepared:
            accelerating.prepare(self.loader)
            self._passes.prepared = True


def _collate(rule: Rule, plain: bool, rows: Any) -> Tree:
    """For a stock DataLoader that a tool has built from our attributes."""
    if isinstance(rows, skipping.UnreadRows):
        return rows.batch()
    private_api.check_accelerate()
    if not plain:
        raise ValueError(
            "last_batch='pad' and with_info need the Loader to make the batches; iterate "
            "as_dataloader(...) itself, and not a DataLoader built from its attributes"
        )
    converter = backends.find("torch").converter(None)
    return next(converter.stream(iter([batchify(Rows(rows), rule)])))
