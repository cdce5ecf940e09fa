"""What the MindSpore-shaped dialect asks of MindSpore itself, where the program has loaded it."""

import sys
from abc import abstractmethod
from typing import Any, cast

from unisample.backends import Framework, adapter, adapter_for


class MindSporeFramework(Framework):
    @abstractmethod
    def set_own_seed(self, seed: int) -> None:
        """`mindspore.set_seed`."""

    @abstractmethod
    def dataset_seed(self) -> int: ...

    @abstractmethod
    def set_dataset_seed(self, seed: int) -> None:
        """Set that seed alone: the generators of NumPy and `random` stay as they are."""

    @abstractmethod
    def transforms_in(self, operation: Any) -> list[Any]:
        """The transforms that a pipeline would make of this one."""

    @abstractmethod
    def call_transform(self, operation: Any, seed: int, values: tuple[Any, ...]) -> Any:
        """Run one of MindSpore's transforms, with its draws decided by `seed`."""


def loaded_mindspore() -> MindSporeFramework | None:
    """MindSpore, if the program has imported it."""
    if sys.modules.get("mindspore"):
        return cast(MindSporeFramework, adapter("mindspore"))
    return None


def mindspore_of(value: Any) -> MindSporeFramework | None:
    """MindSpore, if the value is an object of one of its classes."""
    framework = adapter_for(type(value))
    return framework if isinstance(framework, MindSporeFramework) else None
