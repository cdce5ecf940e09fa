"""An initializer with its arguments, waiting for a layer to supply the shape."""

import inspect
from collections.abc import Callable
from typing import Any

from unisample.arguments import show
from unisample.init import functional
from unisample.init.dtypes import DType
from unisample.trees import Array

_DETERMINISTIC = (functional.constant, functional.zeros, functional.ones, functional.eye)


class Deferred:
    """Checks the arguments now, and makes the weights when it is called with a shape."""

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]
    ) -> None:
        if getattr(function, "__module__", None) != functional.__name__:
            raise TypeError(
                f"function must be one of unisample.init's that take a shape, got {show(function)}"
            )
        for name in options.keys() & {"dtype", "backend", "device"}:
            raise TypeError(f"{name} is the layer's to decide; leave it out")
        inspect.signature(function).bind((), *args, **options)
        self._function, self._args, self._options = function, args, options
        is_random = function not in (*_DETERMINISTIC, functional.dirac)
        self.wants_seed = is_random and options.get("seed") is None

    def __call__(self, shape: Any, dtype: DType, seed: int | None = None, **defaults: Any) -> Array:
        options = self._options if self._function in _DETERMINISTIC else defaults | self._options
        if self.wants_seed:
            options = options | {"seed": seed}
        values: Array = self._function(shape, *self._args, dtype=dtype, **options)
        return values

    def check(self, shape: tuple[int, ...], dtype: DType) -> None:
        """Raise what a call would, but draw nothing."""
        self((0,) * len(shape), dtype)
