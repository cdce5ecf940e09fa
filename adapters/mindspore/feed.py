"""Handing a MindSpore pipeline one epoch after another.

A pipeline copies us and reads ahead, on a thread of its own. So a `Feed` moves no cursor.
"""

from collections.abc import Callable, Generator, Iterator
from typing import Any

from unisample.adapters.mindspore.stages import Stage, Stages
from unisample.adapters.private_names import changed
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.epochs import SamplerBase

_PLANS_KEPT = 1024  # more epochs than a pipeline reads ahead


class Feed:
    """The epochs that one pipeline reads."""

    def __init__(
        self, stream: SamplerBase[Any, Any], stages: tuple[Stage, ...], is_probe: bool
    ) -> None:
        self.stream, self.is_probe = stream, is_probe
        self.plans = _Plans(stream)
        self.stages = Stages(stages, self.plans.length)
        self.foreseen = self.stages.with_zips_cut
        """What decides the epochs to hand out. The tracker checks it against the rows."""
        self.unread_epoch = 0
        """No epoch from this one on has been handed out."""
        self.reading: Generator[Any, None, None] | None = None
        """The Loader's pass that the pipeline is reading, to be closed with it."""
        self.passes_wanted: int | None = None
        """How many more passes will be consumed, where the pipeline would read on past them."""
        self._schedule: Iterator[int] | None = None

    @property
    def started(self) -> bool:
        return self._schedule is not None

    def start_at(self, start: Point) -> None:
        self.plans.start, self._schedule = start, self.foreseen.schedule(start.epoch)

    def first_length(self) -> int:
        plan = self.stream.plan(self.plans.start) if self.started else self.stream.next_plan()
        return int(plan.count)

    def next_pass(self) -> tuple[int, Any]:
        """The epoch and plan of the pipeline's next pass over our source."""
        if self._schedule is None:
            raise changed("mindspore", "a pipeline reading nothing before its first row is wanted")
        epoch = next(self._schedule)
        if self.passes_wanted:
            self.passes_wanted -= 1
        self.unread_epoch = max(self.unread_epoch, epoch + 1)
        self.plans.forget(epoch - _PLANS_KEPT)
        return epoch, self.plans.of_epoch(epoch)


class _Plans:
    """One plan per epoch for both threads: a plan over chunks learns its steps as they are read."""

    def __init__(self, stream: SamplerBase[Any, Any]) -> None:
        self._stream = stream
        self._plans: dict[Point, Any] = {}
        self.start = Point(0)

    def at(self, start: Point) -> Any:
        plan = self._plans.get(start)
        return self._plans.setdefault(start, self._stream.plan(start)) if plan is None else plan

    def start_of(self, epoch: int) -> Point:
        return self.start if epoch == self.start.epoch else Point(epoch)

    def of_epoch(self, epoch: int) -> Any:
        return self.at(self.start_of(epoch))

    def length(self, epoch: int) -> Callable[[], int]:
        plan = self.of_epoch(epoch)
        return lambda: plan.count

    def forget(self, epoch: int) -> None:
        self._plans.pop(Point(epoch), None)
