"""What `create_tuple_iterator` and `create_dict_iterator` return."""

from collections import deque
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any, Self

import msgspec
import numpy as np

from unisample.backends import Converter, to_numpy
from unisample.datasets.collate.stacking import NUMBERS
from unisample.dialects.mindspore.journal import Journal, SavedJournal
from unisample.dialects.mindspore.rows import Row, field, rows_of
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.stages import Items, Node, tasks, window
from unisample.dialects.mindspore.tensors import Tensor
from unisample.samplers.checkpoint import state
from unisample.samplers.checkpoint.state import Count, Identity, SavedIdentity, Sealed
from unisample.trees import Array, WithLists, map_tree

_FORMAT = "unisample-mindspore-dialect"


class _Saved(Sealed):
    pipeline: SavedIdentity
    seed: Count | None
    key: str
    epoch: Count
    position: Count
    journal: SavedJournal


class _Epochs:
    """A pipeline that has been opened for one iterator."""

    def __init__(self, node: Node, run: Run, first_step: int) -> None:
        self.run, self._stage = run, node.open(run)
        self._runner = self._stage.runner(node.pool, run) if self._stage.work else None
        self._left_out = 0
        if first_step:
            size = run.journal.remembered(node.count(run.backend))
            epochs, left_out = divmod(first_step, max(size, 1))
            self.skip_to(epochs)
            self._left_out = left_out

    def next_epoch(self) -> Iterator[Row]:
        return chain.from_iterable(self._done(self._pieces()))

    def rest_of_epoch(self, position: int, saved: SavedJournal) -> Iterator[Row]:
        """The rows from `position` on. The tasks that were finished are not done again."""
        pieces, start, dropped = self._pieces(), 0, 0
        ahead: list[Items] = []
        for piece in islice(pieces, saved.pieces):
            if not ahead and start + len(piece) <= position:
                start, dropped = start + len(piece), dropped + 1
            else:
                ahead.append(piece)
        done = self._done(chain(ahead, pieces), start, dropped)
        redone: list[Items] = []
        for states in saved.unfinished:
            self.run.journal.restore(states)
            redone += islice(done, 1)
        return chain.from_iterable(window(chain(redone, done), position - start))

    def end_epoch(self) -> None:
        self.run.journal.epoch_ends()
        self.run.tally.epoch += 1
        self.run.tally.delivered = 0

    def skip_to(self, epoch: int) -> None:
        while self.run.tally.epoch < epoch:
            deque(self._pieces(), maxlen=0)
            self._done(iter(()))  # the runner counts its passes
            self.end_epoch()

    def _pieces(self) -> Iterator[Items]:
        """The next epoch's tasks, or its blocks of rows if no work is left."""
        journal = self.run.journal
        blocks, self._left_out = window(self._stage.feed(), self._left_out), 0
        pieces = blocks if self._runner is None else tasks(blocks, self._stage.grain)
        while True:
            journal.pieces += 1
            try:
                piece = next(pieces, None)
            finally:
                journal.turns.end()
            if piece is None:
                return
            yield piece

    def _done(self, pieces: Iterator[Items], start: int = 0, dropped: int = 0) -> Iterator[Items]:
        if self._runner is None:
            return pieces
        if not self._stage.movable:
            pieces = self._noted(pieces, start)
        return map(rows_of, self._runner.run(pieces, dropped))

    def _noted(self, pieces: Iterator[Items], stop: int) -> Iterator[Items]:
        for piece in pieces:
            stop += len(piece)
            self.run.journal.task_begins(stop, self.run.tally.delivered)
            yield piece


