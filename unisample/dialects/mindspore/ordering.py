"""The steps that choose and order rows: repeat, shuffle, take, skip, zip and concat."""

import copy
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any

import numpy as np

from unisample.dialects.mindspore.rows import Row
from unisample.dialects.mindspore.samplers import DistributedSampler, RandomSampler
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.stages import GRAIN, Items, Node, Stage, grains, window
from unisample.dialects.rng.mindspore_streams import buffer_shuffle, interleave, wide_twister
from unisample.dialects.rng.twister import twister
from unisample.order.keys import BLOCK


class Repeat(Node):
    carries_on = True

    def __init__(self, child: Node, times: int) -> None:
        super().__init__(child)
        self.repeat_count = self._times = times
        self.endless = times == -1

    def size(self) -> int | None:
        size = self.children[0].size()
        return None if size is None else size * abs(self._times)

    def open(self, run: Run) -> Stage:
        stage = self.children[0].open(run)
        # An endless dataset's size is that of one round, and counting it must end.
        times = abs(self._times) if run.counting or not self.endless else None

        def feed() -> Iterator[Items]:
            for _ in islice(count(), times):
                empty = True
                for block in stage.feed():
                    empty = empty and not len(block)
                    yield block
                if empty and self.endless:
                    return

        return stage._replace(feed=feed)


class BufferShuffle(Node):
    one_to_one = carries_on = True

    def __init__(self, child: Node, buffer_size: int) -> None:
        super().__init__(child)
        self._buffer_size = buffer_size

    def shuffled(self) -> bool:
        return True

    def open(self, run: Run) -> Stage:
        (child,), words = self.children, wide_twister(run.order_seed())
        stage = child.open(run)
        if not stage.movable:
            stage = child.finish(stage, run)
        number, used = run.journal.opened(self), 0

        def feed() -> Iterator[Items]:
            nonlocal used
            run.gave(number, used)  # the words that earlier passes took decide this order
            for block in shuffled(stage.feed(), self._buffer_size, words):
                used += len(block)
                yield block

        return stage._replace(feed=feed)


def shuffled(blocks: Iterator[Items], buffer_size: int, words: Iterator[int]) -> Iterator[Items]:
    first = next(blocks, [])
    lists: Any = chain([first], blocks)
    if isinstance(first, list):
        yield from buffer_shuffle(lists, buffer_size, words)
    else:
        pieces = (
            block[start : start + BLOCK].tolist()
            for block in lists
            for start in range(0, len(block), BLOCK)
        )
        yield from map(np.array, buffer_shuffle(pieces, buffer_size, words))


class Window(Node):
    """`skip` and `take`."""

    def __init__(self, child: Node, skip: int, take: int | None) -> None:
        super().__init__(child)
        self._skip, self._take = skip, take

    def size(self) -> int | None:
        size = self.children[0].size()
        return None if size is None else len(range(size)[self._skip :][: self._take])

    def open(self, run: Run) -> Stage:
        child = self.children[0]
        stage = child.open(run)
        if self._skip and not stage.movable:
            stage = child.finish(stage, run)
        feed = stage.feed if self._take is None else child.interruptible(stage.feed)
        return stage._replace(feed=lambda: window(feed(), self._skip, self._take))


class Zip(Node):
    def __init__(self, *children: Node) -> None:
        super().__init__(*children)
        self.names = [name for child in children for name in child.names]
        if len(set(self.names)) < len(self.names):
            raise ValueError(
                f"datasets to zip must have distinct column names, got {self.names}; use rename"
            )

    def size(self) -> int | None:
        sizes = _sizes(self)
        return None if sizes is None else min(sizes)

    def open(self, run: Run) -> Stage:
        sides = [child.rows(run) for child in self.children]

        def feed() -> Iterator[Items]:
            rows = zip(*[side() for side in sides], strict=False)
            return in_blocks(sum(parts, ()) for parts in rows)

        return Stage(feed)


