"""`Dataset`: the steps that can be added to a pipeline."""

from collections.abc import Callable
from itertools import starmap
from typing import Any

from unisample.arguments import flag, integer, show
from unisample.dialects.mindspore.batching import Batch
from unisample.dialects.mindspore.mapping import Filter, Map, Project, Rename, function_of
from unisample.dialects.mindspore.ordering import BufferShuffle, Concat, Repeat, Window, Zip
from unisample.dialects.mindspore.padding import Buckets, PaddedBatch
from unisample.dialects.mindspore.pipeline import Pipeline, limit_of
from unisample.dialects.mindspore.running import parallel_of
from unisample.dialects.mindspore.settings import INT32_MAX
from unisample.dialects.mindspore.source_nodes import divide
from unisample.dialects.mindspore.splitting import Division, sizes_of
from unisample.dialects.mindspore.stages import Node

_MAP_TUNING = ("python_multiprocessing", "max_rowsize", "cache", "offload", "callbacks")
_BATCH_OPTIONS = ("per_batch_map", "input_columns", "output_columns", *_MAP_TUNING[:2])


class Dataset(Pipeline):
    """A pipeline. Each method returns a new one, which yields the same backend's tensors.

    >>> from unisample.dialects.mindspore import on_numpy as ds
    >>> data = ds.NumpySlicesDataset({"x": [1, 2, 3]}, shuffle=False).map(lambda x: 2 * x)
    >>> list(data.batch(2).create_dict_iterator(num_epochs=1))
    [{'x': array([2, 4])}, {'x': array([6])}]
    """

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
        processes = kwargs.get("python_multiprocessing", False)
        workers = parallel_of(num_parallel_workers, processes), num_parallel_workers, processes
        return self._then(Map(self._node, operations, input_columns, output_columns, *workers))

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

    def padded_batch(
        self,
        batch_size: Any,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: Any = None,
    ) -> "Dataset":
        """`batch`, after padding or cutting the columns in `pad_info={name: (shape, value)}`.

        A size or shape of None means the batch's longest. `{}` pads every column so, with zeros.
        """
        parallel_of(num_parallel_workers, False)
        drop = flag("drop_remainder", drop_remainder)
        return self._then(PaddedBatch(self._node, batch_size, drop, pad_info))

    def bucket_batch_by_length(
        self,
        column_names: Any,
        bucket_boundaries: Any,
        bucket_batch_sizes: Any,
        element_length_function: Any = None,
        pad_info: Any = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> "Dataset":
        """Padded batches of rows of like length. A boundary is its bucket's least length."""
        buckets = column_names, bucket_boundaries, bucket_batch_sizes, element_length_function
        padding = pad_info, pad_to_bucket_boundary
        return self._then(Buckets(self._node, *buckets, *padding, drop_remainder))

    def flat_map(self, func: Callable[..., "Dataset"]) -> "Dataset":
        """The datasets that `func` makes of each row's columns, joined. It is called at once."""
        rows = self.create_tuple_iterator(num_epochs=1, output_numpy=True)
        parts: list[Dataset] = list(starmap(function_of("func", func), rows))
        if not parts or not all(isinstance(part, Dataset) for part in parts):
            raise TypeError(f"func must return a dataset for one or more rows, got {show(parts)}")
        return parts[0].concat(parts[1:]) if len(parts) > 1 else parts[0]

    def repeat(self, count: int | None = None) -> "Dataset":
        """`count` passes as one. None or -1 means without end."""
        return self._then(Repeat(self._node, limit_of("count", -1 if count is None else count)))

    def shuffle(self, buffer_size: int) -> "Dataset":
        """Draw each row from a buffer of the next `buffer_size`."""
        size = integer("buffer_size", buffer_size, 2, INT32_MAX)
        return self._then(BufferShuffle(self._node, size))

    def take(self, count: int = -1) -> "Dataset":
        """The first `count` rows of each pass. -1 means all."""
        count = limit_of("count", count)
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

    def _then(self, node: Node) -> "Dataset":
        derived = Dataset()
        derived._node, derived._backend, derived._device = node, self._backend, self._device
        derived.children, derived._first_step = [self], self._first_step
        return derived

    def _joined(self, kind: type[Concat | Zip], datasets: Any) -> "Dataset":
        inputs = [self, *_listed(datasets)]
        derived = self._then(kind(*[dataset._node for dataset in inputs]))
        derived.children, derived._first_step = list(inputs), 0
        return derived

    def _division(self, sizes: Any, randomize: bool) -> Division:
        if self.is_sharded():
            raise RuntimeError("a sharded dataset cannot be split; split it, then shard each part")
        return Division(sizes_of(sizes, self.get_dataset_size()), flag("randomize", randomize))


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


def _known(method: str, given: dict[str, Any], names: tuple[str, ...]) -> None:
    for name in given:
        if name not in names:
            fix = "; call project afterwards" if name == "column_order" else ""
            raise TypeError(f"{method} has no argument {name!r}; it takes {', '.join(names)}{fix}")
