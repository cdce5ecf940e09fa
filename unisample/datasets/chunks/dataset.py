"""`ChunkDataset`."""

import copy
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, MutableMapping
from contextlib import closing
from typing import Any

import numpy as np

from unisample.arguments import Ints, flag, integer, seed_of, show
from unisample.datasets.chunks.cutting import Cut, cut
from unisample.datasets.chunks.groups import ChunkReader, Groups, Recipe, SamplerOf
from unisample.datasets.chunks.origins import GROUP_BITS, Origins
from unisample.datasets.chunks.parts import Part, parts_of_reader
from unisample.datasets.chunks.plan import ChunkPlan, runs_from
from unisample.datasets.chunks.preload import ANY_TIME, Preloader, Turn, load, preload
from unisample.datasets.chunks.sampler import ChunkSampler, Plan
from unisample.datasets.chunks.unsized import DealtChunks, stretches
from unisample.datasets.collate.batchifiers import Rule, batchify, check_rule
from unisample.datasets.describing import count_of, position_of
from unisample.datasets.fetcher import BatchFetcher, BatchFunctions, Task
from unisample.datasets.formats.base import FileReader
from unisample.datasets.sources import notes
from unisample.datasets.sources.base import RngContext, Source
from unisample.datasets.streams.chunked import Chunked
from unisample.datasets.streams.dataset import Pipeline, Streamable
from unisample.datasets.transforms import Carried, Transformable
from unisample.samplers.base import Sampler
from unisample.samplers.checkpoint.cursor import Pass
from unisample.samplers.checkpoint.progress import START, Point
from unisample.trees import Tree

_Steps = Generator[Any, None, None]


