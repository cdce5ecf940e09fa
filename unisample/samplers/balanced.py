"""Samplers that give classes equal turns."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unisample.arguments import DEFAULT_SEED, Ints, integer, seed_of, show
from unisample.order.grouped import by_group, permuted
from unisample.order.interleave import MAX_LENGTH
from unisample.order.keys import derive_key, digest
from unisample.samplers.base import BatchSampler, Sampler
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import Order, is_longer
from unisample.samplers.labels import classes_of
from unisample.samplers.mixture import MixtureSampler
from unisample.samplers.positions import Remaining
from unisample.samplers.shares import exact
from unisample.samplers.steps import Steps


class ClassBalancedSampler(Sampler):
    """Every class equally often, or by `weights`, a dict by label. It is a mixture of the classes.

    A class is used up before it repeats. `num_samples` defaults to the number of rows.

    >>> labels = ["cat", "dog", "dog", "dog", "dog", "dog"]
    >>> sorted(labels[row] for row in ClassBalancedSampler(labels))
    ['cat', 'cat', 'cat', 'dog', 'dog', 'dog']
    """

    sized_by = "labels"

    def __init__(
        self,
        labels: ArrayLike,
        *,
        weights: Mapping[Any, float] | None = None,
        num_samples: int | None = None,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.classes, codes, counts = classes_of(labels)
        self._rows = by_group(codes)
        self._mixture = MixtureSampler(
            counts,
            [1] * len(counts) if weights is None else _by_class(weights, self.classes),
            num_samples=len(codes) if num_samples is None else num_samples,
            seed=seed,
        )
        self.seed, self.num_samples = self._mixture.seed, self._mixture.num_samples
        super().__init__(len(codes), self.num_samples)

    def order(self, epoch: int) -> Order:
        rows, mixed = self._rows, self._mixture.order(epoch)
        return lambda positions: rows.take(mixed(positions))

    def extends(self, saved: Identity) -> bool:
        return is_longer(self.order_identity, saved)

    def identity(self) -> Identity:
        mixture = self._mixture
        return {
            "kind": "class_balanced",
            "size": self.size,
            "labels": digest(self._rows, mixture._sizes),
            "weights": digest(mixture._weights),
            "num_samples": self.num_samples,
            "seed": self.seed,
        }


class PKSampler(BatchSampler):
    """Batches of P different classes with K rows each, class after class.

    Classes take equal turns. A row comes twice in a batch only if its class has fewer than K.
    `num_batches` defaults to as many as hold the number of rows. A batch is never split: where
    ranks would get unequal steps, further batches are drawn.

    >>> labels = np.array([0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2])
    >>> [np.bincount(labels[batch]).tolist() for batch in PKSampler(labels, 3, 2)]
    [[2, 2, 2], [2, 2, 2]]
    """

    batch_size: int
    sized_by = "labels"
    structured = True

    def __init__(
        self,
        labels: ArrayLike,
        classes_per_batch: int,
        rows_per_class: int,
        *,
        num_batches: int | None = None,
        seed: int = DEFAULT_SEED,
    ) -> None:
        super().__init__()
        self.seed = seed_of(seed)
        self.classes_per_batch = integer("classes_per_batch", classes_per_batch, 1)
        self.rows_per_class = integer("rows_per_class", rows_per_class, 1, 2**24)
        self.classes, codes, self._counts = classes_of(labels)
        if self.classes_per_batch > len(self.classes):
            raise ValueError(
                f"classes_per_batch must be at most the {len(self.classes)} classes in labels, "
                f"got {self.classes_per_batch}"
            )
        self.size, self.batch_size = len(codes), self.classes_per_batch * self.rows_per_class
        self._rows, self._starts = by_group(codes), np.cumsum(self._counts) - self._counts
        wanted = -(-self.size // self.batch_size) if num_batches is None else num_batches
        self.num_batches = integer("num_batches", wanted, maximum=MAX_LENGTH // self.batch_size)

    def order(self, epoch: int) -> Order:
        return partial(self._indices, derive_key("pk", self.seed, epoch))

    def plan(self, start: Point) -> Steps:
        rows = Remaining(self.num_batches * self.batch_size, start.progress)
        return _DrawnSteps.of_size(rows, self.batch_size, False)

    def identity(self) -> Identity:
        return {
            "kind": "pk",
            "size": self.size,
            "labels": digest(self._rows, self._counts),
            "classes_per_batch": self.classes_per_batch,
            "rows_per_class": self.rows_per_class,
            "num_batches": self.num_batches,
            "seed": self.seed,
        }

    def _reaches(self, point: Point) -> bool:
        return super()._reaches(point) and not point.progress.position % self.batch_size

    def _indices(self, key: int, positions: Ints) -> Ints:
        each, total = self.rows_per_class, len(self.classes)
        # A round is a shuffle of the classes. Those that make no whole batch sit it out.
        turns, within = np.divmod(positions, each)
        rounds, turns = np.divmod(turns, total - total % self.classes_per_batch)
        classes = permuted(key, np.full_like(turns, -1), rounds, np.full_like(turns, total), turns)
        # Likewise, a shuffle of a class serves as many rounds as it can fill.
        sizes = self._counts.take(classes)
        cycles, served = np.divmod(rounds, np.maximum(sizes // each, 1))
        rows = permuted(key, classes, cycles, sizes, (served * each + within) % sizes)
        indices: Ints = self._rows.take(self._starts.take(classes) + rows)
        return indices


class _DrawnSteps(Steps):
    """Batches that must stay whole, from an order that goes on past the epoch's end."""

    def share_out(self, num_replicas: int, rank: int) -> Steps:
        rows = self.rows
        if extra := -self.full % num_replicas:
            rows = Remaining(rows.total + extra * self.size, rows.after(0))
        return Steps.of_size(rows, self.size, False).share_out(num_replicas, rank)


def _by_class(weights: Any, classes: list[Any]) -> list[Any]:
    if not isinstance(weights, Mapping):
        raise TypeError(f"weights must be a dict from label to weight, got {show(weights)}")
    if missing := [label for label in classes if label not in weights]:
        raise ValueError(
            f"weights must have an entry for every label, but lacks {show(missing)}; "
            "a weight of 0 leaves a class out"
        )
    shares = [exact(f"weights[{label!r}]", weights[label]) for label in classes]
    if shares and not any(shares):
        raise ValueError(f"weights must be positive for a label that occurs, got {show(weights)}")
    return shares
