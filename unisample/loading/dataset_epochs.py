"""Telling the datasets that have a `set_epoch` which epoch it is.

That happens once per epoch, in the caller, so all workers get the same dataset.
"""

import dis
import itertools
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
        """`chosen`: whether the user has called this Loader's `set_epoch`."""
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
        # Epoch 0 is only a new Loader's default. It must not replace one that the user has set.
        return bool(start.epoch or chosen or id(dataset) in self._told or _has_no_epoch(dataset))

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


def _has_no_epoch(dataset: Any) -> bool:
    """Whether its attributes show that nobody has given it an epoch above 0."""
    code = getattr(dataset.set_epoch, "__code__", None)
    steps = [] if code is None else list(itertools.pairwise(dis.get_instructions(code)))
    assigned = {
        store.argval
        for owner, store in steps
        if store.opname == "STORE_ATTR" and "self" in owner.argrepr
    }
    records = [name for name in {"epoch", *assigned} if "epoch" in name and hasattr(dataset, name)]
    if records:
        epochs = [getattr(dataset, name) for name in records]
        return all(epoch is None or (isinstance(epoch, int) and epoch <= 0) for epoch in epochs)
    if not all(hasattr(dataset, name) for name in assigned):
        return True
    empty = [getattr(dataset, name) is None for name in assigned]
    may_assign_none = any(
        (load.opname, load.argval) == ("LOAD_CONST", None) and use.opname != "RETURN_VALUE"
        for load, use in steps
    )
    return any(empty) and (all(empty) or not may_assign_none)
