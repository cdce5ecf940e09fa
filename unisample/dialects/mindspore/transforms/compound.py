"""Operators that are made of others."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from unisample.arguments import show
from unisample.dialects.mindspore.transforms.chance import GLOBAL, python_chance
from unisample.dialects.mindspore.transforms.operator import (
    Function,
    Operator,
    as_array,
    as_tuple,
    function_of,
    is_pil,
    is_plain,
    share,
    unchanged,
)
from unisample.dialects.rng.mindspore_operators import Draws
from unisample.trees import Array


class Compound(Operator):
    """On arrays, it runs those of its operators that `chosen` names."""

    several = True

    def __init__(self, transforms: Sequence[Any]) -> None:
        if not isinstance(transforms, list | tuple) or not transforms:
            raise TypeError(f"transforms must be a list that is not empty, got {show(transforms)}")
        self.transforms = [function_of("each of transforms", one) for one in transforms]
        # A function of the user's counts as C++.
        kinds = {one.python if isinstance(one, Operator) else False for one in self.transforms}
        settled = kinds - {None}
        self.python = settled.pop() if len(settled) == 1 else None if None in kinds else False
        self.is_random = True
        self.plain = all(map(is_plain, self.transforms))
        self.looks = any(isinstance(one, Operator) and one.looks for one in self.transforms)
        self.costly = any(isinstance(one, Operator) and one.costly for one in self.transforms)

    def __call__(self, *values: Any) -> Any:
        if len(values) == 1 and is_pil(values[0]):
            return self.on_python(*values)
        return super().__call__(*values)

    def chosen(self, draws: Draws) -> Iterable[int]:
        return range(len(self.transforms))

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        functions = []
        for place in self.chosen(draws):
            function = self.transforms[place]
            if isinstance(function, Operator) and not function.python:
                function = function.draw(draws.inner(place), *arrays)
            if self.looks:  # the next one's draws may depend on this one's result
                arrays = _in_turn([function], *arrays)
            functions.append(function)
        return partial(_made, arrays) if self.looks else partial(_in_turn, functions)


def _in_turn(functions: list[Function], *arrays: Array) -> tuple[Array, ...]:
    for function in functions:
        arrays = tuple(map(as_array, as_tuple(function(*arrays))))
    return arrays


def _made(results: tuple[Array, ...], *arrays: Array) -> tuple[Array, ...]:
    return results


class Compose(Compound):
    """As in MindSpore, a direct call returns a tuple if any step runs in Python or on PIL."""

    def __init__(self, transforms: Sequence[Any]) -> None:
        super().__init__(transforms)
        self.transforms = [part for one in self.transforms for part in parts_of(one)]
        if any(isinstance(one, Operator) and one.python for one in self.transforms):
            self.python = True

    def on_python(self, *values: Any) -> tuple[Any, ...]:
        for transform in self.transforms:
            values = as_tuple(transform(*values))
        return values


def parts_of(operation: Any) -> list[Any]:
    return operation.transforms if isinstance(operation, Compose) else [operation]


class RandomApply(Compound):
    """All the transforms with the probability `prob`, and else none."""

    def __init__(self, transforms: Sequence[Any], prob: float = 0.5) -> None:
        super().__init__(transforms)
        self.prob = share("prob", prob)

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        return super().draw(draws, *arrays) if draws.fraction() <= self.prob else unchanged

    def on_python(self, image: Any) -> Any:
        return _each(self.transforms, image) if python_chance().random() <= self.prob else image


class RandomChoice(Compound):
    """One of the transforms."""

    def chosen(self, draws: Draws) -> Iterable[int]:
        return [draws.integer(0, len(self.transforms) - 1)]

    def on_python(self, image: Any) -> Any:
        return python_chance().choice(self.transforms)(image)


class RandomOrder(Compound):
    """All the transforms, in any order."""

    def __init__(self, transforms: Sequence[Any]) -> None:
        super().__init__(transforms)
        self.python, self._last = True, _LastOrder(len(self.transforms))

    def on_python(self, image: Any) -> Any:
        chance = python_chance()
        order = self._last.places[:]
        chance.shuffle(order)
        if chance is GLOBAL:  # threads must not share it
            self._last.places = order
        return _each([self.transforms[place] for place in order], image)


class _LastOrder:
    """MindSpore shuffles it again. It has a generator's methods, for workers and checkpoints."""

    def __init__(self, count: int) -> None:
        self.places = list(range(count))

    def manual_seed(self, seed: int) -> None:
        self.places = sorted(self.places)

    def get_state(self) -> dict[str, list[int]]:
        return {"places": self.places}

    def set_state(self, state: dict[str, list[int]]) -> None:
        self.places = state["places"]


def _each(transforms: list[Function], image: Any) -> Any:
    for transform in transforms:
        image = transform(image)
    return image
