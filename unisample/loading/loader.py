"""`Loader`."""

import copy
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import closing
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from unisample import backends
from unisample.arguments import Ints, flag, seed_of
from unisample.backends import Backend, Converter, Outline
from unisample.datasets.base import RandomAccessDataset, parts_of
from unisample.datasets.batchifiers import Rule, check_rule
from unisample.datasets.source import Draws
from unisample.loading import arrange
from unisample.loading.reading import Reader, Task
from unisample.loading.workers import Workers
from unisample.samplers import state
from unisample.samplers.progress import Point
from unisample.samplers.steps import Steps
from unisample.trees import Tree


class BatchInfo(NamedTuple):
    """What a step yields last under `with_info=True`."""

    indices: Ints
    """The batch's rows in the Loader's dataset."""
    epoch: int
    step: int
    """The step's number in the epoch, from 0, also after a resume."""
    steps: int
    """The epoch's steps in all: `len(loader)`."""


class Loader:
    """Batches of a dataset, in any backend's tensors. Each pass is the next epoch.

    Args:
        dataset: Anything with `__len__` and `__getitem__`.
        batch_size: Rows per batch on each rank.
        shuffle: Use the order of `RandomSampler(dataset, seed=seed)`.
        seed: Decides the shuffle and the draws of `random_map`.
        sampler: Another order: a sampler, or a list of indices.
        batch_sampler: Other batches: a batch sampler, or a list of lists.
        last_batch: "short" delivers every row once, in equal steps on all ranks; "drop" leaves
            out an incomplete step; "pad" fills it with real rows, and steps yield (batch, mask).
        num_replicas: How many ranks share the epoch.
        rank: Which of them this is.
        distributed: Take both from the backend's process group, or from `group`.
        group: The data-parallel group, where that is not all processes.
        backend: "numpy", "torch", "mindspore", "jax", or a `Backend`.
        device: Where the tensors go. For JAX, also a sharding.
        batchify: How rows are joined: one rule, or a dict or tuple of rules by column.
        with_info: Add a `BatchInfo` to each step.
        num_workers: How many workers read batches. The order does not depend on it.
        workers: Whether they are "processes" or "threads".
        executor: Read on this executor of yours, in place of workers.
        prefetch: How many batches may be read ahead; by default two per worker.

    >>> import unisample as us
    >>> loader = Loader(us.ArrayDataset(x=range(5)), 2)
    >>> [batch["x"].tolist() for batch in loader], loader.epoch
    ([[0, 1], [2, 3], [4]], 1)
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        *,
        shuffle: bool = False,
        seed: int = 0,
        sampler: Any = None,
        batch_sampler: Any = None,
        last_batch: Literal["short", "drop", "pad"] = "short",
        num_replicas: int = 1,
        rank: int = 0,
        distributed: bool = False,
        group: Any = None,
        backend: str | Backend = "numpy",
        device: Any = None,
        batchify: Rule = None,
        with_info: bool = False,
        num_workers: int = 0,
        workers: Literal["processes", "threads"] = "processes",
        executor: Executor | None = None,
        prefetch: int | None = None,
    ) -> None:
        self.dataset, self.backend, self.device = dataset, backend, device
        self.seed, self.last_batch = seed_of(seed), last_batch
        self.with_info = flag("with_info", with_info)
        source, self._rows = parts_of(dataset)
        check_rule(batchify)
        self._reader = Reader(source, batchify)
        self._workers = Workers(self._reader, num_workers, workers, executor, prefetch)

        found = backends.find(backend)
        self.num_replicas, self.rank = arrange.own_rank(
            num_replicas, rank, distributed, group, found, device
        )
        batches = arrange.global_batches(
            self._rows.size, batch_size, shuffle, self.seed, sampler, batch_sampler
        )
        self.batch_sampler = arrange.own_batches(batches, last_batch, self.num_replicas, self.rank)
        self.batch_size = batches.batch_size
        self.sampler = getattr(batches, "sampler", None) if batch_sampler is None else None
        self._converter = self._checked(found.converter(device))

    @property
    def epoch(self) -> int:
        """The epoch in progress, or the next one once the last batch has been received."""
        return self.batch_sampler.epoch

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. Without it, each pass is the one after the last."""
        self.batch_sampler.set_epoch(epoch)

    def state_dict(self, *, consumed: int | None = None) -> dict[str, Any]:
        """What the consumer has received, as a small JSON-ready dict, the same on every rank.

        `consumed`, the batches received in this pass, is needed only where an error asks for it.
        """
        return state.encode(self.batch_sampler._reached(consumed), *self._identities())

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from a saved state, reading no row on the way. A refused state changes nothing."""
        point = state.decode(state_dict, *self._identities())
        self._checked(self._converter, point.onward())
        self.batch_sampler._resume(point)

    def close(self) -> None:
        """End the workers now. A later pass starts new ones."""
        self._workers.close()

    def __len__(self) -> int:
        return len(self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        return self._deliver(self._converter)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Loader of {len(self)} batches over {self._rows.size} rows, epoch {self.epoch}>"

    def __copy__(self) -> Self:
        """A Loader over the same dataset, with a place of its own."""
        other = object.__new__(type(self))
        own = {name: copy.copy(getattr(self, name)) for name in ("batch_sampler", "_workers")}
        other.__setstate__(self.__getstate__() | own)
        return other

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_converter": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._converter = self._checked(backends.find(self.backend).converter(self.device))

    def _identities(self) -> tuple[state.Identity, state.Identity]:
        return self.batch_sampler._identity, {"size": self._rows.size, "seed": self.seed}

    def _checked(self, converter: Converter, start: Point | None = None) -> Converter:
        """The converter, once it has agreed to the next pass and to a whole epoch."""
        if converter.checks:
            stream, layout = self.batch_sampler, self._reader.layout
            start = stream._cursor.upcoming() if start is None else start
            sizes = [stream.plan(point).tail_sizes() for point in (start, Point(start.epoch))]
            order = repr((self._identities(), start, self.batch_size, self.last_batch))
            converter.check(
                Outline(np.concatenate(sizes), self.rank, order, repr(layout) if layout else None)
            )
        return converter

    def _shard(self, num_replicas: int, rank: int) -> None:
        """Take up the ranks of a trainer that would otherwise shard this Loader its own way."""
        if (num_replicas, rank) != (self.num_replicas, self.rank):
            whole = self.batch_sampler
            own = arrange.own_batches(whole.sampler, self.last_batch, num_replicas, rank)
            own._cursor = whole._cursor.fork()
            self.batch_sampler, self.num_replicas, self.rank = own, num_replicas, rank

    def _deliver(self, converter: Converter) -> Iterator[Any]:
        """One pass. Only what gets past the converter counts as received."""
        current = self.batch_sampler._begin()
        with closing(self._produce(current.start.epoch, current.plan)) as batches:
            steps = converter.stream(batches)
            if self.with_info:
                steps = self._inform(steps, current.start.epoch, current.plan)
            for step in steps:
                current.handed += 1
                yield step
        current.ended = True

    def _produce(self, epoch: int, plan: Steps, here: bool = False) -> Generator[Tree, None, None]:
        """A pass's NumPy batches, with their masks if any. `here` starts no workers."""
        if len(self.dataset) != self._rows.size:
            raise ValueError(
                f"the dataset had {self._rows.size} rows when the Loader was made and has "
                f"{len(self.dataset)} now; make a new Loader"
            )
        arrange.check_size(self.batch_sampler, self._rows.size)
        with closing(self._read(epoch, plan, here or not self._workers.active)) as batches:
            if self.last_batch == "pad":
                yield from zip(batches, plan.masks(), strict=True)
            else:
                yield from batches

    def _read(self, epoch: int, plan: Steps, here: bool) -> Generator[Tree, None, None]:
        source = self._reader.source
        if self._reader.layout is not None and here:
            for block in plan.blocks():
                indices = self.batch_sampler._read(epoch, plan.rows, plan.rows.locate(block.items))
                yield from source.read_many(block.split(self._rows.locate(indices)))
            return
        self._reader.forget_epoch()
        if here:
            for task in self._tasks(epoch, plan):
                yield self._reader(task)
        elif plan.count:
            yield from self._workers.run(self._tasks(epoch, plan), plan.count)

    def _tasks(self, epoch: int, plan: Steps) -> Iterator[Task]:
        for block in plan.blocks():
            positions = plan.rows.locate(block.items)
            indices = self._rows.locate(self.batch_sampler._read(epoch, plan.rows, positions))
            for some, places in zip(block.split(indices), block.split(positions), strict=True):
                yield Task(some, Draws(self.seed, epoch, places))

    def _inform(self, steps: Iterator[Any], epoch: int, plan: Steps) -> Iterator[Any]:
        total = self.batch_sampler.plan(Point(epoch)).count
        batches = (batch for block in self.batch_sampler.lists(epoch, plan) for batch in block)
        first = max(total - plan.count, 0)
        for number, (step, indices) in enumerate(zip(steps, batches, strict=True), first):
            info = BatchInfo(indices, epoch, number, total)
            yield (*step, info) if self.last_batch == "pad" else (step, info)


def require_loader(loader: Any) -> Loader:
    if not isinstance(loader, Loader):
        raise TypeError(f"loader must be a unisample.Loader, got {type(loader).__name__}")
    return loader


RandomAccessDataset._loader = Loader
