"""Noticing that a dataset has changed since worker processes got their copy."""

from collections.abc import Iterable
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

_LEVELS = 3
_BREADTH = 2048  # objects per level below the first, so that a look costs less than a batch
_WIDTH = 64  # a longer container holds rows, and only its first ones and its length are looked at


class Snapshot:
    """What some objects' attributes, and theirs in turn, refer to. Nothing is copied or hashed."""

    def __init__(self, objects: Iterable[Any]) -> None:
        self._held = level = list(objects)
        self._lengths: list[int] = []
        for depth in range(_LEVELS):
            found = [inner for inner in map(_contents, level) if inner is not None]
            self._lengths += map(len, found)
            values = (value for inner in found for value in islice(inner, _WIDTH))
            level = list(islice(values, _BREADTH if depth else None))
            self._held = self._held + level

    def differs(self, other: "Snapshot") -> bool:
        return self._lengths != other._lengths or not all(map(_same, self._held, other._held))


def _contents(value: Any) -> Any:
    kind = type(value)
    if kind is list or kind is tuple:
        return value
    if kind is dict:
        return value.values()
    if not kind.__dictoffset__ or issubclass(kind, type | ModuleType | FunctionType):
        return None
    # A table or a logger fills caches of its own as it is used.
    own = not str(kind.__module__).startswith(("pandas.", "polars.", "logging"))
    return vars(value).values() if own else None


def _same(first: Any, second: Any) -> bool:
    plain = type(first) is type(second) and type(first) in (int, float, str)
    return first is second or (plain and first == second)
