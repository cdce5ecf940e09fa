"""Reading a batch without the rows that fail: the worker's half of `skip_errors`."""

import errno
import sys
from concurrent.futures import BrokenExecutor
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.fetcher import BatchFetcher, Task
from unisample.datasets.sources import notes
from unisample.files.cache import OUT_OF_SPACE
from unisample.files.opening import is_files_fault
from unisample.trees import Tree
from unisample.workers.base import UnsendableError
from unisample.workers.kept_errors import KeptError, keep

# These tell of the program or the machine, whichever row meets them.
_NO_ROWS_FAULT = (MemoryError, ImportError, TimeoutError, BrokenExecutor, UnsendableError)
_OUT_OF_RESOURCES = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, *OUT_OF_SPACE)


class BadRow(NamedTuple):
    place: int
    """In the batch as it was planned."""
    number: int
    """Its index in the task."""
    position: int
    where: str | None
    kept: KeptError


class Sifted(NamedTuple):
    """A batch that had bad rows."""

    batch: Tree
    positions: Ints
    """Those of the rows in `batch`. With none, there is no batch."""
    bad: list[BadRow]


class Sifter:
    """Turns a task into its batch, or into a `Sifted`. If it `pads`, good rows replace the bad."""

    def __init__(self, fetcher: BatchFetcher, pads: bool) -> None:
        self._fetcher, self._pads = fetcher, pads

    def __call__(self, task: Task) -> Any:
        search = _Search(self._fetcher, task)
        # A task's own records are read through a copy, since transforms may edit them.
        part = task if task.context.records is None else task.pick(search.good_places())
        while isinstance(records := search.read(part), _Failure):
            search.explain(records)
            if not len(places := search.good_places()):
                return Sifted(None, places, search.bad_rows())
            if self._pads:
                every = np.arange(len(task.indices))
                places = np.where(np.isin(every, places), every, places[0])
            part = task.pick(places)
        batch = self._fetcher.finish(records, part)
        return Sifted(batch, part.context.positions, search.bad_rows()) if search.found else batch


class _Failure(NamedTuple):
    error: Exception
    positions: Ints
    """Of the rows that it may have come from."""
    where: str | None


class _Search:
    """Finds a task's bad rows. It knows them by position, as a sampler may repeat an index."""

    def __init__(self, fetcher: BatchFetcher, task: Task) -> None:
        self._fetcher, self._task, self._outer = fetcher, task, sys.exception()
        self.found: dict[int, tuple[str | None, KeptError]] = {}

    def read(self, part: Task) -> Any:
        """The records, or a `_Failure`. An error that is no row's fault is raised."""
        try:
            return self._fetcher.read(part)
        except Exception as error:
            suspects = notes.suspects_in(error, part.context.positions)
            if suspects is None or suspects.positions is None or not is_rows_fault(error):
                raise
            return _Failure(error, np.unique(suspects.positions), suspects.where)

    def explain(self, failure: _Failure) -> None:
        """Find at least one bad row, after a read of all that were thought good has failed."""
        if not self.found and len(failure.positions) == 1:
            self._condemn(failure)  # it is most likely the only one
        else:
            self._bisect(self.good_places(), failure)

    def good_places(self) -> Ints:
        positions = self._task.context.positions
        if not self.found:
            return np.arange(len(positions))
        return np.flatnonzero(~np.isin(positions, list(self.found)))

    def bad_rows(self) -> list[BadRow]:
        rows = zip(self._task.indices.tolist(), self._task.context.positions.tolist(), strict=True)
        return [
            BadRow(place, number, position, *self.found[position])
            for place, (number, position) in enumerate(rows)
            if position in self.found
        ]

    def _bisect(self, places: Ints, failure: _Failure) -> None:
        known = len(self.found)
        if len(failure.positions) == 1:
            self._condemn(failure)
        for half in np.array_split(places, 2):
            good = np.intersect1d(half, self.good_places())
            if len(good) and isinstance(result := self.read(self._task.pick(good)), _Failure):
                self._bisect(good, result)
        if len(self.found) == known:
            failure.error.add_note(
                "skip_errors does not cover this error: the rows fail together, but none alone"
            )
            raise failure.error

    def _condemn(self, failure: _Failure) -> None:
        self.found[int(failure.positions[0])] = failure.where, keep(failure.error, self._outer)


def is_rows_fault(error: Exception) -> bool:
    exhausted = isinstance(error, OSError) and error.errno in _OUT_OF_RESOURCES
    return not (isinstance(error, _NO_ROWS_FAULT) or exhausted or is_files_fault(error))
