"""Batches with the structure that torch gives them, and any backend's tensors for leaves."""

import copy
from collections.abc import (
    Callable,
    Container,
    Mapping,
    MutableMapping,
    MutableSequence,
    Sequence,
)
from operator import is_, itemgetter
from typing import Any

import numpy as np

from unisample import backends
from unisample.arguments import show
from unisample.backends import adapter_for, deep_copy, per_type, to_numpy
from unisample.datasets.collate.collator import Collator
from unisample.datasets.collate.records import Rows, copy_array
from unisample.datasets.collate.stacking import NUMBERS, RaggedError
from unisample.dialects.torch.attributes import map_attributes
from unisample.dialects.torch_backend import loaded_torch
from unisample.trees import (
    PLAIN_TYPES,
    Array,
    ColumnError,
    ColumnTypeError,
    Containers,
    Tree,
    children,
    map_tree,
)

_NUMERIC = "fiubcV"
_FIX = "pass a collate_fn that deals with them"


class UnevenRows(ColumnError, RuntimeError):
    """Rows differ in shape. torch raises a RuntimeError for that, which programs catch."""


class _AnyContainer(Containers):
    """Every sequence and mapping is a branch, and keeps its class."""

    def is_branch(self, value: Any) -> bool:
        if type(value) is list and PLAIN_TYPES.issuperset(map(type, value)):
            return False
        return _family(type(value)) in ("sequence", "mapping")

    def rebuild(self, branch: Tree, values: list[Any]) -> Tree:
        return tuple(values) if type(branch) is tuple else _like(branch, values)


class _ChangedContainers(_AnyContainer):
    """A container whose leaves have all stayed is not rebuilt, as its class may be the user's."""

    def rebuild(self, branch: Tree, values: list[Any]) -> Tree:
        unchanged = all(map(is_, values, children(branch)))
        return branch if unchanged else super().rebuild(branch, values)


class _TuplesToLists(_AnyContainer):
    def rebuild(self, branch: Tree, values: list[Any]) -> Tree:
        return _like(branch, values)


_COPIED, _EDITED, _CONVERTED = _AnyContainer(), _ChangedContainers(), _TuplesToLists()


class TorchCollator(Collator):
    """`default_collate` and `default_convert`, for one backend's tensors on one device.

    The first row decides a batch's structure.
    """

    def __init__(self, backend: Any, device: Any = None) -> None:
        self.name, self._backend, self._device = backend, backends.find(backend), device
        converter = self._backend.converter(device)
        self._torch = loaded_torch(backend)
        if self._torch is not None:  # torch's are moved last, together with the user's own
            converter = self._backend.converter(None)
        self.tensor, self.tensors = converter.tensor, converter.tensors

    def __reduce__(self) -> tuple[Any, ...]:
        return TorchCollator, (self.name, self._device)

    def collate(self, rows: Sequence[Any]) -> Any:
        """`default_collate`."""
        batch = self(rows)
        return rows if type(batch) is Rows else batch

    def batch_of(self, records: Tree) -> Any:
        """The same, for rows that have been read into records."""
        batch = self.finish(records)
        return list(batch) if type(batch) is Rows else batch

    def fields(self, rows: Sequence[Any], types: set[type]) -> Tree | None:
        family = _family(type(rows[0]))
        if family == "mapping":
            return {key: [row[key] for row in rows] for key in rows[0]}
        return _transposed(rows) if family == "sequence" else None

    def container(self, model: Any, fields: Tree, columns: list[Any]) -> Any:
        if Rows in map(type, columns):  # torch leaves text in a tuple, except in a mapping
            holder = tuple if _family(type(model)) == "sequence" else list
            columns = [holder(one) if type(one) is Rows else one for one in columns]
        return _like(model, columns)

    def column(self, values: Sequence[Any], types: set[type]) -> Any:
        first = values[0]
        family = _family(type(first))
        if family == "text":
            return Rows(values)  # until it is known what holds it
        if family == "object":
            raise _unfit(first)
        torch = self._torch
        if family == "tensor" and torch and all(adapter_for(kind) is torch for kind in types):
            return torch.stack_as_is(values)  # keeps the device and the gradients
        try:
            array = super().column(values, types)
        except RaggedError:
            shapes = list(dict.fromkeys(np.shape(to_numpy(value)) for value in values))
            raise UnevenRows(f"rows have the shapes {show(shapes)}; {_FIX}") from None
        if type(array) is not np.ndarray or array.dtype.kind not in _NUMERIC:
            raise _unfit(first)
        return self.tensor(array)

    def stacked(self, array: Array) -> Any:
        return self.tensor(array)

    def is_record(self, value: Any) -> bool:
        kind = type(value)
        if kind is list:  # a long one of numbers is copied faster whole
            return not PLAIN_TYPES.issuperset(map(type, value))
        return kind is tuple or kind is dict or (issubclass(kind, tuple) and hasattr(kind, "_make"))

    def array_reader(self, kind: type) -> Callable[[Any], Array | None] | None:
        return None if _family(kind) == "object" else super().array_reader(kind)

    def snapshot(self, value: Any) -> Any:
        return map_tree(_COPIED, _copy_of_leaf, value)

    def convert(self, data: Any) -> Any:
        """`default_convert`."""
        return map_tree(_CONVERTED, self._converted, data)

    def from_numpy(self, batch: Any) -> Any:
        """A batch that was collated in NumPy, and that nothing else refers to."""
        return map_tree(_EDITED, self._tensor_if_array, batch)

    def finisher(self, custom: bool, pin: bool, owned: bool) -> Callable[[Any], Any] | None:
        """What a collated batch still needs, if anything.

        Args:
            custom: Whether it may hold tensors that a user's code made.
            owned: Whether nothing else refers to those, as when they come from a worker.
        """
        place = self._torch and self._torch.placer(self._device, pin)
        if not (custom or place):
            return None
        # As in torch, a batch may share the user's memory, unless its arrays must never change.
        mutable = self.name in ("numpy", "torch", "mindspore")

        def finish(batch: Any) -> Any:
            if custom and (sources := self._to_convert()):
                shared = sources if owned else {*backends.own_tensors.values()} if mutable else ()
                batch = _Delivery(self.tensor, sources, shared).tree(batch)
            return map_tree(_EDITED, place, batch) if place else batch

        return finish

    def _to_convert(self) -> set[Any]:
        """The frameworks whose tensors do not reach the loop as they are."""
        sources: set[Any] = {*backends.own_tensors.values()}
        if self._torch is None:
            sources.add(loaded_torch())
            if self._device is not None and isinstance(self._backend, backends.Framework):
                sources.add(self._backend)
        return sources - {None}

    def _tensor_if_array(self, leaf: Any) -> Any:
        return self.tensor(leaf) if type(leaf) is np.ndarray else leaf

    def _converted(self, leaf: Any) -> Any:
        if _family(type(leaf)) == "tensor":
            if adapter_for(type(leaf)) is self._backend and (self._torch or self._device is None):
                return leaf
        elif not (isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in _NUMERIC):
            return leaf[:] if type(leaf) is list else leaf
        return self.tensor(copy_array(leaf))


