"""Running a Loader's passes: tasks, then workers, then the backend's converter, then the cursor.

The adapters use a Loader through its `engine`.
"""

import copy
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import INT64_MAX, Ints
from unisample.backends import BatchSpec, Converter, global_generators
from unisample.datasets.fetcher import BatchFetcher, Task
from unisample.generators import find_generators, generators_kept
from unisample.loading.batch_sources import BatchSource
from unisample.loading.dataset_epochs import EpochNotifier, with_set_epoch
from unisample.loading.stats import Meter
from unisample.samplers.checkpoint import state
from unisample.samplers.checkpoint.cursor import Pass
from unisample.samplers.checkpoint.progress import START, Point
from unisample.trees import Tree
from unisample.workers.base import WorkerPayload
from unisample.workers.pool import WorkerConfig, WorkerPool
from unisample.workers.prefetch import Prefetcher
from unisample.workers.reseeding import Reseeder


class BatchInfo(NamedTuple):
    """What a step yields last under `with_info=True`."""

    indices: Ints
    """The batch's rows in the Loader's dataset."""
    epoch: int
    step: int
    """The step's number in the epoch, from 0, also after a resume."""
    steps: int
    """The epoch's steps in all: `len(loader)`."""


class EngineOptions(NamedTuple):
    last_batch: str
    with_info: bool
    workers: WorkerConfig | None
    prefetch: int
    timeout: float | None
    prefers_threads: bool
    """Whether threads stand in for the workers' kind in passes that release the GIL."""


class PassIterator(chain[Any]):
    """What `iter(loader)` returns. Its length is the steps that it has still to give."""

    engine: "Engine"
    begun: list[Pass[Any]]
    close: Callable[[], object]

    def __len__(self) -> int:
        order = self.engine.order
        if self.begun:
            count, received = self.begun[0].plan.count, self.begun[0].received
        else:
            count, received = order.plan(order.epoch_cursor.upcoming()).count, 0
        if count == INT64_MAX:
            raise TypeError("the number of batches is not known without the reader's chunk_sizes()")
        return int(count - received)

    def __bool__(self) -> bool:
        return True


