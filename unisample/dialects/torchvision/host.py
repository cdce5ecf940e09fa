"""What differs between backends: the class of new tensors, and the generator that is drawn from."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from unisample.backends import adapter
from unisample.dialects.rng.torch_draws import Draws
from unisample.dialects.torch import tensors
from unisample.dialects.torch.generators import draws_of
from unisample.dialects.torch.tensors.dtypes import DTYPES, FLOAT32, NumPyType, numpy_type
from unisample.trees import Array


class Host:
    """For the backends without torch. Each draw is the one that torchvision's call takes."""

    def __init__(self, backend: str) -> None:
        self._backend = backend
        self.tensor: Callable[[Array], Any] = tensors.from_numpy

    @property
    def float_type(self) -> NumPyType:
        """torch's default dtype."""
        return FLOAT32

    @property
    def draws(self) -> Draws:
        return draws_of(None, self._backend)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        if low > high:
            raise ValueError(f"a range must be (lowest, highest), got ({low}, {high})")
        return self._uniform(low, high)

    def _uniform(self, low: float, high: float) -> float:
        return float(self.draws.uniform(low, high, 1, self.float_type)[0])

    def integer(self, low: int, high: int) -> int:
        """From `low` up to, and not with, `high`."""
        return int(self.draws.integers(low, high, 1)[0])

    def normal(self, *shape: int) -> Array:
        return self.draws.normal(0.0, 1.0, math.prod(shape), FLOAT32).reshape(shape)

    def rounded(self, value: float) -> float:
        """A number as a tensor holds it."""
        return float(self.float_type.type(value))

    def log(self, value: float) -> float:
        return self.rounded(math.log(self.rounded(value)))

    def exp(self, value: float) -> float:
        return self.rounded(math.exp(value))


class _TorchHost(Host):
    """Single numbers come from a tensor's own methods, which are the quickest way to them.

    Also, torch's logarithm is not always the nearest float, and a crop's size can hang on that.
    """

    def __init__(self) -> None:
        self._backend, self._torch = "torch", adapter("torch")
        self.tensor = self._torch.converter(None).tensor

    @property
    def float_type(self) -> NumPyType:
        return numpy_type(DTYPES[self._torch.settings()["default_dtype"]])

    def _uniform(self, low: float, high: float) -> float:
        return float(self.tensor(np.empty(1, self.float_type)).uniform_(low, high).item())

    def integer(self, low: int, high: int) -> int:
        return int(self.tensor(np.empty(1, np.int64)).random_(low, high).item())

    def log(self, value: float) -> float:
        return float(self.tensor(np.array([value], self.float_type)).log())

    def exp(self, value: float) -> float:
        return float(self.tensor(np.array([value], self.float_type)).exp())


@functools.cache
def host_of(backend: str) -> Host:
    return _TorchHost() if backend == "torch" else Host(backend)


def per_backend(function: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a function whose first parameter is the `Host`. Callers do not see that one."""
    return bound_function(function, "torch", function.__module__)


def bound_function(function: Callable[..., Any], backend: str, module: str) -> Callable[..., Any]:
    @functools.wraps(function)
    def bound(*args: Any, **options: Any) -> Any:
        return function(host_of(backend), *args, **options)

    signature = inspect.signature(function)
    visible = signature.replace(parameters=list(signature.parameters.values())[1:])
    vars(bound).update(_backend=backend, __signature__=visible)
    bound.__module__ = module
    return bound
