"""One module while it is ported: what it refers to, and what has been decided."""

import ast
import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from unisample.port.catalog import Api, canonical, catalog, framework_of
from unisample.port.counterparts import counterpart
from unisample.port.flow import Flow
from unisample.port.kinds import DATA_KINDS, kind_of
from unisample.port.kwargs import KwargsExpander
from unisample.port.names import Binding, Names
from unisample.port.rewrite import Rewrite, origin, verbatim
from unisample.port.text import Text
from unisample.port.verdicts import Area, Verdict
from unisample.tables.calls import Values
from unisample.tables.dtypes import dtype_in, dtype_name
from unisample.tables.expressions import is_none, parse
from unisample.tables.schema import Column

# What `--to torch` moves in torch code, for the dialect's speed and its checkpoints.
_TORCH_DATA = re.compile(r"(torch\.utils\.data|torchvision\.(datasets|transforms|io))\b")
_OUR_DATA = re.compile(
    r"unisample\.([A-Z]|vision\.|dialects\."
    r"(?!late_init|.*(tensors|dtype|seed|Generator|distributed|communication|delivers)\b))"
)


class Options(NamedTuple):
    to: Column
    native: bool = False
    native_seeds: bool = False
    """Whether the target's own seed call is enough: no file draws from a dialect's generator."""
    only: Area | None = None
    own_packages: frozenset[str] = frozenset()
    """The packages that are being ported, which need no framework just for their name."""
    torch_stays: bool = False
    """Whether some code of the run goes on to use torch, and so its global generator."""
    has_tv_tensors: bool = False
    """Whether some code of the run makes boxes or masks that only torchvision's v2 transforms."""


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
    ambiguity: str
    """Why it cannot be rewritten, if it cannot."""
    is_derived: bool
    """Whether its first name is a variable, and no import."""

    @property
    def api(self) -> Api | None:
        return catalog().apis.get(self.name)


