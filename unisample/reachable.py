"""Every object that a dataset can get at, however deep: through its data and through its code."""

import gc
import sys
from collections.abc import Iterator
from itertools import compress, filterfalse
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from unisample import program

_LEAVES = frozenset({str, bytes, int, float, bool, complex, type(None), CodeType, FrameType})
_FLAT = frozenset({tuple, dict})  # if the collector does not track one, it is part of no cycle
_GROUP = 1024
_CODE = (type, FunctionType, ModuleType)
_ANY_GLOBAL = frozenset({"globals", "eval", "exec"})


def reachable(root: Any, besides: Any = None) -> Iterator[list[Any]]:
    """The objects that `root` holds, in groups, each after its holders. Plain data may be left out.

    It follows the classes of the program's own objects, and the globals that its functions name.
    It does not enter an installed library's modules or classes, nor the object `besides`.

    >>> sum(group.count({2}) for group in reachable([{"a": ({2},)}]))
    1
    """
    # A dataset may hold millions of objects, so each step works on a group of them in C.
    seen: dict[int, Any] = {id(besides): besides}
    waiting = [[root]]
    while waiting:
        group = waiting.pop()
        kinds = set(map(type, group)) - _LEAVES
        if kinds and kinds <= _FLAT:  # such as the (path, label) pairs of a million files
            tracked = list(filter(gc.is_tracked, group))
            flat = filterfalse(gc.is_tracked, group) if tracked else group
            waiting += _in_groups(gc.get_referents(*flat))
            group = tracked
        if group := _unseen(of_types(group, kinds), seen):
            yield group
            waiting += _in_groups(_held_by_all(group, kinds))


def _in_groups(values: list[Any]) -> list[list[Any]]:
    """Groups that stay in the processor's cache, and whose referents take little memory."""
    if len(values) <= _GROUP:
        return [values]
    return [values[start : start + _GROUP] for start in range(0, len(values), _GROUP)]


def _held_by_all(group: list[Any], kinds: set[type]) -> list[Any]:
    special = {kind for kind in kinds if issubclass(kind, (*_CODE, np.ndarray))}
    held = gc.get_referents(*(of_types(group, kinds - special) if special else group))
    for value in of_types(group, special):
        held += _held_by(value)
    return held


def of_types(values: list[Any], kinds: set[type]) -> list[Any]:
    """The values whose exact type is one of `kinds`."""
    return list(compress(values, map(kinds.__contains__, map(type, values)))) if kinds else []


def _unseen(group: list[Any], seen: dict[int, Any]) -> list[Any]:
    fresh = dict(zip(map(id, group), group, strict=True))
    for known in seen.keys() & fresh.keys():
        del fresh[known]
    seen.update(fresh)
    return list(fresh.values())


def _held_by(value: Any) -> list[Any]:
    kind = type(value)
    if issubclass(kind, np.ndarray):
        return list(np.asarray(value).flat) if value.dtype.kind == "O" else []
    if kind is FunctionType:
        carried = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        return carried + _globals_of(value)
    if issubclass(kind, type):
        own = program.is_own(value.__module__)
        return [*vars(value).values(), *value.__bases__] if own else []
    namespace = object.__getattribute__(value, "__dict__")
    return _without_dunders(namespace) if program.is_own(namespace.get("__name__")) else []


def _globals_of(function: FunctionType) -> list[Any]:
    namespace, module = function.__globals__, function.__globals__.get("__name__")
    # A notebook's or a copied script's functions have a namespace that is no module's.
    if module in sys.modules and not program.is_own(module):
        return []
    names = program.names_used(function.__code__)
    imported = map(sys.modules.get, program.own_modules_imported(function.__code__))
    if names & _ANY_GLOBAL:
        return [*_without_dunders(namespace), *imported]
    return [*(namespace[name] for name in sorted(names) if name in namespace), *imported]


def _without_dunders(namespace: dict[str, Any]) -> list[Any]:
    return [value for name, value in namespace.items() if not program.is_dunder(name)]
