"""Recognising the standard classes of `torch.utils.data`, in torch and in its dialect.

A class counts only while it uses the registered class's own method, so a subclass that changes
what a row is gets no shortcut.
"""

from abc import ABC
from typing import Any

from unisample.backends import adapter_for
from unisample.trees import children

_METHODS = ("__getitem__", "__getitems__", "__iter__")
_owners: dict[Any, str] = {}


class IterableOnly(ABC):  # noqa: B024
    """Registered on it are the classes whose `__getitem__` is only inherited, and raises."""


def register(*classes: type) -> None:
    for kind in classes:
        _owners.update({vars(kind)[name]: kind.__name__ for name in _METHODS if name in vars(kind)})


def defined_by(value: Any, method: str) -> str | None:
    """The name of the registered class whose `method` this value uses unchanged."""
    adapter_for(type(value))  # an adapter registers its framework's classes
    if method in getattr(value, "__dict__", ()):
        return None
    return _owners.get(getattr(type(value), method, None))


def kind_of(dataset: Any) -> str | None:
    """The name of the registered class that this dataset reads all its rows with."""
    owner = defined_by(dataset, "__getitem__")
    if hasattr(dataset, "__getitems__") and defined_by(dataset, "__getitems__") != owner:
        return None
    return owner


def only_loops(dataset: Any) -> bool:
    """Whether its `__getitems__` would only read row after row, and keep them all uncopied."""
    kind = defined_by(dataset, "__getitems__")
    if kind == "Subset":
        members = [dataset.dataset]
    elif kind == "StackDataset":
        members = list(children(dataset.datasets))
    else:
        return False
    return all(only_loops(member) or not hasattr(member, "__getitems__") for member in members)


def is_iterable_only(dataset: Any) -> bool:
    adapter_for(type(dataset))
    return isinstance(dataset, IterableOnly)