class Concat(Node):
    carries_on = True
    sampler: DistributedSampler | RandomSampler | None = None

    def __init__(self, *children: Node) -> None:
        super().__init__(*children)
        for child in children:
            if child.names != self.names:
                raise ValueError(
                    f"datasets to concat must have the same columns in the same order, got "
                    f"{self.names} and {child.names}; use project or rename"
                )

    def use(self, sampler: Any) -> None:
        if isinstance(sampler, RandomSampler):
            fits = not sampler.replacement
        elif isinstance(sampler, DistributedSampler):
            fits = not sampler.is_shuffled()
        else:
            raise TypeError(
                "after concat, the sampler must be a DistributedSampler or a RandomSampler, got "
                f"{type(sampler).__name__}"
            )
        if not fits or sampler.num_samples is not None:
            raise ValueError(
                "after concat, the sampler must be RandomSampler() or DistributedSampler(..., "
                "shuffle=False), with no replacement and no num_samples"
            )
        self.sampler = sampler
        if isinstance(sampler, DistributedSampler):  # as in MindSpore, it takes their place
            self.children = tuple(child.unsampled() for child in self.children)
        else:
            self.children = tuple(_mixing(child, sampler) for child in self.children)

    def shuffled(self) -> bool:
        return isinstance(self.sampler, RandomSampler) or super().shuffled()

    def sharded(self) -> bool:
        return (self.sampler is not None and self.sampler.is_sharded()) or super().sharded()

    def size(self) -> int | None:
        sizes = _sizes(self)
        if sizes is not None and isinstance(self.sampler, DistributedSampler):
            return len(range(self.sampler.shard_id, sum(sizes), self.sampler.num_shards))
        return None if sizes is None else sum(sizes)

    def open(self, run: Run) -> Stage:
        if isinstance(self.sampler, RandomSampler):
            return self._mixed(run)
        if self.sampler is not None:
            return self._sharded(self.sampler, run.on_all_ranks())
        feeds = [child.finish(child.open(run), run).feed for child in self.children]
        return Stage(lambda: chain.from_iterable(feed() for feed in feeds))

    def _mixed(self, run: Run) -> Stage:
        sizes = [run.journal.remembered(child.count(run.backend)) for child in self.children]
        sides, source = [child.rows(run) for child in self.children], twister(run.order_seed())

        def rows() -> Iterator[Row]:
            parts = [side() for side in sides]
            for part in interleave(source, sizes):
                yield from islice(parts[part], 1)
            yield from chain(*parts)  # a part may be longer than when it was counted

        return Stage(lambda: in_blocks(rows()))

    def _sharded(self, sampler: DistributedSampler, run: Run) -> Stage:
        seen = 0

        def own(stage: Stage) -> Stage:
            def feed() -> Iterator[Items]:
                nonlocal seen
                for block in stage.feed():
                    kept = block[(sampler.shard_id - seen) % sampler.num_shards :]
                    seen += len(block)
                    yield kept[:: sampler.num_shards]

            return stage._replace(feed=feed)

        feeds = [child.finish(own(child.open(run)), run).feed for child in self.children]

        def feed() -> Iterator[Items]:
            nonlocal seen
            seen = 0
            return chain.from_iterable(feed() for feed in feeds)

        return Stage(feed)


def _mixing(node: Node, sampler: RandomSampler) -> Node:
    """A copy in which each concat is read at random too, so that `a + b + c` mixes all three."""
    twin = copy.copy(node)
    twin.children = tuple(_mixing(child, sampler) for child in node.children)
    if isinstance(twin, Concat):
        twin.sampler = sampler
    return twin


def in_blocks(rows: Iterator[Row]) -> Iterator[Items]:
    for size in grains(GRAIN):
        if not (block := list(islice(rows, size))):
            return
        yield block


def _sizes(node: Node) -> list[int] | None:
    sizes = [size for child in node.children if (size := child.size()) is not None]
    return sizes if len(sizes) == len(node.children) else None
