"""What code ported to torch calls where a MindSpore initializer is known only when it runs."""

import ast
import functools
import numbers
from collections.abc import Callable
from typing import Any

from unisample import backends
from unisample import init as us_init
from unisample.arguments import show
from unisample.tables import load_all
from unisample.tables.conversion import convert
from unisample.trees import Array


class Initializer:
    """The base of a class whose `_initialize` fills a NumPy array."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def __call__(self, array: Array) -> Any:
        return self._initialize(array)

    def _initialize(self, array: Array) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _initialize(array)")


def initializer(init: Any, shape: Any, dtype: Any = None) -> Any:
    """A torch tensor from a name, a number, a tensor, an `Initializer` or a filling function.

    >>> initializer("ones", 2)
    tensor([1., 1.])
    """
    if isinstance(init, str):
        return _named(init.lower())(shape, dtype=dtype, backend="torch")
    if isinstance(init, numbers.Real):
        return us_init.constant(shape, float(init), dtype=dtype, backend="torch")
    if hasattr(init, "_initialize"):
        init(array := us_init.zeros(shape, dtype=dtype))
        return _tensor(array)
    empty = us_init.zeros(shape, dtype=dtype, backend="torch")
    if hasattr(init, "shape"):  # it keeps its own type, as in MindSpore
        if tuple(init.shape) != empty.shape:
            raise ValueError(f"init must have the shape {tuple(empty.shape)}, got {init.shape}")
        return init if isinstance(init, type(empty)) else _tensor(backends.to_numpy(init).copy())
    if not callable(init):
        raise TypeError(
            f"init must be a name, a number, a tensor or an initializer, got {show(init)}"
        )
    init(empty)
    return empty


def _tensor(array: Array) -> Any:
    return backends.find("torch").converter(None).tensor(array)


@functools.cache
def _named(name: str) -> Callable[..., Any]:
    for table in load_all(containing=f'"{name}"').values():
        if {"mindspore", "unisample"} <= table.api.keys() and name in table.api[
            "mindspore"
        ].strings:
            given = convert(table, "mindspore", "unisample", {}, {"shape": ast.Name("shape")})
            options = {k: ast.literal_eval(v) for k, v in given.arguments.items() if k != "shape"}
            function = getattr(us_init, table.api["unisample"].name.rpartition(".")[2])
            return functools.partial(function, **options)
    raise ValueError(
        f"init must name an initializer that unisample.init has, got {show(name)}; pass a "
        "function that fills a tensor, such as torch.nn.init.eye_"
    )