class PortJob:
    def __init__(self, code: str, options: Options) -> None:
        self.options, self.to = options, options.to
        self.text, self.names = Text(code), Names(ast.parse(code))
        self.rewrite = Rewrite(self.text, self.names)
        self.flow = Flow(self.names)
        self.references: dict[ast.AST, Reference] = {}
        self.verdicts: dict[ast.AST, tuple[str, Verdict]] = {}
        self.handled: set[Reference] = set()
        """The references that have gone to a dialect."""
        self.used_keys: set[ast.AST] = set()
        """The JAX keys whose number has become a seed."""
        self.followed: set[ast.AST] = set()
        """The datasets whose method calls have a verdict already."""
        self.dialect_methods: set[ast.AST] = set()
        """The attributes that are taken from a dialect's tensors."""
        self._kwargs = KwargsExpander(self.names)

    @functools.cached_property
    def attributes(self) -> dict[str, list[ast.expr]]:
        """What this module stores under each attribute's name, on any object."""
        found: dict[str, list[ast.expr]] = {}
        for node, parent in self.names.parents.items():
            match node, parent:
                case ast.Attribute(_, key, ast.Store()), ast.Assign(value=value):
                    found.setdefault(key, []).append(value)
                case ast.Attribute(_, "register_buffer"), ast.Call(
                    _, [ast.Constant(name), value, *_]
                ):
                    found.setdefault(str(name), []).append(value)
        return found

    @functools.cached_property
    def data_names(self) -> dict[ast.AST, str]:
        """The uses of a source's data API, and of unisample's, as after an earlier port."""
        references = self.references.items()
        found = {node: ref.name for node, ref in references if kind_of(ref.name) in DATA_KINDS}
        for root in self.names.reaching:
            for name in filter(None, self.names.meanings(root)):
                if name.startswith("unisample"):
                    node, rest = self.chain(root)[-1]
                    found |= {node: name + rest} if _OUR_DATA.match(name + rest) else {}
        return found

    def find_references(self, known: Callable[[str], bool]) -> None:
        """Collect dotted names, each cut to its longest known prefix, if it has one."""
        found = [ref for root in self.names.reaching for ref in self._reference(root, known)]
        found.sort(key=lambda ref: self.text.span(ref.node))
        self.references = {ref.node: ref for ref in found if not self._is_members_copy(ref)}

    def called(self, node: ast.AST | None) -> Reference | None:
        """The reference that a node calls."""
        found = self.references.get(node.func) if isinstance(node, ast.Call) else None
        return found if found is not None and not (found.ambiguity or found.is_alias) else None

    def method_on(self, node: ast.AST) -> tuple[str, ast.Call] | None:
        """The name and the call of a method that is called on a node."""
        attribute = self.names.parents[node]
        call = self.names.parents.get(attribute)
        if isinstance(attribute, ast.Attribute) and isinstance(call, ast.Call):
            return (attribute.attr, call) if call.func is attribute else None
        return None

    def is_foreign(self, name: str | None) -> bool:
        """Whether a name needs another framework than the target."""
        is_own = (name or "").partition(".")[0] in self.options.own_packages
        return not is_own and framework_of(name) not in (None, self.to)

    def is_source(self, name: str) -> bool:
        """Whether a name is one that the port may replace."""
        speeds_up = self.to == "torch" and not self.options.native
        return self.is_foreign(name) or (speeds_up and _TORCH_DATA.match(name) is not None)

    def _is_members_copy(self, ref: Reference) -> bool:
        """As after `mode = Inter.LINEAR`: such a variable goes wherever `Inter` does."""
        parts = ref.name.split(".")
        owners = (".".join(parts[:end]) for end in range(2, len(parts)))
        return ref.is_derived and any(counterpart(owner, self.to) for owner in owners)

    def is_module_alias(self, binding: Binding) -> bool:
        """As in `module = torch.utils.data`, where every use is a reference of its own."""
        attributes = (isinstance(self.names.parents[use], ast.Attribute) for use in binding.uses)
        named = binding.value in self.references
        return named and all(attributes) and self.references.keys().isdisjoint(binding.uses)

    def chain(self, root: ast.Name) -> list[tuple[ast.expr, str]]:
        """A name and each attribute taken from it, with the text that follows the name."""
        found: list[tuple[ast.expr, str]] = [(root, "")]
        while isinstance(parent := self.names.parents[found[-1][0]], ast.Attribute):
            found.append((parent, f"{found[-1][1]}.{parent.attr}"))
        return found

    def imports_of(self, node: ast.AST) -> list[Binding]:
        """The imports that a dotted name goes back to."""
        pending, seen = [node], dict[Binding, None]()
        while pending:
            node = pending.pop()
            while isinstance(node, ast.Attribute):
                node = node.value
            fresh = [binding for binding in self.names.bindings_of(node) if binding not in seen]
            seen |= dict.fromkeys(fresh)
            pending += [binding.value for binding in fresh if binding.value]
        return [binding for binding in seen if binding.imported]

    def arguments(self, api: Api, call: ast.expr) -> Values:
        """A call's arguments by name, as `verbatim` parts. ValueError if they do not bind."""
        expanded: Values = {}
        if isinstance(call, ast.Call):
            keywords = [one for keyword in call.keywords for one in self._kwargs.expand(keyword)]
            expanded = {str(k.arg): k.value for k in keywords if k not in call.keywords}
            call = ast.Call(call.func, call.args, keywords)
        given = api.bind(call)
        for spelling in api.tables[0].spellings(api.column).values():
            name = spelling.name
            if spelling.default is None and name in given and is_none(given[name]):
                raise ValueError(f"{name} is None")
        written = {name: verbatim(value) for name, value in given.items() if not is_none(value)}
        return written | expanded

    def dtype_name(self, part: ast.expr | None) -> str | None:
        """NumPy's name for an element type that is one of a framework's by name."""
        node = origin(part)
        return dtype_name(self.references[node].name) if node in self.references else None

    def dtype(self, part: ast.expr | None, column: Column) -> ast.expr | None:
        """A dtype as `column` spells it, if the code names it; otherwise `part` unchanged."""
        name = self.dtype_name(part)
        return part if name is None else dtype_in(name, column)

    def replace(self, ref: Reference, old: ast.AST, new: ast.expr | str) -> None:
        self.rewrite.replace(old, parse(new) if isinstance(new, str) else new, ref.sources)

    def decide(self, node: ast.AST, name: str, verdict: Verdict) -> None:
        self.verdicts[node] = name, verdict

    def _reference(self, root: ast.Name, known: Callable[[str], bool]) -> Iterator[Reference]:
        meanings, sources = self.names.meanings(root), None
        if not self.names.reaching[root]:
            for star in self.names.stars:
                name = (star.imported or "").removesuffix("*") + root.id
                if self.is_source(name) and known(canonical(name)):
                    meanings, sources = {name}, [star]
        candidates = []
        for name in sorted(filter(None, meanings)):
            chain = self.chain(root)
            if self.is_source(name + chain[-1][1]):
                paths = [canonical(name + rest) for _, rest in chain]
                ends = [end for end, path in enumerate(paths) if known(path)]
                candidates.append((bool(ends), ends[-1] if ends else len(paths) - 1, paths))
        if candidates:
            _, end, paths = max(candidates)
            node = chain[end][0]
            call = self.names.parents[node]
            bindings = self.names.reaching[root]
            is_derived = bool(bindings) and not any(binding.imported for binding in bindings)
            is_alias = is_derived and not end
            yield Reference(
                node,
                paths[end],
                root,
                sources or self.imports_of(root),
                call if isinstance(call, ast.Call) and call.func is node else None,
                is_alias,
                self._ambiguity(node, root, set() if is_alias else meanings),
                is_derived,
            )

    def _ambiguity(self, node: ast.expr, root: ast.Name, meanings: set[str | None]) -> str:
        if not isinstance(getattr(node, "ctx", None), ast.Load):
            return "The framework's own name is assigned to or deleted."
        if len({name and canonical(name) for name in meanings}) > 1:
            return f"{root.id} may stand for more than one thing here."
        # Before Python 3.12, the parser misplaces code inside an f-string of several lines.
        if root.id.isascii() and self.text[self.text.span(root)] != root.id:
            return "It lies in a string of several lines."
        return ""
