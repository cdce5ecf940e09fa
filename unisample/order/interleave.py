"""Interleaving sources in exact proportion, readable at any position.

Sources are the leaves of a Huffman tree, and each fork deals its positions to two branches. Of a
fork's first n, the lighter branch gets floor(n * share + u). The offset u wanders in [0, 1) by a
keyed hash, slowly enough that the count never falls and never skips. So a count is within 1 of its
due, and exact where that is whole. And as u is uniform everywhere, every position has the right
odds, which keeps a strided shard in proportion.
"""

import heapq
from typing import Literal

import numpy as np

from unisample.arguments import Ints
from unisample.order.grouped import permuted
from unisample.order.keys import fractions, words

MAX_LENGTH = 2**50
"""Up to here, a float gives a quotient to within 1, and integers then correct it."""
MAX_WEIGHT = 2**52
"""The most that the weights may add up to."""


class Interleave:
    """Maps a position to a source, and to the number of earlier positions that went to it.

    >>> sources, draws = Interleave([1, 3])(key=7, positions=np.arange(8))
    >>> np.bincount(sources).tolist(), draws[sources == 0].tolist()
    ([2, 6], [0, 1])
    """

    def __init__(self, weights: list[int]) -> None:
        self._sources = len(weights)
        self._equal = len(set(weights)) == 1
        self._quotas: Ints | None = None
        heap = [] if self._equal else sorted(zip(weights, range(len(weights)), strict=True))
        totals, forks = list(weights), []
        while len(heap) > 1:
            (less, light), (more, heavy) = heapq.heappop(heap), heapq.heappop(heap)
            heapq.heappush(heap, (less + more, len(totals)))
            totals.append(less + more)
            forks.append((light, heavy))
        self._weights = np.array(totals, np.int64)  # of the sources, then of the forks
        self._forks = np.array(forks, np.int64).reshape(-1, 2)

    def stop_at(self, sizes: list[int], used_up: Literal["first", "all"]) -> list[int]:
        """End where the first source is used up, or all are. Returns each source's count.

        The counts then hold for every key, so that all epochs have one length.
        """
        pick = min if used_up == "first" else max
        if self._equal:
            return [pick(sizes)] * self._sources
        weights, forks, ends = self._weights.tolist(), self._forks.tolist(), list(sizes)
        sign = 1 if used_up == "first" else -1  # rounds down, or up
        for node, sides in enumerate(forks, self._sources):
            ends.append(pick(sign * (sign * ends[s] * weights[node] // weights[s]) for s in sides))
        quotas = ends[:]
        for node, (light, heavy) in reversed(list(enumerate(forks, self._sources))):
            due, whole = quotas[node] * weights[light], weights[node]
            # Round in the way that lets a branch end exactly, or else to the nearest.
            options = ends[light], quotas[node] - ends[heavy], (2 * due + whole) // (2 * whole)
            quotas[light] = next(count for count in options if abs(count * whole - due) < whole)
            quotas[heavy] = quotas[node] - quotas[light]
        self._quotas = np.array([min(quota, MAX_LENGTH) for quota in quotas], np.int64)
        return quotas[: self._sources]

    def __call__(self, key: int, positions: Ints) -> tuple[Ints, Ints]:
        if self._equal:  # rounds, each a shuffle of all sources
            rounds = positions // self._sources
            offsets, sizes = positions - rounds * self._sources, np.full_like(rounds, self._sources)
            return permuted(key, np.zeros_like(rounds), rounds, sizes, offsets), rounds
        nodes, places = self._descend(key, np.array([len(self._weights) - 1]), positions)
        while (inner := np.flatnonzero(nodes >= self._sources)).size:
            nodes[inner], places[inner] = self._descend(key, nodes.take(inner), places.take(inner))
        return nodes, places

    def _descend(self, key: int, nodes: Ints, places: Ints) -> tuple[Ints, Ints]:
        """The branch that each place of a fork goes to, and its place there."""
        light, heavy = self._forks.take(nodes - self._sources, 0).T
        part, whole = self._weights.take(light), self._weights.take(nodes)
        due = (places * (part / whole)).astype(np.int64)
        rest = places * part - due * whole  # both products may wrap round, but alike
        salts = words(key, nodes).view(np.int64)
        before = _rounded(key, salts, due, rest, whole)
        after = _rounded(key, salts, due, rest + part, whole)
        if self._quotas is not None:
            most, least = self._quotas.take(light), places - self._quotas.take(heavy)
            before, after = before.clip(least, most), after.clip(least + 1, most)
        lighter = after - before
        return heavy + lighter * (light - heavy), places - before + lighter * (2 * before - places)


def _rounded(key: int, salts: Ints, due: Ints, rest: Ints, whole: Ints) -> Ints:
    """`due + rest / whole`, rounded down or up by the wandering offset."""
    carry = (rest >= whole).astype(np.int64) - (rest < 0)
    due, rest = due + carry, rest - carry * whole
    # At each whole number, a point sits at a hashed spot on a circle of 2 * whole. From there it
    # moves the short way to the next. The offset is its distance from 0.
    circle = 2 * whole
    start, goal = ((fractions(key, salts + due + n) * circle).astype(np.int64) for n in (0, 1))
    way = goal - start
    way += circle * ((way < -whole).astype(np.int64) - (way >= whole))
    gap = np.abs(2 * (start + way.clip(-rest, rest) - whole) + 1)  # from the far side, doubled
    rounded: Ints = due + (np.minimum(gap, 2 * circle - gap) < 2 * rest)
    return rounded
