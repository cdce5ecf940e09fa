"""Running a Loader's passes: tasks, then workers, then the backend's converter, then the cursor.

The adapters use a Loader through its `engine`.
"""

import copy
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import INT64_MAX, Ints, integer
from unisample.backends import BatchSpec, Converter, global_generators
from unisample.datasets.fetcher import BatchFetcher, Task
from unisample.generators import find_generators, generators_kept
from unisample.loading.batch_sources import BatchSource
from unisample.loading.dataset_epochs import EpochNotifier, with_set_epoch
from unisample.loading.skipped import SkipLog, Tally
from unisample.loading.skipping import Runner, SkippingPass, SkipRules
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
    skip_errors: int = 0


class PassIterator(chain[Any]):
    """What `iter(loader)` returns. Its length is the planned steps that are still ahead."""

    engine: "Engine"
    begun: list[Pass[Any]]
    close: Callable[[], object]

    def __len__(self) -> int:
        order = self.engine.order
        if self.begun:
            count, received = self.begun[0].plan.count, self.begun[0].covered
        else:
            count, received = order.plan(order.epoch_cursor.upcoming()).count, 0
        if count == INT64_MAX:
            raise TypeError(
                "the number of batches is not known for a stream, or without chunk_sizes()"
            )
        return int(count - received)

    def __bool__(self) -> bool:
        return True


