"""A pass inside a framework's own loader, which may read ahead of the training loop."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, cast

import numpy as np

from unisample.samplers.base import BatchSampler, Sampler
from unisample.samplers.checkpoint import state
from unisample.samplers.checkpoint.cursor import Pass, advance
from unisample.samplers.checkpoint.progress import Point

_Place = list[Pass[Any] | Point]  # empty, then the pass once begun, or a loaded end of an epoch


class PrefetchedIterator(chain[Any]):
    """Yields ints, or lists of ints. The sampler's own `state_dict` will ask for `consumed`.

    The state methods here are for torchdata's StatefulDataLoader, which saves an iterator's state
    as it draws each batch, and later picks the one that matches what it has delivered.
    """

    _stream: Sampler | BatchSampler
    _place: _Place

    @classmethod
    def of(cls, stream: Sampler | BatchSampler) -> "PrefetchedIterator":
        place: _Place = []
        iterator = cast("PrefetchedIterator", cls.from_iterable(_blocks(stream, place)))
        iterator._stream, iterator._place = stream, place
        return iterator

    def state_dict(self) -> dict[str, Any]:
        at = self._place[0] if self._place else self._stream.epoch_cursor.upcoming()
        point = at if isinstance(at, Point) else advance(at.start, at.plan, at.received)
        return state.encode(point, self._stream.order_identity, {})

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        point = self._stream.decode_state(state_dict, {})
        self._stream.resume_at(point)
        # StatefulDataLoader expects the rest of the saved pass, even if that is nothing.
        self._place[:] = [point] if point.progress.finished else []


def _blocks(stream: Any, place: _Place) -> Iterator[Iterator[Any]]:
    if place:
        return
    current = stream.begin_pass()
    current.counted = False
    place.append(current)
    for block in stream.follow_pass(current):
        yield map(np.ndarray.tolist, block) if isinstance(stream, BatchSampler) else block
