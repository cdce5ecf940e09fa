"""The order in which MindSpore's text readers give the rows of several files."""

from collections.abc import Iterator
from itertools import count, cycle

import numpy as np

from unisample.arguments import Ints
from unisample.dialects.mindspore.ordering import BufferShuffle
from unisample.dialects.mindspore.running import Work
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.source_nodes import recorded
from unisample.dialects.mindspore.stages import Node, Stage
from unisample.dialects.rng.mindspore_draws import permutation

_LARGEST_BUFFER, _FILES_IN_BUFFER = 10_000, 4


class Interleaved(Node):
    """A shard is a stretch of the files laid end to end, and the last one wraps around.

    Its files are dealt out to `readers`, which take turns to give one row each.
    """

    def __init__(
        self,
        read: Work,
        names: list[str],
        sizes: list[int],
        readers: int,
        shard: tuple[int, int],
        limit: int | None,
        shuffles_files: bool,
    ) -> None:
        super().__init__()
        self._read, self.names, self._sizes, self._readers = read, names, sizes, readers
        self._firsts = np.cumsum([0, *sizes]).tolist()
        (self._shards, self._shard), self._limit = shard, limit
        self._share = -(-sum(sizes) // self._shards)
        self._shuffles_files = shuffles_files and len(sizes) > 1

    def size(self) -> int:
        return min(self._limit or self._share, self._share)

    def shuffled(self) -> bool:
        return self._shuffles_files

    def sharded(self) -> bool:
        return self._shards > 1

    def through_buffer(self) -> Node:
        """With its rows shuffled too."""
        rows_per_file = self._share // len(self._sizes)
        return BufferShuffle(
            self, min(_FILES_IN_BUFFER * rows_per_file or _LARGEST_BUFFER, _LARGEST_BUFFER)
        )

    def open(self, run: Run) -> Stage:
        orders = recorded(map(self._rows, self._file_orders(run)), run.journal.opened(self), run)
        return Stage(lambda: iter([next(orders)]), (self._read,))

    def _file_orders(self, run: Run) -> Iterator[Ints]:
        order = np.arange(len(self._sizes))
        # Shards must agree on the order, so theirs does not depend on the seed.
        for seed in count(1) if self.sharded() else iter(run.order_seed, None):
            if self._shuffles_files:
                order = order[permutation(seed, len(order))]
            yield order

    def _rows(self, files: Ints) -> Ints:
        stretches = list(self._stretches(files.tolist()))
        lanes = [
            np.concatenate(stretches[reader :: self._readers])
            for reader in range(min(self._readers, len(stretches)))
        ]
        turns = np.concatenate([np.arange(len(lane)) for lane in lanes])
        return np.concatenate(lanes)[turns.argsort(kind="stable")[: self.size()]]

    def _stretches(self, files: list[int]) -> Iterator[Ints]:
        """The shard's rows in each file that it touches. An empty file takes a reader too."""
        start, passed = self._shard * self._share, 0
        stop = start + self._share
        for file in cycle(files):
            first, size = self._firsts[file], self._sizes[file]
            if passed >= start or passed + size > start:
                yield first + np.arange(max(start - passed, 0), min(stop - passed, size))
            if (passed := passed + size) >= stop:
                return
