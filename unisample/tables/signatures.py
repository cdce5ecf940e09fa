"""An installed API's parameters, in the form that tables list them."""

import functools
import inspect
import re
import typing
from typing import Any, NamedTuple

from unisample.init.placing import make


class SignatureEntry(NamedTuple):
    name: str
    position: int | None
    default: str | None


def parameters(api: Any) -> list[SignatureEntry]:
    try:
        signature = inspect.signature(api)
    except ValueError:
        return _documented(api)
    if inspect.isclass(api) and list(signature.parameters) == ["args", "kwargs"]:
        # A metaclass, such as that of Flax's layers, hides the constructor's.
        signature = inspect.signature(functools.partial(api.__init__, None))
    found = []
    for position, parameter in enumerate(signature.parameters.values()):
        if typing.get_origin(parameter.annotation) is typing.Unpack:  # unisample.init's options
            options = inspect.signature(make).parameters
            names = typing.get_args(parameter.annotation)[0].__annotations__
            found += [SignatureEntry(name, None, _shown(options[name].default)) for name in names]
            continue
        stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(parameter.kind.name, "")
        by_name = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
        default = None if parameter.default is parameter.empty else _shown(parameter.default)
        found.append(SignatureEntry(stars + parameter.name, None if by_name else position, default))
    return found


def _shown(default: Any) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", repr(default))


def _documented(api: Any) -> list[SignatureEntry]:
    """torch's built-in functions have no signature but the first line of their docstring."""
    line = re.match(r"\s*\w+\((.*?)\) *->", api.__doc__ or "")
    if line is None:
        raise ValueError("it has no signature")
    found, by_name = [], False
    for position, text in enumerate(line[1].replace("\\", "").split(",")):
        name, _, default = text.strip().partition("=")
        if name != "*":
            found.append(SignatureEntry(name, None if by_name else position, default or None))
        by_name = by_name or name.startswith("*")
    return found
