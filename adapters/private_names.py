"""Looking up a framework's private names, for the adapters' `private_api` modules."""

import inspect
import pkgutil
import sys
import traceback
from collections.abc import Iterator, Mapping
from types import CodeType, FrameType
from typing import Any


def lookup(name: str) -> Any:
    """The object at "module:attribute.path"."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise changed(_package_of(name), name.replace(":", ".")) from error


def require_uses(function: str, *words: str) -> None:
    """Require that a function still has these arguments, variables, attributes or strings."""
    code = inspect.unwrap(lookup(function)).__code__
    for word in words:
        if word not in (*code.co_varnames, *code.co_cellvars, *code.co_names, *code.co_consts):
            raise changed(_package_of(function), f"{word} in {function.replace(':', '.')}")


def changed(package: str, what: str) -> RuntimeError:
    version = getattr(sys.modules.get(package), "__version__", "")
    return RuntimeError(
        f"unisample relies on {what}, which {package} {version} has changed or removed; upgrade "
        f"unisample, or install a version of {package} that its README names"
    )


def _package_of(name: str) -> str:
    return name.partition(":")[0].partition(".")[0]


def code_of(function: str, *words: str) -> CodeType:
    """The code that a frame runs when it is a call of this very function, which uses `words`."""
    code = getattr(inspect.unwrap(lookup(function)), "__code__", None)
    if not isinstance(code, CodeType) or not function.endswith(code.co_name):
        raise changed(_package_of(function), function.replace(":", "."))
    require_uses(function, *words)
    return code


def frames() -> Iterator[FrameType]:
    """The call stack, from the caller outwards."""
    return (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))


def calls_of(*functions: str) -> Iterator[Mapping[str, Any]]:
    """The variables of each call of these functions that is under way, from the innermost."""
    codes = {code_of(name) for name in functions if name.partition(":")[0] in sys.modules}
    return (frame.f_locals for frame in (frames() if codes else ()) if frame.f_code in codes)


def attribute(package: str, owner: Any, name: str) -> Any:
    """An attribute of one of the package's objects."""
    try:
        return getattr(owner, name)
    except AttributeError as error:
        raise changed(package, f"{type(owner).__name__}.{name}") from error
