"""What all samplers share: epochs, passes and state."""

import copy
import sys
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from itertools import chain
from typing import Any, Generic, Self, TypeVar

import numpy as np

from unisample.arguments import INT64_MAX, MAX_DEPTH, Ints, integer, within
from unisample.samplers.callers import Drawers, is_in_loader
from unisample.samplers.checkpoint import state
from unisample.samplers.checkpoint.cursor import Cursor, P, Pass, advance
from unisample.samplers.checkpoint.progress import FINISHED, START, Point, Progress
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.positions import Positions

Order = Callable[[Ints], Ints]
Item = TypeVar("Item")

_read_ahead: ContextVar[list[Pass[Any]] | None] = ContextVar("read_ahead", default=None)


@contextmanager
def reading_ahead(passes: list[Pass[Any]]) -> Iterator[None]:
    """For a loader that draws indices before its consumer needs them.

    A sampler's pass that begins inside is not `counted`, and is added to `passes`.
    """
    token = _read_ahead.set(passes)
    try:
        yield
    finally:
        _read_ahead.reset(token)


class SamplerBase(ABC, Generic[Item, P]):
    """Epochs of items drawn from one order. `Sampler` and `BatchSampler` are two kinds.

    A stream made by `.shard` or `.batch` keeps its own place, so iterating one shard moves no
    other. `set_epoch` and `load_state_dict` also reach every stream made from this one.
    """

    size: int
    """Every index is below this."""
    sized_by: str | None = None
    """The argument that describes every row, if any: then a dataset must have just `size`."""

    def __init__(self, source: "SamplerBase[Any, Any] | None" = None) -> None:
        self.source_sampler = source
        self.epoch_cursor: Cursor[P] = Cursor()
        if source is not None:
            self.epoch_cursor.follow(source.epoch_cursor)
        self.derived_samplers: weakref.WeakSet[SamplerBase[Any, Any]] = weakref.WeakSet()
        self._cached_order: tuple[int, Order] | None = None
        self._cached_identity: Identity | None = None
        self._depth: int = 0 if source is None else source._depth + 1
        if self._depth > MAX_DEPTH + 1:  # chunked data has one per transform, and one for a Loader
            raise ValueError(f"at most {MAX_DEPTH} shards may be made one from another; shard once")
        self.sharded: bool = source is not None and source.sharded
        if source is not None:
            if type(source).__iter__ is not SamplerBase.__iter__:
                raise TypeError(f"{type(source).__name__} must define order(epoch), not __iter__")
            self.size = source.size
            source.derived_samplers.add(self)

    def order(self, epoch: int) -> Order:
        """The pure function from an array of positions to the indices there in this epoch."""
        raise NotImplementedError(f"{type(self).__name__} must define order(epoch)")

    def identity(self) -> Identity:
        """The arguments that decide the order. State saved under other values is refused."""
        return {"kind": type(self).__name__, "size": self.size}

    def extends(self, saved: Identity) -> bool:
        """Whether its epochs start with the whole epochs of the sampler with that identity."""
        return False

    @abstractmethod
    def plan(self, start: Point) -> P:
        """What this rank gets in a pass from `start`."""

    def lists(self, epoch: int, plan: P) -> Iterator[Sequence[Item]]:
        """The items of a plan, a block at a time, with no side effect."""
        raise TypeError("this stream has no indices to iterate; iterate its dataset or Loader")

    @property
    def epoch(self) -> int:
        """The epoch in progress, or the next one once the last item has been received."""
        return self.epoch_cursor.epoch

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. Without it, each pass is the one after the last."""
        epoch = integer("epoch", epoch)
        cursors = [sampler.epoch_cursor for sampler in self._family()]
        origins = [cursor.origin_at(epoch) for cursor in cursors]  # an error moves none of them
        for cursor, origin in zip(cursors, origins, strict=True):
            cursor.pin(origin)
            cursor.steered = True

    def state_dict(self, *, consumed: int | None = None) -> dict[str, Any]:
        """What the consumer has received, as a small JSON-ready dict.

        Behind a framework's loader or another prefetcher, pass `consumed`: how many of this
        sampler's items (indices, or batches) the loop has received in the current pass.
        """
        return state.encode(self.point_reached(consumed), self.order_identity, {})

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from a saved state. A refused state changes nothing."""
        self.resume_at(self.decode_state(state_dict, {}))
        self.adopt(state_dict)

    def __len__(self) -> int:
        return self.plan(Point(self.epoch)).count

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(self._run())

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"<{name} of {len(self)} items over {self.size} rows, epoch {self.epoch}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"derived_samplers": None, "_cached_order": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, derived_samplers=weakref.WeakSet())
        if self.source_sampler is not None:
            self.source_sampler.derived_samplers.add(self)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__setstate__(self.__getstate__() | {"epoch_cursor": copy.deepcopy(self.epoch_cursor)})
        return other

    def _run(self) -> Iterator[Iterator[Item]]:
        counted = not is_in_loader(sys._getframe(1))
        current = self.begin_pass()
        current.counted = counted
        if (read_ahead := _read_ahead.get()) is not None:
            current.counted, current.drawers = False, Drawers()  # that loader says when it counts
            read_ahead.append(current)
        with closing(self.follow_pass(current)) as blocks:
            for block in blocks:
                if read_ahead is None:
                    current.drawers.threads.add(threading.get_ident())
                yield block

    def steps_received(self) -> int | None:
        """How many of this epoch's items the state counts. None where that is not known."""
        current = self.epoch_cursor.current()
        if current is not None and not current.counted:
            return None
        start = self.epoch_cursor.upcoming() if current is None else current.start
        if current is not None and current.complete:
            return 0
        received = 0 if current is None else current.covered
        if start.progress == START:
            return received
        whole, rest = self.plan(Point(start.epoch)).count, self.plan(start).count
        return None if whole == INT64_MAX else max(whole - rest, 0) + received

    def next_plan(self) -> P:
        return self.plan(self.epoch_cursor.upcoming())

    def begin_pass(self) -> Pass[P]:
        return self.epoch_cursor.begin(self.plan)

    def follow_pass(self, current: Pass[P]) -> Generator[Iterator[Item], None, None]:
        """A pass's items, as one iterator per block, with its tally kept."""
        try:
            for items in self.lists(current.start.epoch, current.plan):
                current.pending = iter(items)
                current.yielded += len(items)
                yield current.pending
            current.ended, current.pending = True, None
        finally:
            current.closed = True

    @property
    def root_sampler(self) -> "SamplerBase[Any, Any]":
        return self if self.source_sampler is None else self.source_sampler.root_sampler

    @property
    def order_identity(self) -> Identity:
        root = self.root_sampler
        if root._cached_identity is None:  # it may hash a large array
            root._cached_identity = root.identity()
        return root._cached_identity

    def indices_at(self, epoch: int, rows: Positions, positions: Ints) -> Ints:
        """The indices at these positions, as a new array. Padding wraps round."""
        root = self.root_sampler
        cached = root._cached_order
        if cached is None or cached[0] != epoch:
            cached = root._cached_order = (epoch, root.order(epoch))
        if positions.size and not within(positions, rows.total):
            positions = positions % rows.total
        indices = np.asarray(cached[1](positions), np.int64)
        if indices.size and not within(indices, root.size):
            raise ValueError(
                f"{type(root).__name__}.order must give indices from 0 up to its size, "
                f"{root.size}, got {indices.min()} to {indices.max()}"
            )
        return indices

    def point_reached(self, consumed: int | None) -> Point:
        latest = self.epoch_cursor.current()
        if consumed is None:
            if latest is not None and not latest.is_callers:
                raise ValueError(
                    "this pass is read by a loader, thread or prefetcher that may run ahead, so "
                    "its position is not the loop's. Call state_dict(consumed=n) with the "
                    "number of indices (or batches, for a batch sampler or Loader) that the loop "
                    "has received in this pass; between epochs, call set_epoch(next_epoch) first"
                )
            return self.epoch_cursor.point()
        consumed = integer("consumed", consumed)
        if latest is None:
            if consumed:
                raise ValueError(
                    f"consumed must be 0 when no pass has begun since set_epoch, got {consumed}; "
                    "set the epoch before the loader's iterator is made"
                )
            return self.epoch_cursor.point()
        start, plan = latest.start, latest.plan
        while consumed > plan.count and start.epoch + 1 < latest.following.epoch:
            consumed -= plan.count
            start = Point(start.epoch + 1)
            plan = self.plan(start)
        in_pipeline = latest.pending is None and not latest.counted  # its tally is of other rows
        drawn = in_pipeline or consumed <= latest.covered or latest.complete
        if not drawn or (consumed > plan.count and not isinstance(plan, Positions)):
            raise ValueError(
                f"consumed must count this pass alone, got {consumed}, which is more than it has "
                "given out; do not pass a step count that runs across epochs"
            )
        if consumed > plan.count:  # a step count times the batch size passes a short last batch
            return Point(start.epoch, FINISHED)
        return advance(start, plan, consumed)

    def decode_state(self, state_dict: Mapping[str, Any], loader: Identity) -> Point:
        shorter = state.sampler_of(state_dict)
        if self.root_sampler.extends(shorter):
            point = _in_longer_run(state.decode(state_dict, shorter, loader), shorter)
        else:
            point = state.decode(state_dict, self.order_identity, loader)
        if not point.progress.finished and not self.root_sampler._reaches(point):
            raise state.unreachable(point)
        return point

    @abstractmethod
    def _reaches(self, point: Point) -> bool:
        """Whether a run over this order can stop there. A checksum alone does not prove it."""

    def resume_at(self, point: Point) -> None:
        """Load a decoded state into this sampler and all made from it, or on an error into none."""
        # A ChunkDataset follows its chunk sampler's epoch, but counts other things.
        samplers = [one for one in self._family() if one.root_sampler is self.root_sampler]
        for sampler in samplers:
            sampler.plan(point.onward())  # refuses a remainder that cannot be dealt out
        for sampler in samplers:
            sampler.epoch_cursor.load(point)

    def adopt(self, state_dict: Mapping[str, Any]) -> None:
        """Take from a state that has been loaded what the arguments left open."""

    def follow(self, other: Self) -> None:
        """Go on where another sampler over the same order stands."""
        self.epoch_cursor.follow(other.epoch_cursor)

    def _family(self) -> "list[SamplerBase[Any, Any]]":
        streams: list[SamplerBase[Any, Any]] = [self]
        for stream in streams:
            streams.extend(stream.derived_samplers)
        return streams


def is_longer(own: Identity, saved: Identity) -> bool:
    """For `extends`: whether the two differ only in that `own` has more samples."""
    count = saved.get("num_samples")
    if not str(count).isdecimal() or int(str(count)) >= int(own["num_samples"]):
        return False
    return state.portable(own | {"num_samples": str(count)}) == saved | {"num_samples": str(count)}


def _in_longer_run(point: Point, saved: Identity) -> Point:
    """The same rows received, in an epoch that goes on after them."""
    if point.epoch or point.progress.rounds:
        cause = "whose earlier epochs were shorter" if point.epoch else "cut into contiguous shards"
        raise ValueError(
            f"num_samples is {saved['num_samples']} in the state and larger here, but the state is "
            f"of a run {cause}, so the order so far is not the same. Keep num_samples, and train "
            "for more epochs"
        )
    return Point(0, Progress(int(saved["num_samples"]))) if point.progress.finished else point
