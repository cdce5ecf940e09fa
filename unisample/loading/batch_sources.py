"""Where a Loader's batches come from: rows by index, or chunks."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

from unisample.arguments import Ints
from unisample.datasets.base import parts_of
from unisample.datasets.chunks.dataset import ChunkDataset
from unisample.datasets.chunks.plan import ChunkPlan
from unisample.datasets.chunks.sampler import ChunkSampler
from unisample.datasets.collate.batchifiers import Rule
from unisample.datasets.fetcher import Reader, Task
from unisample.datasets.sources.base import RngContext
from unisample.loading import arrange
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import SamplerBase
from unisample.samplers.steps import Block, Steps
from unisample.trees import Tree


class _Default(int):
    """A default that can be told from the same value given: a ChunkDataset has its own."""

    def __repr__(self) -> str:
        return "False" if self is NO_SHUFFLE else "0"


NO_SHUFFLE: Any = _Default()
NO_SEED: Any = _Default()


class Order(NamedTuple):
    """The Loader's arguments that decide which rows make which batch."""

    batch_size: int | None
    shuffle: bool
    seed: int
    sampler: Any
    batch_sampler: Any


class Supply(ABC):
    reader: Reader
    identity: Identity
    batch_size: int | None
    sampler: Any = None

    @abstractmethod
    def stream(self, last_batch: str, num_replicas: int, rank: int) -> SamplerBase[Any, Any]:
        """One rank's epochs, with a cursor of their own."""

    @abstractmethod
    def tasks(self, epoch: int, plan: Any) -> Generator[Task, None, None]:
        """A pass as work for `reader`."""

    @abstractmethod
    def batches(self, epoch: int, plan: Any) -> Generator[Tree, None, None]:
        """A pass, read in the caller."""


class IndexedSupply(Supply):
    def __init__(self, dataset: Any, order: Order, rule: Rule, with_info: bool) -> None:
        source, self._rows = parts_of(dataset)
        order = order._replace(seed=int(order.seed))
        self._dataset, self._seed = dataset, order.seed
        self._batches = arrange.global_batches(self._rows.size, *order)
        self.reader = Reader(source, rule)
        self.identity = {"size": self._rows.size}
        if source.random:
            self.identity["seed"] = order.seed
        self.batch_size = self._batches.batch_size
        if order.batch_sampler is None:
            self.sampler = self._batches.source_sampler

    def stream(self, last_batch: str, num_replicas: int, rank: int) -> SamplerBase[Any, Any]:
        return arrange.own_batches(self._batches, last_batch, num_replicas, rank)

    def tasks(self, epoch: int, plan: Steps) -> Generator[Task, None, None]:
        self.reader.forget_epoch()
        for block, indices, positions in self._blocks(epoch, plan):
            for some, places in zip(block.split(indices), block.split(positions), strict=True):
                yield Task(some, RngContext(self._seed, epoch, places))

    def batches(self, epoch: int, plan: Steps) -> Generator[Tree, None, None]:
        if self.reader.layout is None:
            for task in self.tasks(epoch, plan):
                yield self.reader(task)
        else:
            for block, indices, _ in self._blocks(epoch, plan):
                yield from self.reader.source.read_many(block.split(indices))

    def _blocks(self, epoch: int, plan: Steps) -> Iterator[tuple[Block, Ints, Ints]]:
        if len(self._dataset) != self._rows.size:
            raise ValueError(
                f"the dataset had {self._rows.size} rows when the Loader was made and has "
                f"{len(self._dataset)} now; make a new Loader"
            )
        arrange.check_size(self._batches, self._rows.size)
        for block in plan.blocks():
            positions = plan.rows.locate(block.items)
            indices = self._batches.indices_at(epoch, plan.rows, positions)
            yield block, self._rows.locate(indices), positions


class ChunkSupply(Supply):
    def __init__(self, dataset: ChunkDataset, order: Order, rule: Rule, with_info: bool) -> None:
        conflicts = {
            "batch_size": order.batch_size not in (None, dataset.batch_size),
            "shuffle": order.shuffle is not NO_SHUFFLE and order.shuffle != dataset.shuffle,
            "seed": order.seed is not NO_SEED and order.seed != dataset.seed,
            "sampler": order.sampler is not None,
            "batch_sampler": order.batch_sampler is not None,
        }
        for name, conflict in conflicts.items():
            if conflict:
                raise ValueError(
                    f"{name}={getattr(order, name)!r} conflicts with a ChunkDataset, which decides "
                    "its own batches and order; set them on the ChunkDataset"
                )
        if with_info:
            raise ValueError(
                "with_info needs rows that have indices; add an id column to the chunks"
            )
        self._dataset, self._whole = dataset, dataset._stream
        self.reader = Reader(dataset._source, dataset._rule if rule is None else rule)
        self.identity, self.batch_size = {}, dataset.batch_size

    def stream(self, last_batch: str, num_replicas: int, rank: int) -> ChunkSampler:
        return self._whole.derive(last_batch, num_replicas, rank)

    def tasks(self, epoch: int, plan: ChunkPlan) -> Generator[Task, None, None]:
        return self._dataset._pass(self._whole, epoch, plan, None)

    def batches(self, epoch: int, plan: ChunkPlan) -> Generator[Tree, None, None]:
        return self._dataset._pass(self._whole, epoch, plan, self.reader)
