"""How a pass's rows are cut into batches, and how the batches are dealt to the ranks."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unisample.arguments import INT64_MAX, Ints
from unisample.order.grouped import spans
from unisample.order.keys import BLOCK
from unisample.samplers.checkpoint.progress import Progress
from unisample.samplers.positions import Positions

UNKNOWN = INT64_MAX  # the count of steps that only reading will tell
FIRST_BLOCK = 4096  # a long pass starts with a short block, so that its first batch comes quickly


class Block(NamedTuple):
    """Consecutive batches of one rank. `items` number their rows among the pass's `Positions`.

    `cuts` is the size of every batch, or else the places where they start and the last ends.
    """

    items: Ints
    cuts: int | list[int]

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Cut an array with one value per item into the batches."""
        if isinstance(self.cuts, int):
            return list(values.reshape(-1, self.cuts))
        return [values[start:stop] for start, stop in pairwise(self.cuts)]


@dataclass(slots=True)
class Steps:
    """Batches over `rows`: `full` of `size` rows, then one that ends at each value of `ends`.

    A step takes `num_replicas` batches, and this rank gets the `rank`-th. `size` is 0 where
    batches vary; then `pattern` has the sizes with which the epoch starts, for padding.
    """

    rows: Positions
    size: int
    full: int
    ends: Ints
    pattern: Ints | None = None
    num_replicas: int = 1
    rank: int = 0
    ahead: int = 0  # batches that the longest of unequal shards has more
    count: int = field(init=False)
    longest: int = field(init=False)

    def __post_init__(self) -> None:
        self.count = (self.full + len(self.ends)) // self.num_replicas
        self.longest = -(-(self.full + len(self.ends) + self.ahead) // self.num_replicas)

    @classmethod
    def of_size(cls, rows: Positions, size: int, drop_last: bool) -> "Steps":
        """Batches of `size`. Unequal shards get equally many, if they have rows to spare."""
        if drop_last:
            return cls(rows, size, rows.shortest // size, np.empty(0, np.int64))
        if narrows(rows.shortest, rows.longest, size):
            full, ends = rows.shortest // size - 1, [rows.shortest - 1, rows.count]
        else:
            full, ends = rows.count // size, [rows.count] if rows.count % size else []
        ahead = -(-rows.longest // size) - full - len(ends)
        return cls(rows, size, full, np.array(ends, np.int64), ahead=ahead)

    @classmethod
    def of_sizes(cls, rows: Positions, sizes: Ints) -> "Steps":
        """Batches of the given sizes, less what is consumed. `rows` is a tail of the order."""
        ends = np.cumsum(sizes) - (rows.total - rows.count)
        return cls(rows, 0, 0, ends[ends > 0], sizes)

    def after(self, received: int) -> Progress:
        return self.rows.after(self._edge(received * self.num_replicas))

    def blocks(self) -> Iterator[Block]:
        """This rank's batches, a block at a time."""
        plain = self._plain()
        typical = self.size or self._edge(len(self.ends)) // max(len(self.ends), 1) + 1
        start, rows = 0, FIRST_BLOCK if self.count * typical > BLOCK else BLOCK
        while start < self.count:
            stop = min(start + max(rows // typical, 1), self.count)
            yield self._block(start, stop, stop <= plain)
            start, rows = stop, BLOCK

    def masks(self) -> Iterator[NDArray[np.bool_]]:
        """For each of this rank's batches, which rows are real and not padding."""
        for block in self.blocks():
            inside = self.rows.locate(block.items) < self.rows.total
            yield from block.split(inside & (block.items < self.rows.count))

    def count_rows(self) -> int:
        """How many rows this rank's batches hold."""
        return self._plain() * self.size + len(self._rest())

    def rows_in(self, steps: int) -> int:
        """How many rows this rank's first `steps` batches hold, without padding."""
        if self.num_replicas == 1:
            return min(self._edge(steps), self.rows.count)
        plain = max(min(self._plain(), steps) - 1, 0)  # the last full one may hold padding
        batches = np.arange(plain, steps) * self.num_replicas + self.rank
        starts, stops = (np.minimum(self._edges(batches + n), self.rows.count) for n in (0, 1))
        return plain * self.size + int((stops - starts).sum())

    def items(self, window: range) -> Ints:
        """The items in a window of this rank's batches, laid end to end."""
        head = self._plain() * self.size
        step, offset = np.divmod(np.arange(window.start, min(window.stop, head)), self.size or 1)
        rest = self._rest()[max(window.start - head, 0) : max(window.stop - head, 0)]
        return np.append((step * self.num_replicas + self.rank) * self.size + offset, rest)

    def tail_sizes(self) -> Ints:
        """The batch sizes that occur, as rows of one per rank: any full step's, then the rest."""
        first = max(self.full // self.num_replicas - 1, 0) * self.num_replicas
        edges = self._edges(np.arange(first, self.count * self.num_replicas + 1))
        return np.diff(edges).reshape(-1, self.num_replicas)

    # Each way to deal leaves a whole number of steps. It looks only at the batches still to come,
    # and gives the same ones from any step on, which is what makes a resumed pass exact.

    def share_out(self, num_replicas: int, rank: int) -> "Steps":
        """Every row once: the last batches are split until all ranks have as many."""
        batches = self.full + len(self.ends)
        wanted = batches + -batches % num_replicas
        covered = self._edge(batches)
        if covered < wanted:
            raise uneven_tail(num_replicas, covered)
        if num_replicas == 1 or covered == wanted * self.size:
            return replace(self, num_replicas=num_replicas, rank=rank)
        if self.size:
            full = wanted - num_replicas
            if covered - full * self.size < num_replicas:
                full -= num_replicas
            ends = _even_ends(full * self.size, covered, wanted - full)
        else:
            full, ends = 0, _split_last(self.ends, wanted - batches)
        return replace(self, full=full, ends=ends, num_replicas=num_replicas, rank=rank)

    def drop(self, num_replicas: int, rank: int, *, short_too: bool = False) -> "Steps":
        """Leave out the batches that make no whole step, and on request a short last one."""
        whole = Steps.of_size(self.rows, self.size, True) if short_too and self.size else self
        batches = whole.full + len(whole.ends)
        longest = batches + whole.ahead
        batches -= batches % num_replicas
        full, ahead = min(whole.full, batches), longest - longest % num_replicas - batches
        ends = whole.ends[: batches - full]
        return Steps(self.rows, self.size, full, ends, self.pattern, num_replicas, rank, ahead)

    def pad(self, num_replicas: int, rank: int, *, short_too: bool = False) -> "Steps":
        """Add batches that wrap round to the epoch's start, and on request fill a short one."""
        batches = self.full + len(self.ends)
        extra = self.ahead + -(batches + self.ahead) % num_replicas
        if short_too and self.size:
            return Steps(
                self.rows, self.size, batches + extra, self.ends[:0], None, num_replicas, rank
            )
        pattern = [min(self.size, self.rows.total)] if self.pattern is None else self.pattern
        ends = np.append(self.ends, self._edge(batches) + np.cumsum(np.resize(pattern, extra)))
        return replace(self, ends=ends, num_replicas=num_replicas, rank=rank, ahead=0)

    def _plain(self) -> int:
        """How many of this rank's batches are among the `full` ones."""
        return len(range(self.rank, self.full, self.num_replicas))

    def _rest(self) -> Ints:
        plain = self._plain()
        return self._block(plain, self.count, False).items if plain < self.count else self.ends[:0]

    def _edge(self, batch: int) -> int:
        """How many rows the first `batch` batches hold."""
        return batch * self.size if batch <= self.full else int(self.ends[batch - self.full - 1])

    def _edges(self, batches: Ints) -> Ints:
        edges = np.minimum(batches, self.full) * self.size
        late = batches > self.full
        edges[late] = self.ends[batches[late] - self.full - 1]
        return edges

    def _block(self, start: int, stop: int, plain: bool) -> Block:
        if self.num_replicas == 1:
            first = self._edge(start)
            items = np.arange(first, self._edge(stop))
            if plain:
                return Block(items, self.size)
            return Block(items, (self._edges(np.arange(start, stop + 1)) - first).tolist())
        batches = np.arange(start, stop) * self.num_replicas + self.rank
        if plain:
            return Block((batches[:, None] * self.size + np.arange(self.size)).ravel(), self.size)
        starts = self._edges(batches)
        sizes = self._edges(batches + 1) - starts
        return Block(spans(starts, sizes), [0, *np.cumsum(sizes).tolist()])


class NotedSteps:
    """Batches whose sizes a pass notes as it reads them."""

    count: int
    longest: int

    def __init__(self, batch_size: int) -> None:
        self.batch_size = batch_size
        self.real: dict[int, int] = {}
        """For each step that is short or padded, how many real rows it has."""

    def masks(self) -> Iterator[NDArray[np.bool_]]:
        """Each step's mask. Ask for it after the step's batch."""
        places = np.arange(self.batch_size)
        return (places < self.real.get(step, self.batch_size) for step in count())

    def rows_in(self, steps: int) -> int:
        """How many rows the first `steps` batches held, without padding."""
        missing = (self.batch_size - real for step, real in list(self.real.items()) if step < steps)
        return steps * self.batch_size - sum(missing)


def narrows(shortest: int, longest: int, size: int) -> bool:
    """Whether the last full step must take a row less, so that no rank's last batch is empty."""
    return longest > shortest >= size > 1 and not shortest % size


def uneven_tail(num_replicas: int, rows: int) -> ValueError:
    return ValueError(
        f"{rows} rows cannot give each of {num_replicas} ranks the same number of non-empty "
        "batches of this size; use 'pad' to fill up the last step, or 'drop' to leave it out "
        "(last_batch= of a Loader, uneven= of shard)"
    )


def _even_ends(start: int, stop: int, parts: int) -> Ints:
    """The ends of `parts` near-equal batches over `range(start, stop)`, the larger ones first."""
    each, extra = divmod(stop - start, parts)
    numbers = np.arange(1, parts + 1)
    return start + numbers * each + np.minimum(numbers, extra)


def _split_last(ends: Ints, extra: int) -> Ints:
    """Make `extra` more batches by splitting the last ones."""
    pieces: list[Ints] = []
    kept = len(ends)
    while extra:
        kept -= 1
        start, stop = int(ends[kept - 1]) if kept else 0, int(ends[kept])
        parts = min(extra + 1, stop - start)
        pieces.append(_even_ends(start, stop, parts))
        extra -= parts - 1
    return np.concatenate([ends[:kept], *reversed(pieces)])
