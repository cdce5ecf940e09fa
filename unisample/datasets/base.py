"""`RandomAccessDataset`: the base of every dataset, and the views that its methods return."""

import importlib
import operator
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from unisample.arguments import Ints, choice, flag, index_array, integer, seed_of, show
from unisample.backends import to_numpy
from unisample.datasets.classes import Labelling, joined
from unisample.datasets.collate.batchifiers import batchify
from unisample.datasets.collate.records import RowUse, to_rows
from unisample.datasets.describing import columns_of, count_of
from unisample.datasets.filtering import kept_rows
from unisample.datasets.selection import Selection
from unisample.datasets.sources import standard
from unisample.datasets.sources.base import Source
from unisample.datasets.sources.concat import Concat
from unisample.datasets.sources.indexed import Indexed
from unisample.datasets.sources.map_style import is_stream, size_of, source_for
from unisample.datasets.sources.subset import SubsetSource
from unisample.datasets.sources.windows import JoinedRows, Windows
from unisample.datasets.splits import shares_of, split
from unisample.datasets.transforms import OwnMap, Transformable
from unisample.samplers.base import BatchSampler
from unisample.trees import Tree

Usage = Literal["train", "validation", "test"]
Parts = tuple[Source, Selection]

_USAGES = ("train", "validation", "test")
_LOADER_DEFAULTS = (
    *("batch_size", "shuffle", "seed", "last_batch", "batchify", "backend", "device"),
    *("num_workers", "workers", "executor", "prefetch", "timeout", "skip_errors"),
)


