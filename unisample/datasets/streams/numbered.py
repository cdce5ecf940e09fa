"""A random-access dataset as a stream: the stages pass row numbers, and a transform reads them."""

import copy
from typing import Any

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.base import RandomAccessDataset, parts_of
from unisample.datasets.collate.records import Collect, RowUse, copy_rows
from unisample.datasets.sources.base import RngContext, Source
from unisample.datasets.streams.stage import BLOCK, Block, Blocks, Reading, Stage
from unisample.trees import Tree


def iterates_by_number(source: Any) -> bool:
    """Whether it is a dataset of ours, to which no subclass has given an order of its own."""
    return getattr(type(source), "__iter__", None) is RandomAccessDataset.__iter__


class Numbered(Stage):
    """It resumes at once, and its rows can fail one by one."""

    def __init__(self, dataset: RandomAccessDataset) -> None:
        super().__init__()
        self.source = dataset

    def identity(self) -> list[str]:
        source, rows = parts_of(self.source)
        return [f"{rows.size} rows", *rows.identity(), *source.split_identity()]

    def _step(self) -> str:
        return "dataset"

    def _blocks(self, reading: Reading, mark: Any) -> Blocks:
        numbers = range(len(self.source))
        for start in numbers[mark or 0 :: BLOCK]:
            yield Block(list(numbers[start : start + BLOCK]), start)


class Lookup(Source):
    """The rows whose numbers a task carries."""

    def __init__(self, dataset: RandomAccessDataset) -> None:
        self._dataset = dataset
        self._source, self._rows = parts_of(dataset)
        self.random, self.depth = self._source.random, self._source.depth
        self.releases_gil = self._source.releases_gil

    def for_pass(self, use: RowUse) -> Source:
        lookup = copy.copy(self)
        source, lookup._rows = parts_of(self._dataset)
        lookup._source = source.for_pass(use)
        return lookup

    def datasets(self) -> list[Any]:
        return self._source.datasets()

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        assert context is not None
        numbers = self._rows.locate(np.array(context.records, np.int64))
        return self._source.read_traced(numbers, context._replace(records=None), collect)
