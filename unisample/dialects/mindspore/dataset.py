"""`Dataset`: the methods that every pipeline has."""

import builtins
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from unisample import backends
from unisample.arguments import flag, integer, show
from unisample.backends import Backend, Converter
from unisample.dialects.mindspore.batching import Batch
from unisample.dialects.mindspore.iterators import DictIterator, TupleIterator
from unisample.dialects.mindspore.mapping import Filter, Map, Project, Rename, function_of
from unisample.dialects.mindspore.ordering import BufferShuffle, Concat, Repeat, Window, Zip
from unisample.dialects.mindspore.rows import Row
from unisample.dialects.mindspore.running import parallel_of
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.settings import INT32_MAX
from unisample.dialects.mindspore.source_nodes import divide
from unisample.dialects.mindspore.splitting import Division, sizes_of
from unisample.dialects.mindspore.stages import Node

_MAP_TUNING = ("python_multiprocessing", "max_rowsize", "cache", "offload", "callbacks")
_BATCH_OPTIONS = ("per_batch_map", "input_columns", "output_columns", *_MAP_TUNING[:2])


class Dataset:
    """A pipeline. Each method returns a new one, which yields the same backend's tensors.

    >>> from unisample.dialects.mindspore import on_numpy as ds
    >>> data = ds.NumpySlicesDataset({"x": [1, 2, 3]}, shuffle=False).map(lambda x: 2 * x)
    >>> list(data.batch(2).create_dict_iterator(num_epochs=1))
    [{'x': array([2, 4])}, {'x': array([6])}]
    """

    children: "list[Dataset]"
    """The datasets that this one was made from."""
    _node: Node
    _backend: str | Backend = "mindspore"
    _device: Any = None
    _first_step = 0
    _counted: int | None = None
    _sample: Row | None = None

    def map(
        self,
        operations: Any,
        input_columns: Any = None,
        output_columns: Any = None,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> "Dataset":
        """Pass some columns of each row, by default the first, through each operation in turn."""
        _known("map", kwargs, _MAP_TUNING)
        if kwargs.get("callbacks"):
            raise ValueError(
                f"callbacks must be None, got {show(kwargs['callbacks'])}: a DSCallback needs "
                "MindSpore's own pipeline. Update the operation between epochs in your loop"
            )
        parallel = parallel_of(num_parallel_workers, kwargs.get("python_multiprocessing", False))
        return self._then(Map(self._node, operations, input_columns, output_columns, parallel))

    def batch(
        self,
        batch_size: Any,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> "Dataset":
        """Stack rows. `per_batch_map` first gets a list per input column, and a BatchInfo."""
        _known("batch", kwargs, _BATCH_OPTIONS)
        parallel = parallel_of(num_parallel_workers, kwargs.get("python_multiprocessing") or False)
        drop = flag("drop_remainder", drop_remainder)
        function, inputs, outputs = (kwargs.get(name) for name in _BATCH_OPTIONS[:3])
        return self._then(Batch(self._node, batch_size, drop, function, inputs, outputs, parallel))

    def repeat(self, count: int | None = None) -> "Dataset":
        """`count` passes as one. None or -1 means without end."""
        return self._then(Repeat(self._node, _limit("count", -1 if count is None else count)))

    def shuffle(self, buffer_size: int) -> "Dataset":
        """Draw each row from a buffer of the next `buffer_size`."""
        size = integer("buffer_size", buffer_size, 2, INT32_MAX)
        return self._then(BufferShuffle(self._node, size))

    def take(self, count: int = -1) -> "Dataset":
        """The first `count` rows of each pass. -1 means all."""
        count = _limit("count", count)
        return self._then(Window(self._node, 0, None if count == -1 else count))

    def skip(self, count: int) -> "Dataset":
        """Each pass without its first `count` rows."""
        return self._then(Window(self._node, integer("count", count), None))

    def filter(
        self, predicate: Any, input_columns: Any = None, num_parallel_workers: int | None = None
    ) -> "Dataset":
        """The rows for which `predicate` is true of some columns, by default of all."""
        parallel_of(num_parallel_workers, False)
        return self._then(Filter(self._node, predicate, input_columns))

    def project(self, columns: Any) -> "Dataset":
        """Only these columns, in this order."""
        return self._then(Project(self._node, columns))

    def rename(self, input_columns: Any, output_columns: Any) -> "Dataset":
        return self._then(Rename(self._node, input_columns, output_columns))

    def concat(self, datasets: Any) -> "Dataset":
        """This dataset's rows, then each other's."""
        return self._joined(Concat, datasets)

    def __add__(self, datasets: Any) -> "Dataset":
        return self.concat(datasets)

    def zip(self, datasets: Any) -> "Dataset":
        """The columns of several datasets side by side, for as long as the shortest lasts."""
        return self._joined(Zip, datasets)

    def apply(self, apply_func: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        result = function_of("apply_func", apply_func)(self)
        if not isinstance(result, Dataset):
            raise TypeError(f"apply_func must return a dataset, got {show(result)}")
        return result

    def split(self, sizes: Any, randomize: bool = True) -> "tuple[Dataset, ...]":
        """Parts of these sizes, as counts or fractions. No row is ever in two of them."""
        return tuple(map(self._then, divide(self._node, self._division(sizes, randomize))))

    def use_sampler(self, sampler: Any) -> None:
        """On the result of `concat`: mix its parts at random, or shard it."""
        if not isinstance(self._node, Concat):
            raise TypeError(
                "use_sampler needs a source or the result of concat; call it before the other steps"
            )
        self._node.use(sampler)
        self._counted = None

    def create_tuple_iterator(
        self,
        columns: Any = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> TupleIterator:
        """Rows as lists. They always own their memory, whatever `do_copy` says."""
        dataset = self if columns is None else self.project(columns)
        return TupleIterator(*dataset._opening(num_epochs, output_numpy))

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> DictIterator:
        """Rows as dicts, by column name."""
        return DictIterator(*self._opening(num_epochs, output_numpy))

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
        shapes = [set(builtins.map(_shape, column)) for column in builtins.zip(*rows, strict=True)]
        return [
            [axis[0] if len(set(axis)) == 1 else None for axis in builtins.zip(*seen, strict=False)]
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

    def _then(self, node: Node) -> "Dataset":
        derived = Dataset()
        derived._node, derived._backend, derived._device = node, self._backend, self._device
        derived.children, derived._first_step = [self], self._first_step
        return derived

    def _joined(self, kind: type[Concat | Zip], datasets: Any) -> "Dataset":
        inputs = [self, *_listed(datasets)]
        derived = self._then(kind(*[dataset._node for dataset in inputs]))
        derived.children, derived._first_step = inputs, 0
        return derived

    def _division(self, sizes: Any, randomize: bool) -> Division:
        if self.is_sharded():
            raise RuntimeError("a sharded dataset cannot be split; split it, then shard each part")
        return Division(sizes_of(sizes, self.get_dataset_size()), flag("randomize", randomize))

    def _opening(self, num_epochs: Any, output_numpy: Any) -> tuple[Node, Run, Converter, int, int]:
        epochs = _limit("num_epochs", -1 if num_epochs is None else num_epochs)
        plain = output_numpy is not None and flag("output_numpy", output_numpy)
        converter = Converter() if plain else backends.find(self._backend).converter(self._device)
        return self._node, Run.start(self._backend), converter, epochs, self._first_step

    def _first(self, count: int) -> list[Row]:
        return list(islice(self._node.rows(Run.start(self._backend, probe=True))(), count))

    def _one(self) -> list[Row]:
        if self._sample is None:
            self._sample = next(iter(self._first(1)), ())
        return [self._sample]


def zip(datasets: tuple[Dataset, ...]) -> Dataset:
    """The columns of two or more datasets side by side."""
    if isinstance(datasets, Dataset) or len(_listed(datasets)) < 2:
        raise ValueError(f"datasets must be a tuple of two or more datasets, got {show(datasets)}")
    return datasets[0].zip(datasets[1:])


def _listed(datasets: Any) -> list[Dataset]:
    listed = datasets if isinstance(datasets, list | tuple) else [datasets]
    for dataset in listed:
        if not isinstance(dataset, Dataset):
            raise TypeError(
                f"datasets must be datasets of this dialect, got {type(dataset).__name__}; wrap "
                "any other in a GeneratorDataset"
            )
    return list(listed)


def _limit(name: str, value: Any) -> int:
    if not (number := integer(name, value, -1, INT32_MAX)):
        raise ValueError(f"{name} must be positive, or -1 for no limit, got 0")
    return number


def _known(method: str, given: dict[str, Any], names: tuple[str, ...]) -> None:
    for name in given:
        if name not in names:
            fix = "; call project afterwards" if name == "column_order" else ""
            raise TypeError(f"{method} has no argument {name!r}; it takes {', '.join(names)}{fix}")


def _shape(value: Any) -> tuple[int, ...]:
    return (0,) if isinstance(value, dict) else value.shape


def _dtype(value: Any) -> np.dtype[Any]:
    if isinstance(value, dict):
        return np.dtype(object)
    dtype: np.dtype[Any] = value.dtype
    return np.dtype(dtype.kind) if dtype.kind in "US" else dtype