class RandomAccessDataset(Transformable["View"]):
    """A dataset of records read by index. A subclass defines `get` and `available_size`.

    It may also define `get_batch(indices)`, which is then used for all loading: it takes an int64
    array and returns a list of rows, or columns as a dict or tuple.

    `limit` keeps only the first records, and `usage` is a tag. Other keywords, such as
    `batch_size` or `batchify`, become the defaults of `get_data`, here and in every view.

    >>> class Squares(RandomAccessDataset):
    ...     def available_size(self):
    ...         return 1000
    ...     def get(self, index):
    ...         return index, index**2
    >>> list(Squares(limit=3, batch_size=2).get_data())
    [(array([0, 1]), array([0, 1])), (array([2]), array([4]))]
    """

    usage: Usage | None = None
    _limit: int | None = None
    _labelling: Labelling | None = None
    _defaults: dict[str, Any] = {}  # noqa: RUF012 (replaced, never edited)

    def __init__(
        self, *, limit: int | None = None, usage: Usage | None = None, **defaults: Any
    ) -> None:
        for name in defaults:
            if name not in _LOADER_DEFAULTS:
                raise TypeError(
                    f"unknown argument {name!r}; a dataset takes limit, usage and these defaults "
                    f"for get_data: {', '.join(_LOADER_DEFAULTS)}"
                )
        self._limit = None if limit is None else integer("limit", limit)
        self.usage = None if usage is None else choice("usage", usage, _USAGES)
        self._defaults = defaults

    def get(self, index: int) -> Any:
        """The record at `index`, which is a Python int below `available_size()`."""
        if hasattr(self, "get_batch"):
            source = Indexed(self, "get", "get_batch")
            return to_rows(source.read_traced(np.array([index]), None))[0]
        raise NotImplementedError(f"{type(self).__name__} must define get(index)")

    def available_size(self) -> int:
        """How many records there are, before any limit."""
        raise NotImplementedError(f"{type(self).__name__} must define available_size()")

    def size(self) -> int:
        """`len(self)`: the available size, or the limit if that is smaller."""
        return len(self)

    def get_data(
        self, batch_size: int | None = None, *, sampler: Any = None, **options: Any
    ) -> Any:
        """A `Loader` over this dataset. `sampler` may yield indices or batches."""
        defaults = dict(self._defaults)
        if isinstance(sampler, BatchSampler):
            options["batch_sampler"] = sampler
        elif sampler is not None:
            options["sampler"] = sampler
        if options.keys() & {"sampler", "batch_sampler"}:
            defaults.pop("shuffle", None)
        if "batch_sampler" in options:
            defaults.pop("batch_size", None)
        if batch_size is not None:
            options["batch_size"] = batch_size
        # The one place where a dataset needs the layer above it.
        return importlib.import_module("unisample").Loader(self, **defaults | options)

    def __len__(self) -> int:
        available = integer("available_size()", self.available_size())
        return available if self._limit is None else min(available, self._limit)

    def __getitem__(self, key: Any) -> Any:
        """A row for an integer, a view for a slice, and a batch for a list of indices."""
        size = len(self)
        if isinstance(key, slice):
            return self._pick(Selection.span(range(size)[key]))
        if isinstance(key, list) or getattr(key, "ndim", 0) > 0:
            indices = index_array("indices", to_numpy(key), size)
            if not indices.size:
                raise ValueError("indices must not be empty; for an empty view, call subset([])")
            source, selection = self._parts()
            return batchify(_read_now((source.for_pass(RowUse()), selection), indices))
        try:
            index = operator.index(key)
        except TypeError:
            raise TypeError(
                f"a dataset's index must be an integer, a slice or a list, got {show(key)}"
            ) from None
        if not -size <= index < size:
            raise IndexError(f"index must lie within the dataset's {size} rows, got {index}")
        return self.get(index % size)

    def __iter__(self) -> Iterator[Any]:
        return self._rows_in_order()

    def __add__(self, other: Any) -> "View":
        return NotImplemented if is_stream(other) else self.concat(other)

    def __repr__(self) -> str:
        return describe(self)

    def subset(self, indices: ArrayLike) -> "View":
        """The rows at `indices`, in that order. They may repeat."""
        return self._pick(Selection.listed(index_array("indices", to_numpy(indices), len(self))))

    def filter(self, fn: Callable[[Any], Any], *, columns: Any = None, **options: Any) -> "View":
        """The rows for which `fn` is true. It gets each row, or its value in one column, once: now.

        `options` are a Loader's `num_workers`, `workers`, `executor` and `skip_errors`.

        >>> list(wrap(range(7)).filter(lambda number: number % 3 == 0))
        [0, 3, 6]
        """
        return self._pick(Selection.listed(kept_rows(self, fn, columns, options)))

    def limit(self, count: int) -> "View":
        """The first `count` rows, or all if there are fewer."""
        return self._pick(Selection(min(integer("count", count), len(self))))

    def concat(self, *others: Any) -> "View":
        """This dataset's rows, then each other's."""
        source = Concat([parts_of(dataset) for dataset in (self, *others)])
        view = View(source, Selection(source.size), self)
        view._labelling = joined([getattr(one, "_labelling", None) for one in (self, *others)])
        return view

    def tag(self, usage: Usage) -> "View":
        """The same rows, with `.usage` set. Views inherit the tag; nothing else reads it."""
        view = self._transform(lambda source: source)
        view.usage = choice("usage", usage, _USAGES)
        return view

    def random_split(
        self, ratios: Iterable[Any], *, seed: int = 0, stratify: Any = None, groups: Any = None
    ) -> "list[View]":
        """Disjoint parts in the given ratios, such as `[8, 2]` or `[0.8, 0.2]`.

        With `stratify`, a label per row, each class is divided in those ratios. With `groups`,
        a value per row, rows with the same value stay together.

        >>> [len(part) for part in wrap(range(100)).random_split([0.29, 0.71])]
        [29, 71]
        """
        order, parts = split(len(self), shares_of(ratios), seed_of(seed), stratify, groups)
        return [self._pick(order.pick(Selection.span(part))) for part in parts]

    def kfold(
        self,
        k: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        stratify: Any = None,
        groups: Any = None,
    ) -> "list[tuple[View, View]]":
        """`k` pairs (train, validation). Each row is in one validation part.

        >>> [held.indices for _, held in wrap(range(5)).kfold(2, shuffle=False)]
        [array([0, 1, 2]), array([3, 4])]
        """
        size = len(self)
        k = integer("k", k, 2, size)
        key = seed_of(seed) if flag("shuffle", shuffle) else None
        order, parts = split(size, [Fraction(1, k)] * k, key, stratify, groups)
        return [
            (
                self._pick(order.pick(Selection.without(size, part))).tag("train"),
                self._pick(order.pick(Selection.span(part))).tag("validation"),
            )
            for part in parts
        ]

    def _rows_in_order(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def _parts(self) -> Parts:
        """What a Loader reads. It honours whichever way a subclass has redefined a row."""
        if self._limit is not None and len(self) > self._limit:
            raise TypeError(
                f"for limit=, {type(self).__name__} must define available_size(), not __len__"
            )
        for base in type(self).__mro__:
            defined = vars(base)
            if base is View:
                return vars(self)["_stored"]  # type: ignore[no-any-return]
            if base is RandomAccessDataset:
                break
            if "get_batch" in defined:
                return Indexed(self, "get", "get_batch"), Selection(len(self))
            if "__getitem__" in defined:
                return source_for(self), Selection(len(self))
            if "get" in defined:
                return Indexed(self, "get", None), Selection(len(self))
        raise TypeError(f"{type(self).__name__} must define get(index) and available_size()")

    def _pick(self, rows: Selection) -> "View":
        source, selection = self._parts()
        view = View(source, selection.pick(rows), self, rows)
        view._labelling = self._labelling and self._labelling.pick(rows)
        return view

    def _transform(self, build: Callable[[Source], Source]) -> "View":
        source, selection = self._parts()
        built = build(source)
        view = View(built, selection, self, self._rows if isinstance(self, View) else None)
        if built is source or isinstance(built, OwnMap):  # the user's function may change labels
            view._labelling = self._labelling
        return view


class View(RandomAccessDataset):
    """Another dataset's rows, selected or transformed. It copies nothing and changes nothing."""

    def __init__(
        self,
        source: Source,
        selection: Selection,
        parent: RandomAccessDataset | None = None,
        rows: Selection | None = None,
    ) -> None:
        self._stored = source, selection
        self._rows = Selection(selection.size) if rows is None else rows
        if parent is not None:
            self.usage, self._defaults = parent.usage, parent._defaults

    def available_size(self) -> int:
        return self._rows.size

    def get(self, index: int) -> Any:
        return to_rows(_read_now(self._stored, np.array([index])))[0]

    if not TYPE_CHECKING:  # a fallback, as subclasses set attributes of these names

        def __getattr__(self, name: str) -> Any:
            if name in ("classes", "labels") and (found := self._labelling) is not None:
                return found.classes if name == "classes" else found.labels()
            return object.__getattribute__(self, name)

    @property
    def indices(self) -> Ints:
        """Each row's index in the dataset that this one was cut from."""
        return self._rows.locate(np.arange(len(self)))

    def locate(self, rows: ArrayLike) -> Ints:
        """`self.indices[rows]`, without building all the indices."""
        return self._rows.locate(index_array("rows", to_numpy(rows), len(self)))

    def where(self, index: int) -> str | None:
        """The file that a row comes from, and its line or member there; None if it has none."""
        source, rows = self._stored
        row = np.array([integer("index", index, maximum=len(self) - 1)])
        return source.where(int(rows.locate(row)[0]))

    def lengths(self, column: str | int | None = None) -> Ints:
        """For stored rows: each one's length in a column of lists or arrays, without reading it.

        `column` may be left out where there is only one such column.
        """
        source, rows = self._parts()
        return source.lengths(rows.locate(np.arange(rows.size)), column)

    def windows(self, length: int, column: str | int | None = None) -> "View":
        """For stored rows: a column's tokens end to end, cut as a `TokenDataset` cuts them."""
        tokens = JoinedRows(*self._parts(), column)
        source = Windows([tokens], length, tokens.identity)
        return View(source, Selection(source.size))


def wrap(dataset: Any) -> RandomAccessDataset:
    """Give any dataset with `__len__` and `__getitem__` the methods of `RandomAccessDataset`.

    >>> list(wrap(["a", "b", "c"])[1:].map(str.upper))
    ['B', 'C']
    """
    return dataset if isinstance(dataset, RandomAccessDataset) else View(*parts_of(dataset))


def parts_of(dataset: Any) -> Parts:
    if isinstance(dataset, RandomAccessDataset):
        return dataset._parts()
    if standard.kind_of(dataset) == "Subset":
        return SubsetSource(dataset, parts_of), Selection(len(dataset))
    return source_for(dataset), Selection(size_of(dataset))


def describe(dataset: Any) -> str:
    """Its class, its number of rows, and its columns with their types and shapes."""
    source, rows = parts_of(dataset)
    return (
        f"<{type(dataset).__name__} of {count_of(rows.size, 'row')} ({columns_of(source, rows)})>"
    )


def require_fixed(source: Source) -> None:
    """Refuse to read a randomly mapped dataset with no epoch and position to draw from."""
    if source.random:
        raise TypeError(
            "a dataset with random_map cannot be indexed: with no epoch and position, every epoch "
            "would get the same augmentation. Read it through a Loader, and where a framework "
            "wants its own loader, pass that to as_dataloader (torch) or as_dataset (MindSpore)"
        )


def _read_now(parts: Parts, indices: Ints) -> Tree:
    source, selection = parts
    require_fixed(source)
    return source.read_traced(selection.locate(indices), None)