class ChunkDataset(Streamable, Transformable["ChunkDataset"]):
    """Batches from data that is read a chunk at a time, and shuffled by chunk and then by row.

    Iterate it, step it with `reset` and `get_batch`, or hand it to a `Loader`. `filter`, `+`
    and the other methods that change the number of rows give a `StreamDataset`.

    Args:
        reader: Has `chunk_count()` and `read_chunk(i)`, which returns columns or a list of rows.
            `reset()` and `chunk_sizes()` are optional.
        batch_size: Rows per batch. Batches span chunks.
        shuffle: Whether chunks, and the rows of each group, come in random order.
        seed: Decides both shuffles and the draws of `random_map`.
        preloader_count: How many threads read ahead. The order does not depend on it.
        cross_chunk_shuffle_count: How many chunks make a group, whose rows are shuffled together.
            By default up to 32 that fit in 128 MiB, and one with no `shuffle` or with an
            `example_sampler`.
        cache_size: Preloading pauses while this many rows wait; by default 2048, or one batch.
        chunk_sampler: A function from the number of chunks to a sampler, in place of `shuffle`.
        example_sampler: A function from a group's size to a sampler, in place of `shuffle`.
        preprocessing_policy: Gets each group before its rows are ordered, and returns a new
            one or edits it in place.
        policy_keeps_rows: Declares that the policy keeps each group's number of rows.
        batchify: How rows are joined, as for a `Loader`.

    >>> class Reader:
    ...     def chunk_count(self):
    ...         return 3
    ...     def read_chunk(self, index):
    ...         return [index * 10, index * 10 + 1]
    >>> [batch.tolist() for batch in ChunkDataset(Reader(), 4, shuffle=False)]
    [[0, 1, 10, 11], [20, 21]]
    """

    def __init__(
        self,
        reader: ChunkReader,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        preloader_count: int = 1,
        cross_chunk_shuffle_count: int | None = None,
        cache_size: int | None = None,
        chunk_sampler: SamplerOf | None = None,
        example_sampler: SamplerOf | None = None,
        preprocessing_policy: Callable[[Any], Any] | None = None,
        policy_keeps_rows: bool = False,
        batchify: Rule = None,
    ) -> None:
        if not (hasattr(reader, "chunk_count") and hasattr(reader, "read_chunk")):
            raise TypeError(
                f"reader must have chunk_count() and read_chunk(i), got {show(reader)}; for files "
                "use ParquetReader, ArrowReader, NumpyReader or TarDataset"
            )
        self.reader = reader
        self.preloader_count = integer("preloader_count", preloader_count, 1, 1024)
        self.batch_size = integer("batch_size", batch_size, 1)
        self.cache_size = max(2048, self.batch_size)
        if cache_size is not None:
            self.cache_size = integer("cache_size", cache_size, self.batch_size)
        self.shuffle, self.seed = flag("shuffle", shuffle), seed_of(seed)
        per_group = None if self.shuffle and example_sampler is None else 1
        if cross_chunk_shuffle_count is not None:
            per_group = integer("cross_chunk_shuffle_count", cross_chunk_shuffle_count, 1)
        recipe = Recipe(
            self.shuffle,
            self.seed,
            per_group,
            _function("chunk_sampler", chunk_sampler, "from a size to a sampler"),
            _function("example_sampler", example_sampler, "from a size to a sampler"),
            _function("preprocessing_policy", preprocessing_policy, "of a group"),
            flag("policy_keeps_rows", policy_keeps_rows),
        )
        check_rule(batchify)
        self._rule = batchify
        self._source: Source = Carried()
        self.batch_order = ChunkSampler(Groups(reader, recipe), self.batch_size)
        self._running: tuple[Pass[Plan], _Steps] | None = None

    def reset(self) -> None:
        """Drop any unfinished pass, reset the reader, and start to preload the next pass."""
        self._stop()
        groups = self.batch_order.groups
        if not groups.restart():
            start = self.batch_order.epoch_cursor.upcoming()
            if start.progress != START:
                raise ValueError("the reader's chunks have changed since the state was saved")
            self.batch_order = ChunkSampler(Groups(self.reader, groups.recipe), self.batch_size)
            self.batch_order.set_epoch(start.epoch)
        current = self.batch_order.begin_pass()
        assert isinstance(current.plan, ChunkPlan)
        pieces = self._preload(self.batch_order.groups, current.start.epoch, current.plan)
        steps = _steps(pieces, current.plan, self._transformed)
        next(steps)
        self._running = current, steps

    def get_batch(self, batch_size: int | None = None) -> Tree | None:
        """The next batch, or None at the end. After an error it goes on with the next group."""
        if self._running is None:
            raise ValueError(
                "get_batch needs a pass: call reset() first, also after load() or Ctrl-C"
            )
        if batch_size is not None and integer("batch_size", batch_size) != self.batch_size:
            raise ValueError(
                f"batch_size must be the dataset's, {self.batch_size}, got {batch_size}"
            )
        current, steps = self._running
        try:
            step = next(steps, None)
        except BaseException:  # Ctrl-C has ended the generator; let reset() go on from here
            self._running = None
            self.batch_order.epoch_cursor.load(self.batch_order.epoch_cursor.point())
            raise
        if step is None:
            current.ended = True
            return None
        current.yielded += 1
        return self._finish(current.start.epoch, current.plan, step, self.fetcher())

    def size(self) -> int | None:
        """The number of rows in this epoch, or None if the chunks' sizes do not tell."""
        stream = self.batch_order
        return stream.plan(Point(stream.epoch)).count_rows() if stream.groups.sized else None

    def chunk_sampler(self) -> Sampler:
        """The sampler that picks chunks. Its `set_epoch` is this dataset's."""
        return self.batch_order.groups.sampler

    def random_split(self, ratios: Iterable[Any], *, seed: int = 0) -> "list[ChunkDataset]":
        """Disjoint parts in the given ratios. Each reads every chunk, and keeps its own rows.

        The parts' sizes are exact if the reader has `chunk_sizes()`, and else near.
        """
        groups, parts = self.batch_order.groups, []
        for reader in parts_of_reader(self.reader, groups.sizes, ratios, seed_of(seed)):
            part = copy.copy(self)
            part.reader = reader
            part.batch_order = ChunkSampler(Groups(reader, groups.recipe), self.batch_size)
            parts.append(part)
        return parts

    def pipeline(self) -> Pipeline:
        stage = Chunked(self.batch_order.groups, self._preloading)
        return Pipeline(stage, self._source, self.batch_size, self._rule, self.seed, self.epoch)

    @property
    def cross_chunk_shuffle_count(self) -> int:
        """The chunks per group. To find the default, a chunk may be read."""
        return self.batch_order.per_group

    @property
    def epoch(self) -> int:
        return self.batch_order.epoch

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. Without it, each pass is the one after the last."""
        self.batch_order.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """What the consumer has received, whatever has been preloaded."""
        return self.batch_order.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from a saved state with the next pass. A refused state changes nothing."""
        self.batch_order.load_state_dict(state_dict)
        self._stop()

    def save(self, archive: MutableMapping[str, Any] | None = None) -> MutableMapping[str, Any]:
        """Write `state_dict()` into `archive` or a new dict, and return it."""
        archive = {} if archive is None else archive
        archive.update(self.state_dict())
        return archive

    def load(self, archive: Mapping[str, Any]) -> None:
        """`load_state_dict`, under libtorch's name. Call `reset` next."""
        self.load_state_dict(archive)

    def __len__(self) -> int:
        """The number of batches in this epoch."""
        return len(self.batch_order)

    def __repr__(self) -> str:
        changed = self._transformed or bool(self.batch_order.groups.recipe.policy)
        reader = (
            repr(self.reader)
            if isinstance(self.reader, FileReader | Part)
            else type(self.reader).__name__
        )
        return (
            f"<ChunkDataset of {count_of(self.size(), 'row')} in batches of {self.batch_size}, "
            f"{position_of(self.batch_order)}, {'transformed ' * changed}from "
            f"{reader}>"
        )

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Tree]:
        current = self.batch_order.begin_pass()
        steps = self.run_pass(self.batch_order, current.start.epoch, current.plan, self.fetcher())
        with closing(steps):
            yield from current.deliver(steps)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_running": None, "batch_order": copy.copy(self.batch_order)}

    @property
    def _preloading(self) -> tuple[int, int]:
        return self.preloader_count, self.cache_size

    @property
    def _transformed(self) -> bool:
        return type(self._source) is not Carried

    def _transform(self, build: Callable[[Source], Source]) -> "ChunkDataset":
        other = copy.copy(self)
        other._source, other.batch_order = build(self._source), self.batch_order.derive()
        return other

    def _stop(self) -> None:
        if self._running is not None:
            self._running[0].closed = True
            self._running[1].close()
            self._running = None

    # For the Loader

    def fetcher(self, rule: Rule = None, functions: BatchFunctions = ()) -> BatchFetcher:
        """What runs the transforms, and joins rows by `rule` or else by the dataset's own."""
        return BatchFetcher(self._source, self._rule if rule is None else rule, functions)

    def run_pass(
        self,
        order: ChunkSampler,
        epoch: int,
        plan: Plan,
        fetcher: BatchFetcher | None,
        turn: Turn = ANY_TIME,
        prefetch: int = 0,
    ) -> _Steps:
        """A pass that stops at the first error: its batches, or with no `fetcher` its tasks."""
        order.groups.require_unchanged()
        with closing(self._preload(order.groups, epoch, plan, turn)) as pieces:
            if isinstance(plan, DealtChunks):
                for task in plan.deal(stretches(pieces), order.groups.draw_seed, epoch, prefetch):
                    yield self._fetch(task, plan, fetcher)
            else:
                traced = fetcher is None or bool(fetcher.functions) or self._transformed
                for step in cut(pieces, plan, traced):
                    yield self._finish(epoch, plan, step, fetcher)

    def single_rows(self, epoch: int, plan: Plan, turn: Turn) -> Iterator[Task]:
        """A task for each row of the whole epoch, whatever part of it the plan covers."""
        groups = self.batch_order.groups
        for run in runs_from(plan.schedule, START):
            piece = load(groups, epoch, plan.schedule, 1, turn, run)
            for place, row in enumerate(piece.order[:, None]):
                step: Cut = piece.gather(row), [(run.group, row, range(place, place + 1))], False
                yield self._finish(epoch, plan, step, None)

    def _preload(self, groups: Groups, epoch: int, plan: Plan, turn: Turn = ANY_TIME) -> Preloader:
        schedule, runs = plan.schedule, plan.runs()
        len(schedule)  # a first chunk that cannot be measured fails here, in the caller
        return preload(groups, epoch, schedule, runs, self.batch_size, self._preloading, turn)

    def _finish(
        self, epoch: int, plan: Plan, step: Cut | BaseException, fetcher: BatchFetcher | None
    ) -> Any:
        if isinstance(step, BaseException):
            raise step
        records, spans, stacked = step
        if fetcher is not None and not spans:
            return records if stacked and fetcher.rule is None else batchify(records, fetcher.rule)
        numbers = np.concatenate([rows for _, rows, _ in spans])
        positions = np.concatenate(
            [_array(places) + (group << GROUP_BITS) for group, _, places in spans]
        )
        context = RngContext(self.batch_order.groups.draw_seed, epoch, positions, records)
        return self._fetch(Task(numbers, context), plan, fetcher)

    def _fetch(self, task: Task, plan: Plan, fetcher: BatchFetcher | None) -> Any:
        try:
            return task if fetcher is None else fetcher(task)
        except Exception as error:
            notes.name_files(error, Origins(self.batch_order.groups, plan.schedule).where)
            raise


def _steps(pieces: Preloader, plan: ChunkPlan, traced: bool) -> _Steps:
    """None, and then each batch or error. Closing it ends the threads."""
    with closing(pieces):
        yield None
        yield from cut(pieces, plan, traced)


def _array(places: range | Ints) -> Ints:
    return np.arange(places.start, places.stop) if isinstance(places, range) else places


def _function(name: str, value: Any, what: str) -> Any:
    if value is not None and not callable(value):
        raise TypeError(f"{name} must be a function {what}, got {show(value)}")
    return value
