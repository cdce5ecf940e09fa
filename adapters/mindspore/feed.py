"""Keeping epochs and state exact inside a MindSpore pipeline, which copies us and reads ahead.

A `Feed` hands a pipeline one epoch after another, on the pipeline's thread, and moves no cursor.
A `Tracker` watches the iterator that the user holds, and moves the cursor by what that delivers.
So the state never depends on how far the pipeline has read.
"""

from collections.abc import Callable, Generator, Iterator
from itertools import islice
from typing import Any

from unisample.adapters.mindspore import private_api
from unisample.adapters.mindspore.stages import NextEpoch, Stage, Stages
from unisample.adapters.private_names import changed
from unisample.samplers.base import Sampler
from unisample.samplers.checkpoint.cursor import Pass, advance
from unisample.samplers.checkpoint.progress import START, Point
from unisample.samplers.epochs import SamplerBase

_PLANS_KEPT = 1024  # more epochs than a pipeline reads ahead


def connect(stream: SamplerBase[Any, Any], sampler: Any = None) -> "Feed":
    """The feed of the pipeline that is being built. A probe reads the current epoch for free."""
    pipeline = private_api.pipeline_being_built(sampler)
    if pipeline is None:
        feed = Feed(stream, (), is_probe=True)
        feed.start_at(Point(stream.epoch))
        return feed
    if pipeline.takes_batches == isinstance(stream, Sampler):
        raise TypeError(
            "pass a sampler of indices as sampler=, and one of batches as batch_sampler="
        )
    if pipeline.initial_epoch and stream.epoch_cursor.untouched and not pipeline.init_step:
        stream.set_epoch(pipeline.initial_epoch)
    feed = Feed(stream, pipeline.stages, is_probe=False)
    plain = feed.stages.one_for_one and not (feed.stages.repeats or pipeline.init_step)
    if pipeline.spare_passes and plain:
        feed.passes_wanted = pipeline.num_epochs - pipeline.spare_passes
    if pipeline.iterator is None:
        _begin_unobserved(feed, max(pipeline.num_epochs, 1))
    else:
        tracker = Tracker(feed, pipeline.init_step, pipeline.steps_per_pass, sampler is not None)
        private_api.observe(pipeline.iterator, tracker)
    return feed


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
        start = self.plans.start if self.started else self.stream.epoch_cursor.upcoming()
        count: int = self.stream.plan(start).count
        return count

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


