"""Checking that the ranks follow one stream, through their framework's key-value store.

The first rank to reach a point leaves its checksum there, and the others compare. None waits.
"""

from collections import Counter

from unisample.backends import loaded_frameworks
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
        bulletins = (one.bulletin(num_replicas, rank) for one in loaded_frameworks())
        if (post := next(filter(None, bulletins), None)) is None:
            return
        for trail, (laps, (count, checksum)) in tips.items():
            key = f"{self._name}/{epoch}/{trail}/{list(laps)}/{at or count}"
            if post(key, own := f"{count} {checksum}") != own:
                raise ReplayError(
                    f"rank {rank} has met other rows in the stream than another rank, so some "
                    "would be lost and others repeated. Give every rank the whole source in "
                    "one order: it must not shard itself by rank, and any shuffle in it needs "
                    "a seed. A filter or flat_map must have the same results on all ranks"
                )
