"""Reading one batch: the unit of work, in this process or in a worker."""

from typing import NamedTuple

from unisample.arguments import Ints
from unisample.datasets.collate.batchifiers import Rule, batchify, collector_for, row_use
from unisample.datasets.sources.base import RngContext, Source
from unisample.order.keys import derive_key
from unisample.trees import Tree


class Task(NamedTuple):
    indices: Ints
    context: RngContext

    def seed(self) -> int:
        """For the generators of the worker that reads it, whichever that is."""
        context = self.context
        return derive_key("worker", context.seed, context.epoch, int(context.positions[0]))


class BatchFetcher:
    """Turns one pass's tasks into NumPy batches."""

    def __init__(self, source: Source, rule: Rule) -> None:
        self.source, self.rule = source.for_pass(row_use(rule)), rule
        self.layout = self.source.layout if rule is None else None
        """Each column's type and row shape, if no code of the user's runs and they cannot vary."""
        self._collect = collector_for(rule)

    def __call__(self, task: Task) -> Tree:
        return batchify(self.source.read(*task, self._collect), self.rule)
