"""What the torch-shaped dialect asks of torch itself, where the program has loaded it."""

import sys
from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, cast

from unisample.backends import Framework, adapter
from unisample.dialects.rng.torch_draws import Draws


class TorchFramework(Framework):
    @abstractmethod
    def is_dense(self, value: Any) -> bool:
        """Whether this is an ordinary strided tensor, on any device."""

    @abstractmethod
    def stack_as_is(self, tensors: Any) -> Any:
        """`torch.stack`, which keeps the device and the gradients."""

    @abstractmethod
    def placer(self, device: Any, pin: bool) -> Callable[[Any], Any] | None:
        """What pins a batch's leaf and moves it to `device`; None where neither is to be done."""

    @abstractmethod
    def call(self, function: Callable[..., Any] | str, args: Any, kwargs: Any) -> Any:
        """Call one of torch's functions, with its own tensors and types for the dialect's.

        A string is the function's full name.
        """

    @abstractmethod
    def is_device(self, place: Any) -> bool:
        """Whether this is one of torch's ways to name a device."""

    @abstractmethod
    def collate_as_tensors(self, kind: type) -> None:
        """Make torch's own `default_collate` take the dialect's tensor class."""

    @abstractmethod
    def no_grad(self) -> AbstractContextManager[Any]: ...

    @abstractmethod
    def new_generator(self, device: Any) -> Any: ...

    @abstractmethod
    def draws_of(self, generator: Any) -> Draws: ...

    @abstractmethod
    def was_seeded(self) -> bool:
        """Whether the program chose the global seed."""

    @abstractmethod
    def check_trainer(self) -> None:
        """Refuse a trainer that is about to resume the dialect's DataLoader at the wrong batch."""

    @abstractmethod
    def worker_info(self) -> Any:
        """What torch's `get_worker_info` returns."""

    @abstractmethod
    def set_worker_info(self, **info: Any) -> None: ...


class StandsForTorch:
    """A value that torch's own functions take, in place of torch's value of the same kind."""

    __slots__ = ()

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return cast(TorchFramework, adapter("torch")).call(function, args, kwargs or {})


def loaded_torch(backend: Any = "torch") -> TorchFramework | None:
    """torch, if that is the backend and the program has imported it."""
    if backend == "torch" and sys.modules.get("torch"):
        return cast(TorchFramework, adapter("torch"))
    return None
