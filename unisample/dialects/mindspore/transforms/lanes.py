"""MindSpore's seeded draws for the rows of a `map`."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np

from unisample.dialects.mindspore.rows import Block, Row
from unisample.dialects.mindspore.running import Work, apply
from unisample.dialects.mindspore.stages import GRAIN, Feed, Items
from unisample.dialects.mindspore.transforms.operator import as_array
from unisample.dialects.mindspore.transforms.segment import Drawn, Segment
from unisample.dialects.rng.mindspore_operators import TwisterDraws


class Lanes:
    """Worker w seeds each of its operators with the seed plus w, once for an iterator.

    The operators inside a compound one get the seed itself.
    """

    def __init__(self, segment: Segment, seed: int, count: int) -> None:
        self._segment, self._seeds = segment, [(seed + lane) % 2**32 for lane in range(count)]
        self._steps = [step for step in segment.steps if step.draws]
        self._turns = cycle(range(count))
        self._looks = segment.steps[0].looks
        self._draws = [[TwisterDraws(own, seed) for _ in self._steps] for own in self._seeds]

    def attached(self, feed: Feed) -> Iterator[Items]:
        """The next pass, with each item paired with its draws. Its end takes a turn too."""
        for block in feed():
            for start in range(0, len(block), GRAIN):
                some = block[start : start + GRAIN]
                yield [(item, self._drawn(item, next(self._turns))) for item in some]
        next(self._turns)

    def _drawn(self, item: Any, lane: int) -> Drawn:
        drawn: Drawn = {}
        arrays: Row = ()
        if self._looks:  # then the items are rows
            arrays = tuple(map(as_array, self._segment.inputs(item)))
        for (operator, kind, place), draws in zip(self._steps, self._draws[lane], strict=True):
            drawn[place] = operator.draw(draws, *arrays) if kind == "array" else self._seeds[lane]
        return drawn


def with_draws(work: tuple[Work, ...], segment: Segment, pairs: list[Any], key: int) -> Block:
    """The work that was to be done on the items, and then the segment's."""
    items, drawn = zip(*pairs, strict=True)
    indices = isinstance(items[0], np.integer)
    return segment(apply(work, np.array(items) if indices else list(items), key), key, drawn)
