"""Reading a column at a time, where that gives what reading rows and collating them would."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, chain
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from unisample.arguments import Ints, within
from unisample.backends import adapter_for, to_numpy
from unisample.datasets.base import Parts, View, parts_of
from unisample.datasets.selection import Selection
from unisample.datasets.sources.base import Source
from unisample.datasets.sources.concat import Concat
from unisample.datasets.sources.gather import Columns
from unisample.dialects.torch.collation import Tensors
from unisample.dialects.torch.kinship import defined_by
from unisample.dialects.torch.samplers import SubsetRandomSampler
from unisample.dialects.torch_backend import loaded_torch
from unisample.order.keys import BLOCK

_STAGE = 256  # batches whose indices are checked and looked up together
_ARRAYS: WeakKeyDictionary[Any, tuple[list[Any], Ints | None]] = WeakKeyDictionary()


def columns_behind(dataset: Any) -> Parts | None:
    """The dataset as it is now, if it is numeric columns and reading it runs no user's code."""
    owner = defined_by(dataset, "__getitem__")
    if defined_by(dataset, "__getitems__") != owner and hasattr(dataset, "__getitems__"):
        return None
    if owner == "TensorDataset":
        return _columns(tuple(map(_array, dataset.tensors))) or _on_device(dataset.tensors)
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
    return None if (array := _array(dataset)) is None else _columns(array)


def gather(
    parts: Parts,
    batch_sampler: Any,
    lists: Iterator[Any],
    tensors: Tensors,
    by_row: Callable[[Any], Any],
) -> Iterator[Any]:
    """One pass. Indices that are not plain row numbers go to `by_row`, to mean what they may."""
    source, rows = parts
    paths = [path for path, _, _ in source.layout or ()]
    flat = bool(paths) and all(len(path) == 1 for path in paths)

    def finish(batch: Any) -> Any:
        return tensors.tensors(batch) if flat and type(batch) is tuple else tensors.convert(batch)

    def listed(indices: Any) -> Any:
        array = _index_array(indices)
        if array is None or not within(array, rows.size):
            return by_row(indices)
        return finish(source.read(rows.locate(array), None))

    def staged() -> Iterator[Any]:
        size = batch_sampler.batch_size
        for stage in _stages(blocks, size, batch_sampler.drop_last):
            shape = -1, min(size, len(stage))
            if within(stage, rows.size):
                yield from map(finish, source.read_many(list(rows.locate(stage).reshape(shape))))
            else:
                yield from map(by_row, stage.reshape(shape).tolist())

    blocks = _blocks(batch_sampler)
    return map(listed, lists) if blocks is None else staged()


def _blocks(batch_sampler: Any) -> Any:
    """The indices as arrays, drawn when first asked for; None if a user's code makes them."""
    if defined_by(batch_sampler, "__iter__") != "BatchSampler":
        return None
    sampler = batch_sampler.sampler
    owner = defined_by(sampler, "__iter__")
    if owner == "Blockwise":
        return chain.from_iterable(map(type(sampler)._blocks, [sampler]))
    ours = owner == "SubsetRandomSampler" and hasattr(sampler, "_places")
    if ours and (indices := _own_indices(sampler)) is not None:
        return map(indices.take, map(SubsetRandomSampler._places, [sampler]))
    return None


def _stages(blocks: Iterable[Ints], size: int, drop_last: bool) -> Iterator[Ints]:
    """Runs of whole batches, then the short one. A block is drawn only once a batch needs it."""
    step = size * min(-(-BLOCK // size), _STAGE)
    held: list[Ints] = []
    count = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        if count >= size:
            joined = held[0] if len(held) == 1 else np.concatenate(held)
            whole, count = count - count % size, count % size
            for start in range(0, whole, step):
                yield joined[start : min(start + step, whole)]
            held = [joined[whole:]] if count else []
    if count and not drop_last:
        yield np.concatenate(held)


def _columns(arrays: Any) -> Parts | None:
    if type(arrays) is tuple and (not arrays or any(array is None for array in arrays)):
        return None
    if type(arrays) is tuple and len(set(map(len, arrays))) > 1:
        return None
    source = Columns.of_arrays(arrays)
    return source, Selection(source.size)


class _Untouched(Source):
    """torch tensors that are on a device or carry gradients, gathered by torch."""

    def __init__(self, tensors: Any) -> None:
        self._tensors = tensors

    def read(self, indices: Ints, draws: Any) -> Any:
        return tuple([tensor[indices] for tensor in self._tensors])


def _on_device(tensors: Any) -> Parts | None:
    torch = loaded_torch()
    if torch is None or not tensors or not all(map(torch.is_dense, tensors)):
        return None
    return _Untouched(tensors), Selection(len(tensors[0]))


def _array(column: Any) -> Any:
    """The column as a numeric array that shares its memory, or None."""
    if type(column) not in (np.ndarray, np.memmap):
        found = adapter_for(type(column))
        if found is None or not getattr(found, "is_plain", lambda _: True)(column):
            return None
        if (array := found.to_numpy(column)) is column:
            return None
        column = array
    numeric = column.dtype.kind in "fiubcV" and column.ndim and not column.dtype.names
    return np.asarray(column) if numeric else None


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
