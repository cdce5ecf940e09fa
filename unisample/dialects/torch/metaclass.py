"""Making `isinstance` hold for torch's own objects, which unported libraries still hand out."""

import sys
from abc import ABC, ABCMeta
from typing import Any


class TorchShaped(ABCMeta):
    """A dialect class counts torch's class of the same name as a subclass."""

    def __init__(cls, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if ABC not in cls.__mro__:  # torch's bases leave @abstractmethod unenforced
            cls.__abstractmethods__ = frozenset()

    def __subclasscheck__(cls, subclass: type) -> bool:
        # Not through the adapter: this may be called while torch is still being imported.
        if cls.__module__.startswith(__package__):
            home = sys.modules.get("torch" if cls.__name__ == "Generator" else "torch.utils.data")
            theirs = getattr(home, "__dict__", {}).get(cls.__name__)
            if theirs in getattr(subclass, "__mro__", ()):
                return True
        return super().__subclasscheck__(subclass)
