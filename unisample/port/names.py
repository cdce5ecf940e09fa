"""What the names in a module stand for, by Python's scoping rules."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


@dataclass(eq=False)
class Binding:
    """One place that gives a name a value."""

    name: str
    node: ast.AST
    """The import's alias, the assigned name, the parameter or the definition."""
    imported: str | None = None
    """The full name of what an import binds."""
    value: ast.expr | None = None
    """The right side of a plain assignment."""
    uses: list[ast.Name] = field(default_factory=list)


@dataclass(eq=False)
class _Scope:
    node: ast.AST
    parent: "_Scope | None"
    bindings: dict[str, list[Binding]] = field(default_factory=lambda: defaultdict(list))
    outer: dict[str, bool] = field(default_factory=dict)  # True for global, False for nonlocal


class Names:
    """Every name that is read, with the bindings that may reach it."""

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.parents: dict[ast.AST, ast.AST] = {}
        self.bindings: list[Binding] = []
        self.stars: list[Binding] = []
        self._loads: dict[ast.Name, _Scope] = {}
        self._module = _Scope(tree, None)
        self._walk()
        self.reaching = {name: self._find(name, scope) for name, scope in self._loads.items()}
        for name, bindings in self.reaching.items():
            for binding in bindings:
                binding.uses.append(name)

    def meanings(self, node: ast.AST, seen: tuple[Binding, ...] = ()) -> set[str | None]:
        """The full names that a dotted name may stand for. None is anything not imported."""
        if isinstance(node, ast.Attribute):
            return {base and f"{base}.{node.attr}" for base in self.meanings(node.value, seen)}
        found: set[str | None] = set()
        for binding in self.bindings_of(node):
            if binding.value is not None and binding not in seen and len(seen) < 8:
                if not (isinstance(binding.value, ast.Constant) and binding.value.value is None):
                    found |= self.meanings(binding.value, (*seen, binding))
            else:
                found.add(binding.imported)
        return found or {None}

    def bindings_of(self, node: ast.AST | None) -> list[Binding]:
        """The bindings that may reach a node, if it is a name."""
        return self.reaching.get(node, []) if isinstance(node, ast.Name) else []

    def values(self, node: ast.AST | None) -> list[ast.expr | None]:
        """What a name may have been assigned. None is a value that does not show."""
        return [binding.value for binding in self.bindings_of(node)]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(n for n in (node, *self.ancestors(node)) if isinstance(n, ast.stmt))

    def _walk(self) -> None:
        pending: list[tuple[ast.AST, _Scope]] = [(self.tree, self._module)]
        bound: list[tuple[Binding, _Scope]] = []
        while pending:
            node, scope = pending.pop()
            if type(node) is ast.Name and type(node.ctx) is not ast.Store:
                self._loads[node] = scope
                continue
            if binding := self._binding(node):
                home = scope
                if isinstance(self.parents[node], ast.NamedExpr):
                    while isinstance(home.node, _COMPREHENSIONS) and home.parent:
                        home = home.parent
                bound.append((binding, home))
            elif isinstance(node, ast.Global | ast.Nonlocal):
                scope.outer |= dict.fromkeys(node.names, isinstance(node, ast.Global))
            for child, inner in self._children(node, scope):
                self.parents[child] = node
                pending.append((child, inner))
        for binding, scope in sorted(bound, key=lambda pair: _place(pair[0].node)):
            if binding.name == "*":
                self.stars.append(binding)
                continue
            self.bindings.append(binding)
            while binding.name in scope.outer and scope.parent:
                scope = self._module if scope.outer[binding.name] else scope.parent
            scope.bindings[binding.name].append(binding)

    def _binding(self, node: ast.AST) -> Binding | None:
        if isinstance(node, ast.Name):
            owner = self.parents[node]
            plain = isinstance(owner, ast.Assign | ast.AnnAssign | ast.NamedExpr)
            return Binding(node.id, node, value=getattr(owner, "value", None) if plain else None)
        if isinstance(node, ast.alias):
            owner = self.parents[node]
            if isinstance(owner, ast.ImportFrom):
                full = None if owner.level else f"{owner.module}.{node.name}"
                return Binding(node.asname or node.name, node, full)
            root = node.name.partition(".")[0]
            return Binding(node.asname or root, node, node.name if node.asname else root)
        if isinstance(node, ast.arg):
            return Binding(node.arg, node)
        name = getattr(node, "name", None) or getattr(node, "rest", None)
        return Binding(name, node) if isinstance(name, str) else None

    def _children(self, node: ast.AST, scope: _Scope) -> Iterator[tuple[ast.AST, _Scope]]:
        """Each child with its scope. Defaults, decorators and annotations belong to the outer."""
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef, *_COMPREHENSIONS)):
            inner = _Scope(node, scope)
        else:
            inner = scope
        outer = inner.parent or inner
        for key in node._fields:
            value = getattr(node, key, None)
            if value is None or key == "ctx" or type(value) is str:
                continue
            if key in ("annotation", "returns"):
                value = _quoted(value) or value
            elif key == "iter" and node is getattr(scope.node, "generators", [None])[0]:
                yield value, outer
                continue
            outside = key in ("defaults", "kw_defaults", "decorator_list", "bases", "returns") or (
                (key, type(node)) in (("annotation", ast.arg), ("keywords", ast.ClassDef))
            )
            for child in value if type(value) is list else (value,):
                if isinstance(child, ast.AST):
                    yield child, outer if outside else inner

    def _find(self, name: ast.Name, start: _Scope) -> list[Binding]:
        scope: _Scope | None = start
        at_once = True  # whether the name is read while the scope's own statements run
        while scope is not None:
            visible = scope is start or not isinstance(scope.node, ast.ClassDef)
            if scope.outer.get(name.id) and scope.parent:
                scope, at_once = self._module, False
            if visible and name.id in scope.bindings:
                every = scope.bindings[name.id]
                in_class = isinstance(scope.node, ast.ClassDef)
                if not at_once or (len(every) == 1 and not in_class):
                    return every
                if found := self._in_order(name, every, scope) or ([] if in_class else every):
                    return found
            at_once = at_once and not isinstance(scope.node, _FUNCTIONS)
            scope = scope.parent
        return []

    def _in_order(self, name: ast.Name, every: list[Binding], scope: _Scope) -> list[Binding]:
        """The bindings before the name, back to one that is sure to run, and those of its loops."""
        around = list(self.ancestors(name))
        loops = {node for node in around if isinstance(node, _LOOPS) and name.lineno > node.lineno}
        found: list[Binding] = []
        settled = False
        for binding in reversed(every):
            above = list(self.ancestors(binding.node))
            owner = self.statement(binding.node)
            is_header = isinstance(owner, (*_LOOPS, ast.With, *_FUNCTIONS, ast.ClassDef))
            header = getattr(owner, "iter", binding.node) if is_header else owner
            done = _place(header) if header is owner and is_header else _end(header)
            if next(filter(_opens_scope, above), self.tree) is not scope.node:
                found.append(binding)  # through `global`, at any time
            elif done > _place(name):
                found += [binding] if loops.intersection(above) else []
            elif not settled:
                found.append(binding)
                # `import a.b` adds to what `import a` bound, and does not replace it.
                if binding.imported != binding.name and self._precedes(owner, around):
                    settled = True
                    found = [b for b in found if _place(b.node) <= _place(name) or loops - {*above}]
        return found[::-1]

    def _precedes(self, owner: ast.stmt, around: list[ast.AST]) -> bool:
        """Whether the statement has surely run by the time that the innermost of `around` does."""
        if owner in around:
            return True
        if isinstance(owner, _LOOPS):
            return False
        return any(sibling in around for sibling in block_of(owner, self.parents[owner]))


