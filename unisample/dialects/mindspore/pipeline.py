"""`Pipeline`: reading a dataset, and the questions that it answers."""

from itertools import islice
from typing import Any

import numpy as np

from unisample import backends
from unisample.arguments import flag, integer
from unisample.backends import Backend, Converter
from unisample.dialects.mindspore.iterators import DictIterator, TupleIterator
from unisample.dialects.mindspore.mapping import Project
from unisample.dialects.mindspore.rows import Row
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.settings import INT32_MAX
from unisample.dialects.mindspore.stages import Node


class Pipeline:
    """The half of `Dataset` that adds no step."""

    children: list["Pipeline"]
    """The datasets that this one was made from."""
    _node: Node
    _backend: str | Backend = "mindspore"
    _device: Any = None
    _first_step = 0
    _counted: int | None = None
    _sample: Row | None = None

    def create_tuple_iterator(
        self,
        columns: Any = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> TupleIterator:
        """Rows as lists. They always own their memory, whatever `do_copy` says."""
        node = self._node if columns is None else Project(self._node, columns)
        return TupleIterator(node, *self._opening(num_epochs, output_numpy))

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> DictIterator:
        """Rows as dicts, by column name."""
        return DictIterator(self._node, *self._opening(num_epochs, output_numpy))

    def __iter__(self) -> TupleIterator:
        return self.create_tuple_iterator(num_epochs=1)

    def get_dataset_size(self) -> int:
        """The rows, or batches, in an epoch. Where they must be counted, that is done once."""
        if self._counted is None:
            self._counted = self._node.count(self._backend)
        return self._counted

    def __len__(self) -> int:
        return self.get_dataset_size()

    def get_batch_size(self) -> int:
        """That of the last `batch`: 1 with none, and -1 if it varies."""
        return [1, *(node.batch_size for node in self._node.walk() if node.batch_size)][-1]

    def get_repeat_count(self) -> int:
        """That of the last `repeat`, or 1."""
        return [1, *(node.repeat_count for node in self._node.walk() if node.repeat_count)][-1]

    def get_col_names(self) -> list[str]:
        return list(self._node.names)

    def num_classes(self) -> int | None:
        """That of an ImageFolderDataset underneath, or None. Of several, the last counts."""
        return self.children[-1].num_classes() if self.children else None

    def get_class_indexing(self) -> dict[str, int]:
        """Each folder's label, if the first source is an ImageFolderDataset."""
        return self.children[0].get_class_indexing() if self.children else {}

    def output_shapes(self, estimate: bool = False) -> list[list[int | None]]:
        """The first row's shapes. With `estimate`, None for an axis that varies in the first 10."""
        rows = self._first(10) if flag("estimate", estimate) else self._one()
        shapes = [set(map(_shape, column)) for column in zip(*rows, strict=True)]
        return [
            [axis[0] if len(set(axis)) == 1 else None for axis in zip(*seen, strict=False)]
            for seen in shapes
        ]

    def output_types(self) -> list[np.dtype[Any]]:
        """The first row's NumPy types."""
        return [_dtype(value) for row in self._one() for value in row]

    def is_shuffled(self) -> bool:
        return self._node.shuffled()

    def is_sharded(self) -> bool:
        return self._node.sharded()

    def set_init_step(self, init_step: int) -> None:
        """Start iterators after this many steps, counted over epochs."""
        self._first_step = integer("init_step", init_step)

    def get_init_step(self) -> int:
        return self._first_step

    def reset(self) -> None:
        """Nothing to do, as in MindSpore: each iterator starts afresh."""

    def _opening(self, num_epochs: Any, output_numpy: Any) -> tuple[Run, Converter, int, int]:
        epochs = limit_of("num_epochs", -1 if num_epochs is None else num_epochs)
        plain = output_numpy is not None and flag("output_numpy", output_numpy)
        converter = Converter() if plain else backends.find(self._backend).converter(self._device)
        return Run.start(self._backend), converter, epochs, self._first_step

    def _first(self, count: int) -> list[Row]:
        return list(islice(self._node.rows(Run.start(self._backend, probe=True))(), count))

    def _one(self) -> list[Row]:
        if self._sample is None:
            self._sample = next(iter(self._first(1)), ())
        return [self._sample]


def limit_of(name: str, value: Any) -> int:
    if not (number := integer(name, value, -1, INT32_MAX)):
        raise ValueError(f"{name} must be positive, or -1 for no limit, got 0")
    return number


def _shape(value: Any) -> tuple[int, ...]:
    return (0,) if isinstance(value, dict) else value.shape


def _dtype(value: Any) -> np.dtype[Any]:
    if isinstance(value, dict):
        return np.dtype(object)
    dtype: np.dtype[Any] = value.dtype
    return np.dtype(dtype.kind) if dtype.kind in "US" else dtype
