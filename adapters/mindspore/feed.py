"""Keeping epochs and state exact inside a MindSpore pipeline, which copies us and reads ahead.

Each pipeline gets a `Feed`. Its producer side hands out one epoch after another and moves no
cursor. Its consumer side watches the iterator that the user holds, and moves the cursor by what
that delivers. So nothing depends on how far the pipeline's threads have run.
"""

import functools
import inspect
import math
import weakref
from typing import Any, NamedTuple

from mindspore.dataset import config
from mindspore.dataset.engine import datasets, iterators

from unisample.samplers.base import Sampler
from unisample.samplers.checkpoint.cursor import Pass
from unisample.samplers.checkpoint.progress import START, Point
from unisample.samplers.epochs import SamplerBase

_ONE_FOR_ONE = ("MapDataset", "ProjectDataset", "RenameDataset", "RepeatDataset", "ZipDataset")
_PLANS_KEPT = 1024  # more epochs than a pipeline reads ahead


class Pipeline(NamedTuple):
    nodes: list[Any]
    """From our GeneratorDataset down to the node that the user iterates."""
    consumer: Any
    """The iterator or device queue being built; None for a probe, such as `output_shapes()`."""
    root: Any = None
    """The user's own dataset object; `nodes` are copies."""
    num_epochs: int = 1
    initial_epoch: int = 0


def pipeline_being_built() -> Pipeline:
    """Read the call stack from inside `parse`. MindSpore has no public hook that tells this."""
    nodes, found, frame = [], None, inspect.currentframe()
    while frame is not None:
        name, caller = frame.f_code.co_name, frame.f_back
        if found is None and name == "parse_tree":
            nodes.append(frame.f_locals["self"])
        elif found is None and name == "create_ir_tree" and caller is not None:
            consumer, root = caller.f_locals.get("self"), frame.f_locals["self"]
            if not isinstance(consumer, iterators.Iterator | datasets._ToDevice):
                break
            found = Pipeline(nodes, consumer, root, caller.f_locals["num_epochs"])
        elif found is not None and name == "_train":
            trained = frame.f_locals.get("train_dataset")
            if trained is root or (
                isinstance(root, datasets.TransferDataset) and trained is root.children[0]
            ):
                return found._replace(initial_epoch=frame.f_locals.get("initial_epoch", 0))
        frame = caller
    return found or Pipeline(nodes, None)


