"""From the operations of a `map` to its steps: which implementation each takes, and what fuses."""

from itertools import takewhile
from typing import Any, Literal, NamedTuple

from unisample.dialects.mindspore.transforms.compound import Compound, parts_of
from unisample.dialects.mindspore.transforms.operator import Operator
from unisample.dialects.mindspore_backend import mindspore_of

Kind = Literal["array", "python", "direct", "function", "native"]


class Step(NamedTuple):
    operation: Any
    kind: Kind
    """One of ours on arrays, in Python, or as if called directly; the user's; or MindSpore's."""
    place: int

    @property
    def ours(self) -> bool:
        return _all_ours(self.operation)

    @property
    def plain(self) -> bool:
        return self.kind == "array" and self.operation.plain

    @property
    def draws(self) -> bool:
        """From a generator that the dataset seed decides."""
        return self.kind in ("array", "direct") and self.operation.is_random

    @property
    def looks(self) -> bool:
        return self.kind == "array" and self.operation.looks

    @property
    def costly(self) -> bool:
        return isinstance(self.operation, Operator) and self.operation.costly


def steps_of(operations: list[Any], processes: bool) -> list[Step]:
    steps: list[Step] = []
    for place, operation in enumerate(part for one in operations for part in _parts(one)):
        steps.append(Step(operation, _kind(operation, steps[-1].kind if steps else None), place))
    if processes and any(step.kind != "array" for step in steps):
        # Then MindSpore's processes call each operator directly.
        return [step._replace(kind="direct") if step.kind == "array" else step for step in steps]
    return _fused(steps)


def _parts(operation: Any) -> list[Any]:
    if (mindspore := mindspore_of(operation)) is not None:
        return mindspore.transforms_in(operation)
    parts = parts_of(operation)
    return parts if parts[0] is operation else [part for one in parts for part in _parts(one)]


def _kind(operation: Any, before: Kind | None) -> Kind:
    if not isinstance(operation, Operator):
        return "function" if mindspore_of(operation) is None else "native"
    python = before == "python" if operation.python is None else operation.python
    return "python" if python else "array"


def _fused(steps: list[Step]) -> list[Step]:
    fused = []
    while steps:
        step, *steps = steps
        if step.kind == "array":
            following = takewhile(lambda later: later.kind == "array", steps)
            operator, count = step.operation.fused([later.operation for later in following])
            step, steps = step._replace(operation=operator), steps[count:]
        fused.append(step)
    return fused


def _all_ours(operation: Any) -> bool:
    if isinstance(operation, Compound):
        return all(map(_all_ours, operation.transforms))
    return isinstance(operation, Operator)
