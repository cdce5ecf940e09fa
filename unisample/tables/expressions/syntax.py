"""Reading and comparing expressions."""

import ast
import math
from typing import Any

_MAX_LENGTH = 10_000


def parse(source: str) -> ast.expr:
    if len(source) > _MAX_LENGTH:
        raise ValueError(f"a call may have at most {_MAX_LENGTH} characters, got {len(source)}")
    try:
        return ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, MemoryError) as error:
        raise ValueError(f"{source!r} is not one Python expression: {error}") from None


def is_none(node: ast.expr | None) -> bool:
    return node is None or (isinstance(node, ast.Constant) and node.value is None)


def equal(first: ast.expr, second: ast.expr) -> bool:
    """Whether they are the same literal, up to rounding, or the same text."""
    a, b = number(first), number(second)
    if a is not None and b is not None:
        return math.isclose(a, b, rel_tol=1e-9)
    if isinstance(first, ast.List | ast.Tuple) and type(first) is type(second):
        others = getattr(second, "elts", [])
        return len(first.elts) == len(others) and all(map(equal, first.elts, others))
    return ast.unparse(first) == ast.unparse(second)


def dotted(node: ast.expr) -> str | None:
    """`a.b.c` as text, if that is all the node is."""
    if isinstance(node, ast.Attribute):
        return (base := dotted(node.value)) and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def number(node: ast.expr) -> Any:
    """The value of a literal number, or None."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return None if (value := number(node.operand)) is None else -value
    value = node.value if isinstance(node, ast.Constant) else None
    return value if isinstance(value, int | float) and abs(value) < 1e300 else None
