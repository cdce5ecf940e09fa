"""The dataset classes of `torch.utils.data`."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, Generic, TypeVar

import numpy as np

from unisample.arguments import show
from unisample.backends import adapter_for
from unisample.datasets.sources import standard
from unisample.dialects.torch.metaclass import TorchShaped, torch_class

T_co = TypeVar("T_co", covariant=True)


class Dataset(Generic[T_co], metaclass=TorchShaped):
    """Rows by index. A subclass defines `__getitem__`, and may define `__getitems__(indices)`.

    >>> len(TensorDataset(np.zeros(2)) + TensorDataset(np.zeros(3)))
    5
    """

    def __getitem__(self, index: Any) -> T_co:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __add__(self, other: "Dataset[T_co]") -> "Dataset[T_co]":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[T_co], Iterable[T_co]):
    """A stream of rows. Every worker runs `__iter__`, and `get_worker_info` tells them apart."""

    def __iter__(self) -> Iterator[T_co]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __add__(self, other: Dataset[T_co]) -> Dataset[T_co]:
        return ChainDataset([self, other])

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """`isinstance` asks for this first, so torch's class knows ours whichever came first."""
        own, theirs = type(self), torch_class("IterableDataset")
        if theirs is not None and own is not IterableDataset:
            theirs.register(own)
        return own


class TensorDataset(Dataset[tuple[Any, ...]]):
    """Columns of equal length: NumPy arrays, or any framework's tensors.

    >>> TensorDataset(np.eye(2), np.eye(2, dtype=int))[1]
    (array([0., 1.]), array([0, 1]))
    """

    def __init__(self, *tensors: Any) -> None:
        _require_equal("tensors", tensors)
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Any, ...]:
        if type(index) is int:
            return tuple([tensor[index] for tensor in self.tensors])
        return tuple([tensor[_index_for(tensor, index)] for tensor in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class StackDataset(Dataset[T_co]):
    """Datasets side by side. Positional ones give tuple rows, and named ones dicts.

    >>> StackDataset(x=[1, 2], y="ab")[1]
    {'x': 2, 'y': 'b'}
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if bool(args) == bool(kwargs):
            raise ValueError(
                "datasets must be given, all by position or all by name, got "
                f"{len(args)} by position and {len(kwargs)} by name"
            )
        self.datasets: Any = args or kwargs
        _require_equal("datasets", self._members())

    def __getitem__(self, index: Any) -> Any:
        return self._row([dataset[index] for dataset in self._members()])

    def __getitems__(self, indices: list[Any]) -> list[Any]:
        if type(self).__getitem__ is not StackDataset.__getitem__:
            return [self[index] for index in indices]
        fields = [read_rows(dataset, indices) for dataset in self._members()]
        return [self._row(values) for _, *values in zip(indices, *fields, strict=True)]

    def __len__(self) -> int:
        return len(self._members()[0])

    def _members(self) -> Sequence[Any]:
        return list(self.datasets.values() if isinstance(self.datasets, dict) else self.datasets)

    def _row(self, values: list[Any]) -> Any:
        named = isinstance(self.datasets, dict)
        return dict(zip(self.datasets, values, strict=True)) if named else tuple(values)


class Subset(Dataset[T_co]):
    """The rows of `dataset` at `indices`.

    >>> list(Subset("abc", [2, 0]))
    ['c', 'a']
    """

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Any) -> Any:
        own = self.indices
        return self.dataset[[own[i] for i in idx] if isinstance(idx, list) else own[idx]]

    def __getitems__(self, indices: list[int]) -> Any:
        kind = type(self)
        if kind.__getitem__ is not Subset.__getitem__ and kind.__getitems__ is Subset.__getitems__:
            return [self[index] for index in indices]
        own = self.indices
        return read_rows(self.dataset, [own[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[T_co]):
    """Datasets end to end.

    >>> ConcatDataset(["ab", "cd"])[2]
    'c'
    """

    def __init__(self, datasets: Iterable[Any]) -> None:
        super().__init__()
        self.datasets = list(datasets)
        if not self.datasets:
            raise ValueError("datasets must hold at least one dataset, got none")
        for dataset in self.datasets:
            if isinstance(dataset, IterableDataset):
                raise TypeError(
                    f"datasets must be read by index, got the stream {type(dataset).__name__}; "
                    "join streams with ChainDataset"
                )
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        return list(accumulate(map(len, sequence)))

    def __getitem__(self, idx: Any) -> Any:
        ends = self.cumulative_sizes
        if not -ends[-1] <= idx < ends[-1]:
            raise IndexError(f"index must lie within the dataset's {ends[-1]} rows, got {idx}")
        if idx < 0:
            idx = idx + ends[-1]
        part = bisect_right(ends, idx)
        return self.datasets[part][idx - ends[part - 1] if part else idx]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """Streams end to end."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        super().__init__()
        self.datasets = datasets

    def __iter__(self) -> Iterator[Any]:
        for dataset in self._streams():
            yield from dataset

    def __len__(self) -> int:
        return sum(map(len, self._streams()))

    def _streams(self) -> Iterator[Any]:
        for dataset in self.datasets:
            if not isinstance(dataset, IterableDataset):
                raise ValueError(
                    f"datasets must be IterableDatasets, got {type(dataset).__name__}; join "
                    "datasets that are read by index with ConcatDataset"
                )
            yield dataset


standard.register(TensorDataset, Subset, ConcatDataset, StackDataset)
standard.IterableOnly.register(IterableDataset)


def read_rows(dataset: Any, indices: Any) -> Any:
    batched = getattr(dataset, "__getitems__", None)
    return batched(indices) if batched else [dataset[index] for index in indices]


def _index_for(column: Any, index: Any) -> Any:
    """The index in a form that the column's framework takes."""
    if hasattr(index, "tolist") and adapter_for(type(index)) is not adapter_for(type(column)):
        index = index.tolist()
    is_jax = hasattr(column, "at")  # which takes no list, as MindSpore takes no NumPy array
    return np.asarray(index) if is_jax and type(index) is list and index else index


def _require_equal(name: str, members: Sequence[Any]) -> None:
    lengths = list(map(len, members))
    if len(set(lengths)) > 1:
        raise ValueError(f"{name} must have the same length, got {show(lengths)}")
