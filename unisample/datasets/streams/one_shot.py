"""Recognising iterators that can be read only once, also where a source hides one."""

import io
import itertools
from collections.abc import Iterator
from inspect import isfunction
from typing import Any

from unisample.reachable import of_types, reachable

_ENDLESS = (itertools.count, itertools.cycle, itertools.repeat)


def _returns_itself(self: Any) -> Any:
    return self


def is_one_shot(kind: type) -> bool:
    """Whether it is a class of iterators with no code in `__iter__` that could rewind them."""
    if not issubclass(kind, Iterator):
        return False
    method = kind.__iter__
    return not isfunction(method) or method.__code__.co_code == _returns_itself.__code__.co_code


def one_shots_in(source: Any) -> dict[int, Any]:
    """By `id`, those that it holds and may take rows from: no counter or log file."""
    found = {}
    for group in reachable(source):
        kinds = set(filter(is_one_shot, set(map(type, group)))).difference(_ENDLESS)
        for value in of_types(group, kinds):
            if not (isinstance(value, io.IOBase) and (value.closed or value.writable())):
                found[id(value)] = value
    return found
