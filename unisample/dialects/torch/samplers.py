"""The samplers of `torch.utils.data`. Each draws from its generator when torch's would."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import chain, islice, repeat
from typing import Any, Generic, TypeVar

import numpy as np

from unisample.arguments import Ints, flag, integer, ranks
from unisample.datasets.sources import standard
from unisample.dialects.rng.torch_draws import weighted
from unisample.dialects.torch.generators import draws_of, torch_seed
from unisample.dialects.torch.metaclass import PassesForTorch, TorchShaped
from unisample.dialects.torch.ranks import distributed_of
from unisample.dialects.torch.weights import drawable
from unisample.dialects.torch_backend import loaded_torch
from unisample.order.keys import BLOCK

T_co = TypeVar("T_co", covariant=True)


class Sampler(Generic[T_co], metaclass=TorchShaped):
    """An iterable of indices. A subclass defines `__iter__`, and usually `__len__`."""

    def __init__(self, data_source: Sized | None = None) -> None:
        super().__init__()

    def __iter__(self) -> Iterator[T_co]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class Blockwise(Sampler[T_co]):
    """A sampler that makes its indices as arrays, which a loader can use as they are."""

    _backend = "torch"

    def _blocks(self) -> Iterable[Ints]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(np.ndarray.tolist, self._blocks()))


class SequentialSampler(PassesForTorch, Blockwise[int]):
    """Every index in order.

    >>> list(SequentialSampler("abc"))
    [0, 1, 2]
    """

    _torch_name = "SequentialSampler"

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def _blocks(self) -> Iterable[Ints]:
        size = len(self.data_source)
        return (np.arange(start, min(start + BLOCK, size)) for start in range(0, size, BLOCK))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(PassesForTorch, Blockwise[int]):
    """Permutations, as many as `num_samples` takes, or independent draws with `replacement`.

    >>> from unisample.dialects.torch import Generator
    >>> list(RandomSampler(range(5), generator=Generator().manual_seed(0)))
    [4, 0, 1, 3, 2]
    """

    _torch_name = "RandomSampler"

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Any = None,
    ) -> None:
        self.data_source, self.generator = data_source, generator
        self.replacement = flag("replacement", replacement)
        self._num_samples = None if num_samples is None else integer("num_samples", num_samples, 1)
        if not self.num_samples:
            raise ValueError("data_source must hold rows to shuffle, got an empty one")

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def _blocks(self) -> Iterable[Ints]:
        size, count = len(self.data_source), self.num_samples
        if not size:
            raise ValueError("data_source must hold rows to shuffle, got an empty one")
        draws, shared = draws_of(self.generator, self._backend), self.generator is not None
        if not shared:
            draws = draws.spawn(draws.next_seed())
        if self.replacement:
            step = 32 if shared else BLOCK  # others may draw between torch's blocks of 32
            for start in range(0, count, step):
                yield draws.integers(0, size, min(step, count - start))
            return
        for _ in range(count // size):
            yield draws.permutation(size)
        if count % size:
            yield draws.permutation(size)[: count % size]
        elif shared:  # torch draws this one too, and keeps none of it
            draws.skip_permutation(size)

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, shuffled.

    >>> sorted(SubsetRandomSampler([7, 3]))
    [3, 7]
    """

    _backend = "torch"

    def __init__(self, indices: Sequence[int], generator: Any = None) -> None:
        self.indices, self.generator = indices, generator

    def _places(self) -> Ints:
        return draws_of(self.generator, self._backend).permutation(len(self.indices))

    def __iter__(self) -> Iterator[int]:
        yield from map(self.indices.__getitem__, self._places().tolist())

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Blockwise[int]):
    """Draws row i in proportion to `weights[i]`. A zero weight is never drawn.

    >>> list(WeightedRandomSampler([0, 0, 1], 3))
    [2, 2, 2]
    """

    def __init__(
        self,
        weights: Sequence[float],
        num_samples: int,
        replacement: bool = True,
        generator: Any = None,
    ) -> None:
        self.num_samples = integer("num_samples", num_samples, 1)
        self.replacement, self.generator = flag("replacement", replacement), generator
        own = drawable(weights, self.num_samples, self.replacement).astype(np.float64, copy=False)
        torch = loaded_torch(self._backend)
        self.weights = own if torch is None else torch.converter(None).tensor(own)

    def _blocks(self) -> Iterable[Ints]:
        weights = drawable(self.weights, self.num_samples, self.replacement)
        draws = draws_of(self.generator, self._backend)
        yield weighted(draws, weights, self.num_samples, self.replacement)

    def __len__(self) -> int:
        return self.num_samples


class DistributedSampler(PassesForTorch, Blockwise[T_co]):
    """One rank's share of the rows. As in torch, the order changes only with `set_epoch`.

    >>> list(DistributedSampler(range(5), 2, 1, shuffle=False))
    [1, 3, 0]
    """

    _torch_name = "DistributedSampler"

    def __init__(
        self,
        dataset: Any,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        distributed = distributed_of(self._backend)
        num_replicas = distributed.get_world_size() if num_replicas is None else num_replicas
        rank = distributed.get_rank() if rank is None else rank
        self.num_replicas, self.rank = ranks(num_replicas, rank)
        self.dataset, self.shuffle, self.seed, self.drop_last = dataset, shuffle, seed, drop_last
        self.epoch = 0
        self.num_samples = count_batches(len(dataset), self.num_replicas, drop_last)
        self.total_size = self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def _blocks(self) -> Iterable[Ints]:
        size = len(self.dataset)
        if size < self.total_size if self.drop_last else size > self.total_size:
            raise ValueError(
                f"the dataset has {size} rows now, which do not fit the sampler's total_size of "
                f"{self.total_size}; make a new DistributedSampler"
            )
        places = np.arange(self.rank, self.total_size, self.num_replicas) % max(size, 1)
        if not self.shuffle:
            return [places]
        draws = draws_of(None, self._backend).spawn(torch_seed(self.seed + self.epoch))
        return [draws.permutation(size).take(places)]

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(PassesForTorch, Sampler[list[int]]):
    """Another sampler's indices, in lists.

    >>> list(BatchSampler(range(5), 2, drop_last=False))
    [[0, 1], [2, 3], [4]]
    """

    _torch_name = "BatchSampler"

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        self.sampler: Any = sampler
        self.batch_size = integer("batch_size", batch_size, 1)
        self.drop_last = flag("drop_last", drop_last)

    def __iter__(self) -> Iterator[list[int]]:
        yield from in_lists(started(self.sampler), self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return count_batches(len(self.sampler), self.batch_size, self.drop_last)


standard.register(Blockwise, SubsetRandomSampler, BatchSampler)


def started(items: Iterable[Any]) -> Iterator[Any]:
    """An iterator that is safe to pass to `iter` again: a user's own may rewind there."""
    iterator = iter(items)
    return iterator if type(iterator) is chain else map(next, repeat(iterator))


def in_lists(items: Iterator[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    while len(batch := list(islice(items, size))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


def count_batches(rows: int, size: int, drop_last: bool) -> int:
    return rows // size if drop_last else -(-rows // size)
