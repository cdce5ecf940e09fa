"""The stages that choose among rows without looking at them."""

from contextlib import closing
from typing import Any

from unisample.arguments import integer, is_default, seed_of
from unisample.datasets.streams.stage import BEGINNING, Block, Blocks, Reading, Stage
from unisample.order.keys import derive_key
from unisample.order.permutation import Permutation


class Shuffled(Stage):
    """Each window is permuted alone, so a resume needs no saved rows: it reads one window again."""

    shuffles = True

    def __init__(self, source: Stage, window: int, seed: int) -> None:
        super().__init__(source)
        self._window, self._seed = integer("window", window, 1), seed_of(seed)
        self.seeded = is_default(seed)

    def _step(self) -> str:
        return f"shuffle({self._window}, seed={self._seed})"

    def _blocks(self, reading: Reading, mark: Any) -> Blocks:
        place, number = mark or (BEGINNING, 0)
        key = reading.key("stream shuffle", self, reading.seed if self.seeded else self._seed)
        held: list[Any] = []

        def release() -> Block:
            order = Permutation(derive_key("window", key, number), len(held)).whole()
            rows = list(map(held.__getitem__, order.tolist()))
            held.clear()
            return Block(rows, (place, number))

        with closing(self.inputs[0].read(reading, place)) as blocks:
            for block in blocks:
                at = 0
                while at < len(block.rows):
                    place, room = place if held else block.place(at), self._window - len(held)
                    held += block.rows[at : at + room]
                    at += room
                    if len(held) == self._window:
                        yield release()
                        number += 1
        if held:
            yield release()


class Limited(Stage):
    def __init__(self, source: Stage, count: int) -> None:
        super().__init__(source)
        self._count = integer("count", count)

    def _step(self) -> str:
        return f"limit({self._count})"

    def _blocks(self, reading: Reading, mark: Any) -> Blocks:
        place, given = mark or (BEGINNING, 0)
        with closing(self.inputs[0].read(reading, place)) as blocks:
            while given < self._count and (block := next(blocks, None)):
                yield Block(block.rows[: self._count - given], (block.place(), given))
                given += len(block.rows)
