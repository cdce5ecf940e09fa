"""Walking a script's syntax tree, one scope at a time."""

import ast
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef

_NESTED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def with_callees(code: list[ast.stmt], module: list[ast.stmt]) -> Iterator[ast.AST]:
    """Their nodes, and those of the module's functions and classes that they name, in turn."""
    waiting = {one.name: one for one in module if isinstance(one, Function | ast.ClassDef)}
    reached = [one for one in code if not isinstance(one, _NESTED)]
    for statement in reached:
        for node in ast.walk(statement):
            yield node
            if isinstance(node, ast.Name) and node.id in waiting:
                reached.append(waiting.pop(node.id))


def defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
    return [statement.name] if isinstance(statement, Function | ast.ClassDef) else []


def blocks(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    """The blocks directly inside a statement, unless it starts another scope."""
    if not isinstance(statement, _NESTED):
        for part in (
            statement,
            *getattr(statement, "handlers", ()),
            *getattr(statement, "cases", ()),
        ):
            yield from (getattr(part, field, []) for field in ("body", "orelse", "finalbody"))


def all_blocks(block: list[ast.stmt]) -> Iterator[list[ast.stmt]]:
    yield block
    for statement in block:
        for inner in blocks(statement):
            yield from all_blocks(inner)


def statements(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those of one scope, in the order of the text."""
    for statement in block:
        yield statement
        for inner in blocks(statement):
            yield from statements(inner)


def own_nodes(statement: ast.stmt) -> list[ast.AST]:
    """A statement and its expressions, without its blocks and what has a scope of its own."""
    nodes: list[ast.AST] = [statement]
    for node in nodes:
        if isinstance(node, ast.comprehension):
            nodes += [node.iter, *node.ifs]
        elif not isinstance(node, _NESTED):
            nodes += (part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.stmt))
    return nodes
