"""One module while it is ported: what it refers to, and what has been decided."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from unisample.port.catalog import FAMILIES, Api, canonical, catalog
from unisample.port.names import Binding, Names
from unisample.port.rewrite import Rewrite, origin, verbatim
from unisample.port.text import Text
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values
from unisample.tables.expressions import is_none, parse
from unisample.tables.schema import Column

_TYPE = re.compile(r"(?:torch|mindspore|jax)\.(?:\w+\.)*(b?float\d+|u?int\d+|[a-z]+)")
_TYPE_NAMES = {"long": "int64", "int": "int32", "float": "float32", "double": "float64"}
_TYPE_NAMES |= {"half": "float16", "short": "int16"}


class Options(NamedTuple):
    to: Column
    native: bool = False
    native_seeds: bool = False
    """Whether no ported file draws from what only a dialect's seed calls reach."""


@dataclass(eq=False)
class Reference:
    """A dotted name that stands for something of a source framework."""

    node: ast.expr
    name: str
    root: ast.Name
    sources: list[Binding]
    """The imports that it goes back to."""
    call: ast.Call | None
    is_alias: bool
    """Whether it is a bare name that was assigned the thing, and not imported."""
    doubt: str
    """Why it cannot be rewritten, if it cannot."""

    @property
    def api(self) -> Api | None:
        return catalog().apis.get(self.name)


class Job:
    def __init__(self, code: str, options: Options) -> None:
        self.options, self.to = options, options.to
        self.text, self.names = Text(code), Names(ast.parse(code))
        self.rewrite = Rewrite(self.text, self.names)
        self.references: dict[ast.AST, Reference] = {}
        self.verdicts: dict[ast.AST, tuple[str, Verdict]] = {}
        self.handled: set[Reference] = set()
        self.used_keys: set[ast.AST] = set()

    def find_references(self, known: set[str]) -> None:
        """A name ends at its longest part among the `known` ones, or else at its last."""
        found = [ref for root in self.names.reaching for ref in self._reference(root, known)]
        found.sort(key=lambda ref: self.text.span(ref.node))
        self.references = {ref.node: ref for ref in found}

    def called(self, node: ast.AST | None) -> Reference | None:
        """The reference that a node calls."""
        found = self.references.get(node.func) if isinstance(node, ast.Call) else None
        return found if found is not None and not (found.doubt or found.is_alias) else None

    def method_on(self, node: ast.AST) -> tuple[str, ast.Call] | None:
        """The name and the call of a method that is called on a node."""
        attribute = self.names.parents[node]
        call = self.names.parents.get(attribute)
        if isinstance(attribute, ast.Attribute) and getattr(call, "func", None) is attribute:
            return attribute.attr, call  # type: ignore[return-value]
        return None

    def arguments(self, api: Api, call: ast.expr) -> Values:
        """A call's arguments by name, as parts for a replacement, or else a ValueError."""
        given = api.bind(call)
        return {name: verbatim(value) for name, value in given.items() if not is_none(value)}

    def dtype(self, part: ast.expr | None, column: Column) -> ast.expr | None:
        """An element type in the column's words, where it is one of a framework's by name."""
        ref = self.references.get(origin(part))  # type: ignore[arg-type]
        found = _TYPE.fullmatch(ref.name) if ref else None
        if found is None:
            return part
        name = _TYPE_NAMES.get(found[1], found[1])
        return ast.Constant(name) if column == "unisample" else parse(f"{column}.{name}")

    def replace(self, ref: Reference, old: ast.AST, new: ast.expr | str) -> None:
        self.rewrite.replace(old, parse(new) if isinstance(new, str) else new, ref.sources)

    def decide(self, node: ast.AST, name: str, verdict: Verdict) -> None:
        self.verdicts[node] = name, verdict

    def _reference(self, root: ast.Name, known: set[str]) -> Iterator[Reference]:
        meanings, sources = self.names.meanings(root), None
        if not self.names.reaching[root]:
            for star in self.names.stars:
                name = (star.imported or "").removesuffix("*") + root.id
                if canonical(name) in known:
                    meanings, sources = {name}, [star]
        chain: list[ast.expr] = [root]
        while isinstance(parent := self.names.parents[chain[-1]], ast.Attribute):
            chain.append(parent)
        options = []
        for name in sorted(filter(None, meanings)):
            if FAMILIES.get(name.partition(".")[0], self.to) != self.to:
                paths = [canonical(name)]
                for node in chain[1:]:
                    name += f".{node.attr}"  # type: ignore[attr-defined]
                    paths.append(canonical(name))
                ends = [end for end, path in enumerate(paths) if path in known]
                options.append((bool(ends), ends[-1] if ends else len(paths) - 1, paths))
        if options:
            _, end, paths = max(options)
            call = self.names.parents[chain[end]]
            bindings = self.names.reaching[root]
            is_alias = not end and bool(bindings) and not any(b.imported for b in bindings)
            yield Reference(
                chain[end],
                paths[end],
                root,
                sources or list(self._imports(root, set())),
                call if isinstance(call, ast.Call) and call.func is chain[end] else None,
                is_alias,
                self._doubt(root, set() if is_alias else meanings),
            )

    def _doubt(self, root: ast.Name, meanings: set[str | None]) -> str:
        if len({name and canonical(name) for name in meanings}) > 1:
            return f"{root.id} may stand for more than one thing here."
        # Before Python 3.12, the parser misplaces code inside an f-string of several lines.
        if root.id.isascii() and self.text[self.text.span(root)] != root.id:
            return "It lies in a string of several lines."
        return ""

    def _imports(self, node: ast.AST, seen: set[Binding]) -> Iterator[Binding]:
        while isinstance(node, ast.Attribute):
            node = node.value
        for binding in self.names.bindings_of(node):
            if binding.imported:
                yield binding
            elif binding.value is not None and binding not in seen:
                seen.add(binding)
                yield from self._imports(binding.value, seen)
