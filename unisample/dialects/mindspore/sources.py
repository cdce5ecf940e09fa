"""`GeneratorDataset` and `NumpySlicesDataset`."""

import copy
from collections.abc import Iterable, Mapping, Sized
from types import GeneratorType
from typing import Any

import numpy as np

from unisample import backends
from unisample.arguments import integer, show
from unisample.backends import Backend
from unisample.dialects.conflicts import refuse_given
from unisample.dialects.mindspore.dataset import Dataset
from unisample.dialects.mindspore.mapping import function_of
from unisample.dialects.mindspore.own_samplers import IterSampler, Sampler, choose, refuse_pk
from unisample.dialects.mindspore.reading import Replay, Slices
from unisample.dialects.mindspore.rows import names_of
from unisample.dialects.mindspore.running import parallel_of
from unisample.dialects.mindspore.samplers import BuiltinSampler, shuffles
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.source_nodes import Grouped, Indexed, Streamed


class GeneratorDataset(Dataset):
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
        if backend is not None:
            self._backend = backend
        self._device, self.children = device, []
        backends.find(self._backend).converter(device)
        if column_names is None:
            fix = "" if schema is None else "; a schema is not read, so list its names"
            raise ValueError(f"column_names must be given, got None{fix}")
        self.column_names = names = names_of("column_names", column_names)
        self.source = source = _checked(source)
        self.source_len = len(source) if isinstance(source, Sized) else -1
        self.num_samples = 0 if num_samples is None else integer("num_samples", num_samples)
        self.num_parallel_workers = num_parallel_workers
        parallel = parallel_of(num_parallel_workers, python_multiprocessing)
        if (num_shards is None) != (shard_id is None):
            raise ValueError(
                f"num_shards and shard_id must be given together, got {num_shards} and {shard_id}"
            )
        self.num_shards = 1 if num_shards is None else integer("num_shards", num_shards, 1)
        self.shard_id = integer("shard_id", shard_id or 0, 0, self.num_shards - 1)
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
            shard = None if num_shards is None else (self.num_shards, self.shard_id)
            chosen = choose(len(source), sampler, shuffle, num_samples, shard)
            if type(source) is np.ndarray and len(names) == 1 and source.dtype != object:
                source = Slices([source])
            self._node = Indexed(source, names, chosen, parallel)

    @property
    def sampler(self) -> Any:
        """What decides the order; None for a source that can only be iterated."""
        if "_node" not in vars(self):  # a subclass has not called `__init__` yet
            return vars(self).get("sampler")
        return getattr(self._node, "sampler", None)

    @sampler.setter
    def sampler(self, sampler: Any) -> None:
        if "_node" not in vars(self):
            vars(self)["sampler"] = sampler
        elif sampler is not None:
            node = self._indexed("setting the sampler")
            node.sampler = choose(len(self.source), sampler, None, None, None)
            self._counted = self._sample = None

    def add_sampler(self, new_sampler: Any) -> None:
        """Let `new_sampler` choose among the rows that the present sampler gives."""
        self._put(new_sampler, self._indexed("add_sampler").sampler)

    def use_sampler(self, new_sampler: Any) -> None:
        """Replace the sampler that was added last."""
        self._put(new_sampler, self._indexed("use_sampler").sampler.child_sampler)

    def split(self, sizes: Any, randomize: bool = True) -> tuple[Dataset, ...]:
        node = self._node
        if type(node) is not Indexed:
            return super().split(sizes, randomize)
        division = self._division(sizes, randomize)
        parts = tuple(copy.copy(self) for _ in division.sizes)
        for number, part in enumerate(parts):
            part._node, part._counted, part._sample = node.part(division, number), None, None
        return parts

    def __getitem__(self, index: int) -> Any:
        """The source's row at this place in the first epoch's order."""
        node = self._indexed("indexing")
        if vars(self).get("_ordered", (None,))[0] is not node.sampler:
            run = Run.start(self._backend, probe=True)
            self._ordered = node.sampler, next(node.sampler._chain_orders(len(self.source), run))
        return self.source[int(self._ordered[1][integer("index", index)])]

    def _indexed(self, action: str) -> Indexed:
        if type(self._node) is not Indexed:
            raise TypeError(f"{action} needs a source with __getitem__, and no batch_sampler")
        return self._node

    def _put(self, sampler: Any, child: BuiltinSampler | None) -> None:
        refuse_pk(sampler, RuntimeError)
        if not isinstance(sampler, BuiltinSampler):
            raise TypeError(
                f"new_sampler must be one of this dialect's samplers, got {show(sampler)}; wrap "
                "any other in IterSampler"
            )
        if child is not None:
            if sampler is child or sampler.child_sampler is not None:
                sampler = copy.copy(sampler)  # it is at work elsewhere, over other rows
            sampler.child_sampler = child
        self.sampler = sampler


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
