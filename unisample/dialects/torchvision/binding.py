"""The dialect's modules once more, under another prefix and bound to another backend."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

from unisample.dialects.bound import bound_class
from unisample.dialects.torchvision.host import bound_function

_PACKAGE = __name__.rpartition(".")[0]


def mirror(backend: str, prefix: str) -> None:
    """Fill the module `prefix` with what the package's `__all__` leads to."""
    _Mirror(backend, prefix).fill(sys.modules[prefix], importlib.import_module(_PACKAGE))


class _Mirror:
    def __init__(self, backend: str, prefix: str) -> None:
        self._backend, self._prefix = backend, prefix
        self._made: dict[Any, Any] = {}

    def fill(self, module: ModuleType, original: ModuleType) -> None:
        members = {name: getattr(original, name) for name in original.__all__}
        # Submodules come last, so that a base class is at home in the module that lists it.
        for name in sorted(members, key=lambda name: isinstance(members[name], ModuleType)):
            setattr(module, name, self._bound(members[name], module.__name__))
        vars(module)["__all__"] = list(members)
        if hasattr(original, "__path__"):
            module.__path__ = []

    def _bound(self, value: Any, home: str) -> Any:
        """One object for each original. It pickles as a member of the first module to list it."""
        if not (isinstance(value, ModuleType) or hasattr(value, "_backend")):
            return value
        if value not in self._made:
            if isinstance(value, ModuleType):
                self._made[value] = self._module(value)
            elif isinstance(value, type):
                self._made[value] = self._class(value, home)
            else:
                self._made[value] = bound_function(value.__wrapped__, self._backend, home)
        return self._made[value]

    def _module(self, original: ModuleType) -> ModuleType:
        name = self._prefix + original.__name__.removeprefix(_PACKAGE)
        module = sys.modules[name] = module_from_spec(ModuleSpec(name, None))
        module.__doc__, module.__file__ = original.__doc__, original.__file__
        self.fill(module, original)
        return module

    def _class(self, original: type, home: str) -> type:
        """It also derives from its bases' bound classes, so `isinstance` holds within a prefix."""
        bases = [
            self._bound(base, home) for base in original.__bases__ if hasattr(base, "_backend")
        ]
        return bound_class(self._backend, home, original, *bases)
