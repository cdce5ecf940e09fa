"""Accelerate's `skip_first_batches`, by which transformers' Trainer resumes too.

It builds a stock DataLoader from ours' `dataset`, `batch_sampler` and `collate_fn`, and discards
the batch sampler's first items. So each item carries its step's number through the dataset, unread,
to `collate_fn`. The first that arrives moves the Loader there, and the Loader makes the batches.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import wrapt

from unisample.adapters.torch.passes import Passes
from unisample.samplers.base import BatchSampler
from unisample.samplers.checkpoint.cursor import advance
from unisample.samplers.checkpoint.progress import Point


class Epoch:
    """All the steps of the Loader's next epoch, of which the first few may be discarded."""

    def __init__(self, passes: Passes) -> None:
        order = passes.loader.engine.order
        if not isinstance(order, BatchSampler):
            raise TypeError(
                "skip_first_batches needs rows that have indices. This Loader resumes from its "
                "state alone: leave that call out after load_state, and in place of transformers' "
                "Trainer use unisample.adapters.transformers.Trainer"
            )
        passes.loader.engine.steps_are_counted = True
        self._order, self._batches = order, passes.run()
        self._origin = order.epoch_cursor.origin()
        self._start = Point(self._origin.point.epoch)
        self._plan = order.plan(self._start)
        self._last: int | None = None  # the last step's number, once one has been asked for

    def steps(self) -> Iterator["Step"]:
        blocks = self._order.lists(self._start.epoch, self._plan)
        finished = self._origin.point.progress.finished
        try:
            for number, indices in enumerate(() if finished else chain.from_iterable(blocks)):
                step = Step(indices.tolist())
                step.epoch, step.number = self, number
                yield step
                if number == self._last:
                    break
            if self._last is not None:
                next(self._batches, None)  # which ends the pass
            else:
                self._skip_all()
        finally:
            self._batches.close()

    def batch(self, number: int) -> Any:
        if self._last is not None:
            return next(self._batches)
        self._skip_to(number)
        batch = next(self._batches)
        self._last = number + len(self._batches)
        return batch

    def _skip_to(self, number: int) -> None:
        if not number:
            return
        point = advance(self._start, self._plan, number)
        if not self._origin.inside_epoch:
            self._order.epoch_cursor.jump(point)
            return
        done = self._plan.count - self._order.plan(self._origin.point).count
        if number != done:
            raise ValueError(
                f"skip_first_batches was given {number} batches, but the loaded state is {done} "
                f"into epoch {point.epoch}; leave that call out, as the state resumes by itself"
            )

    def _skip_all(self) -> None:
        """A state saved at an epoch's end has skipped that epoch already."""
        loaded = self._origin.loaded
        if loaded is None or self._origin.point != Point(loaded.epoch + 1):
            self._order.epoch_cursor.jump(Point(self._start.epoch + 1))


class Step(list[int]):
    """A batch's indices. It reaches another process as a plain list."""

    __slots__ = ("epoch", "number")
    epoch: Epoch
    number: int

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class UnreadRows(Sequence[Any]):
    """A step's rows. Only a `collate_fn` other than ours reads them."""

    def __init__(self, dataset: Any, step: Step) -> None:
        self._dataset, self._step = dataset, step

    def __len__(self) -> int:
        return len(self._step)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [self._dataset[index] for index in self._step[place]]
        return self._dataset[self._step[place]]

    def batch(self) -> Any:
        return self._step.epoch.batch(self._step.number)


class StandIn(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """The dataset in every way, except that it leaves a `Step` unread."""

    def __getitems__(self, indices: Any) -> Any:
        if isinstance(indices, Step):
            return UnreadRows(self.__wrapped__, indices)
        if batched := getattr(self.__wrapped__, "__getitems__", None):
            return batched(indices)
        return [self[index] for index in indices]

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return StandIn, (self.__wrapped__,)
