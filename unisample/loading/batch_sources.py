"""Where a Loader's tasks come from: rows by index, chunks, or a stream."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import Ints, integer, is_default
from unisample.datasets.base import parts_of
from unisample.datasets.chunks.dataset import ChunkDataset
from unisample.datasets.chunks.origins import Origins
from unisample.datasets.chunks.sampler import ChunkSampler, Plan
from unisample.datasets.collate.batchifiers import Rule
from unisample.datasets.fetcher import BatchFetcher, BatchFunctions, Task
from unisample.datasets.sources import notes
from unisample.datasets.sources.base import RngContext
from unisample.datasets.sources.map_style import require_size
from unisample.datasets.streams.agreement import Agreement
from unisample.datasets.streams.dataset import StreamDataset
from unisample.datasets.streams.dealing import DealtPlan
from unisample.datasets.streams.sampler import Skips, StreamSampler, sources_of, stretches
from unisample.loading import arrange
from unisample.loading.sifting import is_rows_fault
from unisample.order.keys import derive_key
from unisample.samplers.checkpoint.progress import START
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import SamplerBase
from unisample.samplers.steps import Block, Steps
from unisample.trees import Tree

TasksAndSpares = tuple[Generator[Task, None, None], Callable[[], Iterator[Task]]]


class OrderOptions(NamedTuple):
    """The Loader's arguments that decide which rows make which batch."""

    batch_size: int | None
    shuffle: bool | None
    """None where it was not given: a ChunkDataset has its own."""
    seed: int
    sampler: Any
    batch_sampler: Any


class BatchSource(ABC):
    batch_size: int | None
    rule: Rule
    sampler: Any = None
    functions: BatchFunctions = ()
    """What `Loader.map` has added."""
    prefetch = 0
    """How many tasks the engine asks for ahead of the consumer."""

    @abstractmethod
    def order_for(self, last_batch: str, num_replicas: int, rank: int) -> SamplerBase[Any, Any]:
        """One rank's epochs, with a cursor of their own."""

    @abstractmethod
    def fetcher(self) -> BatchFetcher:
        """What reads the dataset as it is now."""

    @abstractmethod
    def tasks(self, epoch: int, plan: Any) -> Generator[Task, None, None]:
        """A pass as work for a fetcher."""

    @abstractmethod
    def batches(self, epoch: int, plan: Any, fetcher: BatchFetcher) -> Generator[Tree, None, None]:
        """A pass, read in the caller."""

    @abstractmethod
    def tasks_and_spares(self, epoch: int, plan: Any) -> TasksAndSpares:
        """`tasks`, and what gives a task for each row of the whole epoch while those are read."""

    @abstractmethod
    def origin(
        self, epoch: int, plan: Any, number: int, position: int
    ) -> tuple[int | None, str | None]:
        """For a row of a task: its index in the dataset, and its file if a fetcher cannot tell."""

    def name_files(self, error: BaseException, plan: Any) -> None:  # noqa: B027
        """Add to the note on a task's error the files that a fetcher cannot tell."""

    def datasets(self) -> list[Any]:
        """The user's own datasets behind it."""
        return []

    def read_by_tasks(self) -> Any:
        """The user's code that runs as tasks are made, and not in a fetcher."""
        return None

    def identity(self, fetcher: BatchFetcher) -> Identity:
        """What a state must agree on, besides the order."""
        return {}


