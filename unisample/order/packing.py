"""Bin packing: which rows share a pack of a given capacity."""

from bisect import bisect_left, insort

import numpy as np

from unisample.arguments import Ints
from unisample.order.grouped import spans

_MAX_LENGTHS = 1 << 14
_KEPT_BITS = 12


def next_fit(lengths: Ints, capacity: int) -> Ints:
    """The number of rows in each pack, if rows stay in order. None may pass the capacity.

    >>> next_fit(np.array([6, 5, 4, 5]), 10).tolist()
    [1, 2, 1]
    """
    ends = np.cumsum(lengths)
    room = min(capacity, int(ends[-1]) if len(ends) else 0)
    following = ends.searchsorted(ends - lengths + room, "right").item
    edges, edge, count = [0], 0, len(lengths)
    while edge < count:
        edges.append(edge := following(edge))
    sizes: Ints = np.diff(edges).astype(np.int64)
    return sizes


def coarse(distinct: Ints, capacity: int) -> Ints:
    """Round lengths up, by under 1 in 2,048, if there are too many to pack one after another."""
    if len(distinct) <= _MAX_LENGTHS:
        return distinct
    dropped = np.maximum(np.frexp(distinct)[1].astype(np.int64) - _KEPT_BITS, 0)
    rounded: Ints = np.minimum(-(-distinct >> dropped) << dropped, capacity)
    return rounded


def best_fit(lengths: Ints, counts: Ints, capacity: int) -> Ints:
    """Best-fit decreasing, given the descending lengths and how many rows have each.

    Returns each row's pack. Packs with the same contents are filled together, so the Python work
    grows with the number of lengths, and not of rows.

    >>> best_fit(np.array([6, 5, 4]), np.array([1, 2, 1]), 10).tolist()
    [0, 1, 1, 0]
    """
    runs: list[tuple[int, int, int]] = []  # of like packs, ascending: room, the first, how many
    placed: list[tuple[int, int, int]] = []  # the first pack, how many packs, rows into each
    opened, shortest = 0, int(lengths[lengths > 0].min(initial=capacity))
    for length, left in zip(lengths.tolist(), counts.tolist(), strict=True):
        while length and left:
            at = bisect_left(runs, (length, 0, 0))
            fresh = at == len(runs)
            room, first, packs = (capacity, opened, left) if fresh else runs.pop(at)
            each = min(room // length, left)
            used = min(packs, left // each)
            placed.append((first, used, each))
            left -= used * each
            if fresh:
                opened += used
            elif used < packs:
                runs.insert(at, (room, first + used, packs - used))
            if room - each * length >= shortest:
                insort(runs, (room - each * length, first, used))
    firsts, numbers, rows = np.array(placed, np.int64).reshape(-1, 3).T
    filled = np.repeat(spans(firsts, numbers), np.repeat(rows, numbers))
    # Empty rows fit anywhere. Spread out, they make no pack's batch huge.
    return np.append(filled, np.arange(counts.sum() - len(filled)) % max(opened, 1))
