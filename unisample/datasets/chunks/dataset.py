"""`ChunkDataset`."""

import copy
from collections.abc import Callable, Generator, Iterator, Mapping, MutableMapping
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from typing import Any

import numpy as np

from unisample.arguments import Ints, flag, integer, seed_of, show
from unisample.datasets.chunks.cutting import Cut, Piece, cut
from unisample.datasets.chunks.groups import ChunkReader, Groups, Recipe, SamplerOf
from unisample.datasets.chunks.origins import GROUP_BITS, Origins
from unisample.datasets.chunks.plan import ChunkPlan, Run
from unisample.datasets.chunks.preload import Preloader
from unisample.datasets.chunks.sampler import ChunkSampler
from unisample.datasets.collate.batchifiers import Rule, batchify, check_rule
from unisample.datasets.collate.records import Collect, copy_rows
from unisample.datasets.describing import count_of, position_of
from unisample.datasets.fetcher import BatchFetcher, BatchFunctions, Task
from unisample.datasets.formats.base import FileReader
from unisample.datasets.sources import notes
from unisample.datasets.sources.base import RngContext, Source
from unisample.datasets.sources.gather import gatherer
from unisample.datasets.transforms import Transformable
from unisample.samplers.base import Sampler
from unisample.samplers.checkpoint.cursor import Pass
from unisample.samplers.checkpoint.progress import START, Point
from unisample.trees import Tree, columns

_Steps = Generator[Any, None, None]
_Turn = AbstractContextManager[Any]
"""Held while the reader is asked for a group."""
_ANY_TIME: _Turn = nullcontext()


class ChunkDataset(Transformable["ChunkDataset"]):
    """Batches from data that is read a chunk at a time, and shuffled by chunk and then by row.

    Iterate it, step it with `reset` and `get_batch`, or hand it to a `Loader`.

    Args:
        reader: Has `chunk_count()` and `read_chunk(i)`, which returns columns or a list of rows.
            `reset()` and `chunk_sizes()` are optional.
        batch_size: Rows per batch. Batches span chunks.
        shuffle: Whether chunks, and the rows of each group, come in random order.
        seed: Decides both shuffles and the draws of `random_map`.
        preloader_count: How many threads read ahead. The order does not depend on it.
        cross_chunk_shuffle_count: How many chunks make a group, whose rows are shuffled together.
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
        cross_chunk_shuffle_count: int = 1,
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
        self.cross_chunk_shuffle_count = integer(
            "cross_chunk_shuffle_count", cross_chunk_shuffle_count, 1
        )
        self.shuffle, self.seed = flag("shuffle", shuffle), seed_of(seed)
        recipe = Recipe(
            self.shuffle,
            self.seed,
            self.cross_chunk_shuffle_count,
            _function("chunk_sampler", chunk_sampler, "from a size to a sampler"),
            _function("example_sampler", example_sampler, "from a size to a sampler"),
            _function("preprocessing_policy", preprocessing_policy, "of a group"),
            flag("policy_keeps_rows", policy_keeps_rows),
        )
        check_rule(batchify)
        self._rule = batchify
        self._source: Source = _Carried()
        self.batch_order = ChunkSampler(Groups(reader, recipe), self.batch_size)
        self._running: tuple[Pass[ChunkPlan], _Steps] | None = None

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
        traced = type(self._source) is not _Carried
        steps = _steps(
            self.batch_order.groups, current.start.epoch, current.plan, self._preloading, traced
        )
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
        changed = type(self._source) is not _Carried or bool(self.batch_order.groups.recipe.policy)
        reader = (
            repr(self.reader) if isinstance(self.reader, FileReader) else type(self.reader).__name__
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
        plan: ChunkPlan,
        fetcher: BatchFetcher | None,
        turn: _Turn = _ANY_TIME,
    ) -> _Steps:
        """A pass that stops at the first error: its batches, or with no `fetcher` its tasks."""
        if not order.groups.restart():
            raise ValueError("the reader's chunks have changed; make a new ChunkDataset")
        traced = fetcher is None or bool(fetcher.functions) or type(self._source) is not _Carried
        with closing(_steps(order.groups, epoch, plan, self._preloading, traced, turn)) as steps:
            next(steps)
            for step in steps:
                yield self._finish(epoch, plan, step, fetcher)

    def single_rows(self, epoch: int, plan: ChunkPlan, turn: _Turn) -> Iterator[Task]:
        """A task for each row of the whole epoch, whatever part of it the plan covers."""
        for group in range(len(plan.schedule)):
            piece = _load(self.batch_order.groups, epoch, plan, turn, Run(group, slice(None), 0))
            for place, row in enumerate(piece.order[:, None]):
                step: Cut = piece.gather(row), [(group, row, range(place, place + 1))], False
                yield self._finish(epoch, plan, step, None)

    def _finish(
        self, epoch: int, plan: ChunkPlan, step: Cut | BaseException, fetcher: BatchFetcher | None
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
        task = Task(numbers, context)
        try:
            return task if fetcher is None else fetcher(task)
        except Exception as error:
            notes.name_files(error, Origins(self.batch_order.groups, plan.schedule).where)
            raise


class _Carried(Source):
    """The start of the chain of transforms: a task carries its records."""

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        assert context is not None
        return context.records


def _steps(
    groups: Groups,
    epoch: int,
    plan: ChunkPlan,
    preloading: tuple[int, int],
    traced: bool,
    turn: _Turn = _ANY_TIME,
) -> _Steps:
    """None once preloading has begun, then each batch or error. Closing it ends the threads."""
    load = partial(_load, groups, epoch, plan, turn)
    with closing(Preloader(plan.runs(), load, *preloading)) as pieces:
        yield None
        yield from cut(pieces, plan, traced)


def _load(groups: Groups, epoch: int, plan: ChunkPlan, turn: _Turn, run: Run) -> Piece:
    with turn:
        arrays, order = groups.load(epoch, run.group, plan.schedule[run.group])
    places = range(len(order))[run.part] if isinstance(run.part, slice) else run.part
    stacked = all(array.dtype.kind != "O" for _, array in columns(arrays))
    return Piece(gatherer(arrays, plan.batch_size), stacked, order[run.part], places)


def _array(places: range | Ints) -> Ints:
    return np.arange(places.start, places.stop) if isinstance(places, range) else places


def _function(name: str, value: Any, what: str) -> Any:
    if value is not None and not callable(value):
        raise TypeError(f"{name} must be a function {what}, got {show(value)}")
    return value
