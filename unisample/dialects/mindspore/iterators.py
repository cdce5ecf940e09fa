"""What `create_tuple_iterator` and `create_dict_iterator` return."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import Any, Self

import numpy as np

from unisample.backends import Converter, to_numpy
from unisample.datasets.collate.stacking import NUMBERS
from unisample.dialects.mindspore.rows import Row, field
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.stages import Items, Node, window

_NOT_TENSORS = frozenset({list, str, bytes, dict})


class TupleIterator:
    """Each loop over it is the next epoch, or the rest of one that was left with `break`."""

    def __init__(
        self, node: Node, run: Run, converter: Converter, num_epochs: int, first_step: int = 0
    ) -> None:
        self._names, self._tally, self._num_epochs = node.names, run.tally, num_epochs
        self._converter = converter
        self._rows: Iterator[Any] = iter(())
        self._begun, self._stopped = False, False
        stage = node.open(run)
        skip = 0
        if first_step:
            epochs, skip = divmod(first_step, max(node.count(run.backend), 1))
            for _ in range(epochs):
                deque(stage.feed(), maxlen=0)
                run.tally.epoch += 1
        skips = [skip]

        def feed() -> Iterator[Items]:
            return window(stage.feed(), skips.pop()) if skips else stage.feed()

        self._feed = node.finish(stage._replace(feed=feed) if skip else stage, run).feed

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if not self._begun:
            self._begin()
        try:
            row = next(self._rows)
        except StopIteration:
            self._begun = False
            self._tally.epoch += 1
            if self._tally.epoch == self._num_epochs:
                self._release()
            raise
        except BaseException:  # the pass is lost, and must not look like one that ended
            self.stop()
            raise
        self._tally.delivered += 1
        return row

    def get_col_names(self) -> list[str]:
        return list(self._names)

    def stop(self) -> None:
        """End the iterator and its workers."""
        self._stopped = True
        self._release()

    release = stop

    def _release(self) -> None:
        self._begun, self._rows, self._feed = False, iter(()), lambda: iter(())

    def _begin(self) -> None:
        if self._stopped:
            raise RuntimeError("this iterator was stopped, or met an error; create a new one")
        if 0 < self._num_epochs <= self._tally.epoch:
            raise RuntimeError(
                f"this iterator has given its num_epochs={self._num_epochs} epochs; create a new "
                "one, or pass a larger num_epochs, or -1 for no limit"
            )
        self._rows = self._shaped(_converted(chain.from_iterable(self._feed()), self._converter))
        self._begun = True

    def _shaped(self, rows: Iterator[list[Any]]) -> Iterator[Any]:
        return rows


class DictIterator(TupleIterator):
    def _shaped(self, rows: Iterator[list[Any]]) -> Iterator[Any]:
        names = self._names
        return (dict(zip(names, row, strict=True)) for row in rows)


def _converted(rows: Iterator[Row], converter: Converter) -> Iterator[list[Any]]:
    """A converter makes lists of text, which MindSpore leaves in arrays."""
    sent: deque[Row] = deque()

    def send() -> Iterator[Row]:
        for row in rows:
            if dict in map(type, row):
                row = tuple(map(_with_arrays, row))
            sent.append(row)
            yield row

    if type(converter) is Converter:
        for row in rows:
            yield [
                value
                if type(value) is np.ndarray and value.dtype.kind not in "US"
                else _with_text(arrays := _with_arrays(value), arrays)
                for value in row
            ]
        return
    for tensors in converter.stream(send()):
        row = sent.popleft()
        plain = _NOT_TENSORS.isdisjoint(map(type, tensors))
        yield list(tensors) if plain else list(map(_with_text, row, tensors))


def _with_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_arrays(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_with_arrays, value))
    if isinstance(value, (str, bytes, *NUMBERS)) or to_numpy(value) is not value:
        return field(value)
    return value


def _with_text(arrays: Any, tensors: Any) -> Any:
    if isinstance(arrays, dict):
        return {key: _with_text(arrays[key], tensors[key]) for key in arrays}
    if type(arrays) in (list, tuple):
        return type(arrays)(map(_with_text, arrays, tensors))
    if isinstance(arrays, np.ndarray) and arrays.dtype.kind in "US":
        return np.array(arrays.tolist()) if arrays.size else arrays  # no wider than it need be
    return tensors
