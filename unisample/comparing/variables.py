"""Where in a script a variable has its final value, and a call placed there."""

import ast
from typing import NamedTuple

from unisample.comparing.syntax import (
    Function,
    all_blocks,
    blocks,
    defined_by,
    own_nodes,
    statements,
    with_callees,
)

HOOK = "__unisample_assigned__"
"""Called with a line number, and whether the variable must have a value by then."""

_Scope = ast.Module | Function
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")


class Plan(NamedTuple):
    tree: ast.Module
    name: str
    """The dotted name to look up, without the function that it was qualified by."""
    stops: bool
    """Whether the tree calls `HOOK`. If not, it is run to its end, as an import would."""
    lines: list[int]
    """Of every assignment to the variable, in any function."""


def plan(tree: ast.Module, name: str, line: int | None) -> Plan:
    """Decide how far to run a script, which is changed in place.

    >>> script = "def main():\\n  x = [1]\\n  x = x * 2\\n  train(x)"
    >>> print(ast.unparse(plan(ast.parse(script), "x", None).tree))
    def main():
        x = [1]
        x = x * 2
        __unisample_assigned__(3, True)
        train(x)
    """
    scopes, name = _scopes(tree, name)
    variable = _Variable(name)
    found = {scope: variable.assignments(scope.body) for scope in scopes}
    found = {scope: assignments for scope, assignments in found.items() if assignments}
    lines = sorted(one.lineno for assignments in found.values() for one in assignments)
    if line is not None:
        _stop_at(line, found, name, lines)
    elif tree in scopes and (not found or variable.is_ready_on_import(tree)):
        return Plan(tree, name, False, lines)
    else:
        scope = tree if tree in found else _only_function(found, variable)
        variable.stop_in(scope.body, found[scope][0].lineno)
        _stop_at_returns(scope.body)
    return Plan(tree, name, True, lines)


