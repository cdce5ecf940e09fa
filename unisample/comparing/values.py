"""Any framework's step as plain data: dicts, lists, tuples, arrays and Python scalars."""

import dataclasses
import enum
import pickle
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.backends import adapter_for, per_type, to_numpy
from unisample.trees import Array, Tree

_SCALARS = frozenset({int, float, bool, complex, str, bytes, type(None)})


class Fields(dict[Any, Any]):
    """Columns that have names, but that a loop takes by position."""


@dataclasses.dataclass(frozen=True, repr=False)
class Opaque:
    """An object that is compared by its pickle. It can go to a process that lacks its class."""

    text: str
    content: bytes

    def __repr__(self) -> str:
        return self.text


def plain(value: Any) -> Tree:
    """A copy, since a loader may fill the same buffer again.

    >>> plain({"x": range(2), "name": np.array(["a", "b"])})
    {'x': [0, 1], 'name': ['a', 'b']}
    """
    return _converter(type(value))(value)


def size_in_bytes(node: Tree) -> int:
    """About how much memory plain data takes."""
    if isinstance(node, dict):
        return sum(map(size_in_bytes, node.values()))
    if not isinstance(node, (list, tuple)):
        return 64 + (len(node) if isinstance(node, (str, bytes)) else getattr(node, "nbytes", 0))
    if node and type(node[0]) in (int, float) and type(node[-1]) is type(node[0]):
        return 32 * len(node)
    if set(map(type, node)) <= {str, bytes}:
        return 64 * len(node) + sum(map(len, node))
    return sum(map(size_in_bytes, node))


@per_type
def _converter(kind: type) -> Callable[[Any], Tree]:
    if kind in _SCALARS:
        return lambda value: value
    if issubclass(kind, np.ndarray | np.generic):
        return _array if kind is np.ndarray else _special_array
    if kind is Fields or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return lambda value: Fields(_named(value if kind is Fields else value._asdict()))
    if issubclass(kind, Mapping):
        return _named
    if issubclass(kind, list | range | tuple):
        own: Any = tuple if issubclass(kind, tuple) else list
        return lambda v: own(v if _SCALARS.issuperset(map(type, v)) else map(plain, v))
    if issubclass(kind, set | frozenset):
        return lambda value: sorted(map(plain, value), key=repr)
    if issubclass(kind, enum.Enum):
        return lambda value: plain(value.value)
    for base in (int, float, str, bytes):
        if issubclass(kind, base):
            return base
    if hasattr(kind, "columns") and hasattr(kind, "__getitem__") and hasattr(kind, "shape"):
        return _table
    if hasattr(kind, "__array__") or hasattr(kind, "__array_interface__"):
        framework = adapter_for(kind)
        is_torch = framework is not None and framework.name == "torch"
        return _torch_tensor if is_torch else lambda value: _array(np.asarray(to_numpy(value)))
    return _object


def _named(mapping: Mapping[Any, Any]) -> dict[str, Tree]:
    return {str(key): plain(value) for key, value in mapping.items()}


def _table(table: Any) -> Tree:
    names = table.column_names if hasattr(type(table), "column_names") else table.columns
    return _named({name: table[name] for name in names})


def _torch_tensor(tensor: Any) -> Tree:
    if tensor.is_nested:
        return plain(list(tensor.unbind()))
    return _array(to_numpy(tensor.to_dense()))


def _special_array(value: Any) -> Tree:
    return plain(value.tolist()) if np.ma.is_masked(value) else _array(np.asarray(value))


def _array(array: Array) -> Tree:
    kind = array.dtype.kind
    if kind in "fiubc":
        return array.copy()
    if array.dtype.names:
        return Fields({name: _array(array[name]) for name in array.dtype.names})
    if kind == "V" and array.dtype.type is not np.void:  # bfloat16 and its like
        return array.copy()
    if kind in "mM":  # as Python's own dates, whatever the unit, where those can hold them
        coarse = array.astype(f"{kind}8[us]")
        array = coarse if np.array_equal(coarse, array, equal_nan=True) else array.astype(str)
    return plain(array.tolist())


def _object(value: Any) -> Tree:
    if hasattr(value, "toarray"):  # SciPy's sparse matrices
        return _array(value.toarray())
    if dataclasses.is_dataclass(value):
        return _named({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    # A class with its own way to be pickled may hold more than its attributes.
    kind: Any = type(value)
    usual = kind.__reduce__ is object.__reduce__ and kind.__reduce_ex__ is object.__reduce_ex__
    if usual and getattr(value, "__dict__", None):
        return _named(vars(value))
    try:
        return Opaque(repr(value), pickle.dumps(value))
    except (TypeError, AttributeError, pickle.PicklingError):
        raise TypeError(
            f"a batch must hold values that can be compared, got {show(value)} of type "
            f"{type(value).__name__}; yield arrays, numbers or text, or lists and dicts of them"
        ) from None
