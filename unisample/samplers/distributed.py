"""libtorch's distributed samplers: contiguous shards with a cursor that is stepped by hand."""

from collections.abc import Mapping, MutableMapping
from typing import Any, Literal

import numpy as np

from unisample.arguments import DEFAULT_SEED, Size, flag, integer, seed_of, size_of
from unisample.samplers.base import Sampler, Shard
from unisample.samplers.basic import RandomSampler, SequentialSampler
from unisample.samplers.checkpoint.progress import START, Point
from unisample.samplers.checkpoint.state import (
    Count,
    Identity,
    SavedIdentity,
    Sealed,
    compare,
    parse,
    seal,
)
from unisample.samplers.positions import Contiguous

_FORMAT = "unisample-archive"


class _Archive(Sealed):
    sampler: SavedIdentity
    size: Count
    epoch: Count
    cursor_epoch: Count
    taken: Count


class _DistributedSampler(Shard):
    """A contiguous shard with a second cursor, behind `next`, `index`, `reset`, `save` and `load`.

    That cursor never advances the epoch, and it takes up the sampler's epoch at `reset`.
    """

    _taken: int

    def __init__(self, size: Size, num_replicas: int, rank: int, allow_duplicates: bool) -> None:
        self.allow_duplicates = flag("allow_duplicates", allow_duplicates)
        uneven: Literal["pad", "drop"] = "pad" if self.allow_duplicates else "drop"
        super().__init__(self._whole(size), num_replicas, rank, uneven, "contiguous")
        self.reset()

    def next(self, batch_size: int) -> list[int] | None:
        """Up to `batch_size` more indices, or None at the end of the shard."""
        batch_size = integer("batch_size", batch_size, 1, 2**64)
        stop = min(self._taken + batch_size, self._span.count)
        if stop == self._taken:
            return None
        positions = self._span.locate(np.arange(self._taken, stop))
        batch: list[int] = self.indices_at(self._cursor_epoch, self._span, positions).tolist()
        self._taken = stop
        return batch

    def index(self) -> int:
        """The cursor's position among all ranks' shards laid end to end."""
        return self._span.first + self._taken

    def reset(self, new_size: Size | None = None) -> None:
        """Rewind the cursor into the current epoch. A new size holds from now on."""
        size = self.size if new_size is None else size_of("new_size", new_size)
        self._span = self._span_of(size)
        if size != self.size:
            self.source_sampler = self.sampler = self._whole(size)
            self.sampler.derived_samplers.add(self)
            for stream in self._family():
                stream.size = size
                stream.epoch_cursor.jump(Point(stream.epoch))
        self._cursor_epoch, self._taken = self.epoch, 0

    def save(self, archive: MutableMapping[str, Any] | None = None) -> MutableMapping[str, Any]:
        """Write this rank's cursor, size and epoch into `archive` or a new dict, and return it."""
        fields = {
            "sampler": self._owner(),
            "size": self.size,
            "epoch": self.epoch,
            "cursor_epoch": self._cursor_epoch,
            "taken": self._taken,
        }
        archive = {} if archive is None else archive
        archive.update(seal(_FORMAT, fields))
        return archive

    def load(self, archive: Mapping[str, Any]) -> None:
        """Restore what `save` wrote. Another rank's archive is refused, and changes nothing."""
        saved = parse(_FORMAT, archive, _Archive, "save")
        compare("sampler", saved.sampler, self._owner())
        if saved.taken > (count := self._span_of(saved.size).count):
            raise ValueError(
                f"state is damaged: it has taken {saved.taken} indices from a shard of {count}"
            )
        self.reset(saved.size)
        for stream in self._family() if saved.epoch != self.epoch else []:
            stream.epoch_cursor.jump(Point(saved.epoch))
        self._cursor_epoch, self._taken = saved.cursor_epoch, saved.taken

    def _span_of(self, size: int) -> Contiguous:
        return Contiguous(size, START, self.num_replicas, self.rank, self.uneven)

    def _whole(self, size: Size) -> Sampler:
        """The unsharded order."""
        raise NotImplementedError

    def _owner(self) -> Identity:
        order = {
            name: value for name, value in self.order_identity.items() if name in ("kind", "seed")
        }
        return order | {
            "num_replicas": self.num_replicas,
            "rank": self.rank,
            "allow_duplicates": self.allow_duplicates,
        }


class DistributedSequentialSampler(_DistributedSampler):
    """One rank's contiguous block of `range(size)`. All ranks get equally many.

    With `allow_duplicates` the last blocks wrap round to 0; without, the last rows are left out.

    >>> sampler = DistributedSequentialSampler(10, num_replicas=3, rank=2)
    >>> sampler.next(3), sampler.index(), sampler.next(3), sampler.next(3)
    ([8, 9, 0], 11, [1], None)
    """

    def __init__(
        self, size: Size, num_replicas: int = 1, rank: int = 0, allow_duplicates: bool = True
    ) -> None:
        super().__init__(size, num_replicas, rank, allow_duplicates)

    def _whole(self, size: Size) -> Sampler:
        return SequentialSampler(size)


class DistributedRandomSampler(_DistributedSampler):
    """One rank's contiguous block of `RandomSampler(size, seed=seed)`.

    The shuffle comes first, so the rows that are repeated or left out change with the epoch.

    >>> shards = [DistributedRandomSampler(6, 2, rank, seed=1) for rank in range(2)]
    >>> sorted(shards[0].next(9) + shards[1].next(9))
    [0, 1, 2, 3, 4, 5]
    """

    def __init__(
        self,
        size: Size,
        num_replicas: int = 1,
        rank: int = 0,
        allow_duplicates: bool = True,
        *,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.seed = seed_of(seed)
        super().__init__(size, num_replicas, rank, allow_duplicates)

    def _whole(self, size: Size) -> Sampler:
        return RandomSampler(size, seed=self.seed)