class Feed:
    """One pipeline's passes over a stream. A probe's feed reads the current epoch for free."""

    def __init__(self, stream: SamplerBase[Any, Any], sampler: Any = None) -> None:
        pipeline = pipeline_being_built()
        self._stream = stream
        self.is_probe = pipeline.consumer is None
        self._next = Point(stream.epoch) if self.is_probe else None
        self._pass: Pass[Any] | None = None
        self._plans: dict[Point, Any] = {}
        if self.is_probe:
            return

        source, *after = pipeline.nodes
        if source.sampler is sampler is not None and source.has_batch_sampler == isinstance(
            stream, Sampler
        ):
            raise TypeError(
                "pass a sampler of indices as sampler=, and one of batches as batch_sampler="
            )
        if source.has_batch_sampler:
            after = after[1:]  # the node that MindSpore adds to join each of our batches
        counts = [node.count for node in after if isinstance(node, datasets.RepeatDataset)]
        self._repeats = 0 if -1 in counts else math.prod(counts)  # 0: for ever
        self._counted = (
            source.sampler is sampler  # and not one that add_sampler has put on top
            and all(type(node).__name__ in _ONE_FOR_ONE for node in after)
            and config.get_error_samples_mode() != config.ErrorSamplesMode.SKIP
        )
        self._skipped = pipeline.root.get_init_step()
        self._epoch_rows = pipeline.root.get_dataset_size() if self._skipped else 0
        self._replays = sampler is not None
        if pipeline.initial_epoch and stream.epoch_cursor.untouched and not self._skipped:
            stream.set_epoch(pipeline.initial_epoch)
        if isinstance(pipeline.consumer, iterators.Iterator):
            _watch(pipeline.consumer, self)
        else:  # a device queue: no Python code sees what it delivers
            self._next, self._counted = stream.epoch_cursor.upcoming(), False
            self._repeats = max(self._repeats, 1) * max(pipeline.num_epochs, 1)
            self._begin().yielded = 2

    def first_length(self) -> int:
        """The length of the pass that the pipeline will ask for next."""
        count: int = self._stream.plan(self._next or self._stream.epoch_cursor.upcoming()).count
        return count

    def take(self) -> tuple[int, Any]:
        """For the pipeline: the epoch and plan of its next pass."""
        start = self._next or self._stream.epoch_cursor.upcoming()
        self._next = Point(start.epoch + 1)
        self._plans.pop(Point(start.epoch - _PLANS_KEPT), None)
        return start.epoch, self._plan(start)

    def start(self) -> bool:
        """Fix where the pipeline starts. False: at a pass with nothing left, which is now over."""
        if self._next is not None:
            return True
        start = self._stream.epoch_cursor.upcoming()
        if start.progress != START and not self._stream.plan(start).count:
            self._stream.begin_pass().ended = True
            if self._repeats == 1:
                return False
            start = Point(start.epoch + 1)
        if self._skipped and start.progress != START:
            raise ValueError("set_init_step would skip steps on top of the loaded state; use one")
        self._next = start
        # For set_init_step, MindSpore skips the rows of the last epoch itself. It also runs a
        # sampler through the whole epochs before that, but not an iterable source.
        for step in range(1, self._skipped + 1):
            self.received()
            if not step % self._epoch_rows:
                self.ended()
                self._next = start if self._replays else self._stream.epoch_cursor.upcoming()
        return True

    def received(self) -> None:
        current = self._pass
        if current is None or current.ended or (self._counted and current.complete):
            current = self._begin()
        current.yielded += 1
        if not self._counted and not self._repeats:
            current.epochs = current.yielded  # no fewer than have been touched

    def ended(self) -> None:
        current = self._begin() if self._pass is None or self._pass.ended else self._pass
        current.ended = current.counted = True

    def close(self) -> None:
        if self._pass is not None:
            self._pass.closed = True

    def _plan(self, start: Point) -> Any:
        """Both sides get one object: a plan over chunks learns its steps as they are produced."""
        return self._plans.setdefault(start, self._stream.plan(start))

    def _begin(self) -> Pass[Any]:
        stream = self._stream
        if self._pass is not None and stream.epoch_cursor.upcoming() != (
            due := self._pass.following
        ):
            if stream.epoch_cursor.latest() is None:
                raise ValueError(
                    f"set_epoch or load_state_dict asked for epoch {stream.epoch}, but this "
                    f"iterator has read ahead into epoch {due.epoch}; make a new iterator"
                )
            stream.epoch_cursor.jump(due)  # another iterator has run in between
        self.close()
        self._pass = stream.epoch_cursor.begin(self._plan)
        self._plans.pop(Point(self._pass.start.epoch - 1), None)
        if not self._counted:
            self._pass.counted, self._pass.epochs = False, max(self._repeats, 1)
        return self._pass


def _watch(iterator: Any, feed: Feed) -> None:
    if not hasattr(iterator, "_unisample_feeds"):
        iterator.__class__ = _watched(type(iterator))  # type: ignore[arg-type]
        iterator._unisample_feeds = []
    iterator._unisample_feeds.append(feed)
    weakref.finalize(iterator, feed.close)


@functools.cache
def _watched(base: Any) -> type:
    def __next__(self: Any) -> Any:
        feeds = self._unisample_feeds
        if not all([feed.start() for feed in feeds]):  # noqa: C419 (each must be asked)
            raise StopIteration
        try:
            row = base.__next__(self)
        except StopIteration:
            for feed in feeds:
                feed.ended()
            raise
        for feed in feeds:
            feed.received()
        return row

    return type(base.__name__, (base,), {"__next__": __next__})
