"""Grouping rows of like length, from the histogram of lengths."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from unisample.arguments import Ints
from unisample.order.grouped import by_group
from unisample.order.keys import derive_key, integers
from unisample.order.permutation import Permutation

_POOL_BATCHES = 3
_CANDIDATES = 256


def pool_tops(distinct: Ints, counts: Ints, size_for: Callable[[int], int]) -> Ints:
    """The longest length of each pool: neighbouring lengths whose rows may trade places.

    Without pools, rows of rare lengths would meet the same others in every epoch. A pool joins
    lengths up to a few batches of rows, unless they are far apart. `size_for` gives the batch
    size at a length.
    """
    lengths, below = distinct.data, np.append(0, np.cumsum(counts)).data
    tops, stop = [], len(distinct)
    while stop:
        top = lengths[stop - 1]
        size = size_for(top)
        same_size = bisect_left(lengths, -size, 0, stop, key=lambda length: -size_for(length))
        half, near, hair = (bisect_left(lengths, top - top // part) for part in (2, 8, 512))
        few = bisect_left(below, below[stop] - _POOL_BATCHES * size)
        tops.append(top)
        stop = min(max(few, half, min(near, same_size)), max(hair, same_size), stop - 1)
    return np.array(tops[::-1], np.int64)


def cut_pools(counts: Ints, sizes: Ints, total: int) -> Ints:
    """The batch sizes over the first `total` rows of pools, each by the pool that it starts in."""
    numbers, edge = [], 0
    for end, size in zip(np.cumsum(counts).tolist(), sizes.tolist(), strict=True):
        numbers.append(max(-((edge - min(end, total)) // size), 0))
        edge += numbers[-1] * size
    batches = np.repeat(sizes, np.array(numbers, np.int64))
    batches[-1:] -= edge - total
    return batches


def best_boundaries(distinct: Ints, counts: Ints, number: int) -> Ints:
    """At most `number` lengths, such that padding each row up to the next adds least.

    >>> best_boundaries(np.array([1, 2, 9, 10]), np.array([5, 5, 5, 5]), 2).tolist()
    [2, 10]
    """
    if len(distinct) <= number:
        return distinct
    rows = np.cumsum(counts)
    if len(distinct) > 2 * _CANDIDATES:  # keep some evenly by rows, and some by length
        steps = np.arange(1, _CANDIDATES + 1)
        kept = np.union1d(
            *(on.searchsorted(steps * on[-1] // _CANDIDATES) for on in (rows, distinct))
        )
        distinct, rows = distinct[kept], rows[kept]
    # costs[i] pads all rows up to boundary i. Each round allows one more boundary below it.
    above = distinct[:, None] * (rows[:, None] - rows)
    allowed = np.tri(len(rows), dtype=bool)
    costs, choices = distinct * rows, []
    for _ in range(min(number, len(rows)) - 1):
        totals = np.where(allowed, costs + above, np.iinfo(np.int64).max)
        choices.append(totals.argmin(1))
        costs = totals.min(1)
    chosen = [len(rows) - 1]
    for choice in reversed(choices):
        chosen.append(choice[chosen[-1]])
    return np.unique(distinct[chosen])


def in_runs(key: int, count: int, run: int) -> Ints:
    """A shuffle of `range(count)` in which each `run` in turn holds neighbouring numbers."""
    runs, rest = divmod(count, run)
    spot = pick(derive_key("rest", key), runs + 1)
    places = np.insert(Permutation(key, runs).whole(), spot, runs)  # the short run comes last
    return by_group(np.repeat(places, np.where(places < runs, run, rest)), derive_key("run", key))


def pick(key: int, size: int) -> int:
    """One integer below `size`."""
    return int(integers(key, size, np.zeros(1, np.int64))[0])
