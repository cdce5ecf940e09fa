"""Batches with the structure that torch gives them, and any backend's tensors for leaves."""

import copy
from collections.abc import Callable, Iterable, Mapping, MutableMapping, MutableSequence, Sequence
from operator import is_, itemgetter
from typing import Any

import numpy as np

from unisample import backends
from unisample.arguments import show
from unisample.backends import adapter_for, per_type, to_numpy
from unisample.datasets.collate.collator import collate
from unisample.datasets.collate.records import copy_array
from unisample.datasets.collate.stacking import NUMBERS, RaggedError
from unisample.dialects.torch_backend import loaded_torch
from unisample.trees import Array, ColumnError, ColumnTypeError, keys

_NUMERIC = "fiubcV"
_FIX = "pass a collate_fn that deals with them"


class UnevenRows(ColumnError, RuntimeError):
    """Rows differ in shape. torch raises a RuntimeError for that, which programs catch."""


class Tensors:
    """Makes one backend's tensors, on one device."""

    def __init__(self, backend: Any, device: Any = None) -> None:
        self.name, self._backend, self._device = backend, backends.find(backend), device
        converter = self._backend.converter(device)
        self._torch = loaded_torch(backend)
        if self._torch is not None:  # torch's are moved last, together with the user's own
            converter = self._backend.converter(None)
        self.tensor = converter.tensor
        self.tensors: Callable[[Sequence[Array]], list[Any]] = getattr(
            converter, "tensors", lambda arrays: list(map(converter.tensor, arrays))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensors, (self.name, self._device)

    def collate(self, rows: Any) -> Any:
        """`default_collate`. The first row decides the structure."""
        first = rows[0]
        family = _family(type(first))
        if family == "tensor" and self._torch and adapter_for(type(first)) is self._torch:
            try:
                return self._torch.stack_as_is(rows)  # keeps the device and the gradients
            except TypeError:  # not all are tensors
                pass
        if family in ("array", "number", "tensor"):
            return self.tensor(_stacked(rows))
        if family == "text":
            return rows
        fields: Iterable[Any]
        if family == "sequence":
            fields = _transposed(rows)
        elif family == "mapping":
            fields = [[row[key] for row in rows] for key in first]
        else:
            raise _unfit(first)
        done: list[Any] = []
        try:
            for field in fields:
                done.append(self.collate(field))
        except ColumnError as error:
            error.under((keys(first) if family == "mapping" else range(len(first)))[len(done)])
            raise
        return done if type(first) is tuple else _like(first, done)

    def convert(self, data: Any) -> Any:
        """`default_convert`."""
        return _walk(self._converted, data, tuples_too=True)

    def adopt(self, batch: Any) -> Any:
        """A batch that was collated in NumPy, and that nothing else refers to."""
        return _walk(lambda leaf: self.tensor(leaf) if type(leaf) is np.ndarray else leaf, batch)

    def finisher(self, custom: bool, pin: bool) -> Callable[[Any], Any] | None:
        """What a collated batch still needs, if anything. `custom`: a user's function made it."""
        if self._torch is not None:
            place = self._torch.placer(self._device, pin)
            return place and (lambda batch: _walk(place, batch))
        if not custom:
            return None
        return lambda batch: (
            _walk(self._foreign, batch) if self._device or loaded_torch() else batch
        )

    def _converted(self, leaf: Any) -> Any:
        family = _family(type(leaf))
        if family == "tensor":
            if adapter_for(type(leaf)) is self._backend and (self._torch or self._device is None):
                return leaf
        elif not (isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in _NUMERIC):
            return leaf
        return self.tensor(copy_array(leaf))

    def _foreign(self, leaf: Any) -> Any:
        tensor = _family(type(leaf)) == "tensor"
        wanted = tensor and adapter_for(type(leaf)) in (loaded_torch(), self._backend)
        return self._converted(leaf) if wanted else leaf


def _transposed(rows: Sequence[Any]) -> list[tuple[Any, ...]]:
    lengths = set(map(len, rows))
    if len(lengths) > 1:
        raise UnevenRows(f"rows have the lengths {show(sorted(lengths))}; {_FIX}")
    width = lengths.pop()
    if len(rows) < 32 * width:
        return list(zip(*rows))  # noqa: B905 (checked above)
    # zip would make an iterator per row, and so keep the garbage collector busy.
    return [tuple(map(itemgetter(place), rows)) for place in range(width)]


def _stacked(rows: Sequence[Any]) -> Array:
    try:
        array = collate(rows)
    except RaggedError:
        shapes = list(dict.fromkeys(np.shape(to_numpy(row)) for row in rows))
        raise UnevenRows(f"rows have the shapes {show(shapes)}; {_FIX}") from None
    if type(array) is not np.ndarray or array.dtype.kind not in _NUMERIC:
        raise _unfit(rows[0])
    return array


def _unfit(value: Any) -> ColumnTypeError:
    return ColumnTypeError(
        "rows must hold tensors, numeric arrays, numbers, text, or dicts and sequences of those, "
        f"got {show(value)} of type {type(value).__name__}; {_FIX}"
    )


def _walk(function: Callable[[Any], Any], data: Any, tuples_too: bool = False) -> Any:
    """Apply `function` to the leaves. With `tuples_too`, tuples become lists."""
    family = _family(type(data))
    if family not in ("sequence", "mapping"):
        return function(data)
    old = list(data.values() if family == "mapping" else data)
    plain = len(old) > 8 and {int, float, str}.issuperset(map(type, old))
    new = old if plain else [_walk(function, child, tuples_too) for child in old]
    if tuples_too:
        return _like(data, new)
    if all(map(is_, new, old)):
        return data
    return tuple(new) if type(data) is tuple else _like(data, new)


def _like(model: Any, values: list[Any]) -> Any:
    """A container of the model's class with other values; for a plain tuple, a list."""
    kind = type(model)
    if kind is dict:
        return dict(zip(model, values))  # noqa: B905 (strict is slower)
    if kind is list:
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
        other: Any = copy.copy(model) if shallow else copy.deepcopy(model)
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
