"""The first step of a pipeline, and dividing a pipeline into parts."""

import copy
from collections.abc import Iterator, Sized
from dataclasses import replace
from functools import partial
from itertools import islice, repeat
from typing import Any

import numpy as np

from unisample.arguments import Ints, index_array
from unisample.dialects.mindspore.batching import BatchInfo, batched, stack, through
from unisample.dialects.mindspore.ordering import in_blocks
from unisample.dialects.mindspore.own_samplers import Sampler, as_indices
from unisample.dialects.mindspore.reading import Gather, Slices, Stored, read_rows, stream_rows
from unisample.dialects.mindspore.rows import ColumnPlacement, Row
from unisample.dialects.mindspore.samplers import BuiltinSampler, SequentialSampler
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.splitting import VARIES, Division, Part, PartSampler, pool_of
from unisample.dialects.mindspore.stages import Items, Node, Stage
from unisample.dialects.replay import checksum
from unisample.workers.pool import WorkerConfig


class Streamed(Node):
    """A source that can only be iterated."""

    def __init__(self, source: Any, names: list[str], limit: int | None) -> None:
        super().__init__()
        self._source, self.names, self._limit = source, names, limit

    def size(self) -> int | None:
        if not isinstance(self._source, Sized):
            return None
        return len(range(len(self._source))[: self._limit])

    def open(self, run: Run) -> Stage:
        number = run.journal.opened(self)
        run.journal.turns.watch(self._source)

        def feed() -> Iterator[Items]:
            run.pass_begins()
            run.turn_begins()
            rows = stream_rows(self._source, self.names, self._limit)
            if run.frozen is not None:
                rows = _unmoved(rows, run.frozen.setdefault(id(self), []))
            for block in in_blocks(rows):
                run.gave(number, block)
                yield block
                run.turn_begins()

        return Stage(feed)


class Indexed(Node):
    """A source that is read by index, in its sampler's order."""

    def __init__(
        self, source: Any, names: list[str], sampler: BuiltinSampler, parallel: WorkerConfig | None
    ) -> None:
        super().__init__()
        self.source, self.names, self.sampler, self._parallel = source, names, sampler, parallel

    def size(self) -> int:
        return self.sampler._chain_length(len(self.source))

    def shuffled(self) -> bool:
        return self.sampler.is_shuffled()

    def sharded(self) -> bool:
        return self.sampler.is_sharded()

    def open(self, run: Run) -> Stage:
        orders = self._orders(run) if run.frozen is None else repeat(self._frozen(run.frozen, run))
        return self._stage(recorded(orders, run.journal.opened(self), run), run)

    def _frozen(self, frozen: dict[int, Any], run: Run) -> Any:
        if id(self) not in frozen:
            first, second = islice(self._orders(replace(run, probe=True)), 2)
            frozen[id(self)] = _without_repeats(first)
            if not np.array_equal(_flat(first), _flat(second)):
                frozen[VARIES] = True
        return frozen[id(self)]

    def unsampled(self) -> Node:
        if type(self) is not Indexed:
            return self
        if self.sampler.child_sampler is None and self.size() != len(self.source):
            raise ValueError(
                f"a source under a sharded concat must give all its {len(self.source)} rows, got "
                f"one that gives {self.size()}; limit it with take"
            )
        plain = copy.copy(self)
        plain.sampler = self.sampler.child_sampler or SequentialSampler()
        return plain

    def part(self, division: Division, number: int) -> "Indexed":
        part = copy.copy(self)
        # `use_sampler` replaces the top sampler, which must not be the one that makes the part.
        part.sampler = SequentialSampler()
        part.sampler.add_child(PartSampler(self.sampler, division, number))
        return part

    def _orders(self, run: Run) -> Iterator[Any]:
        orders = self.sampler._chain_orders(size := len(self.source), run)
        if isinstance(self.source, Stored):  # no code of the user's says what other indices mean
            return (index_array("the sampler's indices", order, size) for order in orders)
        return orders

    def _stage(self, orders: Iterator[Any], run: Run) -> Stage:
        def feed() -> Iterator[Items]:
            return iter([next(orders)])

        if isinstance(self.source, Stored):
            return Stage(feed, (self.source.reader(),), True, self._parallel)
        if isinstance(self.source, Slices) and self.source.arrays is not None:
            return Stage(feed, (Gather(self.source.arrays),))
        return Stage(feed, (partial(read_rows, self.source, self.names),), False, self._parallel)


