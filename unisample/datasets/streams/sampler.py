"""The epochs and the state of a stream."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from typing import Any

import msgspec
import numpy as np

from unisample.arguments import Ints
from unisample.datasets.chunks import files
from unisample.datasets.collate.records import FreshRows
from unisample.datasets.streams import foreign
from unisample.datasets.streams.chunked import Chunked
from unisample.datasets.streams.dealing import DealtPlan, Stretch
from unisample.datasets.streams.iterated import Iterated
from unisample.datasets.streams.numbered import Numbered
from unisample.datasets.streams.stage import BEGINNING, Block, Reading, Stage, Tips
from unisample.order.keys import derive_key
from unisample.samplers.checkpoint.progress import START, Point, Progress
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import SamplerBase

_SHOWN = 250  # characters of the steps' description in a state

Skips = Callable[[Exception], bool] | None


class StreamSampler(SamplerBase[Any, DealtPlan]):
    """`dealing` is the batch size, `last_batch`, the rank count and the rank."""

    def __init__(
        self,
        stage: Stage,
        source: "StreamSampler | None" = None,
        dealing: tuple[int, str, int, int] = (1, "short", 1, 0),
    ) -> None:
        self.stage, self.size, self._dealing = stage, 0, dealing
        super().__init__(source)
        self.sharded = dealing[2] > 1
        if self.sharded and any(map(_is_sharded, stage.walk())):
            raise ValueError(
                f"the stream's source is already sharded, and sharding it again over {dealing[2]} "
                "ranks would leave rows unread; give every rank the whole source"
            )

    def identity(self) -> Identity:
        steps = self.stage.describe()
        if len(steps) > _SHOWN:
            steps = f"{derive_key(steps):016x}...{steps[-_SHOWN:]}"
        known = [mark for stage in self.stage.walk() for mark in stage.identity()]
        datasets = {"datasets": f"{derive_key(', '.join(known)):016x}"} if known else {}
        return {"kind": "stream", "steps": steps} | datasets | files.identity(self._readers())

    def plan(self, start: Point) -> DealtPlan:
        return DealtPlan(start.progress, *self._dealing)

    def decode_state(self, state_dict: Mapping[str, Any], loader: Identity) -> Point:
        state_dict = files.accepted(state_dict, self._readers())
        return super().decode_state(state_dict, loader)

    def __len__(self) -> int:
        raise TypeError(
            "a stream's number of batches is not known; train by loader.steps(n), or store the "
            "stream with unisample.write, which gives a dataset with a length"
        )

    def __bool__(self) -> bool:
        return True

    def _reaches(self, point: Point) -> bool:
        progress = point.progress
        return progress == START or (bool(progress.mark) and not progress.rounds)

    def _readers(self) -> list[Any]:
        return [one.groups.reader for one in self.stage.walk() if isinstance(one, Chunked)]


def sources_of(stage: Stage) -> list[Any]:
    """The user's own iterables and functions."""
    return [one.source for one in stage.walk() if isinstance(one, Iterated | Numbered)]


def stretches(
    stage: Stage,
    epoch: int,
    seed: int,
    start: Progress,
    skips: Skips,
    *,
    twice: bool = False,
    compare: Callable[[Tips, str | None], None] | None = None,
) -> Generator[Stretch, None, None]:
    """The global order from `start` on. Reading the first rows `twice` shows up a random one.

    With other ranks, `compare` gets what has been met after 1, 2, 4... blocks and at the end.
    """
    place, expected = msgspec.json.decode(start.mark) if start.mark else (BEGINNING, {})
    reading = Reading(epoch, seed, expected, {}, skips, sharded=compare is not None)
    if twice and not start.mark:
        with closing(stage.read(reading)) as blocks:
            next(blocks, None)
        reading = reading._replace(expected=reading.tips(), trails={})
    position = start.position
    with closing(stage.read(reading, place)) as blocks:
        for number, block in enumerate(blocks, 1):
            if compare and number.bit_count() == 1:
                compare(reading.tips(), None)
            yield _stretch(block, position, reading.tips())
            position += len(block.rows)
    if compare:
        compare(reading.tips(), f"the end, from {start.position}")


def _is_sharded(stage: Stage) -> bool:
    if isinstance(stage, Chunked):
        return stage.groups.sampler.sharded
    return isinstance(stage, Iterated) and foreign.shards_itself(stage.source)


def _stretch(block: Block, position: int, tips: Tips) -> Stretch:
    def take(low: int, high: int) -> tuple[Ints, Ints, FreshRows]:
        positions = np.arange(position + low, position + high)
        return positions, positions, FreshRows(block.rows[low:high])

    def progress(count: int) -> Progress:
        mark = msgspec.json.encode((block.place(count), tips))
        return Progress(position + count, mark=mark.decode())

    return Stretch(len(block.rows), take, progress)
