"""MindSpore's built-in samplers. Each describes an order; a dataset's iterator works it out."""

import enum
from collections.abc import Iterable, Iterator
from itertools import count, islice, repeat
from typing import Any, Self

import numpy as np

from unisample.arguments import Ints, flag, index_array, integer, show
from unisample.backends import to_numpy
from unisample.dialects.mindspore import seeding
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.rng.mindspore_draws import integers, permutation


class Shuffle(enum.StrEnum):
    """Sources with a sampler take FALSE and GLOBAL. The text readers also take FILES."""

    FALSE = "false"
    ADAPTIVE = "adaptive"
    GLOBAL = "global"
    PARTIAL = "partial"
    FILES = "files"
    INFILE = "infile"


def shuffles(shuffle: Any) -> bool:
    if not isinstance(shuffle, Shuffle):
        return flag("shuffle", shuffle)
    if shuffle not in (Shuffle.FALSE, Shuffle.GLOBAL):
        raise ValueError(
            f"shuffle must be a bool, Shuffle.GLOBAL or Shuffle.FALSE, got Shuffle.{shuffle.name}, "
            "which only MindSpore's file readers take"
        )
    return shuffle is Shuffle.GLOBAL


class BuiltinSampler:
    """A sampler picks among the rows that its child gives, or else among the source's."""

    # The private names are long, so that a user's subclass does not take one by chance.
    child_sampler: "BuiltinSampler | None" = None
    num_samples: int | None = None
    _shuffles_rows = False

    def __init__(self, num_samples: int | None = None) -> None:
        self.num_samples = None if num_samples is None else integer("num_samples", num_samples)

    def add_child(self, sampler: "BuiltinSampler | None") -> None:
        if self.child_sampler is not None:
            raise RuntimeError("this sampler already has a child; make a new one for each dataset")
        self.child_sampler = sampler

    def get_child(self) -> "BuiltinSampler | None":
        return self.child_sampler

    def get_num_samples(self) -> int | None:
        """The least `num_samples` of this sampler and those under it; None if none is set."""
        below = None if self.child_sampler is None else self.child_sampler.get_num_samples()
        return min((n for n in (self.num_samples, below) if n is not None), default=None)

    def get_shuffle_mode(self) -> Shuffle:
        return Shuffle.GLOBAL if self._shuffles_rows else Shuffle.FALSE

    def is_shuffled(self) -> bool:
        return self._shuffles_rows or (
            self.child_sampler is not None and self.child_sampler.is_shuffled()
        )

    def is_sharded(self) -> bool:
        return self.child_sampler is not None and self.child_sampler.is_sharded()

    def _pass_length(self, size: int) -> int:
        """How many of `size` rows a pass takes. As in MindSpore, 0 and too many both mean all."""
        return min(self.num_samples or size, size)

    def _own_orders(self, size: int, run: Run) -> Iterator[Ints]:
        """Each pass's choice among `size` rows, without end."""
        raise NotImplementedError

    def _drawable_rows(self, size: int) -> Ints | None:
        """The rows that may come up, if each pass is a new draw that can repeat some."""
        return None

    def _chain_length(self, size: int) -> int:
        """`_pass_length`, through the children."""
        return self._pass_length(
            size if self.child_sampler is None else self.child_sampler._chain_length(size)
        )

    def _chain_orders(self, size: int, run: Run) -> Iterator[Ints]:
        """`_own_orders`, through the children."""
        if self.child_sampler is None:
            return self._own_orders(size, run)
        return self._among(self.child_sampler._chain_orders(size, run), run)

    def _among(self, offers: Iterator[Ints], run: Run) -> Iterator[Ints]:
        size = None
        for offered in offers:
            if len(offered) != size:
                size = len(offered)
                orders = self._own_orders(size, run)
            yield offered[next(orders)]


class SequentialSampler(BuiltinSampler):
    """The rows in order, from `start_index` on."""

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.start_index = None if start_index is None else integer("start_index", start_index)

    def _pass_length(self, size: int) -> int:
        return super()._pass_length(max(size - (self.start_index or 0), 0))

    def _own_orders(self, size: int, run: Run) -> Iterator[Ints]:
        start = self.start_index or 0
        if start and start >= size:
            raise ValueError(f"start_index must be below the dataset's {size} rows, got {start}")
        return repeat(np.arange(start, start + self._pass_length(size)))