class IndexedSource(BatchSource):
    def __init__(self, dataset: Any, options: OrderOptions, rule: Rule) -> None:
        self._source, self._rows = parts_of(dataset)
        self._dataset, self._seed, self.rule = dataset, int(options.seed), rule
        options = options._replace(shuffle=bool(options.shuffle), seed=self._seed)
        self._batches = arrange.global_batches(self._rows.size, *options)  # type: ignore[arg-type]
        self.batch_size = self._batches.batch_size
        if options.batch_sampler is None:
            self.sampler = self._batches.source_sampler

    def order_for(self, last_batch: str, num_replicas: int, rank: int) -> SamplerBase[Any, Any]:
        return arrange.own_batches(self._batches, last_batch, num_replicas, rank)

    def fetcher(self) -> BatchFetcher:
        require_size(self._dataset, self._rows.size)
        return BatchFetcher(parts_of(self._dataset)[0], self.rule, self.functions)

    def tasks(self, epoch: int, plan: Steps) -> Generator[Task, None, None]:
        for block, indices, positions in self._blocks(epoch, plan):
            for some, places in zip(block.split(indices), block.split(positions), strict=True):
                yield Task(some, RngContext(self._seed, epoch, places))

    def batches(
        self, epoch: int, plan: Steps, fetcher: BatchFetcher
    ) -> Generator[Tree, None, None]:
        if fetcher.layout is None:
            for task in self.tasks(epoch, plan):
                yield fetcher(task)
        else:
            for block, indices, _ in self._blocks(epoch, plan):
                yield from fetcher.source.read_many(block.split(indices))

    def tasks_and_spares(self, epoch: int, plan: Steps) -> TasksAndSpares:
        def spares() -> Iterator[Task]:
            for position in range(plan.rows.total):
                positions = np.array([position])
                indices = self._batches.indices_at(epoch, plan.rows, positions)
                yield Task(self._rows.locate(indices), RngContext(self._seed, epoch, positions))

        return self.tasks(epoch, plan), spares

    def origin(self, epoch: int, plan: Steps, number: int, position: int) -> tuple[int, None]:
        return int(self._batches.indices_at(epoch, plan.rows, np.array([position]))[0]), None

    def datasets(self) -> list[Any]:
        return self._source.datasets()

    def identity(self, fetcher: BatchFetcher) -> Identity:
        steps = [*self._rows.identity(), *fetcher.source.split_identity()]
        split = f"{derive_key(', '.join(steps)):016x}" if steps else "none"
        seed = {"seed": self._seed} if fetcher.random else {}
        return {"size": self._rows.size, "split": split, **seed}

    def _blocks(self, epoch: int, plan: Steps) -> Iterator[tuple[Block, Ints, Ints]]:
        arrange.check_size(self._batches, self._rows.size)
        for block in plan.blocks():
            positions = plan.rows.locate(block.items)
            indices = self._batches.indices_at(epoch, plan.rows, positions)
            yield block, self._rows.locate(indices), positions


class ChunkSource(BatchSource):
    def __init__(self, dataset: ChunkDataset, options: OrderOptions, rule: Rule) -> None:
        conflicts = {
            "batch_size": options.batch_size not in (None, dataset.batch_size),
            "shuffle": options.shuffle not in (None, dataset.shuffle),
            "seed": not is_default(options.seed) and options.seed != dataset.seed,
            "sampler": options.sampler is not None,
            "batch_sampler": options.batch_sampler is not None,
        }
        for name, conflict in conflicts.items():
            if conflict:
                raise ValueError(
                    f"{name}={getattr(options, name)!r} conflicts with a ChunkDataset, which "
                    "decides its own batches and order; set them on the ChunkDataset"
                )
        self._dataset, self._order = dataset, dataset.batch_order
        self.batch_size, self.rule = dataset.batch_size, rule

    def order_for(self, last_batch: str, num_replicas: int, rank: int) -> ChunkSampler:
        return self._order.derive(last_batch, num_replicas, rank)

    def fetcher(self) -> BatchFetcher:
        return self._dataset.fetcher(self.rule, self.functions)

    def tasks(self, epoch: int, plan: Plan) -> Generator[Task, None, None]:
        return self._dataset.run_pass(self._order, epoch, plan, None, prefetch=self.prefetch)

    def batches(self, epoch: int, plan: Plan, fetcher: BatchFetcher) -> Generator[Tree, None, None]:
        return self._dataset.run_pass(self._order, epoch, plan, fetcher)

    def tasks_and_spares(self, epoch: int, plan: Plan) -> TasksAndSpares:
        # The reader never gets more calls at once than its preloaders would make.
        turn = threading.Semaphore(self._dataset.preloader_count)
        tasks = self._dataset.run_pass(self._order, epoch, plan, None, turn, self.prefetch)
        return tasks, partial(self._dataset.single_rows, epoch, plan, turn)

    def origin(self, epoch: int, plan: Plan, number: int, position: int) -> tuple[int | None, str]:
        origins = Origins(self._order.groups, plan.schedule)
        return origins.index_of(number, position), origins.where(number, position)

    def name_files(self, error: BaseException, plan: Plan) -> None:
        notes.name_files(error, Origins(self._order.groups, plan.schedule).where)


