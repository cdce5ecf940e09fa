"""What all samplers share: epochs, passes and state."""

import copy
import sys
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Generic, Self, TypeVar

import numpy as np

from unisample.arguments import MAX_DEPTH, Ints, integer, within
from unisample.samplers import state
from unisample.samplers.cursor import Cursor, P, Pass, advance
from unisample.samplers.progress import FINISHED, Point
from unisample.samplers.rows import Rows
from unisample.samplers.state import Identity

Order = Callable[[Ints], Ints]
Item = TypeVar("Item")

_READ_AHEAD = ("torch.utils.data", "torchdata", "mindspore.dataset")


class Stream(ABC, Generic[Item, P]):
    """Epochs of items drawn from one order. `Sampler` and `BatchSampler` are two kinds.

    A stream made by `.shard` or `.batch` keeps its own place, so iterating one shard moves no
    other. `set_epoch` and `load_state_dict` also reach every stream made from this one.
    """

    size: int
    """Every index is below this."""
    sized_by: str | None = None
    """The argument that describes every row, if any: then a dataset must have just `size`."""

    def __init__(self, source: "Stream[Any, Any] | None" = None) -> None:
        self._source = source
        self._cursor: Cursor[P] = Cursor(Point(0)) if source is None else source._cursor.fork()
        self._derived: weakref.WeakSet[Stream[Any, Any]] = weakref.WeakSet()
        self._cached_order: tuple[int, Order] | None = None
        self._cached_identity: Identity | None = None
        self._depth: int = 0 if source is None else source._depth + 1
        if self._depth > MAX_DEPTH + 1:  # chunked data has one per transform, and one for a Loader
            raise ValueError(f"at most {MAX_DEPTH} shards may be made one from another; shard once")
        self.sharded: bool = source is not None and source.sharded
        if source is not None:
            if type(source).__iter__ is not Stream.__iter__:
                raise TypeError(f"{type(source).__name__} must define order(epoch), not __iter__")
            self.size = source.size
            source._derived.add(self)

    def order(self, epoch: int) -> Order:
        """The pure function from an array of positions to the indices there in this epoch."""
        raise NotImplementedError(f"{type(self).__name__} must define order(epoch)")

    def identity(self) -> Identity:
        """The arguments that decide the order. State saved under other values is refused."""
        return {"kind": type(self).__name__, "size": self.size}

    @abstractmethod
    def plan(self, start: Point) -> P:
        """What this rank gets in a pass from `start`."""

    def lists(self, epoch: int, plan: P) -> Iterator[Sequence[Item]]:
        """The items of a plan, a block at a time, with no side effect."""
        raise TypeError("this stream has no indices to iterate; iterate its dataset or Loader")

    @property
    def epoch(self) -> int:
        """The epoch in progress, or the next one once the last item has been received."""
        return self._cursor.epoch

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. Without it, each pass is the one after the last."""
        epoch = integer("epoch", epoch)
        self._move(lambda stream: stream._cursor.pinned(epoch))

    def state_dict(self, *, consumed: int | None = None) -> dict[str, Any]:
        """What the consumer has received, as a small JSON-ready dict.

        Inside a framework's loader, which reads ahead unseen, pass `consumed`: how many of this
        sampler's items (indices, or batches) the loop has received in the current pass.
        """
        return state.encode(self._reached(consumed), self._identity, {})

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from a saved state. A refused state changes nothing."""
        self._resume(self._decode(state_dict, {}))

    def __len__(self) -> int:
        return self.plan(Point(self.epoch)).count

    def __iter__(self) -> Iterator[Item]:
        # Users hand samplers straight to the frameworks' loaders, so look at who is asking.
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if caller.startswith("mindspore.dataset.engine"):
            raise ValueError(
                "GeneratorDataset copies its sampler, and would repeat one epoch; pass "
                "unisample.adapters.mindspore.as_sampler(sampler)"
            )
        return chain.from_iterable(self._run(counted=not caller.startswith(_READ_AHEAD)))

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"<{name} of {len(self)} items over {self.size} rows, epoch {self.epoch}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_derived": None, "_cached_order": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _derived=weakref.WeakSet())
        if self._source is not None:
            self._source._derived.add(self)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__setstate__(self.__getstate__() | {"_cursor": copy.deepcopy(self._cursor)})
        return other

    def _run(self, counted: bool) -> Iterator[Iterator[Item]]:
        current = self._begin()
        current.counted = counted
        yield from self._follow(current)

    def _begin(self) -> Pass[P]:
        return self._cursor.begin(self.plan)

    def _follow(self, current: Pass[P]) -> Iterator[Iterator[Item]]:
        """A pass's items, as one iterator per block, with its tally kept."""
        try:
            for items in self.lists(current.start.epoch, current.plan):
                current.pending = iter(items)
                current.handed += len(items)
                yield current.pending
            current.ended, current.pending = True, None
        finally:
            current.closed = True

    @property
    def _root(self) -> "Stream[Any, Any]":
        return self if self._source is None else self._source._root

    @property
    def _identity(self) -> Identity:
        root = self._root
        if root._cached_identity is None:  # it may hash a large array
            root._cached_identity = root.identity()
        return root._cached_identity

    def _read(self, epoch: int, rows: Rows, positions: Ints) -> Ints:
        """The indices at these positions, as a new array. Padding wraps round."""
        root = self._root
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

    def _reached(self, consumed: int | None) -> Point:
        latest = self._cursor.reported()
        if consumed is None:
            if latest is not None and not latest.counted:
                raise ValueError(
                    "this pass runs inside a framework's loader, which reads ahead unseen, so its "
                    "position is not the training loop's. Call state_dict(consumed=n) with the "
                    "number of indices (or batches, for a batch sampler or Loader) that the loop "
                    "has received in this pass; between epochs, call set_epoch(next_epoch) first"
                )
            return self._cursor.point()
        consumed = integer("consumed", consumed)
        if latest is None:
            if consumed:
                raise ValueError(
                    f"consumed must be 0 when no pass has begun since set_epoch, got {consumed}; "
                    "set the epoch before the loader's iterator is made"
                )
            return self._cursor.point()
        start, plan = latest.start, latest.plan
        while consumed > plan.count and start.epoch + 1 < latest.following.epoch:
            consumed -= plan.count
            start = Point(start.epoch + 1)
            plan = self.plan(start)
        drawn = latest.pending is None or consumed <= latest.received or latest.complete
        if not drawn or (consumed > plan.count and not isinstance(plan, Rows)):
            raise ValueError(
                f"consumed must count this pass alone, got {consumed}, which is more than it has "
                "given out; do not pass a step count that runs across epochs"
            )
        if consumed > plan.count:  # a step count times the batch size passes a short last batch
            return Point(start.epoch, FINISHED)
        return advance(start, plan, consumed)

    def _decode(self, state_dict: Mapping[str, Any], loader: Identity) -> Point:
        point = state.decode(state_dict, self._identity, loader)
        if not point.progress.finished and not self._root._reaches(point):
            raise state.unreachable(point)
        return point

    @abstractmethod
    def _reaches(self, point: Point) -> bool:
        """Whether a run over this order can stop there. A checksum alone does not prove it."""

    def _jump(self, point: Point, *, loaded: bool = False) -> None:
        """Start this stream's next pass there, whatever it has loaded. No other stream moves."""
        self._cursor = Cursor(point, loaded=loaded)

    def _take_over(self, other: "Stream[Any, Any]") -> None:
        """Start this stream's next pass where the other's would."""
        self._cursor = other._cursor.fork()

    def _resume(self, point: Point) -> None:
        def loaded(stream: Stream[Any, Any]) -> Cursor[Any]:
            if stream._root is not self._root:  # it follows our epoch, but counts other things
                return stream._cursor
            stream.plan(point.onward())  # refuses a remainder that cannot be dealt out
            return Cursor(point, loaded=True)

        self._move(loaded)

    def _move(self, cursor_for: "Callable[[Stream[Any, Any]], Cursor[Any]]") -> None:
        """Give this stream and all made from it new cursors: all of them, or on an error none."""
        for stream, cursor in [(stream, cursor_for(stream)) for stream in self._family()]:
            stream._cursor = cursor

    def _family(self) -> "list[Stream[Any, Any]]":
        streams: list[Stream[Any, Any]] = [self]
        for stream in streams:
            streams.extend(stream._derived)
        return streams