class Engine:
    def __init__(
        self, source: BatchSource, options: EngineOptions, num_replicas: int, rank: int
    ) -> None:
        self.source, self.options = source, options
        self.order = source.order_for(options.last_batch, num_replicas, rank)
        """This rank's batches of indices, with the cursor."""
        self.num_replicas, self.rank = num_replicas, rank
        self.fetcher = source.fetcher()
        """That of the latest pass."""
        self.meter, self._pool, self._notifier = Meter(), WorkerPool(), EpochNotifier()

    def __copy__(self) -> "Engine":
        """Over the same source, with a place and workers of its own."""
        other = object.__new__(Engine)
        vars(other).update(vars(self), order=copy.copy(self.order))
        other.meter, other._pool, other._notifier = Meter(), WorkerPool(), EpochNotifier()
        return other

    def mapped(self, function: Callable[[Tree], Tree]) -> "Engine":
        """A copy whose batches also pass through `function`."""
        other = copy.copy(self)
        other.source = copy.copy(self.source)
        other.source.functions += (function,)
        other.fetcher = other.source.fetcher()
        return other

    # State

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        point = self.order.point_reached(consumed)
        return state.encode(point, self.order.order_identity, self.source.identity(self.fetcher))

    def load_state_dict(self, state_dict: Mapping[str, Any], converter: Converter) -> None:
        fetcher = self.source.fetcher()
        point = self.order.decode_state(state_dict, self.source.identity(fetcher))
        self.checked(converter, point.onward())
        self.order.resume_at(point)
        self.fetcher = fetcher

    def reshard(self, num_replicas: int, rank: int) -> None:
        """Take up the ranks of a trainer that would otherwise shard this Loader its own way."""
        if (num_replicas, rank) != (self.num_replicas, self.rank):
            order = self.source.order_for(self.options.last_batch, num_replicas, rank)
            order.epoch_cursor.follow(self.order.epoch_cursor)
            self.order, self.num_replicas, self.rank = order, num_replicas, rank

    def checked(self, converter: Converter, start: Point | None = None) -> Converter:
        """The converter, once it has agreed to the next pass and to a whole epoch."""
        if converter.checks:
            order, layout = self.order, self.fetcher.layout
            start = order.epoch_cursor.upcoming() if start is None else start
            sizes = [order.plan(point).tail_sizes() for point in (start, Point(start.epoch))]
            batching = self.source.batch_size, self.options.last_batch
            agreed = repr(
                (order.order_identity, self.source.identity(self.fetcher), start, batching)
            )
            described = repr(layout) if layout else None
            converter.check(BatchSpec(np.concatenate(sizes), self.rank, agreed, described))
        return converter

    # Passes

    def run_pass(self, converter: Converter) -> "PassIterator":
        begun: list[Pass[Any]] = []

        def steps() -> Generator[Any, None, None]:
            begun.append(self.order.begin_pass())
            yield from self._deliver(begun[0], converter)

        iterator = PassIterator(generator := steps())
        iterator.engine, iterator.begun, iterator.close = self, begun, generator.close
        return iterator

    def run_steps(self, converter: Converter, count: int | None) -> Iterator[Any]:
        """`count` steps from the saved position on, across epochs."""
        while count is None or count > 0:
            current = self.order.epoch_cursor.begin_steps(self.order.plan)
            with closing(self._deliver(current, converter)) as steps:
                yield from islice(steps, count)
            if not current.received and current.start.progress == START:
                raise self._empty(current.start.epoch)
            count = None if count is None else count - current.received

    def peek(self, converter: Converter) -> Any:
        """The next pass's first step, with the draws that it will have."""
        start = self.order.epoch_cursor.upcoming()
        plan = self.order.plan(start)
        if not plan.count and start.progress != START:
            start = Point(start.epoch + 1)
            plan = self.order.plan(start)
        with closing(self.first_batch(start, plan)) as batches:
            for step in self._with_info(converter.stream(batches), start.epoch, plan):
                return step
        raise self._empty(start.epoch)

    def first_batch(self, start: Point, plan: Any) -> Generator[Tree, None, None]:
        """At most one NumPy batch, read in the caller. No generator or dataset is changed."""
        datasets = with_set_epoch(self.source.datasets())
        stored = find_generators((self.fetcher, datasets))
        with ExitStack() as undo:
            undo.enter_context(generators_kept([*global_generators().values(), *stored]))
            undo.enter_context(self._notifier.during_peek(datasets, start, self._chosen))
            fetcher = self.source.fetcher()
            batches = []
            for task in islice(
                undo.enter_context(closing(self.source.tasks(start.epoch, plan))), 1
            ):
                if self._reseeds:
                    Reseeder(fetcher, Task.seed, stored).reseed_for(task)
                batches.append(fetcher(task))
        yield from self._with_masks(iter(batches), plan)

    def produce(
        self, start: Point, plan: Any, *, in_caller: bool = False
    ) -> Generator[Tree, None, None]:
        """A pass's NumPy batches, with their masks if any. It moves no cursor."""
        with ExitStack() as opened:
            if datasets := with_set_epoch(self.source.datasets()):
                opened.enter_context(self._notifier.during_pass(datasets, start, self._chosen))
            self.fetcher = fetcher = self.source.fetcher()
            batches: Any
            if in_caller or self.options.workers is None or not plan.count:
                batches = self.source.batches(start.epoch, plan, fetcher)
            else:
                tasks = opened.enter_context(closing(self.source.tasks(start.epoch, plan)))
                batches = self._on_workers(self.options.workers, fetcher, tasks)
            yield from self._with_masks(opened.enter_context(closing(batches)), plan)

    def close(self) -> None:
        self._pool.close()

    @property
    def _chosen(self) -> bool:
        return self.order.epoch_cursor.steered

    @property
    def _reseeds(self) -> bool:
        workers = self.options.workers
        if workers is None or workers.executor is None:
            return workers is not None and workers.kind != "threads"
        return not isinstance(workers.executor, ThreadPoolExecutor)

    def _on_workers(
        self, config: WorkerConfig, fetcher: BatchFetcher, tasks: Iterator[Task]
    ) -> Prefetcher:
        options = self.options
        if options.prefers_threads and fetcher.releases_gil:
            config = replace(config, kind="threads")
        group = self._pool.start(config, WorkerPayload(fetcher, seed_of=Task.seed))
        return Prefetcher(self._pool, group, tasks, options.prefetch, timeout=options.timeout)

    def _deliver(self, current: Pass[Any], converter: Converter) -> Generator[Any, None, None]:
        """Only what gets past the converter counts as received."""
        with closing(self.produce(current.start, current.plan)) as batches:
            steps = self._with_info(converter.stream(batches), current.start.epoch, current.plan)
            yield from current.deliver(self.meter.measure(steps, current.plan))

    def _with_masks(self, batches: Iterator[Tree], plan: Any) -> Iterator[Tree]:
        if self.options.last_batch == "pad":
            return zip(batches, plan.masks(), strict=False)
        return batches

    def _with_info(self, steps: Iterator[Any], epoch: int, plan: Any) -> Iterator[Any]:
        return self._informed(steps, epoch, plan) if self.options.with_info else steps

    def _informed(self, steps: Iterator[Any], epoch: int, plan: Any) -> Iterator[Any]:
        total = self.order.plan(Point(epoch)).count
        batches = (batch for block in self.order.lists(epoch, plan) for batch in block)
        first = max(total - plan.count, 0)
        for number, (step, indices) in enumerate(zip(steps, batches, strict=False), first):
            info = BatchInfo(indices, epoch, number, total)
            yield (*step, info) if self.options.last_batch == "pad" else (step, info)

    def _empty(self, epoch: int) -> ValueError:
        dropped = self.options.last_batch == "drop"
        cause = "too few rows for one step, which last_batch='drop' leaves out"
        return ValueError(f"epoch {epoch} has no batch: it has {cause if dropped else 'no rows'}")
