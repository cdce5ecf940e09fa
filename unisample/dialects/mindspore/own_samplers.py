"""Samplers that users write, and choosing a dataset's sampler from its arguments."""

import copy
from collections.abc import Iterator, Sized
from itertools import islice
from typing import Any

import numpy as np

from unisample.arguments import INT64_MAX, Ints, index_array, is_one_shot, show
from unisample.dialects.conflicts import refuse_given
from unisample.dialects.mindspore.pk import over_labels
from unisample.dialects.mindspore.reading import Stored
from unisample.dialects.mindspore.samplers import (
    BuiltinSampler,
    DistributedSampler,
    RandomSampler,
    SequentialSampler,
    SubsetSampler,
    shuffles,
)
from unisample.dialects.mindspore.seeding import Run
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.epochs import SamplerBase, reading_ahead


class Sampler(BuiltinSampler):
    """A subclass defines `__iter__`, and may read `self.dataset_size` there.

    As in MindSpore, each iterator works on a copy, and a pass stops at `num_samples`, which
    defaults to the sampler's length when it is made.

    >>> from unisample.dialects.mindspore import on_numpy as ds
    >>> class Backwards(Sampler):
    ...     def __iter__(self):
    ...         return reversed(range(self.dataset_size))
    >>> list(ds.NumpySlicesDataset([4, 5, 6], sampler=Backwards()).batch(3))
    [[array([6, 5, 4])]]
    """

    dataset_size = 0

    def __init__(self, num_samples: int | None = None) -> None:
        super().__init__(
            len(self) if num_samples is None and isinstance(self, Sized) else num_samples
        )

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def reset(self) -> None:
        """Called after each pass."""

    def get_indices(self) -> Any:
        """One pass: indices, or under `batch_sampler=` lists of them."""
        return list(islice(self, self.num_samples or None))

    def get_num_samples(self) -> int:
        return self.num_samples or self._pass_length(self.dataset_size)

    def _working_copy(self, size: int, probe: bool) -> "Sampler":
        try:
            twin = copy.deepcopy(self, {id(self.child_sampler): self.child_sampler})
        except TypeError:  # it holds a lock or a file; MindSpore shares such a sampler too
            twin = self
        twin.dataset_size = size
        return twin

    def _pass_length(self, size: int) -> int:
        return self.num_samples or len(self._working_copy(size, True).get_indices())

    def _own_passes(self, size: int, run: Run) -> Iterator[Any]:
        # MindSpore counts a pass first, which moves any global generator that the sampler uses.
        if not run.probe:
            self._pass_length(size)
            if isinstance(own := getattr(self, "sampler", None), SamplerBase):
                epoch = run.journal.remembered(own.epoch_cursor.upcoming().epoch)
                if run.journal.resumes:
                    own.epoch_cursor.jump(Point(epoch))
        working = self._working_copy(size, run.probe)
        if not run.probe:
            run.journal.turns.watch(working)
        return _passes_of(working, run)

    def _own_orders(self, size: int, run: Run) -> Iterator[Ints]:
        return map(as_indices, self._own_passes(size, run))


class IterSampler(Sampler):
    """The indices of any object that can be iterated again and again."""

    def __init__(self, sampler: Any, num_samples: int | None = None) -> None:
        if is_one_shot(sampler) and not hasattr(type(sampler), "__len__"):
            raise TypeError(
                f"sampler must be readable once per epoch, got {show(sampler)}, which can be read "
                "only once; pass a list, or an object with an __iter__ method"
            )
        sized = isinstance(sampler, Sized) and not isinstance(sampler, SamplerBase)
        super().__init__(len(sampler) if num_samples is None and sized else num_samples)
        self.sampler = sampler

    def __iter__(self) -> Iterator[Any]:
        indices: Iterator[Any] = iter(self.sampler)
        return indices

    def _pass_length(self, size: int) -> int:
        if isinstance(self.sampler, SamplerBase):
            return min(len(self.sampler), self.num_samples or INT64_MAX)
        return super()._pass_length(size)

    def _working_copy(self, size: int, probe: bool) -> Sampler:
        # unisample's samplers keep their own epoch, which a copy would hide.
        shared = isinstance(self.sampler, SamplerBase) and not probe
        return self if shared else super()._working_copy(size, probe)


def _passes_of(sampler: Sampler, run: Run) -> Iterator[Any]:
    while True:
        run.turn_begins()
        with reading_ahead(run.journal.read_ahead):
            indices = sampler.get_indices()
        yield indices
        sampler.reset()


def as_indices(values: Any) -> Ints:
    """As in MindSpore, it is for the source to say what an index out of range means."""
    array = np.asarray(values)
    if array.ndim == 1 and array.dtype.kind == "i":
        return array.astype(np.int64)
    return index_array("the sampler's indices", values)


def choose(
    source: Sized,
    sampler: Any,
    shuffle: Any,
    num_samples: int | None,
    shard: tuple[int, int] | None,
) -> BuiltinSampler:
    """The sampler that these arguments of a dataset over `source` stand for."""
    if sampler is None:
        random = shuffle is None or shuffles(shuffle)
        if shard is not None:
            return DistributedSampler(*shard, random, num_samples)
        if random:
            return RandomSampler(num_samples is not None, num_samples)
        return SequentialSampler(num_samples=num_samples)
    if isinstance(sampler, BuiltinSampler):
        given = {"shuffle": shuffle, "num_samples": num_samples, "num_shards": shard and shard[0]}
        refuse_given("conflicts with sampler=, which decides the order; give one", **given)
        return over_labels(sampler, source)
    # MindSpore checks a sampler with `iter`, and a GeneratorDataset does so once more. Many
    # samplers count epochs in `__iter__`, so each call matters.
    checks = 1 if isinstance(source, Stored) else 2
    if shard is None or shard[0] == 1:
        return _plain(sampler, num_samples, checks)
    whole, size = _plain(sampler, None, checks), len(source)
    if (length := whole._chain_length(size)) < size:
        raise ValueError(
            f"num_shards={shard[0]} needs a sampler over all {size} rows, got one of {length}, "
            "which may be a shard already. If it is, leave out num_shards and shard_id; if not, "
            "call add_sampler(DistributedSampler(num_shards, shard_id, False)) in their place"
        )
    sharded = DistributedSampler(*shard, False, num_samples)
    sharded.add_child(whole)
    return sharded


def _plain(sampler: Any, num_samples: int | None, checks: int) -> BuiltinSampler:
    if isinstance(sampler, list | tuple | np.ndarray):
        return SubsetSampler(sampler, num_samples)
    try:
        for _ in range(checks):
            iter(sampler)
    except TypeError as error:
        raise TypeError(
            f"sampler must be a sampler or an iterable of indices, got {show(sampler)}"
        ) from error
    return IterSampler(sampler, num_samples)
