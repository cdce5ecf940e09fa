"""Making functions into methods of `Tensor`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from unisample.dialects.torch.tensors.core import ShapeError, Tensor
from unisample.dialects.torch.tensors.dtypes import NumPyType, category
from unisample.trees import Array

F = TypeVar("F", bound=Callable[..., Any])

_NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim"}


def numpy_keywords(function: F) -> F:
    """Let a function take `axis` for `dim` and `keepdims` for `keepdim`, as torch's do."""
    signature = inspect.signature(function)
    aliases = [
        inspect.Parameter(alias, inspect.Parameter.KEYWORD_ONLY, default=None)
        for alias, name in _NUMPY_NAMES.items()
        if name in signature.parameters and alias not in signature.parameters
    ]
    if not aliases:
        return function

    @functools.wraps(function)
    def renamed(*args: Any, **options: Any) -> Any:
        if "axis" in options or "keepdims" in options:
            options = {_NUMPY_NAMES.get(name, name): value for name, value in options.items()}
        return function(*args, **options)

    vars(renamed)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), *aliases]
    )
    return cast(F, renamed)


def method(function: F) -> F:
    """Make a function of a tensor a method of `Tensor` too."""
    function = numpy_keywords(function)
    setattr(Tensor, function.__name__, function)
    return function


def add_members(**members: Any) -> None:
    """Give `Tensor` properties, operators, and other names for its methods."""
    for name, member in members.items():
        setattr(Tensor, name, member)


def named(name: str, function: F) -> F:
    """A function that was made from a table, under the name that it is found and pickled by."""
    function.__name__ = function.__qualname__ = name
    return function


def with_in_place(function: F) -> F:
    """`method`, and the method with a final underscore, which stores its result in the tensor."""
    function = method(function)
    takes_out = "out" in inspect.signature(function).parameters

    @functools.wraps(function)
    def in_place(input: Tensor, *args: Any, **options: Any) -> Tensor:
        if takes_out:
            function(input, *args, **options, out=input)
        else:
            result = function(input, *args, **options)._array
            check_store(result.dtype, result.shape, input._array)
            input._array[...] = result
        return input

    setattr(Tensor, f"{function.__name__}_", named(f"{function.__name__}_", in_place))
    return function


def check_store(kind: NumPyType, shape: tuple[int, ...], target: Array) -> None:
    """Refuse a result that the tensor which is to hold it cannot."""
    if shape != target.shape:
        raise ShapeError(f"a result of shape {shape} does not fit a tensor of shape {target.shape}")
    if kind != target.dtype and category(kind) > category(target.dtype):
        raise RuntimeError(
            f"a result of type {kind} cannot be stored in a tensor of type {target.dtype}; convert "
            "the tensor first, as with .float()"
        )


def quiet(function: F) -> F:
    """torch gives infinities and NaNs without a warning."""
    return np.errstate(all="ignore")(function)
