"""Moving the cursor by what the user's iterator delivers, however far its pipeline has read."""

import functools
from collections.abc import Iterator
from itertools import islice
from typing import Any

from unisample.adapters.mindspore import private_api
from unisample.adapters.mindspore.feed import Feed
from unisample.adapters.mindspore.stages import NextEpoch
from unisample.adapters.private_names import changed
from unisample.samplers.checkpoint.cursor import Pass, advance
from unisample.samplers.checkpoint.progress import START, Point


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
        if self._stages.zipped and start.progress != START and not self._cursor.origin().loaded:
            raise ValueError(
                f"an error ended the last pass inside epoch {start.epoch}, but .zip would start "
                "its other inputs afresh, and pair other rows. Go on with "
                f"set_epoch({start.epoch + 1}), or move those inputs too and load state_dict()"
            )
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
        """Called once the pipeline's threads have stopped."""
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


def observe(iterator: Any, tracker: Tracker) -> None:
    """Report what an iterator, which is still being built, will deliver."""
    private_api.check_iterators_stop()
    if not hasattr(iterator, "_unisample_trackers"):
        iterator._unisample_trackers = []
        iterator.__class__ = _observed(type(iterator))  # type: ignore[arg-type]
    iterator._unisample_trackers.append(tracker)


@functools.cache
def _observed(base: Any) -> type:
    def __next__(self: Any) -> Any:
        trackers = self._unisample_trackers
        if not all([tracker.start() for tracker in trackers]):  # noqa: C419 (ask each)
            raise StopIteration
        try:
            row = base.__next__(self)
        except Exception as error:
            for tracker in trackers:
                (tracker.ended if isinstance(error, StopIteration) else tracker.failed)()
            raise
        for tracker in trackers:
            tracker.received()
        return row

    def stop(self: Any) -> None:
        base.stop(self)
        for tracker in self._unisample_trackers:
            tracker.close()

    return type(base.__name__, (base,), {"__next__": __next__, "stop": stop})
