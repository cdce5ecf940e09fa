"""A dialect's class, bound to one backend."""

import types
from typing import Any


def bound_class(backend: str, module: str, base: Any, *others: type, **more: Any) -> type:
    """A subclass of the same name, which pickles as a member of `module`."""
    members = {"_backend": backend, "__module__": module, "__doc__": base.__doc__, **more}
    parameters = getattr(base, "__parameters__", ())
    bases = (base[parameters] if parameters else base, *others)
    return types.new_class(base.__name__, bases, {}, lambda body: body.update(members))
