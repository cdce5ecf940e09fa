"""Making `isinstance` hold between the dialect's classes and torch's, for unported libraries."""

import copyreg
import sys
from abc import ABC, ABCMeta
from functools import cache
from typing import Any, SupportsIndex

_TRAINERS = ("accelerate", "lightning", "lightning_fabric", "pytorch_lightning")


class TorchShaped(ABCMeta):
    """A dialect class counts torch's class of the same name as a subclass."""

    def __init__(cls, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if ABC not in cls.__mro__:  # torch's bases leave @abstractmethod unenforced
            cls.__abstractmethods__ = frozenset()

    def __subclasscheck__(cls, subclass: type) -> bool:
        own = cls.__module__.startswith(__package__)
        if own and torch_class(cls.__name__) in getattr(subclass, "__mro__", ()):
            return True
        return super().__subclasscheck__(subclass)


class PassesForTorch:
    """Once a trainer is imported, an instance passes `isinstance` against torch's class too.

    Trainers shard only what does. Torch's classes have no `register`, and deriving from them would
    load torch, so this answers through `__class__`, as Accelerate's own loaders do.
    """

    _torch_name: str

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        own: Any = type(self)
        theirs = None if sys.modules.keys().isdisjoint(_TRAINERS) else torch_class(self._torch_name)
        return own if theirs is None or theirs in own.__mro__ else _joined(own, theirs)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """pickle refuses its usual recipe for an object whose `__class__` is not its type."""
        reduced = super().__reduce_ex__(2)
        if reduced[0] is not vars(copyreg)["__newobj__"]:
            return reduced
        return _blank, *reduced[1:]


def torch_class(name: str) -> Any:
    """None until torch has it. Not through the adapter: torch may be half imported."""
    home = sys.modules.get("torch" if name == "Generator" else "torch.utils.data")
    return getattr(home, "__dict__", {}).get(name)


@cache
def _joined(own: type, theirs: type) -> Any:
    """A class derived from both. Calling it makes an `own`, so `self.__class__(...)` works."""
    members = {"__module__": own.__module__, "__new__": lambda _, *args, **kw: own(*args, **kw)}
    return type(own)(own.__name__, (own, theirs), members)


def _blank(kind: Any, *arguments: Any) -> Any:
    return kind.__new__(kind, *arguments)
