"""Telling the datasets that have a `set_epoch` which epoch it is.

That happens once per epoch, in the caller, so all workers get the same dataset.
"""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from unisample.samplers.checkpoint.progress import START, Point

_notifiers: "weakref.WeakSet[EpochNotifier]" = weakref.WeakSet()


class EpochNotifier:
    """What one Loader has told its datasets. Several Loaders may share a dataset."""

    def __init__(self) -> None:
        self._told: dict[int, int] = {}  # by a dataset's id, unless another has told it since
        self._open_passes = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return EpochNotifier, ()

    @contextmanager
    def during_pass(self, datasets: list[Any], start: Point, chosen: bool) -> Iterator[None]:
        """`chosen`: whether the user has set this Loader's epoch, or loaded its state."""
        _notifiers.add(self)
        borrowed = []
        for dataset in datasets:
            holder = _holder_of(dataset, besides=self)
            if holder is None:
                if self._is_due(dataset, start, chosen):
                    self._tell(dataset, start.epoch)
                self._told[id(dataset)] = start.epoch
            elif chosen and holder._told[id(dataset)] != start.epoch:
                borrowed.append((dataset, holder))
                dataset.set_epoch(start.epoch)
        self._open_passes += 1
        try:
            yield
        finally:
            self._open_passes -= 1
            for dataset, holder in borrowed:
                if holder._open_passes and id(dataset) in holder._told:
                    dataset.set_epoch(holder._told[id(dataset)])

    @contextmanager
    def during_peek(self, datasets: list[Any], start: Point, chosen: bool) -> Iterator[None]:
        """The datasets get their attributes back afterwards. One in an open pass is left alone."""
        due = [
            (dataset, dict(getattr(dataset, "__dict__", {})))
            for dataset in datasets
            if _holder_of(dataset) is None and self._is_due(dataset, start, chosen)
        ]
        try:
            for dataset, _ in due:
                dataset.set_epoch(start.epoch)
            yield
        finally:
            for dataset, attributes in due:
                getattr(dataset, "__dict__", {}).update(attributes)

    def _is_due(self, dataset: Any, start: Point, chosen: bool) -> bool:
        if start.progress != START and self._told.get(id(dataset)) == start.epoch:
            return False  # the same epoch goes on
        if start.epoch or chosen:
            return True
        # Epoch 0 is only a new Loader's default. It must not replace one that the user has set.
        epoch = getattr(dataset, "epoch", "unknown")
        return epoch is None or (isinstance(epoch, int) and epoch <= 0)

    def _tell(self, dataset: Any, epoch: int) -> None:
        dataset.set_epoch(epoch)
        for notifier in _notifiers:
            notifier._told.pop(id(dataset), None)


def with_set_epoch(datasets: list[Any]) -> list[Any]:
    """Each dataset that has the method, once."""
    found = {id(one): one for one in datasets if callable(getattr(one, "set_epoch", None))}
    return list(found.values())


def _holder_of(dataset: Any, besides: EpochNotifier | None = None) -> EpochNotifier | None:
    """The Loader that is in the middle of a pass over the dataset, and so decides its epoch."""
    holders = (one for one in _notifiers if one._open_passes and id(dataset) in one._told)
    return next((holder for holder in holders if holder is not besides), None)
