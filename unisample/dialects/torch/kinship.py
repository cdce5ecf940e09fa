"""Making `isinstance` hold for torch's own objects, which unported libraries still hand out."""

from abc import ABC, ABCMeta
from typing import Any

_TORCH_HOMES = ("torch.utils.data.", "torch._C")


class Kin(ABCMeta):
    """A dialect class counts torch's class of the same name as a subclass."""

    def __init__(cls, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if ABC not in cls.__mro__:  # torch's bases leave @abstractmethod unenforced
            cls.__abstractmethods__ = frozenset()

    def __subclasscheck__(cls, subclass: type) -> bool:
        # Asked first, as ABCMeta would remember its own "no".
        if cls.__module__.startswith(__package__) and any(
            base.__name__ == cls.__name__ and str(base.__module__).startswith(_TORCH_HOMES)
            for base in getattr(subclass, "__mro__", ())
        ):
            return True
        return super().__subclasscheck__(subclass)


def defined_by(value: Any, method: str) -> str | None:
    """The name of the class, ours or torch's, whose `method` this value uses unchanged."""
    function: Any = getattr(type(value), method, None)
    known = (getattr(function, "__module__", None) or "").startswith((__package__, *_TORCH_HOMES))
    return function.__qualname__.partition(".")[0] if known else None
