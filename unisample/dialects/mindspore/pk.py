"""`PKSampler`, which needs the labels of a file reader."""

import copy
from collections.abc import Iterator
from itertools import count

import numpy as np

from unisample.arguments import Ints, flag, integer, show
from unisample.dialects.mindspore.reading import Stored
from unisample.dialects.mindspore.samplers import BuiltinSampler
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.rng.mindspore_draws import PAIRED, draws_below, permutation
from unisample.dialects.rng.twister import twister


class PKSampler(BuiltinSampler):
    """`num_val` rows of each class in turn, drawn with replacement. Only image readers take it.

    `shuffle` puts the classes in a random order, which stays the same for an iterator's passes.
    """

    _members: Ints
    """The rows, sorted by label."""
    _counts: Ints

    def __init__(
        self,
        num_val: int,
        num_class: int | None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        super().__init__(num_samples)
        if num_class is not None:
            raise NotImplementedError(
                f"num_class must be None, as in MindSpore, got {show(num_class)}; to limit the "
                "classes, pass num_samples"
            )
        self.num_val, self.shuffle = integer("num_val", num_val, 1), flag("shuffle", shuffle)
        self.class_column, self._shuffles_rows = class_column, self.shuffle

    def _pass_length(self, size: int) -> int:
        return super()._pass_length(self.num_val * len(self._counts))

    def _drawable_rows(self, size: int) -> Ints:
        return np.arange(size)

    def _own_orders(self, size: int, run: Run) -> Iterator[Ints]:
        first, classes = run.order_seed(), len(self._counts)
        order = permutation(first, classes) if self.shuffle else np.arange(classes)
        drawn = order.repeat(self.num_val)[: self._pass_length(size)]
        starts = (self._counts.cumsum() - self._counts)[drawn]

        def rows(seed: int) -> Ints:
            source = twister(seed)
            if self.shuffle and seed == first:  # one generator serves the classes, then the rows
                draws_below(source, _ranges_of_shuffle(classes))
            places: Ints = starts + draws_below(source, self._counts[drawn])
            return self._members[places]

        return map(rows, count(first))


def _ranges_of_shuffle(size: int) -> Ints:
    """The range of each draw that `permutation` makes."""
    if size > PAIRED:
        return np.arange(2, size + 1)
    slots = np.arange(size % 2, size, 2)
    return (slots + 1) * (slots + 2)


def over_labels(sampler: BuiltinSampler, source: object) -> BuiltinSampler:
    """The same chain of samplers, in which a PKSampler knows the labels of `source`."""
    child = sampler.child_sampler
    if not isinstance(sampler, PKSampler):
        if child is not None and (bound := over_labels(child, source)) is not child:
            sampler = copy.copy(sampler)
            sampler.child_sampler = bound
        return sampler
    if not isinstance(source, Stored):
        raise ValueError(
            "GeneratorDataset does not support PKSampler, as it cannot see the labels; "
            "pass them to unisample.PKSampler and give that as batch_sampler="
        )
    if child is not None:
        raise ValueError(
            "PKSampler must be a dataset's first sampler, as it draws from all the rows; pass it "
            "as sampler=, and add the others after it"
        )
    sampler = copy.copy(sampler)
    sampler._members = source.labels.argsort(kind="stable")
    sampler._counts = np.unique(source.labels, return_counts=True)[1]
    return sampler