def block_of(statement: ast.stmt, parent: ast.AST) -> list[ast.stmt]:
    """The list of statements that holds this one."""
    blocks = (getattr(parent, key, ()) for key in ("body", "orelse", "finalbody"))
    return next(list(block) for block in blocks if statement in block)


def _opens_scope(node: ast.AST) -> bool:
    return isinstance(node, (*_FUNCTIONS, ast.ClassDef, *_COMPREHENSIONS))


def _place(node: ast.AST) -> tuple[int, int]:
    return node.lineno, node.col_offset  # type: ignore[attr-defined]


def _end(node: ast.AST) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset  # type: ignore[attr-defined]


def _quoted(annotation: ast.expr) -> ast.expr | None:
    """The expression inside a plainly quoted annotation, at its place in the file."""
    if not (isinstance(annotation, ast.Constant) and isinstance(annotation.value, str)):
        return None
    line, column = _place(annotation)
    if _end(annotation) == (line, column + len(annotation.value.encode()) + 2):
        with suppress(SyntaxError):
            inner = ast.parse(annotation.value, mode="eval").body
            for node in ast.walk(inner):
                if isinstance(node, ast.expr):
                    node.end_col_offset = _end(node)[1] + column + 1
                    node.col_offset += column + 1
                    node.lineno = node.end_lineno = line
            return inner
    return None
