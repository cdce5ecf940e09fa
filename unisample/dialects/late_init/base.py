"""The base class, which is MindSpore's too while that is loaded."""

import functools
import sys
from collections.abc import Callable
from typing import Any, Self

from unisample import backends
from unisample.init.distributions import Shape
from unisample.init.dtypes import DType
from unisample.init.filling import Fill
from unisample.init.layers import Deferred
from unisample.init.placing import T, WeightLayout, fill
from unisample.trees import Array


class Initializer:
    """The base of a class whose `_initialize` fills a NumPy array in torch's layout."""

    _seed: int | None = None  # MindSpore's base class keeps it

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        kind: Any = cls
        made: Self = object.__new__(_for_mindspore(kind) if sys.modules.get("mindspore") else kind)
        return made

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def __call__(self, tensor: T, *, layout: WeightLayout | None = None) -> T:
        return fill(self._distribution, tensor, layout=layout)

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self)
        return Initializer.__new__, (vars(kind).get("_written_as", kind),), vars(self)

    def _initialize(self, array: Array) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _initialize(array)")

    def _distribution(self, shape: Shape, dtype: DType) -> Fill:
        return lambda array, key: self._initialize(array)


@functools.cache
def _for_mindspore(kind: type) -> Any:
    """MindSpore's layers take only instances of its own base class."""
    base = backends.adapter("mindspore").initializer_base()
    if issubclass(kind, base):
        return kind
    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__, "_written_as": kind}
    return type(kind.__name__, (kind, base), names)


class _FromFunction(Initializer):
    def __init__(self, deferred: Deferred) -> None:
        self._deferred = deferred

    def __call__(self, *args: Any, **options: Any) -> Any:
        if len(args) != 1 or "shape" in options:  # JAX's way, with a key and a shape
            return backends.adapter("jax").keyed_initializer(self._deferred)(*args, **options)
        return super().__call__(*args, **options)

    def _initialize(self, array: Array) -> None:
        array[...] = self._deferred(array.shape, array.dtype)


def as_initializer(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """One of `unisample.init`'s functions as such an object, which Flax's layers take too.

    >>> import numpy as np
    >>> from unisample import init
    >>> as_initializer(init.ones)(np.empty(2))
    array([1., 1.])
    """
    return _FromFunction(Deferred(function, args, options))
