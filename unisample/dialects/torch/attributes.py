"""Converting the tensors that a user's own batch object holds."""

import copy
from collections.abc import Callable
from operator import is_
from types import FunctionType, ModuleType
from typing import Any

from unisample.backends import adapter_for, per_type
from unisample.dialects.torch.datasets import Dataset


def map_attributes(function: Callable[[Any], Any], holder: Any) -> Any:
    """A shallow copy with `function` of each attribute, or the object itself if none changes.

    >>> from types import SimpleNamespace
    >>> map_attributes(abs, SimpleNamespace(x=-1))
    namespace(x=1)
    """
    if not _holds_batch_data(type(holder)):
        return holder
    state: Any = object.__getstate__(holder)  # its __dict__, or that and its slots
    named, slots = state if type(state) is tuple else (state, None)
    old = (named or {}) | (slots or {})
    new = dict(zip(old, map(function, old.values()), strict=True))
    if all(map(is_, new.values(), old.values())):
        return holder
    other = copy.copy(holder)
    for name, value in new.items():  # past __setattr__, as a dataclass may be frozen
        if slots and name in slots:
            object.__setattr__(other, name, value)
        else:
            vars(other)[name] = value
    return other


@per_type
def _holds_batch_data(kind: type) -> bool:
    """A batch may refer to code, to its dataset or to a model, whose tensors are not its own."""
    others = type, ModuleType, FunctionType, Dataset
    return not issubclass(kind, others) and adapter_for(kind) is None