class Tracker:
    """Moves the cursor by what an iterator delivers.

    Where rows and our items are one for one, each epoch is a counted `Pass`. Otherwise a whole
    pass of the pipeline is one uncounted `Pass`, of as many epochs as its rows have touched.
    """

    def __init__(self, feed: Feed, init_step: int, steps_per_pass: int, replays: bool) -> None:
        self._feed, self._stages, self._cursor = feed, feed.stages, feed.stream.epoch_cursor
        self._init_step, self._steps_per_pass, self._replays = init_step, steps_per_pass, replays
        self._counted = feed.stages.one_for_one
        self._pass: Pass[Any] | None = None
        self._first_epoch = 0  # of the pipeline's current pass
        self._progress: Iterator[NextEpoch] | None = None  # for each row, if it joins epochs

    def start(self) -> bool:
        """Fix where the pipeline starts. False: at a pass with nothing left, which is now over."""
        if self._feed.started:
            return True
        stream, start = self._feed.stream, self._cursor.certain_start()
        if start.progress != START and not stream.plan(start).count:
            stream.begin_pass().ended = True
            if not self._stages.repeats:
                return False
            start = Point(start.epoch + 1)
        if self._init_step and start.progress != START:
            raise ValueError("set_init_step would skip steps on top of the loaded state; use one")
        self._feed.start_at(start)
        self._skip_to_init_step()
        return True

    def received(self) -> None:
        current = self._pass
        if current is None or current.ended or (self._counted and current.complete):
            current = self._begin()
        current.yielded += 1
        if self._progress is not None:
            touched = next(self._progress, None)
            if touched is None:
                raise changed("mindspore", "the number of rows that batch, take and skip give")
            self._touch(current, touched.latest, touched.earliest == touched.latest)

    def ended(self) -> None:
        current = self._begin() if self._pass is None or self._pass.ended else self._pass
        stages = self._stages
        if self._progress is not None and not stages.endless:
            certain = not stages.may_drop_epochs
            if certain or stages.opaque:
                self._touch(current, stages.next_start(self._first_epoch), certain)
        current.ended = current.counted = True

    def failed(self) -> None:
        """An error ends a pipeline, and the rows that it had read ahead are never delivered."""
        current, plans = self._pass, self._feed.plans
        if current is None or current.ended:
            return
        current.failed = current.closed = True
        if not self._counted and self._stages.in_order:
            last = next(islice(self._stages.rows(current.start.epoch), current.yielded - 1, None))
            start = plans.start_of(last.latest - 1)
            current.failed_at = advance(start, plans.at(start), last.given)

    def close(self) -> None:
        if self._pass is not None:
            self._pass.closed = True
        if self._feed.reading is not None:
            self._feed.reading.close()

    def _skip_to_init_step(self) -> None:
        """MindSpore skips the rows of the last pass itself.

        It also replays a sampler through the whole passes before that, but not an iterable source.
        """
        for step in range(1, self._init_step + 1):
            self.received()
            if not step % self._steps_per_pass:
                self.ended()
                if not self._replays:
                    self._feed.start_at(self._cursor.upcoming())

    def _begin(self) -> Pass[Any]:
        previous = self._pass
        if previous is not None:
            due = self._due_after(previous)
            previous.epochs_known = True  # this iterator goes on, so it knows where
            self._return_to(due)
            previous.closed = True
            for epoch in range(previous.start.epoch, due.epoch):
                self._feed.plans.forget(epoch)
        current = self._pass = self._cursor.begin(self._feed.plans.at)
        first = current.start.epoch
        if previous is None or previous.ended:
            self._first_epoch = first
        if not self._counted:
            current.counted = False
            current.may_be_peek = not self._stages.first_row_ends_epoch(first)
            self._progress = self._rows_from(first) if self._stages.repeats else None
        return current

    def _due_after(self, previous: Pass[Any]) -> Point:
        """The epoch that the pipeline has gone on to."""
        if not previous.ended or self._stages.endless:
            return previous.following
        due = Point(self._feed.foreseen.next_start(self._first_epoch))
        if self._stages.may_drop_epochs and previous.epochs_known and due != previous.following:
            raise ValueError(
                f"epoch {previous.following.epoch} is due, but this iterator has read ahead into "
                f"epoch {due.epoch}, because .zip did not end its pass where its inputs' sizes "
                "say; make a new iterator for each pass"
            )
        return due

    def _return_to(self, due: Point) -> None:
        """Another iterator may have moved the cursor since this one's last row."""
        if self._cursor.upcoming() == due:
            return
        if self._cursor.latest() is None:
            raise ValueError(
                f"set_epoch or load_state_dict asked for epoch {self._cursor.epoch}, but this "
                f"iterator has read ahead into epoch {due.epoch}; make a new iterator"
            )
        self._cursor.jump(due)

    def _rows_from(self, first: int) -> Iterator[NextEpoch]:
        if not self._stages.opaque:
            return self._stages.rows(first)
        feed = self._feed  # the bounds never meet, however little the pipeline has read ahead
        return iter(lambda: NextEpoch(first + 1, max(feed.unread_epoch, first + 2)), None)

    def _touch(self, current: Pass[Any], next_epoch: int, certain: bool) -> None:
        current.epochs, current.epochs_known = next_epoch - current.start.epoch, certain


def _begin_unobserved(feed: Feed, passes: int) -> None:
    """Use up the epochs of a device queue: no Python code sees what it delivers."""
    cursor = feed.stream.epoch_cursor
    start = cursor.certain_start()
    feed.start_at(start)
    current = cursor.begin(feed.plans.at)
    current.counted, current.yielded = False, 2  # more than a peek
    end = start.epoch
    for _ in range(passes):
        end = end + 1 if feed.stages.endless else feed.foreseen.next_start(end)
    current.epochs = end - start.epoch
