"""Sending the program's own functions and classes as they are now, and not as an import makes them.

A worker imports a module as usual. It then gets the module's present globals, each class's present
attributes, and functions that are bound to that module.
"""

import enum
import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from types import (
    CellType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any

from unisample import program

CACHED_FUNCTION = type(functools.cache(abs))
_FUNCTION_ATTRIBUTES = (
    *("__name__", "__qualname__", "__module__", "__doc__"),
    *("__defaults__", "__kwdefaults__", "__dict__"),
)


def can_import(module: object) -> bool:
    """Whether it is the name of one of the program's modules that a worker can import."""
    return module in sys.modules and module not in program.SCRIPT_NAMES and program.is_own(module)


def home_of(value: Any) -> str | None:
    """The module of the program that a worker must import for this function, class or module."""
    kind = type(value)
    if issubclass(kind, ModuleType):
        name = object.__getattribute__(value, "__dict__").get("__name__")
        return name if can_import(name) and sys.modules[name] is value else None
    if not issubclass(kind, type | FunctionType) or not can_import(value.__module__):
        return None
    found: Any = sys.modules[value.__module__]
    for part in value.__qualname__.split("."):
        found = getattr(found, part, None)
    return str(value.__module__) if found is value else None


def globals_of(module: str) -> dict[str, Any]:
    namespace = vars(sys.modules[module])
    return {name: value for name, value in namespace.items() if not program.is_dunder(name)}


def reduce_function(function: FunctionType, module: str) -> tuple[Any, ...]:
    attributes = {name: getattr(function, name) for name in _FUNCTION_ATTRIBUTES}
    made = function.__code__, module, function.__closure__
    return _new_function, made, attributes, None, None, _set_attributes


def reduce_cell(cell: CellType) -> tuple[Any, ...]:
    """Its contents come later, as they may be the function that it belongs to."""
    contents = {} if cell == CellType() else {"cell_contents": cell.cell_contents}
    return _new_cell, (), contents, None, None, _set_attributes


def reduce_cached_function(
    function: Any, can_be_sent: Callable[[Any], bool] | None
) -> tuple[Any, ...]:
    """With a new cache: the worker's own would hold the results of an earlier pass.

    A function with no parameters, such as `get_settings()`, keeps its one result if it can.
    """
    made = function.__wrapped__, function.cache_parameters()
    has_result = function.cache_info().currsize and not inspect.signature(function).parameters
    if has_result and can_be_sent is not None and can_be_sent(result := function()):
        return _new_cached_function, made, [result], None, None, _fill_cache
    return _new_cached_function, made


def reduce_class(kind: type) -> tuple[Any, ...]:
    members = getattr(kind, "__members__", {}) if isinstance(kind, enum.EnumType) else {}
    state = _attributes_of(kind), {name: vars(member) for name, member in members.items()}
    return find, (kind.__module__, kind.__qualname__), state, None, None, _update_class


def _attributes_of(kind: type) -> dict[str, Any]:
    """Its methods and data, without what Python itself keeps there."""

    def is_pythons(name: str, value: Any) -> bool:
        if isinstance(kind, enum.EnumType) and (name in kind.__members__ or name.startswith("_")):
            return True
        if type(value) in (MemberDescriptorType, GetSetDescriptorType) or name == "_abc_impl":
            return True
        return program.is_dunder(name) and type(value) is not FunctionType

    return {name: value for name, value in vars(kind).items() if not is_pythons(name, value)}


def _update_class(kind: Any, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    attributes, members = state
    for name in _attributes_of(kind).keys() - attributes.keys():
        delattr(kind, name)
    _set_attributes(kind, attributes)
    for name, own in members.items():
        vars(kind[name]).update(own)


def find(module: str, qualified_name: str) -> Any:
    return functools.reduce(getattr, qualified_name.split("."), importlib.import_module(module))


def _new_function(code: CodeType, module: str, closure: Any) -> FunctionType:
    return FunctionType(code, vars(importlib.import_module(module)), closure=closure)


def _new_cell() -> CellType:
    return CellType()


def _new_cached_function(function: Any, parameters: dict[str, Any]) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        return sent.pop() if sent else function(*args, **options)

    sent: list[Any] = []
    cached: Any = functools.lru_cache(**parameters)(call)
    cached.sent_results = sent
    return cached


def _fill_cache(cached: Any, results: list[Any]) -> None:
    cached.sent_results += results


def _set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)
