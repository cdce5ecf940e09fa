"""`Loader`."""

import copy
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from unisample import backends
from unisample.arguments import Ints, choice, flag, seed_of
from unisample.backends import Backend, BatchSpec, Converter
from unisample.datasets.chunks.dataset import ChunkDataset
from unisample.datasets.collate.batchifiers import Rule, check_rule
from unisample.loading import arrange
from unisample.loading.batch_sources import (
    NO_SEED,
    NO_SHUFFLE,
    ChunkSupply,
    IndexedSupply,
    Order,
    Supply,
)
from unisample.loading.workers import Workers
from unisample.samplers.checkpoint import state
from unisample.samplers.checkpoint.progress import Point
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
        dataset: Anything with `__len__` and `__getitem__`, or a `ChunkDataset`.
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
        shuffle: bool = NO_SHUFFLE,
        seed: int = NO_SEED,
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
        self.seed, self.last_batch = int(seed_of(seed)), last_batch
        self.with_info = flag("with_info", with_info)
        found = backends.find(backend)
        self.num_replicas, self.rank = arrange.own_rank(
            num_replicas, rank, distributed, group, found, device
        )
        choice("last_batch", last_batch, ("short", "drop", "pad"))
        check_rule(batchify)
        kind = ChunkSupply if isinstance(dataset, ChunkDataset) else IndexedSupply
        shuffle = shuffle if shuffle is NO_SHUFFLE else flag("shuffle", shuffle)
        seed = seed if seed is NO_SEED else self.seed
        order = Order(batch_size, shuffle, seed, sampler, batch_sampler)
        self._supply: Supply = kind(dataset, order, batchify, self.with_info)
        self._stream = self._supply.stream(last_batch, self.num_replicas, self.rank)
        self.batch_size, self.sampler = self._supply.batch_size, self._supply.sampler
        self._workers = Workers(self._supply.reader, num_workers, workers, executor, prefetch)
        self._converter = self._checked(found.converter(device))

    @property
    def epoch(self) -> int:
        """The epoch in progress, or the next one once the last batch has been received."""
        return self._stream.epoch

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. Without it, each pass is the one after the last."""
        self._stream.set_epoch(epoch)

    def state_dict(self, *, consumed: int | None = None) -> dict[str, Any]:
        """What the consumer has received, as a small JSON-ready dict, the same on every rank.

        `consumed`, the batches received in this pass, is needed only where an error asks for it.
        """
        return state.encode(
            self._stream.point_reached(consumed), self._stream.order_identity, self._supply.identity
        )

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from a saved state, reading no row on the way. A refused state changes nothing."""
        point = self._stream.decode_state(state_dict, self._supply.identity)
        self._checked(self._converter, point.onward())
        self._stream.resume_at(point)

    def close(self) -> None:
        """End the workers now. A later pass starts new ones."""
        self._workers.close()

    def __len__(self) -> int:
        return len(self._stream)

    def __iter__(self) -> Iterator[Any]:
        return self._deliver(self._converter)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __bool__(self) -> bool:
        return True  # else Python would ask for a length, which chunked data may not have

    def __repr__(self) -> str:
        return f"<Loader over {type(self.dataset).__name__}, epoch {self.epoch}>"

    def __copy__(self) -> Self:
        """A Loader over the same dataset, with a place of its own."""
        other = object.__new__(type(self))
        own = {name: copy.copy(getattr(self, name)) for name in ("_stream", "_workers")}
        other.__setstate__(vars(self) | own)
        return other

    def __getstate__(self) -> dict[str, Any]:
        framework = backends.adapter_for(type(self.device))
        device = self.device if framework is None else framework.picklable_device(self.device)
        return vars(self) | {"_converter": None, "device": device}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._converter = self._checked(backends.find(self.backend).converter(self.device))

    def _checked(self, converter: Converter, start: Point | None = None) -> Converter:
        """The converter, once it has agreed to the next pass and to a whole epoch."""
        if converter.checks:
            stream, layout = self._stream, self._supply.reader.layout
            start = stream.epoch_cursor.upcoming() if start is None else start
            sizes = [stream.plan(point).tail_sizes() for point in (start, Point(start.epoch))]
            order = repr(
                (
                    stream.order_identity,
                    self._supply.identity,
                    start,
                    self.batch_size,
                    self.last_batch,
                )
            )
            converter.check(
                BatchSpec(np.concatenate(sizes), self.rank, order, repr(layout) if layout else None)
            )
        return converter

    def _shard(self, num_replicas: int, rank: int) -> None:
        """Take up the ranks of a trainer that would otherwise shard this Loader its own way."""
        if (num_replicas, rank) != (self.num_replicas, self.rank):
            own = self._supply.stream(self.last_batch, num_replicas, rank)
            own.epoch_cursor.follow(self._stream.epoch_cursor)
            self._stream, self.num_replicas, self.rank = own, num_replicas, rank

    def _deliver(self, converter: Converter) -> Iterator[Any]:
        """One pass. Only what gets past the converter counts as received."""
        current = self._stream.begin_pass()
        with closing(self._produce(current.start.epoch, current.plan)) as batches:
            steps = converter.stream(batches)
            if self.with_info:
                steps = self._inform(steps, current.start.epoch, current.plan)
            yield from current.deliver(steps)

    def _produce(self, epoch: int, plan: Any, here: bool = False) -> Generator[Tree, None, None]:
        """A pass's NumPy batches, with their masks if any. `here` starts no workers."""
        with ExitStack() as opened:
            if here or not self._workers.active:
                batches = self._supply.batches(epoch, plan)
            else:
                batches = self._workers.run(
                    opened.enter_context(closing(self._supply.tasks(epoch, plan)))
                )
            opened.enter_context(closing(batches))
            yield from (
                zip(batches, plan.masks(), strict=False) if self.last_batch == "pad" else batches
            )

    def _inform(self, steps: Iterator[Any], epoch: int, plan: Any) -> Iterator[Any]:
        total = self._stream.plan(Point(epoch)).count
        batches = (batch for block in self._stream.lists(epoch, plan) for batch in block)
        first = max(total - plan.count, 0)
        for number, (step, indices) in enumerate(zip(steps, batches, strict=True), first):
            info = BatchInfo(indices, epoch, number, total)
            yield (*step, info) if self.last_batch == "pad" else (step, info)


def require_loader(loader: Any) -> Loader:
    if not isinstance(loader, Loader):
        raise TypeError(f"loader must be a unisample.Loader, got {type(loader).__name__}")
    return loader
