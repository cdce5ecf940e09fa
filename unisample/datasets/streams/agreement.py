"""Checking that the ranks follow one stream, through the key-value store of torch's process group.

The first rank to reach a point leaves its checksum there, and the others compare. None waits.
"""

import sys
from collections import Counter
from contextlib import suppress
from typing import Any

from unisample.datasets.streams.stage import Stage, Tips
from unisample.datasets.streams.trail import ReplayError
from unisample.order.keys import derive_key

_made: Counter[str] = Counter()


class Agreement:
    """For one sharded Loader. Those over the same steps are paired in the order they were made."""

    def __init__(self, stage: Stage) -> None:
        steps = stage.describe()
        _made[steps] += 1
        self._name = f"unisample/{derive_key(steps):016x}/{_made[steps]}"

    def check(self, num_replicas: int, rank: int, epoch: int, tips: Tips, at: str | None) -> None:
        """Trails are compared at equal counts, unless all ranks must be `at` the same point."""
        distributed: Any = sys.modules.get("torch.distributed")
        if not _is_whole_group(distributed, num_replicas, rank):
            return
        store = distributed.group.WORLD.get_group_store()
        for trail, (laps, (count, checksum)) in tips.items():
            key, own = (
                f"{self._name}/{epoch}/{trail}/{list(laps)}/{at or count}",
                f"{count} {checksum}",
            )
            with suppress(distributed.DistError):  # the rank that hosts the store has finished
                if store.compare_set(key, "", own).decode() != own:
                    raise ReplayError(
                        f"rank {rank} has met other rows in the stream than another rank, so some "
                        "would be lost and others repeated. Give every rank the whole source in "
                        "one order: it must not shard itself by rank, and any shuffle in it needs "
                        "a seed. A filter or flat_map must have the same results on all ranks"
                    )


def _is_whole_group(distributed: Any, num_replicas: int, rank: int) -> bool:
    """Whether the Loader's ranks are those of torch's default group, whose store can be asked."""
    return (
        distributed is not None
        and distributed.is_available()
        and distributed.is_initialized()
        and (num_replicas, rank) == (distributed.get_world_size(), distributed.get_rank())
        and hasattr(distributed.group.WORLD, "get_group_store")
        and sys.modules["torch.utils.data"].get_worker_info() is None  # it shares the connection
    )
