"""The program's state, which a forked worker would inherit and a fresh interpreter must be sent.

That is the environment, the working folder, and the data in the program's own modules and classes.
"""

import enum
import functools
import io
import operator
import os
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from unisample.loading import remote

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_NOT_SENT = ("__main__", "__mp_main__", "unisample")  # a script's globals travel with its classes
_LARGE = 64 << 20
_SWITCHES = {"PIL.Image": "MAX_IMAGE_PIXELS", "PIL.ImageFile": "LOAD_TRUNCATED_IMAGES"}

_Value = tuple[str | None, Any, bytes]  # the global that holds it, if any; its name; its pickle
_waiting: dict[str, list[_Value]] = {}


class Estate(NamedTuple):
    folder: str
    environment: dict[str, str]
    modules: dict[str, list[_Value]]

    @classmethod
    def of_this_process(cls, *, like_a_fork: bool = True) -> "Estate":
        """Unless it must be `like_a_fork`, shared memory and large values are left out."""
        names = [*_own_modules(tuple(sys.modules)), *_SWITCHES]
        modules = {
            name: list(_values(name, like_a_fork)) for name in names if sys.modules.get(name)
        }
        return cls(os.getcwd(), dict(os.environ) | remote.environment(), modules)

    def inherit(self) -> None:
        """In a worker. It imports only what it needs, so the other modules' values wait."""
        os.chdir(self.folder)
        for name in os.environ.keys() - self.environment.keys():
            del os.environ[name]
        os.environ.update(self.environment.items() - os.environ.items())
        _waiting.clear()
        _waiting.update(self.modules)
        if _LateImports not in sys.meta_path:
            sys.meta_path.insert(0, _LateImports)
        for name in filter(sys.modules.get, self.modules):
            _settle(name)


@functools.lru_cache(maxsize=1)
def _own_modules(names: tuple[str, ...]) -> list[str]:
    own = []
    for name in names:
        module = sys.modules.get(name)
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if isinstance(file, str) and file.endswith(".py") and not file.startswith(_INSTALLED):
            own += [name] * (name.partition(".")[0] not in _NOT_SENT)
    return own


def _values(module: str, whole: bool) -> Iterator[_Value]:
    limit = sys.maxsize if whole else _LARGE
    for owner, name, value in _data(module):
        try:
            yield owner, name, _pickled(value, limit)
        except Exception:  # such as an open file: the worker keeps its own
            if whole and type(value).__module__ == "multiprocessing.sharedctypes":
                raise pickle.PicklingError(f"{module}.{name} is shared memory") from None
            for key, held in _options(value) if owner is None else ():
                with suppress(Exception):
                    yield name, key, _pickled(held, limit)


def _options(value: Any) -> list[tuple[Any, Any]]:
    """The entries of a set of options, which may hold a log file beside its numbers."""
    kind = type(value)
    if issubclass(kind, dict):
        return list(value.items())
    own = kind.__module__ in _own_modules(tuple(sys.modules)) and kind.__dictoffset__
    return list(vars(value).items()) if own or kind.__name__.endswith("Namespace") else []


def _data(module: str) -> Iterator[tuple[str | None, str, Any]]:
    for name, value in list(vars(sys.modules[module]).items()):
        kind = type(value)
        if name.startswith("__") or _SWITCHES.get(module, name) != name:
            continue
        if not issubclass(kind, type | FunctionType | ModuleType):
            yield None, name, value
        elif value.__name__ != name or getattr(value, "__module__", None) == "__main__":
            yield None, name, value  # it may have been chosen at run time
        elif issubclass(kind, type) and kind is not enum.EnumType and value.__module__ == module:
            for attribute, held in list(vars(value).items()):
                if not attribute.startswith(("__", "_abc_")) and not hasattr(type(held), "__get__"):
                    yield name, attribute, held


class _HostPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if hasattr(type(value), "requires_grad") and getattr(value, "is_cuda", False):
            raise pickle.PicklingError("a forked worker could not use it either")
        return super().reducer_override(value)


class _Bounded(io.BytesIO):
    limit = sys.maxsize

    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > self.limit:
            raise pickle.PicklingError("it is too large")
        return super().write(data)


def _pickled(value: Any, limit: int = sys.maxsize) -> bytes:
    file = _Bounded()
    file.limit = limit
    _HostPickler(file).dump(value)
    return file.getvalue()


def _settle(module: str) -> None:
    for owner, name, data in _waiting.pop(module, ()):
        with suppress(Exception):  # such as a class that only the main process defines
            holder = sys.modules[module] if owner is None else getattr(sys.modules[module], owner)
            _assign(holder, name, data)


def _assign(holder: Any, name: Any, data: bytes) -> None:
    """Others may refer to the old object, so it stays if it is equal or can be refilled."""
    entries = holder if isinstance(holder, dict) else vars(holder)
    old: Any = entries.get(name)
    with suppress(Exception):
        if name in entries and _pickled(old) == data:
            return
    new = pickle.loads(data)
    kind: Any = type(new)
    if old is new or type(old) is not kind or not _refillable(kind):
        (operator.setitem if entries is holder else setattr)(holder, name, new)
        return
    if kind in (list, set, dict):
        old.clear()
        (old.extend if kind is list else old.update)(new)
    else:
        vars(old).clear()
        vars(old).update(vars(new))


def _refillable(kind: Any) -> bool:
    """Whether it is a plain container, or has nothing but its attributes."""
    bare = kind.__dictoffset__ and kind.__new__ is object.__new__ and not hasattr(kind, "__slots__")
    return kind in (list, set, dict) or bool(bare)


class _LateImports:
    """Settles a module that is first imported inside a function."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if _waiting.get(name) else None
        if spec is None or spec.loader is None:
            return None
        run = spec.loader.exec_module

        def run_and_settle(module: ModuleType) -> None:
            run(module)
            _settle(name)

        spec.loader.exec_module = run_and_settle
        return spec  # type: ignore[no-any-return]
