"""The code that gives a variable its value, or changes that value."""

import ast
import re
from collections.abc import Iterator

from unisample.port.job import PortJob
from unisample.port.kinds import DATA_KINDS, kind_of
from unisample.port.names import Binding

_CHANGES = re.compile(r"append|extend|insert|add|update|setdefault|\w+_(child|sampler)|\w+_")


def assigned_to(job: PortJob, target: ast.AST) -> Iterator[ast.AST]:
    """The value in an assignment, a loop, a `with` or a `match`."""
    if isinstance(job.names.parents[target], ast.AugAssign):
        yield target
    for parent in job.names.ancestors(target):
        for key in ("value", "iter", "context_expr", "subject"):
            value = getattr(parent, key, None)
            if isinstance(value, ast.expr) and not isinstance(parent, ast.Starred):
                yield value
                return
        if isinstance(parent, ast.stmt):
            return


def changes_of(job: PortJob, binding: Binding, rest: str) -> Iterator[ast.AST]:
    """Statements such as `x[i] = v`, `x.append(v)` and `x.a = v`."""
    made = job.called(binding.value)
    is_data = made is not None and kind_of(made.name) in DATA_KINDS
    for use in binding.uses:
        node: ast.AST = use
        while getattr(parent := job.names.parents[node], "value", None) is node and (
            isinstance(parent, ast.Attribute | ast.Subscript)
        ):
            node = parent
        attribute = getattr(job.names.parents[use], "attr", None)
        if isinstance(getattr(node, "ctx", None), ast.Store):
            if is_data or attribute in (None, first_attribute(rest)):
                yield job.names.statement(node)
        elif isinstance(node, ast.Attribute) and getattr(parent, "func", None) is node:
            yield from [parent] if _CHANGES.fullmatch(node.attr) else ()


def first_attribute(attributes: str) -> str:
    """`a`, of `.a.b`."""
    return attributes[1:].partition(".")[0]
