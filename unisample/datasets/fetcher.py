"""Reading one batch: the unit of work, in this process or in a worker."""

from typing import Any, NamedTuple

from unisample.arguments import Ints
from unisample.datasets.collate.batchifiers import Rule, batchify
from unisample.datasets.sources.base import RngContext, Source
from unisample.trees import Tree


class Task(NamedTuple):
    indices: Ints
    context: RngContext


class Reader:
    """Turns a task into a NumPy batch. Worker processes get a copy."""

    like_a_fork = False
    """Whether they need all of the program's globals, however large."""

    def __init__(self, source: Source, rule: Rule) -> None:
        self.source, self.rule = source, rule
        self.layout = source.layout if rule is None else None
        self._epoch: int | None = None

    def forget_epoch(self) -> None:
        """Tell the dataset its epoch again: another Loader may have read it in between."""
        self._epoch = None

    def users_objects(self) -> list[Any]:
        return [self.rule, *self.source.users_objects()]

    def __call__(self, task: Task) -> Tree:
        if task.context.epoch != self._epoch:
            self.source.set_epoch(task.context.epoch)
            self._epoch = task.context.epoch
        return batchify(self.source.read(*task), self.rule)
