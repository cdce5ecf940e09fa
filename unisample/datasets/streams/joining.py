"""The stages that join several streams: one after another, or by turns."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import count
from typing import Any

import numpy as np

from unisample.arguments import choice, is_default, seed_of, show
from unisample.datasets.streams.stage import BEGINNING, BLOCK, Block, Blocks, Place, Reading, Stage
from unisample.order.interleave import Interleave
from unisample.samplers.shares import exact, whole_weights

_TURNS = 1024  # worked out at once
_OUT = -1  # the lap of an input that takes no more turns


class Chained(Stage):
    def _step(self) -> str:
        return "concat"

    def _blocks(self, reading: Reading, mark: Any) -> Blocks:
        first, place = mark or (0, BEGINNING)
        for number in range(first, len(self.inputs)):
            with closing(self.inputs[number].read(reading.into(number), place)) as blocks:
                for block in blocks:
                    yield Block(block.rows, (number, block.place()))
            place = BEGINNING


class Mixed(Stage):
    """The inputs take the turns that a `MixtureSampler` would give its sources."""

    def __init__(self, inputs: Sequence[Stage], weights: Any, stop: str, seed: int) -> None:
        super().__init__(*inputs)
        self._shares = _shares([1] * len(inputs) if weights is None else weights, len(inputs))
        self._stop, self._seed = choice("stop", stop, ("all", "first", "once")), seed_of(seed)
        self.seeded = is_default(seed)

    def _step(self) -> str:
        weights = ":".join(map(str, self._shares))
        return f"mix({weights}, stop={self._stop}, seed={self._seed})"

    def _blocks(self, reading: Reading, mark: Any) -> Blocks:
        position, places = mark or (0, [(0 if one else _OUT, BEGINNING) for one in self._shares])
        key = reading.key("stream mix", self, reading.seed if self.seeded else self._seed)
        feeds = [_Feed(stage, reading, number) for number, stage in enumerate(self.inputs)]
        made = Block([], None)
        try:
            for feed, (lap, place) in zip(feeds, places, strict=True):
                feed.open(lap, place)
            while live := [feed for feed in feeds if feed.lap != _OUT]:
                shares = [self._shares[feed.number] for feed in live]
                for turn in _turns(shares, key, position):
                    if not made.rows:
                        made = Block([], (position, [feed.where() for feed in feeds]))
                    feed, position = live[turn], position + 1
                    made.rows.append(feed.block.rows[feed.at])
                    feed.at += 1
                    if feed.at == len(feed.block.rows) and not feed.advance():
                        self._used_up(feed, live)
                    if len(made.rows) == BLOCK:
                        yield made
                        made = Block([], None)
                    if feed.lap == _OUT:
                        break
        except Exception:
            yield made
            raise
        else:
            yield made
        finally:
            for feed in feeds:
                feed.close()

    def _used_up(self, feed: "_Feed", live: list["_Feed"]) -> None:
        if self._stop == "once":
            feed.close()
        elif self._stop == "all" and any(one.lap == 0 for one in live if one is not feed):
            feed.open(feed.lap + 1, BEGINNING)
        else:
            for one in live:
                one.close()


class _Feed:
    """One input of a mix. It reads a row ahead, so that its end is known with its last row."""

    block: Block

    def __init__(self, stage: Stage, reading: Reading, number: int) -> None:
        self._stage, self._reading, self.number = stage, reading, number
        self._blocks: Blocks | None = None
        self.lap, self.at = _OUT, 0

    def open(self, lap: int, place: Place) -> None:
        if lap != _OUT:
            self.lap = lap
            self._blocks = self._stage.read(self._reading.into(self.number, lap), place)
            if not self.advance():
                self.close()

    def advance(self) -> bool:
        assert self._blocks is not None
        if block := next(self._blocks, None):
            self.block, self.at = block, 0
        return block is not None

    def where(self) -> tuple[int, Place]:
        return self.lap, BEGINNING if self.lap == _OUT else self.block.place(self.at)

    def close(self) -> None:
        self.lap = _OUT
        if self._blocks is not None:
            self._blocks.close()


def _turns(shares: list[Fraction], key: int, position: int) -> Iterator[int]:
    interleave = Interleave(whole_weights(shares, Fraction(1)))
    for start in count(position, _TURNS):
        yield from interleave(key, np.arange(start, start + _TURNS))[0].tolist()


def _shares(weights: Any, inputs: int) -> list[Fraction]:
    if not isinstance(weights, Iterable) or isinstance(weights, str | dict):
        raise TypeError(f"weights must be a list such as [3, 1], got {show(weights)}")
    shares = [exact(f"weights[{number}]", weight) for number, weight in enumerate(weights)]
    if len(shares) != inputs or not any(shares):
        raise ValueError(
            f"weights must hold one number for each of the {inputs} sources, not all zero, got "
            f"{show(weights)}"
        )
    total = sum(shares)
    return [share / total for share in shares]
