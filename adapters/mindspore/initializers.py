"""`unisample.init`'s functions as MindSpore initializers."""

from collections.abc import Callable
from typing import Any

from mindspore.common.initializer import Initializer

from unisample.init.layers import Deferred
from unisample.trees import Array


def as_initializer(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """One of `unisample.init`'s functions, with its arguments, for a layer's `weight_init=`.

    >>> import mindspore
    >>> from unisample import init
    >>> mindspore.nn.Dense(2, 1, weight_init=as_initializer(init.constant, 3)).weight.asnumpy()
    array([[3., 3.]], dtype=float32)
    """
    return _Initializer(Deferred(function, args, options))


class _Initializer(Initializer):  # type: ignore[misc]
    def __init__(self, deferred: Deferred) -> None:
        super().__init__()
        self._deferred = deferred

    def _initialize(self, array: Array) -> None:
        array[...] = self._deferred(array.shape, array.dtype)
