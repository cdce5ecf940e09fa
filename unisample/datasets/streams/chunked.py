"""Chunked data as a stage. It resumes at a group, and so replays nothing before that."""

from contextlib import closing
from typing import Any

from unisample.datasets.chunks.groups import Groups
from unisample.datasets.chunks.parts import parts_of_reader
from unisample.datasets.chunks.plan import runs_from
from unisample.datasets.chunks.preload import preload
from unisample.datasets.collate.records import to_rows
from unisample.datasets.streams.stage import BLOCK, Block, Blocks, Reading, Stage
from unisample.order.keys import derive_key
from unisample.samplers.checkpoint.progress import Progress


class Chunked(Stage):
    def __init__(self, groups: Groups, preloading: tuple[int, int]) -> None:
        super().__init__()
        self.groups, self._preloading = groups, preloading
        self.shuffles = groups.recipe.shuffle

    def split(self, ratios: list[Any], seed: int) -> list[Stage]:
        readers = parts_of_reader(self.groups.reader, self.groups.sizes, ratios, seed)
        return [Chunked(Groups(one, self.groups.recipe), self._preloading) for one in readers]

    def _step(self) -> str:
        groups = self.groups
        return f"chunks({groups.count}, {derive_key(str(groups.identity())):016x})"

    def _blocks(self, reading: Reading, mark: Any) -> Blocks:
        groups, epoch = self.groups, reading.epoch
        groups.require_unchanged()
        if any(reading.laps):
            epoch = reading.key("lap", self, 0) >> 1
        first, per_group = mark or (0, None)
        schedule = groups.schedule(epoch, per_group)
        runs = list(runs_from(schedule, Progress(group=first)))
        with closing(preload(groups, epoch, schedule, runs, BLOCK, self._preloading)) as pieces:
            for run, piece in pieces:
                if isinstance(piece, BaseException):
                    raise piece
                for at in range(0, len(piece.order), BLOCK):
                    rows = to_rows(piece.gather(piece.order[at : at + BLOCK]))
                    yield Block(rows, (run.group, schedule.per_group), at)
                del piece  # or it would stay in memory while the next is awaited
