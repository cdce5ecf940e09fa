"""Joining rows of tokens, and cutting them into windows for next-token prediction."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from unisample.arguments import INT64_MAX, Ints, integer, show
from unisample.datasets.collate.collator import as_array
from unisample.datasets.sources.windows import token_column
from unisample.datasets.streams.functions import OTHER_RESULTS
from unisample.datasets.streams.stage import (
    BEGINNING,
    Block,
    Blocks,
    Place,
    Reading,
    Stage,
    note_step,
)
from unisample.datasets.streams.trail import Tip, Trail
from unisample.trees import children, is_branch, keys, name_of
from unisample.workers.kept_errors import KeptError


class Windows(Stage):
    """A window's last target is the next one's first token. A mark says where that token lies."""

    recounts = True

    def __init__(self, source: Stage, length: int, column: Any) -> None:
        super().__init__(source)
        self._length, self._column = integer("length", length, 1), column

    def _step(self) -> str:
        return f"windows({self._length}, column={self._column!r})"

    def _blocks(self, reading: Reading, mark: Any) -> Blocks:
        place, start, skip = mark = mark or (BEGINNING, (0, 0), 0)
        trail, length = reading.trail(self, start, OTHER_RESULTS.format("maps")), self._length
        held: list[Ints] = []
        have = given = 0  # the tokens held, and the rows given since `mark`
        with closing(self.inputs[0].read(reading, place)) as blocks:
            for place, start, pieces in self._pieces(reading, blocks, trail):
                if isinstance(pieces, KeptError):
                    yield Block([pieces], mark, given)
                    given += 1
                    continue
                held += pieces
                have += sum(map(len, pieces))
                if (count := (have - skip - 1) // length) > 0:
                    tokens, stop = np.concatenate(held)[skip:], count * length
                    pairs = (tokens[n : stop + n].reshape(count, length).copy() for n in (0, 1))
                    rows = [{"tokens": x, "targets": y} for x, y in zip(*pairs, strict=True)]
                    yield Block(rows, mark, given)
                    # The token that is kept lies among these pieces, as they completed a window.
                    held, have, skip, given = [tokens[stop:]], len(tokens) - stop, 0, 0
                    mark = place, start, sum(map(len, pieces)) - have

    def _pieces(
        self, reading: Reading, blocks: Blocks, trail: Trail
    ) -> Iterator[tuple[Place, Tip, list[Ints] | KeptError]]:
        """Runs of good rows as arrays, and each bad row alone, with where they start."""
        for block in blocks:
            at = 0
            while at < len(block.rows):
                start, pieces, fault = trail.tip, [], None
                try:
                    for row in block.rows[at:]:
                        if type(row) is KeptError:
                            fault = row
                            break
                        pieces.append(self._tokens(row))
                except (TypeError, ValueError) as error:
                    note_step(error, "windows", trail.count + len(pieces))
                    fault = reading.failed(error)
                trail.add([*map(len, pieces), *[None] * (fault is not None)])
                yield block.place(at), start, pieces
                if fault is not None:
                    yield block.place(at), start, fault
                at += len(pieces) + 1

    def _tokens(self, row: Any) -> Ints:
        if self._column is not None:
            name = name_of(row if is_branch(row) else None, self._column, "column=")
            row = list(children(row))[keys(row).index(name)]
        elif isinstance(row, Mapping):
            if (name := token_column(row)) is None:
                raise ValueError(
                    f"windows needs column= to tell which of {show(list(row))} holds the tokens"
                )
            row = row[name]
        if isinstance(row, str | bytes):
            raise TypeError(f"windows needs integers, got {show(row)}; tokenize it with map first")
        array = as_array(list(row) if isinstance(row, tuple | range) else row)
        if array.ndim > 1 or (array.size and array.dtype.kind not in "iu"):
            raise TypeError(
                f"windows needs a flat sequence of integers in each row, got {array.dtype} of "
                f"shape {array.shape}; make it one with map first"
            )
        if array.dtype == np.uint64 and array.size and array.max() > INT64_MAX:
            raise ValueError(f"tokens must fit int64, got {array.max()}")
        return array.astype(np.int64, copy=False).reshape(-1)