class Grouped(Indexed):
    """A source under `batch_sampler=`."""

    batch_size = -1

    def __init__(
        self,
        source: Any,
        names: list[str],
        sampler: Sampler,
        parallel: WorkerConfig | None,
        collate_fn: Any,
    ) -> None:
        super().__init__(source, names, sampler, parallel)
        self._batches, self._collate_fn = sampler, collate_fn

    def _orders(self, run: Run) -> Iterator[Any]:
        passes = self._batches._own_passes(len(self.source), run)
        return ([_batch(indices) for indices in batches] for batches in passes)

    def _stage(self, orders: Iterator[Any], run: Run) -> Stage:
        def groups() -> Iterator[Items]:
            return iter([[(indices, BatchInfo(0, 0)) for indices in next(orders)]])

        join = partial(stack, self.names)
        if self._collate_fn is not None:
            placement = ColumnPlacement(self.names, list(range(len(self.names))), None)
            join = partial(through, partial(_without_info, self._collate_fn), placement)
        return batched(super()._stage(orders, run), groups, join, self._collate_fn is None)


def recorded(orders: Iterator[Any], source: int, run: Run) -> Iterator[Any]:
    while True:
        run.pass_begins()
        run.gave(source, order := next(orders))
        yield order


def _batch(indices: Any) -> Ints:
    if not isinstance(indices, Sized) or not len(indices):
        raise ValueError(f"batch_sampler must yield lists of one or more indices, got {indices!r}")
    return as_indices(indices)


def _without_info(collate_fn: Any, *columns: Any) -> Any:
    return collate_fn(*columns[:-1])


def _flat(order: Any) -> Any:
    return np.concatenate(order) if isinstance(order, list) else order


def _without_repeats(order: Any) -> Any:
    indices = _flat(order)
    if len(np.unique(indices)) < len(indices):
        raise _leak("a sampler that gives some rows twice")
    return order


def _unmoved(rows: Iterator[Row], first: list[int]) -> Iterator[Row]:
    """Under a split, a row is known only by its place. One that changes may have moved."""
    for place, row in enumerate(rows):
        mark = checksum(row)
        if place == len(first):
            first.append(mark)
        elif mark != first[place]:
            raise ValueError(
                "the source gives other rows on each pass, so the parts of a split could share "
                "rows; give it __getitem__ and __len__, or let it repeat its rows exactly, and "
                "call shuffle and map on the parts"
            )
        yield row


def _leak(cause: str) -> ValueError:
    return ValueError(
        f"split after {cause} would put the same row in several parts; split the source first, "
        "then add the other steps to each part"
    )


def divide(node: Node, division: Division) -> list[Node]:
    """The parts of a pipeline that has more steps than its source."""
    numbers = range(len(division.sizes))
    if any(step.repeat_count not in (None, 1) for step in node.walk()):
        raise _leak("repeat")
    *steps, origin = reversed(list(node.walk()))
    if (
        type(origin) is Indexed
        and all(step.one_to_one for step in steps)
        and pool_of(origin.sampler, len(origin.source)) is not None
    ):  # a random draw can only be divided where the rows still have their indices
        return [_rebuilt(steps, origin.part(division, number)) for number in numbers]
    node = _snapshot(node)
    return [Part(node, division, number) for number in numbers]


def _rebuilt(steps: list[Node], node: Node) -> Node:
    for step in map(copy.copy, reversed(steps)):
        step.children, node = (node,), step
    return node


def _snapshot(node: Node) -> Node:
    """A later `use_sampler` on the whole must not reach its parts."""
    twin = copy.copy(node)
    twin.children = tuple(map(_snapshot, node.children))
    return twin
