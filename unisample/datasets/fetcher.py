"""Reading one batch: the unit of work, in this process or in a worker."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import Ints, show
from unisample.datasets.collate.batchifiers import Rule, batchify, collector_for, row_use
from unisample.datasets.collate.records import as_objects, copy_columns
from unisample.datasets.draws import first_words
from unisample.datasets.sources.base import RngContext, Source, note_batch, note_row
from unisample.datasets.sources.gather import gatherer
from unisample.datasets.transforms import OwnTransform
from unisample.order.keys import derive_key
from unisample.trees import Tree, columns, map_columns


class Task(NamedTuple):
    indices: Ints
    context: RngContext

    def seed(self) -> int:
        """For the generators of the worker that reads it, whichever that is."""
        context = self.context
        return derive_key("worker", context.seed, context.epoch, int(context.positions[0]))

    def pick(self, places: Ints) -> "Task":
        """The rows at these places, with the same draws, and with records of their own."""
        context, records = self.context, self.context.records
        if records is not None:
            records = gatherer(map_columns(as_objects, records), len(places))(places)
        picked = context._replace(positions=context.positions[places], records=records)
        return Task(self.indices[places], picked)


BatchFunctions = tuple[Callable[[Tree], Tree], ...]


class BatchFetcher:
    """Turns one pass's tasks into NumPy batches, and passes those through `functions`."""

    def __init__(self, source: Source, rule: Rule, functions: BatchFunctions = ()) -> None:
        self.source, self.rule, self.functions = source.for_pass(row_use(rule)), rule, functions
        self.layout = self.source.layout if rule is None and not functions else None
        """Each column's type and row shape, if no code of the user's runs and they cannot vary."""
        self.releases_gil = (
            self.source.releases_gil
            and not row_use(rule)
            and all(isinstance(one, OwnTransform) and one.releases_gil for one in functions)
        )
        """Whether threads read it as fast as processes would, and as safely."""
        self._collect = collector_for(rule)

    @property
    def random(self) -> bool:
        """Whether the seed decides any of its values."""
        draws = any(isinstance(one, OwnTransform) and one.random for one in self.functions)
        return draws or bool(self.source.random)

    def __call__(self, task: Task) -> Tree:
        return self.finish(self.read(task), task)

    def read(self, task: Task) -> Tree:
        """The records, through the dataset's own transforms."""
        return self.source.read_traced(*task, self._collect)

    def finish(self, records: Tree, task: Task) -> Tree:
        batch = batchify(records, self.rule)
        try:
            for place, function in enumerate(self.functions, self.source.random + 1):
                if isinstance(function, OwnTransform):
                    batch = _transformed(function, batch, task, place)
                else:
                    batch = _mapped(function, batch, task.indices)
        except Exception as error:
            self.source.trace(error, *task)
            raise
        return batch


def _transformed(function: OwnTransform, batch: Tree, task: Task, place: int) -> Tree:
    def blame(error: Exception, row: int) -> None:
        note_row(error, task.indices[row], row)

    keys = first_words(task.context, place) if function.random else None
    return batchify(function.apply_to_batch(batch, None, keys, blame))


def _mapped(function: Callable[[Tree], Tree], batch: Tree, indices: Ints) -> Tree:
    """The function's result, in memory of its own: it may have returned a buffer that it keeps."""
    ours = {id(column): column for _, column in columns(batch) if type(column) is np.ndarray}
    try:
        result = function(batch)
    except Exception as error:
        note_batch(error, indices)
        raise
    if result is None:
        raise TypeError(f"fn must return the batch, but {show(function)} returned None")

    def owned(column: Any) -> Any:
        return column if ours.pop(id(column), None) is not None else copy_columns(column)

    return map_columns(owned, result)
