"""A Loader's batches for one of Keras's iterators, which asks for them by shuffled indices."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

from unisample.adapters.keras import private_api
from unisample.backends import Converter
from unisample.loading.loader import Loader
from unisample.samplers.checkpoint.progress import Point
from unisample.trees import Tree


class KerasPass:
    """`length` batches, or endless ones, in the Loader's order whatever the indices."""

    def __init__(self, loader: Loader, length: int | None, *, moves_loader: bool) -> None:
        self._loader, self._length, self._moves_loader = loader, length, moves_loader
        self._cursor = loader.engine.order.epoch_cursor
        self.reads_ahead = private_api.reads_ahead()
        self._batches = self._read()
        self._asked: set[int] = set()
        self._served = 0

    @property
    def finished(self) -> bool:
        return self._served == self._length

    def next_batch(self, index: int) -> Tree:
        in_turn = index == self._served if self._length is None else index not in self._asked
        if not in_turn or self.finished:
            raise ValueError(
                f"batch {index} was asked for out of turn: while Keras reads a dataset, nothing "
                "else may. Look at a batch with loader.peek(), and give validation and callbacks "
                "a Loader of their own"
            )
        if (batch := next(self._batches, None)) is None:
            raise ValueError(
                f"the Loader's epoch ended after {self._served} of its {self._length} batches; "
                "use as_dataset(loader).repeat() with steps_per_epoch"
            )
        self._served += 1
        if self._length is not None:
            self._asked.add(index)
        if self._moves_loader and (current := self._cursor.current()):
            current.may_be_peek = False  # Keras's own look at a batch does not come here
            current.counted = not self.reads_ahead
        return batch

    def state_dict(self) -> dict[str, Any]:
        """The Loader's state once the latest batch has been trained on."""
        current = self._cursor.current() if self.reads_ahead else None
        return self._loader.state_dict(consumed=None if current is None else current.received)

    def close(self) -> None:
        if self.finished:
            next(self._batches, None)  # so that the Loader sees its epoch end
        self._batches.close()

    def _read(self) -> Generator[Tree, None, None]:
        engine = self._loader.engine
        if not self._moves_loader:
            yield from self._look_ahead()
        elif self._length is None:
            yield from engine.run_steps(Converter(), None)
        else:
            yield from engine.run_pass(Converter())

    def _look_ahead(self) -> Iterator[Tree]:
        engine, start = self._loader.engine, self._cursor.upcoming()
        while (plan := engine.order.plan(start)).count:
            with closing(engine.produce(start, plan)) as batches:
                yield from batches
            if self._length is not None:
                return
            start = Point(start.epoch + 1)