class _Delivery:
    """Converts the tensors of some frameworks in one batch, also inside a user's own objects.

    Those of the `shared` frameworks need no copy.
    """

    def __init__(
        self, tensor: Callable[[Array], Any], sources: set[Any], shared: Container[Any]
    ) -> None:
        self._tensor, self._sources, self._shared = tensor, sources, shared
        self._objects: dict[int, tuple[Any, Any]] = {}  # as they were, and as they are delivered

    def tree(self, batch: Any) -> Any:
        return map_tree(_EDITED, self._leaf, batch)

    def _leaf(self, leaf: Any) -> Any:
        family = _family(type(leaf))
        if family == "tensor" and (source := adapter_for(type(leaf))) in self._sources:
            array = to_numpy(leaf)
            as_it_is = source in self._shared and array.flags.carray
            return self._tensor(array if as_it_is else copy_array(array))
        if family != "object":
            return leaf
        if id(leaf) not in self._objects:
            self._objects[id(leaf)] = leaf, leaf  # for an object that leads back to itself
            self._objects[id(leaf)] = leaf, map_attributes(self.tree, leaf)
        return self._objects[id(leaf)][1]


def _copy_of_leaf(leaf: Any) -> Any:
    if isinstance(leaf, np.ndarray | list):
        return leaf.copy()
    if _family(type(leaf)) != "tensor" or (framework := adapter_for(type(leaf))) is None:
        return leaf
    return leaf.clone() if framework.name == "torch" else framework.copy_of(leaf)  # with gradients


def _transposed(rows: Sequence[Any]) -> tuple[tuple[Any, ...], ...]:
    lengths = set(map(len, rows))
    if len(lengths) > 1:
        raise UnevenRows(f"rows have the lengths {show(sorted(lengths))}; {_FIX}")
    width = lengths.pop()
    if len(rows) < 32 * width:
        return tuple(zip(*rows))  # noqa: B905 (checked above)
    # zip would make an iterator per row, and so keep the garbage collector busy.
    return tuple([tuple(map(itemgetter(place), rows)) for place in range(width)])


def _unfit(value: Any) -> ColumnTypeError:
    return ColumnTypeError(
        "rows must hold tensors, numeric arrays, numbers, text, or dicts and sequences of those, "
        f"got {show(value)} of type {type(value).__name__}; {_FIX}"
    )


def _like(model: Any, values: list[Any]) -> Any:
    """A container of the model's class with other values; for a plain tuple, a list."""
    kind = type(model)
    if kind is dict:
        return dict(zip(model, values))  # noqa: B905 (strict is slower)
    if kind is list or kind is tuple:
        return values
    if isinstance(model, tuple):
        return kind(*values) if hasattr(model, "_fields") else values
    named = isinstance(model, Mapping)
    contents: Any = dict(zip(model, values, strict=True)) if named else values
    try:
        if not isinstance(model, MutableMapping | MutableSequence):
            return kind(contents)
        # A shallow copy of a wrapper would share its storage with the dataset's row.
        shallow = isinstance(model, dict | list) or hasattr(kind, "__copy__")
        other: Any = copy.copy(model) if shallow else deep_copy(model)
        for key, value in contents.items() if named else enumerate(values):
            other[key] = value
    except TypeError:  # such as a range
        return contents
    return other


@per_type
def _family(kind: type) -> str:
    for family, bases in (
        ("text", (str, bytes)),
        ("array", np.ndarray),
        ("number", NUMBERS),
        ("mapping", Mapping),
        ("sequence", Sequence),
    ):
        if issubclass(kind, bases):
            return family
    return "tensor" if hasattr(kind, "__array__") and adapter_for(kind) else "object"
