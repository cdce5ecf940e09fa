"""A list of steps, such as a Compose's. One framework's step may be two of another's."""

import ast
from collections.abc import Callable

from unisample.tables.calls import build
from unisample.tables.candidates import candidates, last_name
from unisample.tables.files import Shelf
from unisample.tables.schema import Column, Table, framework_of


def translated_steps(
    nodes: list[ast.expr],
    origin: Column,
    target: Column,
    shelf: Shelf,
    translated: Callable[[ast.expr], ast.expr],
) -> tuple[list[ast.expr], list[str]]:
    """The target's steps, and what changes the result."""
    tables = [_table_of(node, origin, target, shelf) for node in nodes]
    written: list[ast.expr] = []
    losses = []
    for place, (node, table) in enumerate(zip(nodes, tables, strict=True)):
        previous, following = [None, *tables][place], [*tables, None][place + 1]
        is_plain = isinstance(node, ast.Call) and not (node.args or node.keywords)
        if table and is_plain and table.concept in _absorbed(following, target, origin):
            continue
        written += [_step(concept, target, shelf) for concept in _absorbed(table, origin, target)]
        written.append(translated(node))
        losses += [
            f"Differs: here {ast.unparse(written[-1])} also does the work of {concept}."
            for concept in _absorbed(table, target, origin)
            if previous is None or previous.concept != concept
        ]
    return written, losses


def _table_of(node: ast.expr, origin: Column, target: Column, shelf: Shelf) -> Table | None:
    if not isinstance(node, ast.Call) or not last_name(node):
        return None
    found = candidates(node, shelf, framework_of(origin), target, prefer=origin)
    return found[0][0] if found else None


def _absorbed(table: Table | None, by: Column, but_not: Column) -> list[str]:
    """The steps whose work this table's API does in one column, and not in the other."""
    if table is None or by not in table.api or but_not not in table.api:
        return []
    return [step for step in table.api[by].absorbs if step not in table.api[but_not].absorbs]


def _step(concept: str, column: Column, shelf: Shelf) -> ast.expr:
    for table in shelf.containing(concept):
        if table.concept == concept and column in table.api:
            return build(table, column, {})
    raise ValueError(f"a table `absorbs` {concept!r}, but no table of that concept has {column}")
