"""What all sources share, and what those that take a sampler do."""

import copy
from typing import Any

from unisample import backends
from unisample.arguments import integer, show
from unisample.backends import Backend
from unisample.dialects.mindspore.dataset import Dataset
from unisample.dialects.mindspore.own_samplers import choose
from unisample.dialects.mindspore.samplers import BuiltinSampler
from unisample.dialects.mindspore.settings import default_workers
from unisample.dialects.mindspore.source_nodes import Indexed


class SourceDataset(Dataset):
    """The first step of a pipeline."""

    def _begin(
        self,
        num_samples: int | None,
        num_parallel_workers: int | None,
        num_shards: int | None,
        shard_id: int | None,
        backend: str | Backend | None,
        device: Any,
    ) -> tuple[int, int] | None:
        """Check and keep the arguments that every source has. The result is the shard, if any."""
        if backend is not None:
            self._backend = backend
        self._device, self.children = device, []
        backends.find(self._backend).converter(device)
        self.num_samples = 0 if num_samples is None else integer("num_samples", num_samples)
        self.num_parallel_workers = num_parallel_workers
        if (num_shards is None) != (shard_id is None):
            raise ValueError(
                f"num_shards and shard_id must be given together, got {num_shards} and {shard_id}"
            )
        self.num_shards = 1 if num_shards is None else integer("num_shards", num_shards, 1)
        self.shard_id = integer("shard_id", shard_id or 0, 0, self.num_shards - 1)
        return None if num_shards is None else (self.num_shards, self.shard_id)

    def _workers(self) -> int:
        if self.num_parallel_workers is None:
            return default_workers()
        return integer("num_parallel_workers", self.num_parallel_workers, 1)


class MappableDataset(SourceDataset):
    """A source whose rows can be read by index, in a sampler's order."""

    @property
    def sampler(self) -> Any:
        """What decides the order; None for a source that can only be iterated."""
        if "_node" not in vars(self):  # a subclass has not called `__init__` yet
            return vars(self).get("sampler")
        return getattr(self._node, "sampler", None)

    @sampler.setter
    def sampler(self, sampler: Any) -> None:
        if "_node" not in vars(self):
            vars(self)["sampler"] = sampler
        elif sampler is not None:
            node = self._indexed("setting the sampler")
            node.sampler = choose(node.source, sampler, None, None, None)
            self._counted = self._sample = None

    def add_sampler(self, new_sampler: Any) -> None:
        """Let `new_sampler` choose among the rows that the present sampler gives."""
        self._put(new_sampler, self._indexed("add_sampler").sampler)

    def use_sampler(self, new_sampler: Any) -> None:
        """Replace the sampler that was added last."""
        self._put(new_sampler, self._indexed("use_sampler").sampler.child_sampler)

    def split(self, sizes: Any, randomize: bool = True) -> tuple[Dataset, ...]:
        node = self._node
        if type(node) is not Indexed:
            return super().split(sizes, randomize)
        division = self._division(sizes, randomize)
        parts = tuple(copy.copy(self) for _ in division.sizes)
        for number, part in enumerate(parts):
            part._node, part._counted, part._sample = node.part(division, number), None, None
        return parts

    def _indexed(self, action: str) -> Indexed:
        if type(self._node) is not Indexed:
            raise TypeError(f"{action} needs a source with __getitem__, and no batch_sampler")
        return self._node

    def _put(self, sampler: Any, child: BuiltinSampler | None) -> None:
        if not isinstance(sampler, BuiltinSampler):
            raise TypeError(
                f"new_sampler must be one of this dialect's samplers, got {show(sampler)}; wrap "
                "any other in IterSampler"
            )
        if child is not None:
            if sampler is child or sampler.child_sampler is not None:
                sampler = copy.copy(sampler)  # it is at work elsewhere, over other rows
            sampler.child_sampler = child
        self.sampler = sampler