class TupleIterator:
    """Each loop over it is the next epoch, or the rest of one that was left with `break`.

    Unlike MindSpore's, it has `state_dict` and `load_state_dict`.
    """

    def __init__(
        self, node: Node, run: Run, converter: Converter, num_epochs: int, first_step: int = 0
    ) -> None:
        self._node, self._names, self._converter = node, node.names, converter
        self._num_epochs, self._first_step = num_epochs, first_step
        self._run, self._epochs = run, _Epochs(node, run, first_step)
        self._rows: Iterator[Any] | None = None
        self._stopped = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._rows is None:
            self._check_usable()
        try:
            if self._rows is None:
                self._rows = self._delivered(self._epochs.next_epoch())
            row = next(self._rows)
        except StopIteration:
            self._rows = None
            self._epochs.end_epoch()
            raise
        except BaseException:  # the pass is lost, and must not look like one that ended
            self.stop()
            raise
        self._run.tally.delivered += 1
        return row

    def state_dict(self) -> dict[str, Any]:
        """The seed, the epoch and the rows received in it, as a JSON-ready dict."""
        run = self._run
        fields = {
            "pipeline": self._identity(),
            "seed": run.seed,
            "key": f"{run.key:x}",
            "epoch": run.tally.epoch,
            "position": run.tally.delivered,
            "journal": run.journal.saved(run.tally.delivered),
        }
        return state.seal(_FORMAT, msgspec.to_builtins(fields))

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on where an iterator over the same pipeline stood, by drawing its orders again."""
        saved = state.parse(_FORMAT, state_dict, _Saved, "state_dict")
        state.compare("pipeline", saved.pipeline, self._identity())
        run = self._run.rewound(saved.seed, int(saved.key, 16), Journal(saved.journal))
        epochs, rows = _Epochs(self._node, run, self._first_step), None
        epochs.skip_to(saved.epoch)
        run.tally.delivered = saved.position
        if saved.position:
            rows = self._delivered(epochs.rest_of_epoch(saved.position, saved.journal))
        run.journal.catch_up()
        self._run, self._epochs, self._rows, self._stopped = run, epochs, rows, False

    def get_col_names(self) -> list[str]:
        return list(self._names)

    def stop(self) -> None:
        """End the iterator and its workers."""
        self._stopped, self._rows = True, None
        self.__dict__.pop("_epochs", None)

    release = stop

    def _check_usable(self) -> None:
        if self._stopped:
            raise RuntimeError("this iterator was stopped, or met an error; create a new one")
        if 0 < self._num_epochs <= self._run.tally.epoch:
            raise RuntimeError(
                f"this iterator has given its num_epochs={self._num_epochs} epochs; create a new "
                "one, or pass a larger num_epochs, or -1 for no limit"
            )

    def _identity(self) -> Identity:
        steps = [
            f"{type(node).__name__}({node.size()}, {node.batch_size}, {node.repeat_count})"
            for node in self._node.walk()
        ]
        return {"steps": " ".join(steps), "init_step": self._first_step}

    def _delivered(self, rows: Iterator[Row]) -> Iterator[Any]:
        return _converted(rows, self._converter)


class DictIterator(TupleIterator):
    def _delivered(self, rows: Iterator[Row]) -> Iterator[Any]:
        names = self._names
        return (dict(zip(names, row, strict=True)) for row in super()._delivered(rows))


class _Text:
    """Hides an array of text from the converter, which would make a list of it."""

    def __init__(self, array: Array) -> None:
        self.array = np.array(array.tolist()) if array.size else array  # no wider than it need be


def _converted(rows: Iterator[Row], converter: Converter) -> Iterator[list[Any]]:
    """Each row in the backend's tensors. As in MindSpore, text stays in NumPy arrays."""
    plain: deque[bool] = deque()

    def prepared() -> Iterator[Row]:
        for row in rows:
            numbers = [type(one) is np.ndarray and one.dtype.kind not in "US" for one in row]
            plain.append(all(numbers))
            yield row if plain[-1] else map_tree(_EVERY_LIST, _as_array, row)

    for row in converter.stream(prepared()):
        yield list(row if plain.popleft() else map_tree(_EVERY_LIST, _uncovered, row))


class _EveryList(WithLists):
    def is_branch(self, value: Any) -> bool:
        return isinstance(value, dict) or type(value) in (list, tuple)


_EVERY_LIST = _EveryList()


def _as_array(value: Any) -> Any:
    if isinstance(value, (str, bytes, Tensor, *NUMBERS)) or to_numpy(value) is not value:
        value = field(value)
    return _Text(value) if isinstance(value, np.ndarray) and value.dtype.kind in "US" else value


def _uncovered(value: Any) -> Any:
    return value.array if type(value) is _Text else value