class StreamSource(BatchSource):
    batch_size: int

    def __init__(self, dataset: StreamDataset, options: OrderOptions, rule: Rule) -> None:
        self._order, self._pipeline = dataset.order, dataset.pipeline()
        self._stage = self._pipeline.stage
        for name in ("sampler", "batch_sampler"):
            if getattr(options, name) is not None:
                raise ValueError(
                    f"{name} needs rows that have indices, and a stream has none; store it with "
                    "unisample.write, and load that"
                )
        if options.shuffle and not any(stage.shuffles for stage in self._stage.walk()):
            raise ValueError(
                "shuffle=True needs rows that have indices; call stream.shuffle(window) with the "
                "number of rows that may be held in memory"
            )
        batch_size = self._pipeline.batch_size if options.batch_size is None else options.batch_size
        if batch_size is None:
            raise TypeError("batch_size must be given for a stream")
        self.batch_size = integer("batch_size", batch_size, 1)
        self.rule = self._pipeline.rule if rule is None else rule
        self._seed = int(self._pipeline.seed if is_default(options.seed) else options.seed)
        self._repeats_itself = False
        self._agreement: Agreement | None = None

    def order_for(self, last_batch: str, num_replicas: int, rank: int) -> StreamSampler:
        if num_replicas > 1 and self._agreement is None:
            self._agreement = Agreement(self._stage)
        dealing = self.batch_size, last_batch, num_replicas, rank
        return StreamSampler(self._stage, self._order, dealing)

    def fetcher(self) -> BatchFetcher:
        return BatchFetcher(self._pipeline.transforms, self.rule, self.functions)

    def tasks(
        self, epoch: int, plan: DealtPlan, skips: Skips = None
    ) -> Generator[Task, None, None]:
        # Not all ranks can compare their rows, but a random source also differs from itself.
        twice = plan.num_replicas > 1 and not self._repeats_itself
        compare = None
        if plan.num_replicas > 1 and self._agreement is not None:
            compare = partial(self._agreement.check, plan.num_replicas, plan.rank, epoch)
        rows = stretches(
            self._stage, epoch, self._seed, plan.start, skips, twice=twice, compare=compare
        )
        with closing(rows):
            for task in plan.deal(rows, self._seed, epoch, self.prefetch):
                self._repeats_itself |= twice
                yield task

    def batches(
        self, epoch: int, plan: DealtPlan, fetcher: BatchFetcher
    ) -> Generator[Tree, None, None]:
        with closing(self.tasks(epoch, plan)) as tasks:
            for task in tasks:
                yield fetcher(task)

    def tasks_and_spares(self, epoch: int, plan: DealtPlan) -> TasksAndSpares:
        def spares() -> Iterator[Task]:
            with closing(stretches(self._stage, epoch, self._seed, START, is_rows_fault)) as rows:
                yield from DealtPlan(START, 1, "short", 1, 0).deal(rows, self._seed, epoch, 0)

        return self.tasks(epoch, plan, is_rows_fault), spares

    def origin(self, epoch: int, plan: DealtPlan, number: int, position: int) -> tuple[int, None]:
        return position, None

    def datasets(self) -> list[Any]:
        return sources_of(self._stage)

    def read_by_tasks(self) -> Any:
        return self._stage

    def identity(self, fetcher: BatchFetcher) -> Identity:
        seeded = fetcher.random or any(stage.seeded for stage in self._stage.walk())
        return {"seed": self._seed} if seeded else {}
