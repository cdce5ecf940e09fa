"""Our samplers, datasets and Loader in the shapes that GeneratorDataset expects."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from operator import length_hint
from typing import Any

import numpy as np

from unisample.adapters.mindspore.columns import Flattener, column_name
from unisample.adapters.mindspore.feed import Feed
from unisample.adapters.mindspore.pipelines import connect
from unisample.adapters.mindspore.private_api import PipelineDataset, PipelineSampler
from unisample.arguments import Ints
from unisample.datasets.base import parts_of, require_fixed
from unisample.datasets.collate.batchifiers import batchify
from unisample.datasets.collate.records import RowUse
from unisample.loading.arrange import check_size
from unisample.loading.loader import Loader, require_loader
from unisample.samplers.base import BatchSampler, Sampler, require_sampler
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.epochs import SamplerBase
from unisample.samplers.prefetched import PrefetchedIterator
from unisample.trees import Array, Tree


def as_sampler(sampler: Sampler | BatchSampler) -> Any:
    """For `sampler=` or `batch_sampler=` of a GeneratorDataset, or of the newer DataLoader.

    >>> import mindspore.dataset as ds
    >>> import unisample as us
    >>> backwards = as_sampler(us.SubsetSampler([2, 1, 0]))
    >>> rows = ds.GeneratorDataset(as_source([5, 6, 7]), ["n"], sampler=backwards)
    >>> [int(n) for (n,) in rows.create_tuple_iterator(output_numpy=True)]
    [7, 6, 5]
    """
    if not len(require_sampler(sampler)):
        raise ValueError(
            "sampler must not be empty: MindSpore crashes on an empty epoch. Skip this dataset, "
            "or use as_dataset, which allows one"
        )
    return _Sampler(sampler)


def as_source(dataset: Any, column_names: Sequence[str] | None = None) -> "Source":
    """Any dataset as a GeneratorDataset's source: each row a tuple of arrays, one per column."""
    return Source(dataset, column_names)


def as_dataset(loader: Loader, column_names: Sequence[str] | None = None) -> Any:
    """A GeneratorDataset whose rows are the Loader's whole batches. It shares the Loader's state.

    Names that are all columns of the batch pick and order them; other names rename them in turn.

    >>> import unisample as us
    >>> dataset = as_dataset(us.Loader(us.ArrayDataset(x=range(5), y=range(5)), 2))
    >>> dataset.get_col_names(), dataset.get_dataset_size()
    (['x', 'y'], 3)
    """
    if require_loader(loader).with_info:
        raise ValueError("with_info=True has no place in a GeneratorDataset; add an index column")
    return _Dataset(loader, column_names)


class Source:
    """What `as_source` returns. `column_names` is ready to pass to GeneratorDataset."""

    def __init__(self, dataset: Any, column_names: Sequence[str] | None) -> None:
        source, self._rows = parts_of(dataset)
        self._source = source.for_pass(RowUse())
        require_fixed(self._source)
        example = batchify(self._read(0)) if len(self) else None
        self._flatten = Flattener(example, column_names, False)
        self.column_names = self._flatten.names

    def __len__(self) -> int:
        return self._rows.size

    def __getitem__(self, index: int) -> tuple[Array, ...]:
        if not 0 <= index < self._rows.size:
            raise IndexError(f"index must lie within the dataset's {len(self)} rows, got {index}")
        return self._flatten.row(self._read(index))

    def _read(self, index: int) -> Tree:
        return self._source.read_traced(self._rows.locate(np.array([index], np.int64)), None)


class _Sampler(PipelineSampler):
    def __init__(self, stream: Sampler | BatchSampler) -> None:
        self.stream = stream
        super().__init__()

    def __len__(self) -> int:
        return len(self.stream)

    def __iter__(self) -> Iterator[Any]:
        """For `mindspore.dataset.dataloader`. A GeneratorDataset reads through `connect`."""
        return PrefetchedIterator.of(self.stream)

    def connect(self) -> "_Indices":
        return _Indices(self.stream, connect(self.stream, self))

    @property
    def epoch(self) -> int:
        return self.stream.epoch

    def set_epoch(self, epoch: int) -> None:
        self.stream.set_epoch(epoch)


class _Indices:
    """What one pipeline reads from a `_Sampler`."""

    def __init__(self, stream: Sampler | BatchSampler, feed: Feed) -> None:
        self._stream, self._feed = stream, feed

    def first_length(self) -> int:
        return self._feed.first_length()

    def next_indices(self, dataset_size: int) -> tuple[Ints, list[int] | None]:
        check_size(self._stream, dataset_size)
        epoch, plan = self._feed.next_pass()
        if isinstance(self._stream, Sampler):
            return self._stream.planned_indices(epoch, plan, range(plan.count)), None
        batches = [batch for block in self._stream.lists(epoch, plan) for batch in block]
        return np.concatenate(batches), [len(batch) for batch in batches]


class _Dataset(PipelineDataset):
    def __init__(self, loader: Loader, names: Sequence[str] | None) -> None:
        flatten = Flattener(_example_batch(loader), names, loader.last_batch == "pad")
        super().__init__((loader, flatten), flatten.names)

    @property
    def loader(self) -> Loader:
        loader: Loader = self.shared[0]
        return loader

    def connect(self) -> tuple["_Batches", int | None]:
        loader, flatten = self.shared
        feed = connect(self.stream)
        # Only a probe is told the length: in a real pipeline, a resumed pass is shorter.
        return _Batches(loader, flatten, feed), length_hint(loader) if feed.is_probe else None

    @property
    def stream(self) -> SamplerBase[Any, Any]:
        return self.loader.engine.order

    def get_dataset_size(self) -> int:
        length = length_hint(self.loader, -1)
        return length if length >= 0 else int(super().get_dataset_size())  # which counts a pass

    @property
    def epoch(self) -> int:
        return self.loader.epoch

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)

    def state_dict(self, *, consumed: int | None = None) -> dict[str, Any]:
        return self.loader.state_dict(consumed=consumed)

    def load_state_dict(self, state_dict: Any) -> None:
        self.loader.load_state_dict(state_dict)


class _Batches:
    """What one pipeline reads from a `_Dataset`."""

    def __init__(self, loader: Loader, flatten: Flattener, feed: Feed) -> None:
        self.loader, self._flatten, self._feed = loader, flatten, feed

    def __iter__(self) -> Iterator[tuple[Array, ...]]:
        feed = self._feed
        if feed.passes_wanted == 0:
            return
        epoch, plan = feed.next_pass()
        start = feed.plans.start_of(epoch)
        feed.reading = self.loader.engine.produce(start, plan, in_caller=feed.is_probe)
        with closing(feed.reading) as batches:
            yield from map(self._flatten, batches)


def _example_batch(loader: Loader) -> Tree | None:
    """A batch that shows the columns. Reading it uses up nothing."""
    stream = loader.engine.order
    start = stream.epoch_cursor.upcoming()
    plan = stream.plan(start)
    plan = plan if plan.count else stream.plan(Point(start.epoch))
    example = next(loader.engine.first_batch(start, plan), None)
    if example is None and (layout := loader.engine.fetcher.layout):  # an empty epoch
        example = {column_name(path): np.empty((0, *shape), dtype) for path, dtype, shape in layout}
        example = (example, np.empty(0, bool)) if loader.last_batch == "pad" else example
    return example
