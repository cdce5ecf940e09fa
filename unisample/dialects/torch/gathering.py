"""Reading a column at a time, where that gives what reading rows and collating them would."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, count, repeat
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from unisample.arguments import Ints, within
from unisample.backends import to_numpy
from unisample.datasets.base import Parts, View, parts_of
from unisample.datasets.selection import Selection
from unisample.datasets.sources import standard
from unisample.datasets.sources.base import Source
from unisample.datasets.sources.concat import Concat
from unisample.datasets.sources.gather import Columns
from unisample.datasets.sources.lookups import numeric_array
from unisample.dialects.torch.collation import TorchCollator
from unisample.dialects.torch.samplers import Blockwise
from unisample.dialects.torch_backend import loaded_torch
from unisample.order.keys import BLOCK

_STAGE = 256  # batches whose indices are checked and looked up together
_ARRAYS: WeakKeyDictionary[Any, tuple[list[Any], Ints | None]] = WeakKeyDictionary()


def columns_behind(dataset: Any) -> Parts | None:
    """The dataset as it is now, if it is numeric columns and reading it runs no user's code."""
    owner = standard.kind_of(dataset)
    if owner == "TensorDataset":
        return _columns(tuple(map(numeric_array, dataset.tensors))) or _on_device(dataset.tensors)
    if owner == "Subset":
        if (whole := columns_behind(dataset.dataset)) is None:
            return None
        if not len(dataset.indices):
            return whole[0], Selection(0)
        indices = _own_indices(dataset)
        if indices is None or not within(indices, whole[1].size):
            return None
        return whole[0], whole[1].pick(Selection.listed(indices))
    if owner == "ConcatDataset":
        parts = [found for part in dataset.datasets if (found := columns_behind(part))]
        if list(accumulate(rows.size for _, rows in parts)) != list(dataset.cumulative_sizes):
            return None
        joined = Concat(parts)
        return (joined, Selection(joined.size)) if joined.layout else None
    if isinstance(dataset, View):
        layout = (found := parts_of(dataset))[0].layout
        return found if layout and all(kind.kind in "fiubc" for _, kind, _ in layout) else None
    return None if (array := numeric_array(dataset)) is None else _columns(array)


def gather(
    parts: Parts,
    batch_sampler: Any,
    lists: Iterator[Any] | None,
    collator: TorchCollator,
    by_row: Callable[[Any], Any],
    skipped: int,
) -> Iterator[Any]:
    """One pass, with None for each of the first `skipped` batches.

    With no `lists` of indices, they are taken from the sampler as arrays. Those that are not plain
    row numbers go to `by_row`, to mean what they may.
    """
    source, rows = parts
    paths = [path for path, _, _ in source.layout or ()]
    flat = bool(paths) and all(len(path) == 1 for path in paths)

    def finish(batch: Any) -> Any:
        return collator.tensors(batch) if flat and type(batch) is tuple else collator.convert(batch)

    def listed(number: int, indices: Any) -> Any:
        if number < skipped:
            return None
        array = _index_array(indices)
        if array is None or not within(array, rows.size):
            return by_row(indices)
        return finish(source.read_traced(rows.locate(array), None))

    def staged() -> Iterator[Any]:
        size, to_skip = batch_sampler.batch_size, skipped
        for stage in _stages(_blocks(batch_sampler.sampler), size, batch_sampler.drop_last):
            batches = stage.reshape(-1, min(size, len(stage)))
            yield from repeat(None, min(to_skip, len(batches)))
            batches, to_skip = batches[to_skip:], max(to_skip - len(batches), 0)
            if within(batches, rows.size):
                located = rows.locate(batches.ravel()).reshape(batches.shape)
                yield from map(finish, source.read_many(list(located)))
            else:
                yield from map(by_row, batches.tolist())

    return staged() if lists is None else map(listed, count(), lists)


def gives_arrays(sampler: Any) -> bool:
    """Whether `_blocks` can take this sampler's indices as arrays."""
    owner = standard.defined_by(sampler, "__iter__")
    if owner == "SubsetRandomSampler":
        return _own_indices(sampler) is not None
    return owner == "Blockwise"


def _blocks(sampler: Any) -> Iterable[Ints]:
    if isinstance(sampler, Blockwise):
        return sampler._blocks()
    indices: Any = _own_indices(sampler)
    return [indices.take(sampler._places())]


def _stages(blocks: Iterable[Ints], size: int, drop_last: bool) -> Iterator[Ints]:
    """Runs of whole batches, then the short one. A block is drawn only once a batch needs it."""
    step = size * min(-(-BLOCK // size), _STAGE)
    held: list[Ints] = []
    waiting = 0
    for block in blocks:
        held.append(block)
        waiting += len(block)
        if waiting >= size:
            joined = held[0] if len(held) == 1 else np.concatenate(held)
            whole, waiting = waiting - waiting % size, waiting % size
            for start in range(0, whole, step):
                yield joined[start : min(start + step, whole)]
            held = [joined[whole:]] if waiting else []
    if waiting and not drop_last:
        yield np.concatenate(held)


def _columns(arrays: Any) -> Parts | None:
    if type(arrays) is tuple and (not arrays or any(array is None for array in arrays)):
        return None
    if type(arrays) is tuple and len(set(map(len, arrays))) > 1:
        return None
    source = Columns(arrays)
    return source, Selection(source.size)


class _Untouched(Source):
    """torch tensors that are on a device or carry gradients, gathered by torch."""

    def __init__(self, tensors: Any) -> None:
        self._tensors = tensors

    def read(self, indices: Ints, context: Any, collect: Any = None) -> Any:
        return tuple([tensor[indices] for tensor in self._tensors])


def _on_device(tensors: Any) -> Parts | None:
    torch = loaded_torch()
    if torch is None or not tensors or not all(map(torch.is_dense, tensors)):
        return None
    return _Untouched(tensors), Selection(len(tensors[0]))


def _own_indices(holder: Any) -> Ints | None:
    """`holder.indices` as an array. Comparing a list is far quicker than converting it again."""
    indices = holder.indices
    if type(indices) is not list or _compares_by_value(type(holder)):
        return _index_array(indices)
    known = _ARRAYS.get(holder)
    if known is None or known[1] is None or known[0] != indices:
        known = _ARRAYS[holder] = indices[:], _index_array(indices)
    return known[1]


def _compares_by_value(kind: Any) -> bool:
    return kind.__hash__ is not object.__hash__


def _index_array(indices: Any) -> Ints | None:
    if type(indices) is range:
        return np.arange(indices.start, indices.stop, indices.step)
    try:
        array = np.asarray(indices if type(indices) is list else to_numpy(indices))
    except (ValueError, TypeError):
        return None
    plain = array.ndim == 1 and array.dtype.kind in "iu"
    return array.astype(np.int64, copy=False) if plain else None
