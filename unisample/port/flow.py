"""Following a value forwards, to the calls that it is given to."""

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from unisample.port.names import Names, arguments_of, defaults_of

_HOLDERS = (
    *(ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Starred, ast.keyword, ast.BoolOp),
    *(ast.BinOp, ast.UnaryOp, ast.ListComp, ast.GeneratorExp, ast.NamedExpr),
)
_ADDERS = ("append", "extend", "insert", "add", "update")
_CONTAINERS = ("dict", "list", "tuple")
# What these return is no longer the framework's object.
_PLAIN_RESULTS = {
    *("tolist", "item", "numpy", "asnumpy", "shape", "size", "ndim", "dim", "numel", "nelement"),
    *("initial_seed", "seed", "value", "name", "dtype", "device"),
    *("tokens_to_ids", "ids_to_tokens"),
}


class Uses(NamedTuple):
    calls: list[ast.Call]
    """The calls that take the value, or something that holds it."""
    methods: list[ast.Attribute]
    """The attributes that are taken from the value, or from what its methods return."""
    operations: list[ast.AST]
    """The arithmetic and the comparisons on it."""
    nested: list[ast.Call]
    """Those of `calls` that take something that holds it."""
    results: list[ast.Call]
    """The calls of the value itself."""


class Flow:
    """Within one module: through names, attributes, containers, parameters and results."""

    def __init__(self, names: Names) -> None:
        self._names = names

    def uses(self, start: ast.AST) -> Uses:
        found, seen = Uses([], [], [], [], []), set()
        pending = [(start, True)]  # False once it is inside something else
        while pending:
            if (item := pending.pop()) not in seen:
                seen.add(item)
                pending += self._next(*item, found)
        return found

    def _next(self, node: ast.AST, bare: bool, found: Uses) -> Iterator[tuple[ast.AST, bool]]:
        parent = self._names.parents[node]
        if bare and isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Compare | ast.AugAssign):
            found.operations.append(parent)
        match parent:
            case ast.Call() if parent.func is not node:
                found.calls.append(parent)
                found.nested.extend([parent] * (not bare))
                yield from self._through_call(parent, node, bare)
            case ast.Call():
                found.results.extend([parent] * bare)
            case ast.Attribute(_, "requires_grad", ast.Store()):
                found.methods.extend([parent] * bare)
            case ast.Attribute(ctx=ast.Load()):
                found.methods.extend([parent] * bare)
                call = self._names.parents[parent]
                is_method = getattr(call, "func", None) is parent
                if parent.attr not in _PLAIN_RESULTS:
                    yield (call, bare) if is_method else (parent, False)
            case ast.Subscript(ctx=ast.Load()) if parent.value is node:
                yield parent, bare
            case ast.IfExp() if parent.test is not node:
                yield parent, bare
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
                for target in parent.targets if isinstance(parent, ast.Assign) else [parent.target]:
                    whole = isinstance(target, ast.Name | ast.Attribute)
                    yield from ((use, bare and whole) for use in self._readers(target))
            case ast.Return():
                yield from ((call, bare) for call in self._callers(parent))
            case ast.arguments():
                for parameter, default in defaults_of(parent).items():
                    uses = self._names.made_by[parameter].uses if default is node else ()
                    yield from ((use, bare) for use in uses)
            case ast.Tuple() if places := self._unpacked(parent, node):
                yield from ((use, bare) for place in places for use in self._readers(place))
            case _ if isinstance(parent, _HOLDERS):
                yield parent, bare and isinstance(parent, ast.keyword | ast.BinOp)

    def _unpacked(self, packed: ast.Tuple, element: ast.AST) -> list[ast.expr]:
        """The targets that get one element, if the tuple is only ever taken apart."""
        parents, places = self._names.parents, []
        statement = parents[packed]
        for value in self._callers(statement) if isinstance(statement, ast.Return) else [packed]:
            match parents[value]:
                case ast.Assign([ast.Tuple(targets)]) if len(targets) == len(packed.elts):
                    if any(isinstance(one, ast.Starred) for one in (*targets, *packed.elts)):
                        return []
                    places += [
                        t for t, one in zip(targets, packed.elts, strict=True) if one is element
                    ]
                case _:
                    return []
        return places

    def _through_call(
        self, call: ast.Call, node: ast.AST, bare: bool
    ) -> Iterator[tuple[ast.AST, bool]]:
        function = call.func
        if isinstance(function, ast.Attribute) and function.attr in _ADDERS:
            yield from ((use, False) for use in self._readers(function.value))
        elif isinstance(function, ast.Name) and function.id in _CONTAINERS:
            yield call, False
        for binding in self._names.bindings_of(function):
            if called := _function_of(binding.node):
                is_method = called is not binding.node
                for parameter, argument in arguments_of(call, called.args, is_method).items():
                    uses = self._names.made_by[parameter].uses if argument is node else ()
                    yield from ((use, bare) for use in uses)

    def _readers(self, target: ast.AST) -> Iterator[ast.AST]:
        """The places that may read what is stored in a target."""
        match target:
            case ast.Name():
                made = self._names.made_by.get(target)
                for binding in [made] if made else self._names.bindings_of(target):
                    yield from binding.uses
            case ast.Attribute():
                yield from self._attribute_reads.get(ast.unparse(target), ())
                yield from self._reads_on_instances(target)
            case ast.Subscript() | ast.Starred():
                yield from self._readers(target.value)
            case ast.Tuple() | ast.List():
                for element in target.elts:
                    yield from self._readers(element)

    def _reads_on_instances(self, target: ast.Attribute) -> Iterator[ast.AST]:
        """For `self.x` in a class `A`: `a.x` after `a = A()`."""
        names = self._names
        owner = next((n for n in names.ancestors(target) if isinstance(n, ast.ClassDef)), None)
        is_member = owner is not None and ast.unparse(target.value) == "self"
        for use in names.made_by[owner].uses if owner and is_member else ():
            for instance in names.assigned.get(names.parents[use], ()):
                reads = map(names.parents.get, instance.uses)
                yield from (n for n in reads if n and getattr(n, "attr", "") == target.attr)

    def _callers(self, statement: ast.Return) -> Iterator[ast.AST]:
        around = map(self._names.made_by.get, self._names.ancestors(statement))
        function = next(filter(None, around), None)
        for use in function.uses if function else ():
            if getattr(call := self._names.parents[use], "func", None) is use:
                yield call

    @functools.cached_property
    def _attribute_reads(self) -> dict[str, list[ast.AST]]:
        """Each read of the form `name.attribute`, by its text."""
        reads: dict[str, list[ast.AST]] = defaultdict(list)
        for name in self._names.reaching:
            parent = self._names.parents[name]
            if isinstance(parent, ast.Attribute) and isinstance(parent.ctx, ast.Load):
                reads[f"{name.id}.{parent.attr}"].append(parent)
        return reads


def _function_of(definition: ast.AST) -> ast.FunctionDef | None:
    """What a call of a function or class runs."""
    if isinstance(definition, ast.ClassDef):
        methods = (node for node in definition.body if isinstance(node, ast.FunctionDef))
        return next((method for method in methods if method.name == "__init__"), None)
    return definition if isinstance(definition, ast.FunctionDef) else None
