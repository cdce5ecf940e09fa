"""`split`. The parts have MindSpore's members of its first epoch, and keep them."""

import numbers
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, count, islice, pairwise
from typing import Any

import numpy as np

from unisample.arguments import Ints, integer, show
from unisample.dialects.mindspore.ordering import shuffled
from unisample.dialects.mindspore.samplers import BuiltinSampler
from unisample.dialects.mindspore.seeding import UNSEEDED, Run, spare_seed
from unisample.dialects.mindspore.stages import Items, Node, Stage, window
from unisample.dialects.replay import other_order
from unisample.dialects.rng.mindspore_draws import permutation
from unisample.dialects.rng.mindspore_streams import wide_twister
from unisample.order.keys import derive_key, digest

VARIES = 0
"""A key of `Run.frozen`, there if a source's order would have changed with each pass."""

_BUFFER = 10000  # MindSpore's
_REDRAWS = 1000


def sizes_of(sizes: Any, total: int) -> list[int]:
    """Row counts, from counts or from fractions, rounded as MindSpore does."""
    if not isinstance(sizes, list | tuple) or not sizes:
        raise TypeError(f"sizes must be a list of counts or of fractions, got {show(sizes)}")
    if all(isinstance(size, numbers.Integral) for size in sizes):
        counts = [integer("each of sizes", size, 1) for size in sizes]
        if sum(counts) != total:
            raise ValueError(f"sizes must add up to the dataset's {total} rows, got {show(sizes)}")
        return counts
    fractions = all(isinstance(size, numbers.Real) and 0 < float(size) <= 1 for size in sizes)
    if not fractions or abs(sum(sizes) - 1) >= 1e-5:
        raise ValueError(
            f"sizes must be counts, or fractions in (0, 1] that add up to 1, got {show(sizes)}"
        )
    counts = [round(float(size) * total) for size in sizes]
    gap = total - sum(counts)
    roomy = [place for place, rows in enumerate(counts) if rows + gap > 0]
    if 0 in counts or not roomy:
        raise ValueError(f"sizes must give each part one of the {total} rows, got {show(sizes)}")
    counts[roomy[0]] += gap
    return counts


class Division:
    """What the parts of one split share. The first part to be read settles it."""

    def __init__(self, sizes: list[int], randomize: bool) -> None:
        self.sizes, self.randomize = sizes, randomize
        self.spans = list(pairwise(accumulate(sizes, initial=0)))
        self.first: Ints | None = None
        self.members: list[Ints] = []
        self.redrawn = False
        self._spare = spare_seed()
        self._run: Run | None = None

    def run(self, run: Run) -> Run:
        """A run in which every order is the same, whichever part asks and whenever."""
        return replace(self._fixed(run), key=run.new_key(), probe=run.probe, journal=run.journal)

    def _fixed(self, run: Run) -> Run:
        if self._run is None:
            seed = self._spare if run.seed in (None, UNSEEDED) else run.seed
            self._run = Run(run.backend, seed, run.seeding, 0, probe=True, frozen={})
        return replace(self._run, counting=run.counting, _keys=count())

    def confirm(self, run: Run) -> None:
        """A resume must have the same members, and another iterator may be using these."""
        seed = self._fixed(run).order_seed()
        if run.journal.remembered(seed) != seed:
            raise other_order("a split")

    def settle(self, sampler: BuiltinSampler, size: int, run: Run) -> None:
        if self.first is not None:
            return
        fixed = self._fixed(run)
        first = rows = next(sampler._chain_orders(size, fixed))
        if len(first) != sum(self.sizes):
            raise ValueError(
                f"the dataset had {sum(self.sizes)} rows when it was split and has {len(first)} "
                "now; split it again"
            )
        pool = pool_of(sampler, size)
        distinct = np.unique(first) if pool is None else pool
        self.redrawn = pool is not None or len(distinct) < len(first)
        spans = self.spans
        if self.redrawn:  # the rows are divided, and not the draws
            rows, parts = distinct, len(self.sizes)
            if len(rows) < parts:
                raise ValueError(
                    f"a split into {parts} needs as many distinct rows, got {len(rows)}"
                )
            spare = len(rows) - parts
            ends = [n + spare * stop // len(first) for n, (_, stop) in enumerate(spans, 1)]
            spans = list(pairwise([0, *ends]))
        if self.randomize:
            rows = rows[permutation(fixed.order_seed(), len(rows))]
        self.first, self.members = first, [rows[start:stop] for start, stop in spans]


def pool_of(sampler: BuiltinSampler, size: int) -> Ints | None:
    """The rows that a sampler may draw, if it, or one under it, draws anew for each pass."""
    child = sampler.child_sampler
    if child is None:
        return sampler._drawable_rows(size)
    pool, own = pool_of(child, size), sampler._drawable_rows(child._chain_length(size))
    if pool is not None or own is None:
        return pool
    return np.unique(next(child._chain_orders(size, Run(None, 0, None, 0, probe=True)))[own])


class PartSampler(BuiltinSampler):
    """One part of a dataset that is read by index."""

    def __init__(self, whole: BuiltinSampler, division: Division, number: int) -> None:
        self._whole, self._division, self._number = whole, division, number
        self._shuffles_rows = division.randomize or whole.is_shuffled()

    def _pass_length(self, size: int) -> int:
        return self._division.sizes[self._number]

    def _own_orders(self, size: int, run: Run) -> Iterator[Ints]:
        division = self._division
        division.settle(self._whole, size, run)
        if self._shuffles_rows:
            division.confirm(run)
        members, wholes = division.members[self._number], self._whole._chain_orders(size, run)
        if division.redrawn:
            return (self._drawn(members, wholes) for _ in count())
        # The part is reshuffled whenever the whole would have been.
        return (
            members
            if np.array_equal(whole, division.first)  # type: ignore[arg-type]
            else members[permutation(int(digest(whole), 16) + self._number, len(members))]
            for whole in wholes
        )

    def _drawn(self, members: Ints, wholes: Iterator[Ints]) -> Ints:
        """The whole's draws of this part's rows, until there are enough."""
        length, kept = self._pass_length(0), np.empty(0, np.int64)
        for whole in islice(wholes, _REDRAWS):
            kept = np.append(kept, whole[np.isin(whole, members)])
            if len(kept) >= length:
                break
        return np.resize(kept if len(kept) else members, length)


class Part(Node):
    """One part of any other dataset: a window on an order that never changes."""

    def __init__(self, child: Node, division: Division, number: int) -> None:
        super().__init__(child)
        self._division, self._number = division, number

    def size(self) -> int:
        return self._division.sizes[self._number]

    def shuffled(self) -> bool:
        return self._division.randomize or super().shuffled()

    def open(self, run: Run) -> Stage:
        (child,), division, numbers = self.children, self._division, count()
        start, stop = division.spans[self._number]
        if self.shuffled():
            division.confirm(run)

        def feed() -> Iterator[Items]:
            fixed, number = division.run(run), next(numbers)
            blocks = child.open(fixed).feed()
            if division.randomize:
                blocks = shuffled(blocks, _BUFFER, wide_twister(fixed.order_seed()))
            blocks = window(blocks, start, stop - start)
            varies = child.shuffled() or VARIES in (fixed.frozen or {})
            if varies and (number or run.seed != fixed.seed):
                seed = derive_key("part", run.order_seed(), self._number, number)
                blocks = shuffled(blocks, _BUFFER, wide_twister(seed))
            return blocks

        return child.open(division.run(run))._replace(feed=feed)
