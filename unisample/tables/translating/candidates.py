"""Which tables and columns a call may belong to."""

import ast
import contextlib

from unisample.tables.calls import bind
from unisample.tables.entries import similarity
from unisample.tables.expressions import dotted, parse
from unisample.tables.files import Shelf
from unisample.tables.misses import FRAMEWORK_OF_PACKAGE, known_as
from unisample.tables.naming import ends_in_any, matches_api, readings
from unisample.tables.schema import (
    BORROWERS,
    PYTHON_COLUMNS,
    Api,
    Column,
    Table,
    family_of,
    framework_of,
)


def last_name(node: ast.expr) -> str:
    named = node.func if isinstance(node, ast.Call) else node
    return getattr(named, "attr", "") or getattr(named, "id", "")


def candidates(
    node: ast.expr,
    shelf: Shelf,
    origin: Column | None,
    target: Column,
    prefer: Column | None = None,
) -> list[tuple[Table, Column]]:
    """The best first, and all of one column. A function goes before a method."""
    last = last_name(node)
    name = dotted(node.func) if isinstance(node, ast.Call) else dotted(node)
    on_object = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    allowed = family_of(origin) if origin else PYTHON_COLUMNS
    functions, methods = [], []
    for table in sorted(shelf.containing(last), key=lambda table: -similarity(last, table)):
        for column, api in table.api.items():
            if column not in allowed:
                continue
            if api.form != "method" and name and matches_api(name, api):
                functions.append((table, column))
            elif api.form == "method" and on_object and matches_api(last, api):
                methods.append((table, column))
    found = functions or methods
    found = [pair for pair in found if pair[1] == (prefer or origin)] or found
    if "torch" in {column for _, column in found}:
        found = [pair for pair in found if pair[1] not in BORROWERS]
    found = [pair for pair in found if pair[1] != target] or found
    found = [pair for pair in found if pair[1] != "unisample"] or found
    if len(columns := sorted({column for _, column in found})) > 1:
        fitting = [pair for pair in found if _fits(node, *pair)]
        if len({column for _, column in fitting}) != 1:
            raise ValueError(
                f"{last} is in {' and '.join(columns)}; write its full name, or say which with "
                "--from (source= in Python)"
            )
        return fitting
    return found


def as_operator(node: ast.expr, api: Api) -> tuple[ast.expr, ast.expr | None]:
    """`Resize(8)` and `image`, from `resize(image, 8)`. Any other call stays, with None."""
    name = (dotted(node.func) if isinstance(node, ast.Call) else None) or ""
    is_function = any(ends_in_any(full, readings(name)) for full in api.functions)
    if not (is_function and isinstance(node, ast.Call)):
        return node, None
    if len(meanings := known_as(name)) > 1:
        raise ValueError(f"{name} may be {' or '.join(meanings)}; write its full name")
    if not node.args:
        raise ValueError(f"{name} needs the image as its first argument, without a keyword")
    return ast.Call(parse(api.name), node.args[1:], node.keywords), node.args[0]


def as_initializer_call(init: ast.expr, shelf: Shelf) -> ast.expr:
    """An initializer's call, from its name or a number."""
    if isinstance(init, ast.Constant) and isinstance(init.value, str):
        for table in shelf.containing(name := init.value.lower()):
            if "mindspore" in table.api and name in table.api["mindspore"].strings:
                return parse(f"{table.api['mindspore'].name}()")
    elif isinstance(init, ast.Constant | ast.UnaryOp | ast.BinOp):  # a number, or arithmetic
        return ast.Call(parse("mindspore.common.initializer.Constant"), [init], [])
    return init


def origin_of_steps(node: ast.expr, shelf: Shelf, target: Column) -> Column | None:
    """The one column that the calls in a node's lists point to, as `vision.Decode()` does."""
    lists = [inner.elts for inner in ast.walk(node) if isinstance(inner, ast.List)]
    columns = set()
    for step in (step for steps in lists for step in steps if isinstance(step, ast.Call)):
        with contextlib.suppress(ValueError):  # it fits several
            columns |= {column for _, column in candidates(step, shelf, None, target)}
    return columns.pop() if len(columns - {target}) == len(columns) == 1 else None


def refuse_uncovered(node: ast.Call, origin: Column) -> None:
    """A class of the source framework may not pass for the user's own, which needs no change."""
    name = dotted(node.func) or ""
    for full in known_as(name) if last_name(node)[0].isupper() else ():
        package, *inner = full.split(".")
        is_value = len(inner) == 1  # such as torch.Tensor, which passes like a variable
        if FRAMEWORK_OF_PACKAGE[package] == framework_of(origin) and not is_value:
            raise ValueError(f"{full} is not covered.")


def _fits(node: ast.expr, table: Table, column: Column) -> bool:
    try:
        bind(node, table, column)
    except ValueError:
        return False
    return True
