"""In a program that is only partly ported, a helper may serve the model as well as the data.

What needs gradients or a GPU then goes to the original function of the same name.
"""

import functools
import inspect
import re
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any

from unisample.dialects.torch.tensors.core import Tensor
from unisample.dialects.torch.tensors.dtypes import NeedsTorch
from unisample.dialects.torch_backend import loaded_torch

_ELSEWHERE = {"torch.pad_sequence": "torch.nn.utils.rnn.pad_sequence"}
_IN_PLACE = re.compile(r"__(init|setitem|i(?!n[tdv]|ter)\w+)__|[a-z]\w*_")


def hand_over_functions(
    module: dict[str, Any],
    home: str,
    names: Iterable[str],
    convert: Callable[[Any], Any] | None = None,
) -> None:
    """Do so in a module's globals. `convert` gets each argument that goes to the module `home`."""
    for name in names:
        if inspect.isfunction(module[name]):
            original = _ELSEWHERE.get(f"{home}.{name}", f"{home}.{name}")
            function = module[name] = _handing_over(module[name], original, convert)
            function.__module__, function.__qualname__ = module["__name__"], name  # for pickle


def hand_over_methods() -> None:
    """Do so for `Tensor`'s methods, but for those that change it: torch would change a copy."""
    for name, member in list(vars(Tensor).items()):
        if inspect.isfunction(member) and not _IN_PLACE.fullmatch(name):
            setattr(Tensor, name, _handing_over(member, f"torch.Tensor.{name}", None))


def _handing_over(
    function: Callable[..., Any], original: str, convert: Callable[[Any], Any] | None
) -> Callable[..., Any]:
    @functools.wraps(function)
    def either(*args: Any, **options: Any) -> Any:
        try:
            return function(*args, **options)
        except NeedsTorch:
            if (torch := loaded_torch()) is None or not find_spec(original.partition(".")[0]):
                raise
        if convert is not None:
            args = tuple(map(convert, args))
            options = {name: convert(value) for name, value in options.items()}
        return torch.call(original, args, options)

    return either
