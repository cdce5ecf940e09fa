"""What the names in a module stand for, by Python's scoping rules."""

import ast
from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from unisample.port.text import Place, end_of, start_of
from unisample.tables.expressions import is_none

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_CALLABLES = (*FUNCTIONS, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_MAX_LINKS = 1_000_000  # pairs of a use and a binding that may reach it
_MAX_ALIASES = 8  # the length of a chain of aliases, and the meanings of one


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


class _OrderedBinding(NamedTuple):
    """A binding, with the position at which it takes effect."""

    done: Place
    binding: Binding
    owner: ast.stmt


@dataclass(eq=False)
class _Scope:
    node: ast.AST
    parent: "_Scope | None"
    bindings: dict[str, list[Binding]] = field(default_factory=lambda: defaultdict(list))
    outer: dict[str, bool] = field(default_factory=dict)  # True for global, False for nonlocal
    events: dict[str, list[_OrderedBinding]] = field(default_factory=lambda: defaultdict(list))
    from_inner_scopes: dict[str, list[Binding]] = field(default_factory=lambda: defaultdict(list))
    """Bindings made through `global` or `nonlocal`, which may run at any time."""


class Names:
    """Every name that is read, with the bindings that may reach it."""

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.parents: dict[ast.AST, ast.AST] = {}
        self.children: dict[ast.AST, list[ast.AST]] = defaultdict(list)
        self.bindings: list[Binding] = []
        self.stars: list[Binding] = []
        self.blocks: dict[ast.AST, list[ast.stmt]] = {}
        """The list of statements that holds each one."""
        self.assigned: dict[ast.AST, list[Binding]] = defaultdict(list)
        """The bindings of each right side."""
        self.made_by: dict[ast.AST, Binding] = {}
        self.reaching: dict[ast.Name, list[Binding]] = {}
        self._loads: dict[ast.Name, _Scope] = {}
        self._module = _Scope(tree, None)
        self._meanings: dict[Binding, set[str | None]] = {}
        self._walk()
        links = 0
        for name, scope in self._loads.items():
            self.reaching[name] = self._find(name, scope)
            if (links := links + len(self.reaching[name])) > _MAX_LINKS:
                raise ValueError(
                    f"its names, such as {name.id}, have more than {_MAX_LINKS:,} pairs of an "
                    "assignment and a use that it may reach; split the file"
                )
            for binding in self.reaching[name]:
                binding.uses.append(name)
        for binding in self.bindings:  # in order, so that a long chain is followed a step at a time
            self._meanings_of(binding, 0)

    def meanings(self, node: ast.AST, depth: int = 0) -> set[str | None]:
        """The full names that a dotted name may stand for. None is anything not imported."""
        if isinstance(node, ast.Attribute):
            return {base and f"{base}.{node.attr}" for base in self.meanings(node.value, depth)}
        found = (self._meanings_of(binding, depth) for binding in self.bindings_of(node))
        return set[str | None]().union(*found) or {None}

    def bindings_of(self, node: ast.AST | None) -> list[Binding]:
        """The bindings that may reach a node, if it is a name."""
        return self.reaching.get(node, []) if isinstance(node, ast.Name) else []

    def top_level(self, name: str) -> list[Binding]:
        """The bindings that another module gets when it imports a name from this one."""
        return self._module.bindings.get(name, [])

    def values(self, node: ast.AST | None) -> list[ast.expr | None]:
        """What a name may have been assigned. None stands for an unknown value."""
        return [binding.value for binding in self.bindings_of(node)]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def statement(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
        return node

    def _meanings_of(self, binding: Binding, depth: int) -> set[str | None]:
        if binding.value is None or (depth > _MAX_ALIASES and binding not in self._meanings):
            return {binding.imported}
        if binding not in self._meanings:
            self._meanings[binding] = {None}  # what a cycle of aliases finds
            found = set() if is_none(binding.value) else self.meanings(binding.value, depth + 1)
            if len(found) > _MAX_ALIASES:
                found = {None, *sorted(filter(None, found))[:_MAX_ALIASES]}
            self._meanings[binding] = found
        return self._meanings[binding]

    def _walk(self) -> None:
        pending: list[tuple[ast.AST, _Scope]] = [(self.tree, self._module)]
        bound: list[tuple[Binding, _Scope]] = []
        while pending:
            node, scope = pending.pop()
            if type(node) is ast.Name and type(node.ctx) is not ast.Store:
                self._loads[node] = scope
                continue
            if type(node) is ast.Name and type(self.parents[node]) is ast.AugAssign:
                self._loads[node] = scope  # it is read too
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
                self.children[node].append(child)
                pending.append((child, inner))
        for binding, scope in sorted(bound, key=lambda pair: start_of(pair[0].node)):
            if binding.name == "*":
                self.stars.append(binding)
                continue
            self.bindings.append(binding)
            self.made_by[binding.node] = binding
            if binding.value is not None:
                self.assigned[binding.value].append(binding)
            home = scope
            while binding.name in home.outer and home.parent:
                home = self._module if home.outer[binding.name] else home.parent
            home.bindings[binding.name].append(binding)
            if home is scope:
                insort(home.events[binding.name], self._event(binding, scope), key=_completion)
            else:
                home.from_inner_scopes[binding.name].append(binding)

    def _event(self, binding: Binding, scope: _Scope) -> _OrderedBinding:
        owner, parent = self.statement(binding.node), self.parents[binding.node]
        if isinstance(parent, ast.NamedExpr):
            done = end_of(parent)
        elif isinstance(scope.node, _COMPREHENSIONS):
            done = start_of(owner)  # before the element, which is written first
        elif isinstance(binding.node, (*_CALLABLES, ast.ClassDef)):
            done = start_of(owner)
        elif isinstance(owner, ast.For | ast.AsyncFor):
            done = end_of(owner.iter)
        elif isinstance(binding.node, ast.ExceptHandler):
            done = start_of(binding.node)
        else:
            has_block = hasattr(owner, "body") or isinstance(owner, ast.Match)
            done = end_of(binding.node if has_block or type(binding.node) is ast.arg else owner)
        return _OrderedBinding(done, binding, owner)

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
        if isinstance(node, (*_CALLABLES, ast.ClassDef, *_COMPREHENSIONS)):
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
            if type(value) is list and value and isinstance(value[0], ast.stmt):
                self.blocks |= dict.fromkeys(value, value)
            for child in value if type(value) is list else (value,):
                if isinstance(child, ast.AST):
                    yield child, outer if outside else inner

    def _find(self, name: ast.Name, start: _Scope) -> list[Binding]:
        scope: _Scope | None = start
        immediate = True  # whether the name is read while the scope's own statements run
        while scope is not None:
            visible = scope is start or not isinstance(scope.node, ast.ClassDef)
            if scope.outer.get(name.id) and scope.parent:
                scope, immediate = self._module, False
            if visible and name.id in scope.bindings:
                every = scope.bindings[name.id]
                in_class = isinstance(scope.node, ast.ClassDef)
                if not immediate or (len(every) == 1 and not in_class):
                    return every
                if found := self._in_order(name, scope) or ([] if in_class else every):
                    return found
            immediate = immediate and not isinstance(scope.node, _CALLABLES)
            scope = scope.parent
        return []

    def _in_order(self, name: ast.Name, scope: _Scope) -> list[Binding]:
        """The bindings before the name, back to one that is sure to run, and those of its loops."""
        around = list(self.ancestors(name))
        loops = [node for node in around if isinstance(node, _LOOPS) and name.lineno > node.lineno]
        events = scope.events[name.id]
        first = last = bisect(events, start_of(name), key=_completion)
        while first:
            first -= 1
            done, binding, owner = events[first]
            # `import a.b` adds to what `import a` bound, and does not replace it.
            if binding.imported != binding.name and self._precedes(binding, owner, around):
                loops = [loop for loop in loops if start_of(loop) > done]
                break
        if loops:
            last = bisect(events, end_of(loops[-1]), key=_completion)
        return [*scope.from_inner_scopes[name.id], *(event.binding for event in events[first:last])]

    def _precedes(self, binding: Binding, owner: ast.stmt, around: list[ast.AST]) -> bool:
        """Whether the binding is surely made by the time that the innermost of `around` runs."""
        if isinstance(self.parents[binding.node], ast.NamedExpr):  # it may be short-circuited
            return False
        if isinstance(binding.node, ast.ExceptHandler):
            return binding.node in around
        if isinstance(owner, ast.Match) or (isinstance(owner, ast.AnnAssign) and not owner.value):
            return False
        if owner in around:
            return True
        block = self.blocks[owner]
        return not isinstance(owner, _LOOPS) and any(self.blocks.get(n) is block for n in around)


def arguments_of(
    call: ast.Call, signature: ast.arguments, is_method: bool = False
) -> dict[ast.arg, ast.AST]:
    """The expression or the keyword that a call gives each parameter."""
    positional = [*signature.posonlyargs, *signature.args][is_method:]
    by_name = {parameter.arg: parameter for parameter in (*positional, *signature.kwonlyargs)}
    given: dict[ast.arg, ast.AST] = dict(zip(positional, call.args, strict=False))
    return given | {by_name[one.arg]: one for one in call.keywords if one.arg in by_name}


def defaults_of(signature: ast.arguments) -> dict[ast.arg, ast.expr]:
    positional = [*signature.posonlyargs, *signature.args]
    pairs = [
        *zip(positional[::-1], signature.defaults[::-1], strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    return {parameter: default for parameter, default in pairs if default is not None}


def _completion(event: _OrderedBinding) -> Place:
    return event.done


def _quoted(annotation: ast.expr) -> ast.expr | None:
    """The expression inside a plainly quoted annotation, at its place in the file."""
    if not (isinstance(annotation, ast.Constant) and isinstance(annotation.value, str)):
        return None
    line, column = start_of(annotation)
    if end_of(annotation) == (line, column + len(annotation.value.encode()) + 2):
        with suppress(SyntaxError):
            inner = ast.parse(annotation.value, mode="eval").body
            for node in ast.walk(inner):
                if isinstance(node, ast.expr):
                    node.end_col_offset = end_of(node)[1] + column + 1
                    node.col_offset += column + 1
                    node.lineno = node.end_lineno = line
            return inner
    return None
