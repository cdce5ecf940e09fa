"""Which positions of an epoch's order one rank reads in one pass."""

from abc import ABC, abstractmethod

import numpy as np

from unisample.arguments import Ints
from unisample.samplers.checkpoint.progress import Progress, Round, Uneven


class Positions(ABC):
    """A sequence of `count` positions in an order of `total`.

    Positions from `total` on are padding, and wrap round to the order's start. Ranks may differ in
    `count`, by one at most: from `shortest` to `longest`.
    """

    total: int
    count: int
    shortest: int
    longest: int

    @abstractmethod
    def locate(self, items: Ints) -> Ints:
        """The positions of these items. Items past `count` get some valid position."""

    @abstractmethod
    def after(self, received: int) -> Progress:
        """The progress once every rank has received this many items."""


class Remaining(Positions):
    """Every position not yet consumed, in order."""

    def __init__(self, total: int, progress: Progress) -> None:
        self.total = total
        self.progress = progress
        self._gaps: list[tuple[Ints, Ints]] = []
        left = 0 if progress.finished else total
        for done in progress.rounds:
            edges = _span_edges(max(left - done.offset, 0), done.num_replicas, done.uneven)
            taken = np.cumsum(np.minimum(np.diff(edges), done.taken))
            # An item at or past the start of a span's leftover skips all that was taken up to it.
            self._gaps.append((edges[1:-1] - taken[:-1], taken + done.offset))
            left -= done.offset + int(taken[-1])
        self.count = self.shortest = self.longest = left - progress.position

    def locate(self, items: Ints) -> Ints:
        if self.progress.position:
            items = items + self.progress.position
        for starts, skipped in reversed(self._gaps):
            items = items + skipped[np.searchsorted(starts, items, "right")]
        return items

    def after(self, received: int) -> Progress:
        return Progress(self.progress.position + min(received, self.count), self.progress.rounds)


class Strided(Positions):
    """Every `num_replicas`-th item of `rows`, from item `rank`."""

    def __init__(self, rows: Positions, num_replicas: int, rank: int, uneven: Uneven) -> None:
        self._rows, self._stride, self._rank = rows, num_replicas, rank
        self.total = rows.total
        self.count = _share(rows.count, num_replicas, rank, uneven)
        self.shortest = _share(rows.shortest, num_replicas, num_replicas - 1, uneven)
        self.longest = _share(rows.longest, num_replicas, 0, uneven)

    def locate(self, items: Ints) -> Ints:
        return self._rows.locate(items * self._stride + self._rank)

    def after(self, received: int) -> Progress:
        return self._rows.after(received * self._stride)


class Contiguous(Positions):
    """The `rank`-th of `num_replicas` consecutive spans of what `progress` leaves."""

    def __init__(
        self, total: int, progress: Progress, num_replicas: int, rank: int, uneven: Uneven
    ) -> None:
        current = Round(progress.position, num_replicas, uneven, 0)
        if progress.rounds and not progress.position:
            last = progress.rounds[-1]
            if (last.num_replicas, last.uneven) == (num_replicas, uneven):  # the same spans go on
                current, progress = last, Progress(last.offset, progress.rounds[:-1])
        self._round = current
        self._rows = Remaining(total, progress)
        size = self._rows.count
        self.total = total
        self.first = _span_start(size, num_replicas, rank, uneven) + current.taken
        self.count, self.shortest, self.longest = (
            max(_share(size, num_replicas, one, uneven) - current.taken, 0)
            for one in (rank, num_replicas - 1, 0)
        )

    def locate(self, items: Ints) -> Ints:
        return self._rows.locate(items + self.first)

    def after(self, received: int) -> Progress:
        current = self._round._replace(taken=self._round.taken + received)
        return Progress(0, (*self._rows.progress.rounds, current))


def fits(total: int, progress: Progress) -> bool:
    """Whether ranks can have come this far through `total` positions."""
    left = total
    for done in progress.rounds:
        left -= done.offset
        if left < 0 or done.taken > -(-left // done.num_replicas):
            return False
        spans = np.diff(_span_edges(left, done.num_replicas, done.uneven))
        left -= int(np.minimum(spans, done.taken).sum())
    return progress.position <= left and not progress.group


def _share(size: int, num_replicas: int, rank: int, uneven: Uneven) -> int:
    """How many of `size` items one rank gets."""
    each, extra = divmod(size, num_replicas)
    if uneven == "pad" and size + -size % num_replicas > 2**63:
        raise OverflowError(f"{size} rows padded for {num_replicas} ranks pass 2**63; use 'exact'")
    return each + {"pad": extra > 0, "drop": False, "exact": rank < extra}[uneven]


def _span_start(size: int, num_replicas: int, rank: int, uneven: Uneven) -> int:
    each, extra = divmod(size, num_replicas)
    return rank * each + {"pad": rank if extra else 0, "drop": 0, "exact": min(rank, extra)}[uneven]


def _span_edges(size: int, num_replicas: int, uneven: Uneven) -> Ints:
    """Where each rank's span starts, and where the last ends, padding left out."""
    each, extra = divmod(size, num_replicas)
    ranks = np.arange(min(num_replicas, size + 1) + 1)  # any further spans are empty
    longer = {"pad": num_replicas if extra else 0, "drop": 0, "exact": extra}[uneven]
    return ranks * each + np.minimum(np.minimum(ranks, longer), size - ranks * each)
