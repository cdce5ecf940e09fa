"""Our samplers, datasets and Loader in the shapes that GeneratorDataset expects."""

import copy
from collections.abc import Iterator, Sequence
from operator import length_hint
from typing import Any, NoReturn

import numpy as np
from mindspore import dataset as ds

from unisample.adapters.mindspore.feed import Feed
from unisample.arguments import Ints, show
from unisample.datasets.base import parts_of, require_fixed
from unisample.datasets.collate.batchifiers import batchify
from unisample.loading.arrange import check_size
from unisample.loading.loader import Loader, require_loader
from unisample.samplers.base import BatchSampler, Sampler, require_sampler
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.prefetched import PrefetchedIterator
from unisample.trees import Array, ColumnError, ColumnTypeError, Path, Tree, columns, map_columns

_CARRIED = "?bhilqBHILQefdUS"


def as_sampler(sampler: Sampler | BatchSampler) -> Any:
    """For `sampler=` or `batch_sampler=` of a GeneratorDataset, or of the newer DataLoader.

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


class _Flattener:
    """Turns a tree into the flat tuple of arrays that a pipeline carries."""

    def __init__(self, example: Tree | None, names: Sequence[str] | None, masked: bool) -> None:
        self._masked, self._is_flat = masked, False
        own = ["data"] if example is None else list(self._named(example))
        self.names = own if names is None else [names] if isinstance(names, str) else list(names)
        self._chosen = self.names if set(self.names) <= set(own) else own
        if example is None:
            return
        if len(self._chosen) != len(self.names) or (
            self._chosen is own
            and any(
                name in own and name != place for name, place in zip(self.names, own, strict=True)
            )
        ):
            raise ValueError(
                f"column_names must pick from the columns {own}, or rename all of them in that "
                f"order, got {self.names}"
            )
        self._count = len(own)
        # Where the columns are a flat tuple's own, in their order, there is no tree to walk.
        self._is_flat = not masked and self._chosen == own and type(example) is tuple
        self(example)

    def __call__(self, batch: Tree) -> tuple[Array, ...]:
        if self._is_flat and type(batch) is tuple and len(batch) == self._count:
            for column in batch:
                if type(column) is not np.ndarray or column.dtype.char not in _CARRIED:
                    break
            else:
                return batch
        named = self._named(batch)
        if len(named) != self._count or not all(map(named.__contains__, self._chosen)):
            raise ColumnError(f"every row must have the columns {self._chosen}, got {list(named)}")
        return tuple(map_columns(_carried, {name: named[name] for name in self._chosen}).values())

    def _named(self, batch: Tree) -> dict[str, Any]:
        found = (
            [*columns(batch[0]), (("mask",), batch[1])] if self._masked else list(columns(batch))
        )
        named = {_name(path): column for path, column in found}
        if len(named) < len(found):
            raise ColumnError(f"two columns get the same name among {list(named)}; rename one")
        return named


def _name(path: Path) -> str:
    if path and isinstance(path[0], int):
        path = (f"column_{path[0]}", *path[1:])
    return ".".join(map(str, path)) or "data"


def _carried(column: Any) -> Array:
    if type(column) is np.ndarray:
        if column.dtype.char in _CARRIED:
            return column
        raise ColumnTypeError(f"a MindSpore pipeline cannot carry {column.dtype}; cast the column")
    if isinstance(column, list) and set(map(type, column)) <= {
        str,
        np.str_,
        bytes,
        np.bytes_,
        list,
    }:
        array = np.array(column) if len({np.shape(value) for value in column}) == 1 else None
        if array is not None and array.tolist() == column:  # NumPy drops trailing NULs
            return array
    raise ColumnTypeError(
        "a MindSpore pipeline carries only arrays, and text that does not end in NUL, got "
        f"{show(column)}; pad or map the column, or use Loader(backend='mindspore')"
    )


class Source:
    """What `as_source` returns. `column_names` is ready to pass to GeneratorDataset."""

    def __init__(self, dataset: Any, column_names: Sequence[str] | None) -> None:
        self._source, self._rows = parts_of(dataset)
        require_fixed(self._source)
        self._flatten = _Flattener(self._batch(0) if len(self) else None, column_names, False)
        self.column_names = self._flatten.names

    def __len__(self) -> int:
        return self._rows.size

    def __getitem__(self, index: int) -> tuple[Array, ...]:
        if not 0 <= index < len(self):
            raise IndexError(f"index must lie within the dataset's {len(self)} rows, got {index}")
        return tuple([column[0, ...] for column in self._flatten(self._batch(index))])

    def _batch(self, index: int) -> Tree:
        return batchify(self._source.read(self._rows.locate(np.array([index], np.int64)), None))


class _NoSplit:
    def is_shuffled(self) -> NoReturn:
        """MindSpore asks this only in `split`, whose parts would trade rows every epoch."""
        raise ValueError(
            "Dataset.split cuts by position, so its parts would leak into each other as the order "
            "changes; split the data first, with unisample's random_split"
        )


class _Sampler(_NoSplit, ds.Sampler):  # type: ignore[misc]
    _feed: Feed

    def __init__(self, stream: Sampler | BatchSampler) -> None:
        self.stream = stream
        super().__init__()
        self.num_samples = None  # a declared length would cut every pass after a resumed one

    def __len__(self) -> int:
        return len(self.stream)

    def __iter__(self) -> Iterator[Any]:
        """For `mindspore.dataset.dataloader`. GeneratorDataset calls `get_indices`."""
        return PrefetchedIterator.of(self.stream)

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Sampler":
        other = copy.copy(self)
        other.batch_sizes, other.child_sampler = [], copy.deepcopy(self.child_sampler, memo)
        return other

    @property
    def epoch(self) -> int:
        return self.stream.epoch

    def set_epoch(self, epoch: int) -> None:
        self.stream.set_epoch(epoch)

    def is_sharded(self) -> bool:
        return self.stream.sharded

    def parse(self) -> Any:
        own = copy.copy(self)  # two datasets of one pipeline may share this object
        own._feed, own.batch_sizes = Feed(self.stream, self), []
        return ds.Sampler.parse(own)

    def get_num_samples(self) -> int:
        return self._feed.first_length() if hasattr(self, "_feed") else len(self)

    def get_indices(self) -> Ints:
        check_size(self.stream, self.dataset_size)
        epoch, plan = self._feed.take()
        if isinstance(self.stream, Sampler):
            return self.stream.planned_indices(epoch, plan, range(plan.count))
        batches = [batch for block in self.stream.lists(epoch, plan) for batch in block]
        self.batch_sizes.append([len(batch) for batch in batches])
        return np.concatenate(batches)


class _Batches:
    """The source of a `_Dataset`. MindSpore shares a source among its copies of a dataset."""

    def __init__(self, loader: Loader, flatten: _Flattener, feed: Feed | None = None) -> None:
        self.loader, self.flatten, self._feed = loader, flatten, feed

    def __iter__(self) -> Iterator[tuple[Array, ...]]:
        assert self._feed is not None
        epoch, plan = self._feed.take()
        for batch in self.loader._produce(epoch, plan, here=self._feed.is_probe):
            yield self.flatten(batch)


class _Dataset(_NoSplit, ds.GeneratorDataset):  # type: ignore[misc]
    source: _Batches

    def __init__(self, loader: Loader, names: Sequence[str] | None) -> None:
        stream = loader._stream
        start = stream.epoch_cursor.upcoming()
        plan = stream.plan(start)
        plan = plan if plan.count else stream.plan(Point(start.epoch))
        example = next(loader._produce(start.epoch, plan, here=True), None)
        if example is None and (layout := loader._supply.reader.layout):  # an empty epoch
            example = {_name(path): np.empty((0, *shape), dtype) for path, dtype, shape in layout}
            example = (example, np.empty(0, bool)) if loader.last_batch == "pad" else example
        flatten = _Flattener(example, names, loader.last_batch == "pad")
        super().__init__(_Batches(loader, flatten), flatten.names, shuffle=False)

    def parse(self, children: Any = None) -> Any:
        """Called on a pipeline's own copy of this object."""
        loader, self.sampler = self.source.loader, None
        feed = Feed(loader._stream)
        self.source = _Batches(loader, self.source.flatten, feed)
        # Only a probe is told the length: in a real pipeline, a resumed pass is shorter.
        self.source_len = (length_hint(loader) or -1) if feed.is_probe else -1
        return super().parse(children)

    def get_dataset_size(self) -> int:
        length = length_hint(self.source.loader, -1)
        return length if length >= 0 else int(super().get_dataset_size())  # which counts a pass

    def is_sharded(self) -> bool:
        return self.source.loader._stream.sharded

    @property
    def epoch(self) -> int:
        return self.source.loader.epoch

    def set_epoch(self, epoch: int) -> None:
        self.source.loader.set_epoch(epoch)

    def state_dict(self, *, consumed: int | None = None) -> dict[str, Any]:
        return self.source.loader.state_dict(consumed=consumed)

    def load_state_dict(self, state_dict: Any) -> None:
        self.source.loader.load_state_dict(state_dict)
