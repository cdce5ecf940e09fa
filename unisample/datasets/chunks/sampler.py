"""The epochs and the state of chunked data."""

from collections.abc import Mapping
from typing import Any

from unisample.datasets.chunks import files
from unisample.datasets.chunks.groups import Groups
from unisample.datasets.chunks.plan import ChunkPlan
from unisample.datasets.chunks.unsized import DealtChunks
from unisample.samplers.checkpoint import state
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import SamplerBase
from unisample.samplers.positions import fits
from unisample.samplers.steps import UNKNOWN

Plan = ChunkPlan | DealtChunks

_COUNT = "cross_chunk_shuffle_count"
_UNSIZED = (
    "give the reader a chunk_sizes() method, and declare any preprocessing_policy with "
    "policy_keeps_rows=True"
)


class ChunkSampler(SamplerBase[Any, Plan]):
    def __init__(
        self, groups: Groups, batch_size: int, source: "ChunkSampler | None" = None
    ) -> None:
        super().__init__(source)
        self.groups, self.batch_size, self.size = groups, batch_size, groups.count
        self._dealing = "short", 1, 0
        self._adopted: int | None = None if source is None else source._adopted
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
        start = self.epoch_cursor.upcoming()
        for point in {start, Point(start.epoch)}:
            self._plan(point, last_batch, num_replicas, rank)  # refuses a tail that it cannot share
        other = ChunkSampler(self.groups, self.batch_size, self)
        other._dealing = last_batch, num_replicas, rank
        other.sharded |= num_replicas > 1
        return other

    def identity(self) -> Identity:
        return self.groups.identity() | files.identity([self.groups.reader])

    @property
    def order_identity(self) -> Identity:
        return super().order_identity | {_COUNT: self.per_group} | files.origin(self.groups.reader)

    @property
    def per_group(self) -> int:
        return self._adopted or self.groups.per_group()

    def plan(self, start: Point) -> Plan:
        return self._plan(start, *self._dealing)

    def __len__(self) -> int:
        if (count := self.plan(Point(self.epoch)).count) == UNKNOWN:
            raise TypeError(f"the number of batches is not known; for a length, {_UNSIZED}")
        return count

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        super().__setstate__(attributes)
        if self.source_sampler is None:
            self.groups.sampler.derived_samplers.add(self)

    def _plan(self, start: Point, last_batch: str, num_replicas: int, rank: int) -> Plan:
        schedule = self.groups.schedule(start.epoch, self._adopted)
        kind = ChunkPlan if self.groups.sized or num_replicas == 1 else DealtChunks
        return kind(schedule, start.progress, self.batch_size, last_batch, num_replicas, rank)

    def _reaches(self, point: Point, per_group: int | None = None) -> bool:
        schedule, progress = self.groups.schedule(point.epoch, per_group), point.progress
        if schedule.total is None:
            return not progress.rounds and progress.group + (progress.position > 0) <= len(schedule)
        return fits(schedule.total, progress)

    def decode_state(self, state_dict: Mapping[str, Any], loader: Identity) -> Point:
        state_dict = files.accepted(state_dict, [self.groups.reader])
        per_group = self._count_in(state_dict)
        point = state.decode(state_dict, super().order_identity | {_COUNT: per_group}, loader)
        if not point.progress.finished and not self._reaches(point, per_group):
            raise state.unreachable(point)
        return point

    def adopt(self, state_dict: Mapping[str, Any]) -> None:
        files.adopt(state_dict, self.groups.reader)
        for sampler in self._family():
            if isinstance(sampler, ChunkSampler):
                sampler._adopted = self._count_in(state_dict)

    def follow(self, other: "ChunkSampler") -> None:
        super().follow(other)
        self._adopted = other._adopted

    def _count_in(self, state_dict: Mapping[str, Any]) -> int:
        """With the default, a run keeps the chunks per group that it began with."""
        saved = state.sampler_of(state_dict).get(_COUNT)
        return self.groups.recipe.chunks_per_group or (max(saved, 1) if type(saved) is int else 1)
