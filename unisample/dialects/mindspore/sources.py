"""The sources of rows that are in the program already."""

from collections.abc import Iterable, Mapping, Sized
from types import GeneratorType
from typing import Any

import numpy as np

from unisample.arguments import integer, show
from unisample.backends import Backend
from unisample.dialects.conflicts import refuse_given
from unisample.dialects.mindspore.mappable import MappableDataset
from unisample.dialects.mindspore.mapping import function_of
from unisample.dialects.mindspore.own_samplers import IterSampler, Sampler, choose
from unisample.dialects.mindspore.reading import Replay, Slices
from unisample.dialects.mindspore.rows import names_of
from unisample.dialects.mindspore.running import parallel_of
from unisample.dialects.mindspore.samplers import shuffles
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.source_nodes import Grouped, Indexed, Streamed


class GeneratorDataset(MappableDataset):
    """Rows from a source with `__getitem__` and `__len__`, an iterable or a generator function.

    As in MindSpore, the first kind is shuffled by default, and the others never are.

    >>> data = GeneratorDataset([(1, "a"), (2, "b")], ["n", "s"], shuffle=False, backend="numpy")
    >>> list(data.batch(2))
    [[array([1, 2]), array(['a', 'b'], dtype='<U1')]]
    """

    def __init__(
        self,
        source: Any,
        column_names: Any = None,
        column_types: Any = None,
        schema: Any = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: Any = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: int | None = None,
        batch_sampler: Any = None,
        collate_fn: Any = None,
        *,
        backend: str | Backend | None = None,
        device: Any = None,
    ) -> None:
        shard = self._begin(
            num_samples, num_parallel_workers, num_shards, shard_id, backend, device
        )
        if column_names is None:
            fix = "" if schema is None else "; a schema is not read, so list its names"
            raise ValueError(f"column_names must be given, got None{fix}")
        self.column_names = names = names_of("column_names", column_names)
        self.source = source = _checked(source)
        self.source_len = len(source) if isinstance(source, Sized) else -1
        parallel = parallel_of(num_parallel_workers, python_multiprocessing)
        if shuffle is not None:
            shuffles(shuffle)
        if collate_fn is not None and batch_sampler is None:
            raise ValueError("collate_fn needs batch_sampler=; else use per_batch_map in batch")

        indexing = {"sampler": sampler, "num_shards": num_shards}
        if not hasattr(source, "__getitem__"):
            refuse_given("needs a source with __getitem__", **indexing, batch_sampler=batch_sampler)
            self._node = Streamed(source, names, self.num_samples or None)
        elif batch_sampler is not None:
            others = indexing | {"shuffle": shuffle, "num_samples": num_samples}
            refuse_given("conflicts with batch_sampler=, which makes the batches", **others)
            collate = None if collate_fn is None else function_of("collate_fn", collate_fn)
            self._node = Grouped(source, names, _batches(batch_sampler), parallel, collate)
        else:
            chosen = choose(source, sampler, shuffle, num_samples, shard)
            if type(source) is np.ndarray and len(names) == 1 and source.dtype != object:
                source = Slices([source])
            self._node = Indexed(source, names, chosen, parallel)

    def __getitem__(self, index: int) -> Any:
        """The source's row at this place in the first epoch's order."""
        node = self._indexed("indexing")
        if vars(self).get("_ordered", (None,))[0] is not node.sampler:
            run = Run.start(self._backend, probe=True)
            self._ordered = node.sampler, next(node.sampler._chain_orders(len(self.source), run))
        return self.source[int(self._ordered[1][integer("index", index)])]


class NumpySlicesDataset(GeneratorDataset):
    """The rows of a list or an array, or of a tuple or dict of them, read a column at a time.

    >>> data = NumpySlicesDataset(([1, 2], [3, 4]), ["a", "b"], shuffle=False, backend="numpy")
    >>> list(data.batch(2))
    [[array([1, 2]), array([3, 4])]]
    """

    def __init__(
        self,
        data: Any,
        column_names: Any = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: Any = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        *,
        backend: str | Backend | None = None,
        device: Any = None,
    ) -> None:
        if not isinstance(data, list | tuple | Mapping | np.ndarray):
            raise TypeError(f"data must be a list, tuple, dict or array, got {show(data)}")
        if not len(data):
            raise ValueError(f"data must not be empty, got {show(data)}")
        if isinstance(data, Mapping):
            names, columns = list(data), list(data.values())
        else:
            columns = list(data) if isinstance(data, tuple) else [data]
            names = [f"column_{number}" for number in range(len(columns))]
        if not all(isinstance(column, Sized) for column in columns):
            raise TypeError(f"each column of data must be a list or an array, got {show(data)}")
        names = names_of("column_names", names if column_names is None else column_names)
        if len(names) != len(columns):
            raise ValueError(
                f"column_names must name the {len(columns)} columns of data, got {names}; "
                "several columns are given as a tuple or a dict"
            )
        super().__init__(
            Slices(columns),
            names,
            num_samples=num_samples,
            num_parallel_workers=num_parallel_workers,
            shuffle=shuffle,
            sampler=sampler,
            num_shards=num_shards,
            shard_id=shard_id,
            backend=backend,
            device=device,
        )


class PaddedDataset(GeneratorDataset):
    """A few rows, given as dicts, to `concat` to a dataset so that its shards come out even."""

    def __init__(
        self, padded_samples: Any, *, backend: str | Backend | None = None, device: Any = None
    ) -> None:
        rows = padded_samples if isinstance(padded_samples, list | tuple) else ()
        if not rows or not all(isinstance(row, Mapping) for row in rows):
            raise TypeError(
                f"padded_samples must be a list of one or more dicts, got {show(padded_samples)}"
            )
        self.padded_samples, names = padded_samples, list(rows[0])
        source = [tuple(row[name] for name in names) for row in rows]
        super().__init__(source, names, shuffle=False, backend=backend, device=device)


def _checked(source: Any) -> Any:
    if isinstance(source, zip):
        return list(source)
    if isinstance(source, GeneratorType):
        return Replay(source)
    if hasattr(source, "__getitem__"):
        if not hasattr(source, "__len__"):
            raise TypeError(f"a source with __getitem__ needs __len__ too, got {show(source)}")
    elif not callable(source):
        if not isinstance(source, Iterable):
            raise TypeError(
                f"source must have __getitem__ and __len__, or be an iterable or a generator "
                f"function, got {show(source)}"
            )
        iter(source)  # as MindSpore does; a source may count its epochs there
    return source


def _batches(batch_sampler: Any) -> Sampler:
    if isinstance(batch_sampler, Sampler):
        return batch_sampler
    if not isinstance(batch_sampler, Iterable):
        raise TypeError(f"batch_sampler must yield lists of indices, got {show(batch_sampler)}")
    return IterSampler(batch_sampler)
