"""The stages that call a user's function on every row."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from itertools import compress
from typing import Any

import numpy as np

from unisample.arguments import Ints, is_iterable, show
from unisample.datasets.collate.records import Rows, RowUse, to_rows
from unisample.datasets.sources import notes
from unisample.datasets.sources.base import RngContext, Source
from unisample.datasets.streams.stage import (
    BEGINNING,
    BLOCK,
    Block,
    Blocks,
    Reading,
    Stage,
    has_failed,
    note_step,
    take,
)
from unisample.datasets.streams.trail import ReplayError
from unisample.workers.kept_errors import KeptError

OTHER_RESULTS = (
    "the stream's {} had other results than before, so a resume or several ranks would lose some "
    "rows and repeat others. Keep the functions as they were, and draw random numbers only in "
    "random_map"
)


class Mapped(Stage):
    """Transforms that every rank runs. The `last` ones draw as they would in a Loader."""

    def __init__(self, source: Stage, transforms: Source, *, last: bool = False) -> None:
        super().__init__(source)
        self._transforms, self._last, self.seeded = transforms, last, bool(transforms.random)

    def _step(self) -> str:
        return "random_map" if self.seeded else "map"

    def _blocks(self, reading: Reading, mark: Any) -> Blocks:
        place, count = mark or (BEGINNING, 0)
        transforms = self._transforms.for_pass(RowUse(whole_rows=True))
        seed = reading.seed if self._last else reading.key("stream", self, reading.seed)

        def mapped(rows: list[Any], positions: Ints) -> Iterator[list[Any]]:
            if len(rows) == 1 and has_failed(rows):
                yield rows
            elif has_failed(rows):
                yield from around([type(row) for row in rows].index(KeptError), rows, positions)
            elif rows:
                # Plain `Rows` are copied before a function gets them, so they can be tried again.
                context = RngContext(seed, reading.epoch, positions, Rows(rows))
                try:
                    records = transforms.read_traced(positions, context)
                except Exception as error:
                    suspects = notes.suspects_in(error, positions)
                    if suspects is None or suspects.positions is None:
                        raise
                    if len(suspects.positions) == 1:
                        bad = int(suspects.positions[0] - positions[0])
                        yield from mapped(rows[:bad], positions[:bad])
                        yield [reading.failed(error)]
                        yield from mapped(rows[bad + 1 :], positions[bad + 1 :])
                    elif reading.skips is not None:
                        yield from around(len(rows) // 2, rows, positions)
                    else:
                        raise
                else:
                    yield to_rows(records)

        def around(at: int, rows: list[Any], positions: Ints) -> Iterator[list[Any]]:
            for part in (slice(at), slice(at, at + 1), slice(at + 1, None)):
                yield from mapped(rows[part], positions[part])

        with closing(self.inputs[0].read(reading, place)) as blocks:
            for block in blocks:
                mark, done = (block.place(), count), 0
                for rows in mapped(block.rows, np.arange(count, count + len(block.rows))):
                    yield Block(rows, mark, done)
                    done += len(rows)
                count += done


class _Calling(Stage):
    recounts = True

    def __init__(self, source: Stage, function: Callable[[Any], Any]) -> None:
        if not callable(function):
            raise TypeError(f"fn must be callable, got {show(function)}")
        super().__init__(source)
        self._function = function


class Filtered(_Calling):
    def _step(self) -> str:
        return "filter"

    def _blocks(self, reading: Reading, mark: Any) -> Blocks:
        place, start = mark or (BEGINNING, (0, 0))
        trail, keeps = reading.trail(self, start, OTHER_RESULTS.format("filter")), self._function
        with closing(self.inputs[0].read(reading, place)) as blocks:
            for block in blocks:
                mark, rows, kept = (block.place(), trail.tip), block.rows, []
                try:
                    for row in rows:
                        try:
                            kept.append(type(row) is KeptError or bool(keeps(row)))
                        except Exception as error:
                            note_step(error, "filter", trail.count + len(kept))
                            rows[len(kept)] = reading.failed(error)
                            kept.append(True)
                except Exception:
                    trail.add(kept)
                    yield Block(list(compress(rows, kept)), mark)
                    raise
                trail.add(kept)
                yield Block(list(compress(rows, kept)), mark)


class FlatMapped(_Calling):
    """One row may make more than fit in memory, so they are taken a block at a time."""

    def _step(self) -> str:
        return "flat_map"

    def _blocks(self, reading: Reading, mark: Any) -> Blocks:
        place, start = mark or (BEGINNING, (0, 0))
        trail = reading.trail(self, start, OTHER_RESULTS.format("flat_map"))
        with closing(self.inputs[0].read(reading, place)) as blocks:
            for block in blocks:
                made, counts = Block([], (block.place(), trail.tip)), list[int]()
                for at, row in enumerate(block.rows):
                    count = -len(made.rows)
                    try:
                        results = self._results(row)
                        take(results, BLOCK - len(made.rows), made.rows)
                        while len(made.rows) == BLOCK:
                            trail.add(counts)
                            yield made
                            count, counts = count + BLOCK, []
                            made = Block([], (block.place(at), trail.tip), count)
                            take(results, BLOCK, made.rows)
                    except ReplayError:
                        raise
                    except Exception as error:
                        note_step(error, "flat_map", trail.count + len(counts))
                        trail.add(counts)
                        yield made
                        count, counts = count + len(made.rows), []
                        made = Block([reading.failed(error)], (block.place(at), trail.tip), count)
                    counts.append(count + len(made.rows))
                trail.add(counts)
                yield made

    def _results(self, row: Any) -> Iterator[Any]:
        if type(row) is KeptError:
            return iter([row])
        results = self._function(row)
        if type(results) is not list and (
            isinstance(results, Mapping | str | bytes) or not is_iterable(results)
        ):
            raise TypeError(
                f"flat_map's fn must yield rows or return a list of them, got {show(results)}; "
                "for one row return [row], and for none []"
            )
        return iter(results)
