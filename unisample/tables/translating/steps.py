"""Reading a list of image transforms, such as a Compose's."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from unisample.tables.calls import Values, bind
from unisample.tables.conversion import parameter_values
from unisample.tables.expressions import equal
from unisample.tables.files import Shelf
from unisample.tables.schema import Column, Table, framework_of
from unisample.tables.translating import levels
from unisample.tables.translating.candidates import candidates, last_name

GROUPS = ("random_apply", "random_choice", "random_order")
"""The concepts whose lists are not simply run in turn."""


class Step(NamedTuple):
    node: ast.expr
    table: Table | None
    values: Values
    """Its parameters by id; none if its arguments do not fit."""
    members: "Sequence[Step]" = ()
    """The steps in it, if it is a Compose or a group."""

    @property
    def concept(self) -> str:
        return self.table.concept if self.table else ""

    @property
    def leaves(self) -> "list[Step]":
        """Itself, or all the steps that it holds at any depth."""
        return [leaf for member in self.members for leaf in member.leaves] or [self]

    @property
    def takes(self) -> str:
        api = self.table.api.get("mindspore") if self.table else None
        return api.takes if api else ""

    @property
    def draws(self) -> bool:
        api = self.table.api.get("mindspore") if self.table else None
        is_certain = list(self.values) == ["p"] and equal(self.values["p"], ast.Constant(1))
        return bool(api and api.draws) and not is_certain

    @property
    def is_for_images(self) -> bool:
        return any(leaf.takes or leaf.concept in levels.CONCEPTS for leaf in self.leaves)

    @property
    def needs_hwc(self) -> bool:
        return any(
            leaf.takes not in ("", "planes") and leaf.concept not in levels.CONCEPTS
            for leaf in self.leaves
        )

    @property
    def differs_on_arrays(self) -> bool:
        cases = self.table.cases if self.table else []
        return any(case.inexact and case.only_on == "array" for case in cases)


def read_step(node: ast.expr, origin: Column, target: Column, shelf: Shelf) -> Step:
    """What cannot be read is left for the step's translation to report."""
    found, values = [], Values()
    if isinstance(node, ast.Call) and last_name(node):
        with suppress(ValueError):
            found = candidates(node, shelf, framework_of(origin), target, origin)
    if not found:
        return Step(node, None, values)
    table, column = found[0]
    with suppress(ValueError):
        values = parameter_values(table.spellings(column), bind(node, table, column))
    members = joined(values["transforms"]) if "transforms" in values else []
    return Step(node, table, values, [read_step(one, origin, target, shelf) for one in members])


def flattened(steps: Sequence[Step], origin: Column) -> Iterator[Step]:
    """With each Compose opened, and each of torchvision's Lambdas as its function."""
    for step in steps:
        if step.concept == "compose" and step.members:
            yield from flattened(step.members, origin)
        elif step.concept == "lambda_transform" and origin == "torch" and step.values:
            yield Step(step.values["function"], None, step.values)
        else:
            yield step


def variables_among(steps: Iterable[ast.expr]) -> list[str]:
    """A note for each step that is not written out, and so stays in the old framework."""
    return [
        f"Not translated: {ast.unparse(step).lstrip('*')}, which is kept. Translate it too, best "
        "by writing it out here, since steps depend on those before them."
        for step in steps
        if not isinstance(step, ast.Call | ast.Lambda)
    ]


def joined(node: ast.expr) -> list[ast.expr]:
    """The items of a list, or of a sum of lists. One that is not written out is starred."""
    match node:
        case ast.List(items) | ast.Tuple(items):
            return items
        case ast.BinOp(left, ast.Add(), right):
            return joined(left) + joined(right)
    return [ast.Starred(node)]