class Engine:
    def __init__(
        self, source: BatchSource, options: EngineOptions, num_replicas: int, rank: int
    ) -> None:
        self.source, self.options, source.prefetch = source, options, options.prefetch
        self.order = source.order_for(options.last_batch, num_replicas, rank)
        """This rank's batches of indices, with the cursor."""
        self.num_replicas, self.rank = num_replicas, rank
        self.fetcher = source.fetcher()
        """That of the latest pass."""
        self.steps_are_counted = False
        """Set for a trainer that goes by `len`: `skip_errors` may then pass over no batch."""
        self._equip()

    def _equip(self) -> None:
        """Give it the parts that no copy shares."""
        self.meter, self.skips = Meter(), SkipLog()
        self._pool, self._notifier = WorkerPool(), EpochNotifier()

    def __copy__(self) -> "Engine":
        """Over the same source, with a place and workers of its own."""
        other = object.__new__(Engine)
        vars(other).update(vars(self), order=copy.copy(self.order))
        other._equip()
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
        if consumed is not None and (current := self.order.epoch_cursor.current()):
            consumed = current.covered_by(integer("consumed", consumed))
        point = self.order.point_reached(consumed)
        return state.encode(point, self.order.order_identity, self.source.identity(self.fetcher))

    def load_state_dict(self, state_dict: Mapping[str, Any], converter: Converter) -> None:
        fetcher = self.source.fetcher()
        point = self.order.decode_state(state_dict, self.source.identity(fetcher))
        self.checked(converter, point.onward())
        self.order.resume_at(point)
        self.order.adopt(state_dict)
        self.fetcher = fetcher
        self.skips.forget_epoch()

    def reshard(self, num_replicas: int, rank: int) -> None:
        """Take up the ranks of a trainer that would otherwise shard this Loader its own way."""
        if (num_replicas, rank) != (self.num_replicas, self.rank):
            order = self.source.order_for(self.options.last_batch, num_replicas, rank)
            order.follow(self.order)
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
            spec = BatchSpec(np.concatenate(sizes), self.rank, agreed, described)
            converter.check(spec)
            if self._skips_in(self.fetcher) and not self._pads:
                _check_shortened(converter, spec, self.options.skip_errors)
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
                raise self._empty(current.start.epoch, current.plan)
            count = None if count is None else count - current.received

    def peek(self, converter: Converter) -> Any:
        """The next pass's first step, with the draws that it will have."""
        start = self.order.epoch_cursor.upcoming()
        while True:
            plan, tally = self.order.plan(start), self.skips.tally(start)
            with closing(self._first_batch(plan, tally)) as batches:
                steps = tally.follow(converter.stream(batches), SkipLog(), moves_cursor=False)
                for step in self._with_info(steps, plan, tally):
                    return step
            if start.progress == START:
                raise self._empty(start.epoch, plan)
            start = Point(start.epoch + 1)

    def first_batch(self, start: Point, plan: Any) -> Generator[Tree, None, None]:
        """At most one NumPy batch, read in the caller. No generator or dataset is changed."""
        return self._first_batch(plan, self.skips.tally(start))

    def produce(
        self,
        start: Point,
        plan: Any,
        *,
        in_caller: bool = False,
    ) -> Generator[Tree, None, None]:
        """A pass's NumPy batches, with their masks if any. It moves no cursor.

        Skipped rows are listed as their batches are yielded, except for a look `in_caller`.
        """
        tally = self.skips.tally(start)
        with closing(self._produce(plan, tally, True, in_caller)) as batches:
            yield from (
                batches if in_caller else tally.follow(batches, self.skips, moves_cursor=False)
            )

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

    @property
    def _pads(self) -> bool:
        return self.options.last_batch == "pad"

    def _skips_in(self, fetcher: BatchFetcher) -> bool:
        return bool(self.options.skip_errors) and fetcher.source.layout is None

    def _deliver(self, current: Pass[Any], converter: Converter) -> Generator[Any, None, None]:
        """Only what gets past the converter counts as received."""
        plan, tally = current.plan, self.skips.tally(current.start)
        with closing(self._produce(plan, tally, self.steps_are_counted, False)) as batches:
            steps = converter.stream(batches)
            if self.options.skip_errors:
                steps, current.gaps = tally.follow(steps, self.skips, moves_cursor=True), tally.gaps
            steps = self._with_info(steps, plan, tally)
            yield from current.deliver(self.meter.measure(steps, plan, tally))

    def _first_batch(self, plan: Any, tally: Tally) -> Generator[Tree, None, None]:
        datasets = with_set_epoch(self.source.datasets())
        stored = find_generators((self.fetcher, datasets))
        in_caller = find_generators(self.source.read_by_tasks())

        def run(function: Callable[[Task], Any], tasks: Iterator[Task]) -> Iterator[Any]:
            reseeder = Reseeder(function, Task.seed, stored) if self._reseeds else None
            for task in tasks:
                if reseeder is not None:
                    reseeder.reseed_for(task)
                yield function(task)

        with ExitStack() as undo:
            undo.enter_context(
                generators_kept([*global_generators().values(), *stored, *in_caller])
            )
            undo.enter_context(self._notifier.during_peek(datasets, tally.start, self._chosen))
            batches = self._run_tasks(plan, tally, self.source.fetcher(), run, every_step=False)
            first = list(islice(undo.enter_context(closing(batches)), 1 if plan.count else 0))
        yield from first

    def _produce(
        self, plan: Any, tally: Tally, every_step: bool, in_caller: bool
    ) -> Generator[Tree, None, None]:
        start, config = tally.start, self.options.workers
        with ExitStack() as opened:
            if datasets := with_set_epoch(self.source.datasets()):
                opened.enter_context(self._notifier.during_pass(datasets, start, self._chosen))
            self.fetcher = fetcher = self.source.fetcher()
            if config is not None and plan.count and not in_caller:
                if self.options.prefers_threads and fetcher.releases_gil:
                    config = replace(config, kind="threads")
                run = partial(self._on_workers, config)
                yield from self._run_tasks(plan, tally, fetcher, run, every_step)
            elif self._skips_in(fetcher):
                yield from self._run_tasks(plan, tally, fetcher, _in_caller, every_step)
            else:
                with closing(self.source.batches(start.epoch, plan, fetcher)) as batches:
                    yield from self._with_masks(batches, plan)

    def _run_tasks(
        self, plan: Any, tally: Tally, fetcher: BatchFetcher, run: Runner, every_step: bool
    ) -> Generator[Tree, None, None]:
        try:
            if self._skips_in(fetcher):
                rules = self._skip_rules(every_step)
                yield from SkippingPass(self.source, plan, rules, tally, run).batches(fetcher)
            else:
                tasks = self.source.tasks(tally.start.epoch, plan)
                with closing(tasks), closing(run(fetcher, tasks)) as batches:
                    yield from self._with_masks(batches, plan)
        except Exception as error:
            self.source.name_files(error, plan)
            raise

    def _skip_rules(self, every_step: bool) -> SkipRules:
        reason = "the framework that reads this Loader counts on every step" if every_step else None
        if self.order.sharded:
            reason = "this rank would take fewer steps than the others"
        return SkipRules(self.options.skip_errors, self._pads, self.num_replicas, reason)

    def _on_workers(
        self, config: WorkerConfig, function: Callable[[Task], Any], tasks: Iterator[Task]
    ) -> Prefetcher:
        options = self.options
        group = self._pool.start(config, WorkerPayload(function, seed_of=Task.seed))
        return Prefetcher(self._pool, group, tasks, options.prefetch, timeout=options.timeout)

    def _with_masks(self, batches: Iterator[Tree], plan: Any) -> Iterator[Tree]:
        return zip(batches, plan.masks(), strict=False) if self._pads else batches

    def _with_info(self, steps: Iterator[Any], plan: Any, tally: Tally) -> Iterator[Any]:
        return self._informed(steps, plan, tally) if self.options.with_info else steps

    def _informed(self, steps: Iterator[Any], plan: Any, tally: Tally) -> Iterator[Any]:
        epoch, gaps = tally.start.epoch, 0
        total = self.order.plan(Point(epoch)).count
        batches = (batch for block in self.order.lists(epoch, plan) for batch in block)
        planned = enumerate(batches, max(total - plan.count, 0))
        for step in steps:
            number, indices = next(islice(planned, len(tally.gaps) - gaps, None))
            gaps = len(tally.gaps)
            if tally.positions is not None:
                indices = self.order.indices_at(epoch, plan.rows, tally.positions.copy())
            info = BatchInfo(indices, epoch, number, total)
            yield (*step, info) if self._pads else (step, info)

    def _empty(self, epoch: int, plan: Any) -> ValueError:
        cause = "no rows"
        if self.options.skip_errors and 0 < plan.count < INT64_MAX:
            cause = "only rows that fail, which skip_errors leaves out"
        elif self.options.last_batch == "drop":
            cause = "too few rows for one step, which last_batch='drop' leaves out"
        return ValueError(f"epoch {epoch} has no batch: it has {cause}")


def _in_caller(function: Callable[[Task], Any], tasks: Iterator[Task]) -> Iterator[Any]:
    return (function(task) for task in tasks)


def _check_shortened(converter: Converter, spec: BatchSpec, limit: int) -> None:
    """Refuse `skip_errors` now if the converter could not place a batch that lacks a row."""
    sizes = spec.sizes.copy()
    sizes[:, 0] = np.maximum(sizes[:, 0] - 1, 1)
    try:
        converter.check(spec._replace(sizes=np.concatenate([spec.sizes, sizes])))
    except ValueError as error:
        raise ValueError(
            f"skip_errors={limit} may shorten any batch, which this device cannot take; pass "
            "last_batch='pad', which masks a bad row and keeps the shape"
        ) from error
