"""What all the operators share: MindSpore's two implementations, and the choice between them."""

import sys
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, TypeAlias, TypeVar

import numpy as np

from unisample.arguments import show
from unisample.backends import to_numpy
from unisample.dialects.mindspore.rows import field
from unisample.dialects.mindspore.transforms.chance import direct_draws
from unisample.dialects.rng.mindspore_operators import Draws
from unisample.trees import Array

E = TypeVar("E", bound=Enum)
Function: TypeAlias = Callable[..., Any]


class Operator:
    """MindSpore has an operator in C++, in Python (mostly on PIL images), or in both.

    Their values differ. `apply` or `draw` stands for the first, and `on_python` for the second.
    """

    python: bool | None = False
    """None if it has both. Then a direct call goes by its input, and `map` by the step before."""
    plain = True
    """On arrays, it runs none of the user's code and draws from no global generator."""
    is_random = False
    looks = False
    """Its draws depend on the image, so they must wait for the steps before it."""
    costly = False
    """It works long enough without the interpreter's lock to be worth a thread."""
    columnwise = False
    """It has `on_column`."""
    several = False
    """It takes more than one column."""

    def __call__(self, *values: Any) -> Any:
        self.check_count(len(values))
        if self.python or (self.python is None and len(values) == 1 and is_pil(values[0])):
            return self.on_python(*values)
        arrays = list(map(as_array, values))
        function = self.draw(direct_draws(), *arrays) if self.is_random else self.apply
        results = [_apart(result, arrays) for result in as_tuple(function(*arrays))]
        return results[0] if len(results) == 1 else tuple(results)

    def apply(self, array: Array, /) -> Any:
        """It leaves its input alone, but may return it or a view of it."""
        raise NotImplementedError

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        """What to do to one row. Only an operator that `looks` is sure to be given the row."""
        return self.apply

    def on_python(self, image: Any, /) -> Any:
        raise NotImplementedError

    def on_column(self, arrays: Sequence[Array] | Array) -> Array:
        """`apply` for many rows of one shape and type, with the results stacked."""
        raise NotImplementedError

    def fused(self, following: "list[Operator]") -> "tuple[Operator, int]":
        """An operator that does its work and that of the next few, and how many those are."""
        return self, 0

    def check_count(self, count: int) -> None:
        if count != 1 and not (self.several and count):
            raise TypeError(
                f"{type(self).__name__} takes one value, got {count}; in map, name one column "
                "in input_columns"
            )


def function_of(argument: str, value: Any) -> Function:
    if isinstance(value, type) and "__call__" in dir(value):
        raise TypeError(
            f"{argument} must be a function or an instance, got the class {value.__name__}; "
            f"write {value.__name__}(...)"
        )
    if not callable(value):
        raise TypeError(f"{argument} must be callable, got {show(value)}")
    function: Function = value
    return function


def is_plain(operation: Any) -> bool:
    return isinstance(operation, Operator) and operation.plain and not operation.python


def share(argument: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.floating):
        raise TypeError(f"{argument} must be a number, got {show(value)}")
    if not 0 <= value <= 1:
        raise ValueError(f"{argument} must be from 0 to 1, got {value}")
    return float(value)


def member(argument: str, value: Any, kind: type[E]) -> E:
    """One of `kind`, or MindSpore's own. A bare number could be OpenCV's or Pillow's."""
    if not isinstance(value, Enum) or type(value).__name__ != kind.__name__:
        names = ", ".join(f"{kind.__name__}.{one.name}" for one in kind)
        raise TypeError(f"{argument} must be one of {names}, got {show(value)}")
    return kind(value.value)


def unchanged(*values: Any) -> tuple[Any, ...]:
    return values


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def as_array(value: Any) -> Array:
    if type(value) is np.ndarray:
        return value
    array: Array = np.asarray(value if is_pil(value) else field(to_numpy(value)))
    return array


def is_pil(value: Any) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(value, pillow.Image)


def _apart(result: Array, inputs: list[Array]) -> Array:
    shared = any(np.may_share_memory(result, array) for array in inputs)
    return result.copy() if shared else np.require(result, requirements=["C", "W"])
