"""`unisample.init`'s functions as MindSpore initializers."""

from collections.abc import Callable
from typing import Any

from unisample.adapters.mindspore.private_api import ArrayInitializer
from unisample.init.layers import Deferred


def as_initializer(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """One of `unisample.init`'s functions, with its arguments, for a layer's `weight_init=`.

    >>> import mindspore
    >>> from unisample import init
    >>> mindspore.nn.Dense(2, 1, weight_init=as_initializer(init.constant, 3)).weight.asnumpy()
    array([[3., 3.]], dtype=float32)
    """
    return ArrayInitializer(Deferred(function, args, options))
