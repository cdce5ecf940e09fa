"""The samplers that need only a size, or a list of indices."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from unisample.arguments import (
    DEFAULT_SEED,
    Size,
    flag,
    index_array,
    integer,
    seed_of,
    size_of,
)
from unisample.backends import to_numpy
from unisample.order.keys import derive_key, digest, integers
from unisample.order.permutation import Permutation
from unisample.samplers.base import BatchSampler, Sampler
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import Order, is_longer
from unisample.samplers.positions import Remaining
from unisample.samplers.steps import Steps


class SequentialSampler(Sampler):
    """Indices in order from `start_index`: all that follow, or at most `num_samples`.

    >>> list(SequentialSampler(5, start_index=2))
    [2, 3, 4]
    """

    def __init__(self, size: Size, start_index: int = 0, num_samples: int | None = None) -> None:
        size = size_of("size", size)
        self.start_index = integer("start_index", start_index, maximum=size)
        self.num_samples = size - self.start_index
        if num_samples is not None:
            self.num_samples = min(self.num_samples, integer("num_samples", num_samples))
        super().__init__(size, self.num_samples)

    def order(self, epoch: int) -> Order:
        return partial(np.add, self.start_index)

    def extends(self, saved: Identity) -> bool:
        return is_longer(self.order_identity, saved)

    def identity(self) -> Identity:
        return {
            "kind": "sequential",
            "size": self.size,
            "start_index": self.start_index,
            "num_samples": self.num_samples,
        }


class RandomSampler(Sampler):
    """A new shuffle each epoch, in constant memory at any size.

    Without replacement, a `num_samples` above the size goes on with further shuffles.

    >>> sampler = RandomSampler(5, seed=0)
    >>> sorted(sampler), sampler.epoch
    ([0, 1, 2, 3, 4], 1)
    """

    def __init__(
        self,
        size: Size,
        *,
        seed: int = DEFAULT_SEED,
        replacement: bool = False,
        num_samples: int | None = None,
    ) -> None:
        size = size_of("size", size)
        self.seed = seed_of(seed)
        self.replacement = flag("replacement", replacement)
        self.num_samples = size if num_samples is None else integer("num_samples", num_samples)
        if self.num_samples and not size:
            raise ValueError(f"num_samples must be 0 when size is 0, got {self.num_samples}")
        super().__init__(size, self.num_samples)

    def order(self, epoch: int) -> Order:
        if self.replacement:
            return partial(integers, derive_key("draw", self.seed, epoch), self.size)
        return Permutation(_key(self.seed, epoch), self.size)

    def extends(self, saved: Identity) -> bool:
        return is_longer(self.order_identity, saved)

    def identity(self) -> Identity:
        return {
            "kind": "random",
            "size": self.size,
            "seed": self.seed,
            "replacement": self.replacement,
            "num_samples": self.num_samples,
        }


class SubsetSampler(Sampler):
    """The given indices, in the given order. They are copied, and may repeat.

    >>> list(SubsetSampler([4, 0, 2]))
    [4, 0, 2]
    """

    def __init__(self, indices: ArrayLike) -> None:
        self._indices = index_array("indices", to_numpy(indices))
        super().__init__(int(self._indices.max(initial=-1)) + 1, len(self._indices))

    def order(self, epoch: int) -> Order:
        return self._indices.take

    def identity(self) -> Identity:
        return {"kind": "subset", "size": len(self._indices), "indices": digest(self._indices)}


class SubsetRandomSampler(SubsetSampler):
    """The given indices, shuffled anew each epoch.

    >>> sorted(SubsetRandomSampler([4, 0, 2], seed=1))
    [0, 2, 4]
    """

    def __init__(self, indices: ArrayLike, *, seed: int = DEFAULT_SEED) -> None:
        super().__init__(indices)
        self.seed = seed_of(seed)

    def order(self, epoch: int) -> Order:
        indices, shuffle = self._indices, Permutation(_key(self.seed, epoch), self._length)
        return lambda positions: indices.take(shuffle(positions))

    def identity(self) -> Identity:
        return super().identity() | {"kind": "subset_random", "seed": self.seed}


class ListedBatches(BatchSampler):
    """The given batches, in the given order: what a Loader makes of a list of index lists."""

    def __init__(self, batches: Iterable[ArrayLike]) -> None:
        super().__init__()
        arrays = [index_array("each batch of batch_sampler", to_numpy(one)) for one in batches]
        self._sizes = np.array([len(array) for array in arrays], np.int64)
        if not self._sizes.all():
            raise ValueError(
                f"batch_sampler must hold no empty batch, but {self._sizes.argmin()} is"
            )
        self._indices = np.concatenate([np.empty(0, np.int64), *arrays])
        self.size = int(self._indices.max(initial=-1)) + 1

    def order(self, epoch: int) -> Order:
        return self._indices.take

    def plan(self, start: Point) -> Steps:
        return Steps.of_sizes(Remaining(len(self._indices), start.progress), self._sizes)

    def identity(self) -> Identity:
        return {"kind": "listed_batches", "batches": digest(self._indices, self._sizes)}


def _key(seed: int, epoch: int) -> int:
    return derive_key("shuffle", seed, epoch)