class _Variable:
    def __init__(self, name: str) -> None:
        self.name = name
        self._root = name.partition(".")[0]

    def assignments(self, block: list[ast.stmt]) -> list[ast.stmt]:
        return [statement for statement in statements(block) if self._assigns(statement)]

    def is_parameter(self, scope: _Scope) -> bool:
        parameters = [] if isinstance(scope, ast.Module) else ast.walk(scope.args)
        return self.name in (node.arg for node in parameters if isinstance(node, ast.arg))

    def is_ready_on_import(self, tree: ast.Module) -> bool:
        """Whether importing the script defines it, and does not go on to loop over it."""
        body: list[ast.stmt] = []
        for statement in tree.body:
            is_guard = isinstance(statement, ast.If) and ast.unparse(statement.test) in _GUARDS
            body += statement.orelse if isinstance(statement, ast.If) and is_guard else [statement]
        if any(self._root in defined_by(statement) for statement in statements(body)):
            return True
        places = [place for place, one in enumerate(body) if self.assignments([one])]
        if not places:
            return False
        last = body[places[-1]]
        later = [*body[places[-1] + 1 :], *(s for s in statements([last]) if self._is_use(s, last))]
        return not any(map(self._reads, with_callees(later, body)))

    def stop_in(self, block: list[ast.stmt], first_line: int, required: bool = True) -> None:
        """Stop once nothing further in the block can assign it. `first_line` is the first to."""
        places = [place for place, one in enumerate(block) if self.assignments([one])]
        if not places:
            return
        last = places[-1]
        for place in range(last + 1, len(block)):
            if any(map(self._reads, ast.walk(block[place]))):
                break
            if any(map(self._sets_up, statements([block[place]]))):
                last = place
        statement = block[last]
        if last == places[-1]:
            for inner in self._final_blocks(statement, first_line):
                self.stop_in(inner, first_line, required=False)
            if hasattr(statement, "body") and self.assignments([statement]) == [statement]:
                statement.body.insert(0, _hook(statement, True))  # `with ... as x`, `for x in ...`
        block.insert(last + 1, _hook(statement, required))

    def _final_blocks(self, statement: ast.stmt, first_line: int) -> list[list[ast.stmt]]:
        """The blocks of a compound statement that no later assignment in it follows."""
        if isinstance(statement, _LOOPS):
            # Stop in the first pass only if the value can be neither half built nor an older one.
            fresh = [
                one for one in self.assignments(statement.body) if not self._builds_on_itself(one)
            ]
            is_new = first_line >= statement.lineno or any(one in statement.body for one in fresh)
            return [statement.body] if fresh and is_new else [statement.orelse]
        if isinstance(statement, ast.Try | ast.TryStar):
            if self.assignments(statement.finalbody):
                return [statement.finalbody]
            usual = statement.orelse if self.assignments(statement.orelse) else statement.body
            return [usual, *(handler.body for handler in statement.handlers)]
        return list(blocks(statement))

    def _assigns(self, statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            value = statement.value
            if value is None or (isinstance(value, ast.Constant) and value.value is None):
                return False  # it only reserves the name
        return any(
            isinstance(node.ctx, ast.Store) and f"{self.name}.".startswith(f"{ast.unparse(node)}.")
            for node in own_nodes(statement)
            if isinstance(node, ast.Name | ast.Attribute)
        )

    def _builds_on_itself(self, statement: ast.stmt) -> bool:
        return isinstance(statement, ast.AugAssign) or any(
            self._is_it(node) and not _is_stored(node) for node in own_nodes(statement)
        )

    def _sets_up(self, statement: ast.stmt) -> bool:
        """As `x.field = 1`, `x["train"] = 1` and `x.setup()` do."""
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            return self._is_inside(statement.value.func)
        return any(_is_stored(node) and self._is_inside(node) for node in own_nodes(statement))

    def _is_use(self, statement: ast.stmt, around: ast.stmt) -> bool:
        """Whether it comes after an assignment within the compound statement `around`."""
        first = self.assignments([around])[0]
        return statement.lineno > first.lineno and not self.assignments([statement])

    def _reads(self, node: ast.AST) -> bool:
        """Whether this loops over the variable, or hands it to something that may."""
        if isinstance(node, ast.For | ast.AsyncFor | ast.comprehension):
            return self._is_it(node.iter)
        if isinstance(node, ast.List | ast.Tuple | ast.Dict | ast.Assign):  # under another name
            parts = ast.iter_child_nodes(node)
            return any(self._is_it(part) and not _is_stored(part) for part in parts)
        if not isinstance(node, ast.Call) or ast.unparse(node.func) in ("len", "print", "type"):
            return False
        if isinstance(node.func, ast.Attribute) and node.func.attr.endswith("_iterator"):
            return self._is_it(node.func.value)
        return any(map(self._is_it, [*node.args, *(keyword.value for keyword in node.keywords)]))

    def _is_it(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) == self.name

    def _is_inside(self, node: ast.AST) -> bool:
        """Whether this is an attribute or item of the variable, or of the object that holds it."""
        if not isinstance(node, ast.Attribute | ast.Subscript):
            return False
        holder = self._root != "self" and ast.unparse(node.value) == self._root
        return holder or self._is_it(node.value) or self._is_inside(node.value)


def _scopes(tree: ast.Module, name: str) -> tuple[list[_Scope], str]:
    """Where to look, and for what: `main.loader` is the variable `loader` of `main`."""
    parts, block = name.split("."), tree.body
    for count, part in enumerate(parts[:-1], 1):
        named = (one for one in statements(block) if getattr(one, "name", None) == part)
        inner, rest = next(named, None), ".".join(parts[count:])
        if not isinstance(inner, Function | ast.ClassDef):
            break
        if isinstance(inner, Function) and _Variable(rest).assignments(inner.body):
            return [inner], rest
        block = inner.body
    return [tree, *(node for node in ast.walk(tree) if isinstance(node, Function))], name


def _only_function(found: dict[_Scope, list[ast.stmt]], variable: _Variable) -> _Scope:
    scopes = [scope for scope in found if not variable.is_parameter(scope)] or list(found)
    if len(scopes) > 1:
        name, last = variable.name, {scope: found[scope][-1].lineno for scope in scopes}
        places = ", ".join(f"{getattr(s, 'name', '')} (line {line})" for s, line in last.items())
        raise ValueError(
            f"{name} is assigned in several functions: {places}; name one, as in FUNCTION.{name}, "
            f"or a line, as in {name}@{last[scopes[0]]}"
        )
    return scopes[0]


def _stop_at(line: int, found: dict[_Scope, list[ast.stmt]], name: str, lines: list[int]) -> None:
    for scope, assignments in found.items():
        for block in all_blocks(scope.body):
            for place, statement in enumerate(block):
                if statement in assignments and statement.lineno == line:
                    body = getattr(statement, "body", None)  # of `with` or `for`
                    (body or block).insert(0 if body else place + 1, _hook(statement, True))
                    return
    known = f"those are at line {', '.join(map(str, lines))}" if lines else "the script has none"
    raise ValueError(f"line {line} must start an assignment to {name}; {known}")


def _stop_at_returns(body: list[ast.stmt]) -> None:
    """A function may return before its last assignment."""
    for block in list(all_blocks(body)):
        for place, statement in reversed(list(enumerate(block))):
            if isinstance(statement, ast.Return):
                block.insert(place, _hook(statement, False))


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _hook(statement: ast.stmt, required: bool) -> ast.stmt:
    arguments: list[ast.expr] = [ast.Constant(statement.lineno), ast.Constant(required)]
    call = ast.Call(ast.Name(HOOK, ast.Load()), arguments, [])
    return ast.fix_missing_locations(ast.copy_location(ast.Expr(call), statement))