class RandomSampler(BuiltinSampler):
    """The rows in a random order, which changes with each pass of one iterator."""

    _shuffles_rows = True

    def __init__(
        self,
        replacement: bool = False,
        num_samples: int | None = None,
        shuffle: Shuffle = Shuffle.GLOBAL,
    ) -> None:
        super().__init__(num_samples)
        if not shuffles(shuffle):
            raise ValueError(
                f"shuffle must be Shuffle.GLOBAL, got {show(shuffle)}; use a SequentialSampler"
            )
        self.replacement, self.shuffle = flag("replacement", replacement), shuffle

    def _own_orders(self, size: int, run: Run) -> Iterator[Ints]:
        length, seeds = self._pass_length(size), count(run.order_seed())
        if self.replacement:
            return (integers(seed, size, length) for seed in seeds)
        return (order[:length] for order in _reshuffled(np.arange(size), seeds))

    def _drawable_rows(self, size: int) -> Ints | None:
        return np.arange(size) if self.replacement else None


class SubsetSampler(BuiltinSampler):
    """The rows at the first `num_samples` of `indices`."""

    def __init__(self, indices: Any, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        indices = to_numpy(indices)
        if isinstance(indices, np.ndarray):
            indices = np.atleast_1d(indices)[: num_samples or None]
        elif isinstance(indices, Iterable):
            indices = list(islice(indices, num_samples or None))
        else:
            indices = [indices]
        self.indices = index_array("indices", indices).tolist()

    def get_num_samples(self) -> int:
        return min(super().get_num_samples() or len(self.indices), len(self.indices))

    def _pass_length(self, size: int) -> int:
        return super()._pass_length(len(self.indices))

    def _own_orders(self, size: int, run: Run) -> Iterator[Ints]:
        return repeat(index_array("indices", self.indices[: self._pass_length(size)], size))


class SubsetRandomSampler(SubsetSampler):
    """The rows at the first `num_samples` of `indices`, shuffled."""

    _shuffles_rows = True

    def _own_orders(self, size: int, run: Run) -> Iterator[Ints]:
        seeds = iter(run.order_seed, None)
        return _reshuffled(next(super()._own_orders(size, run)), seeds)


class DistributedSampler(BuiltinSampler):
    """Every `num_shards`-th row. Shards are padded to one length, unless `offset` is given.

    It takes the seed when it is made. With none, all ranks share a fixed one.
    """

    def __init__(
        self,
        num_shards: int,
        shard_id: int,
        shuffle: bool | Shuffle = True,
        num_samples: int | None = None,
        offset: int = -1,
    ) -> None:
        super().__init__(num_samples)
        self.num_shards = integer("num_shards", num_shards, 1)
        self.shard_id = integer("shard_id", shard_id, 0, self.num_shards - 1)
        self._shuffles_rows = shuffles(shuffle)
        self.shuffle = self.get_shuffle_mode()
        self._seeds = seeding.current()
        self.set_offset(offset)

    def set_offset(self, offset: int) -> Self:
        """Give the first row to shard `offset`, and pad no shard."""
        self.offset = integer("offset", offset, -(2**63), self.num_shards)
        return self

    def is_sharded(self) -> bool:
        return self.num_shards > 1 or super().is_sharded()

    def _places(self, size: int) -> range:
        if self.offset == -1:
            places = range(self.shard_id, size + -size % self.num_shards, self.num_shards)
        else:
            places = range((self.shard_id - self.offset) % self.num_shards, size, self.num_shards)
        return places[: self.num_samples or None]

    def _pass_length(self, size: int) -> int:
        return len(self._places(size))

    def _chain_orders(self, size: int, run: Run) -> Iterator[Ints]:
        return super()._chain_orders(size, run.on_all_ranks() if self.num_shards > 1 else run)

    def _own_orders(self, size: int, run: Run) -> Iterator[Ints]:
        span = self._places(size)
        places = np.arange(span.start, span.stop, span.step) % max(size, 1)
        if not self._shuffles_rows:
            return repeat(places)
        seeds = count(self._seeds.of(run.backend) + 1)
        return (order[places] for order in _reshuffled(np.arange(size), seeds))


def _reshuffled(order: Ints, seeds: Iterator[int]) -> Iterator[Ints]:
    """Each pass shuffles the order of the pass before."""
    for seed in seeds:
        order = order[permutation(seed, len(order))]
        yield order
