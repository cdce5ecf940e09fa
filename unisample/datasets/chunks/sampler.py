"""The epochs and the state of chunked data."""

from collections.abc import Mapping
from typing import Any

from unisample.datasets.chunks import files
from unisample.datasets.chunks.groups import Groups
from unisample.datasets.chunks.plan import UNKNOWN, ChunkPlan
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import SamplerBase
from unisample.samplers.positions import fits

_UNSIZED = (
    "give the reader a chunk_sizes() method, and declare any preprocessing_policy with "
    "policy_keeps_rows=True"
)


class ChunkSampler(SamplerBase[Any, ChunkPlan]):
    def __init__(
        self, groups: Groups, batch_size: int, source: "ChunkSampler | None" = None
    ) -> None:
        super().__init__(source)
        self.groups, self.batch_size, self.size = groups, batch_size, groups.count
        self._dealing = "short", 1, 0
        self.sharded = groups.sampler.sharded
        if source is None:
            self.epoch_cursor.jump(Point(groups.sampler.epoch))
            groups.sampler.derived_samplers.add(self)

    def derive(
        self, last_batch: str = "short", num_replicas: int = 1, rank: int = 0
    ) -> "ChunkSampler":
        """One rank's stream, with a place of its own."""
        if num_replicas > 1 and self.sharded:
            raise ValueError(
                "the chunk_sampler is already sharded, and sharding again would leave rows unread; "
                "leave the sharding to the Loader"
            )
        if num_replicas > 1 and not self.groups.sized:
            raise ValueError(
                f"equal steps on {num_replicas} ranks need known row counts; {_UNSIZED}"
            )
        start = self.epoch_cursor.upcoming()
        for point in {start, Point(start.epoch)}:
            self._plan(point, last_batch, num_replicas, rank)  # refuses a tail that it cannot share
        other = ChunkSampler(self.groups, self.batch_size, self)
        other._dealing = last_batch, num_replicas, rank
        other.sharded |= num_replicas > 1
        return other

    def identity(self) -> Identity:
        return self.groups.identity() | files.identity(self.groups.reader)

    def plan(self, start: Point) -> ChunkPlan:
        return self._plan(start, *self._dealing)

    def __len__(self) -> int:
        if (count := self.plan(Point(self.epoch)).count) == UNKNOWN:
            raise TypeError(f"the number of batches is not known; for a length, {_UNSIZED}")
        return count

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        super().__setstate__(attributes)
        if self.source_sampler is None:
            self.groups.sampler.derived_samplers.add(self)

    def _plan(self, start: Point, last_batch: str, num_replicas: int, rank: int) -> ChunkPlan:
        schedule = self.groups.schedule(start.epoch)
        return ChunkPlan(schedule, start.progress, self.batch_size, last_batch, num_replicas, rank)

    def _reaches(self, point: Point) -> bool:
        schedule, progress = self.groups.schedule(point.epoch), point.progress
        if schedule.edges is None:
            return not progress.rounds and progress.group + (progress.position > 0) <= len(schedule)
        return fits(int(schedule.edges[-1]), progress)

    def decode_state(self, state_dict: Mapping[str, Any], loader: Identity) -> Point:
        state_dict = files.accepted(state_dict, self.groups.reader)
        return super().decode_state(state_dict, loader)
