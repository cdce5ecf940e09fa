"""Finding a module's data code: its datasets, samplers and transforms, and all that feeds them."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator

from unisample.port.counterparts import counterpart
from unisample.port.home_made import Loader, home_made_loaders
from unisample.port.job import PortJob, Reference
from unisample.port.kinds import DATA_KINDS, kind_of
from unisample.port.links import import_path
from unisample.port.names import Binding, arguments_of, defaults_of

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_STEPS = ("map", "batch", "filter", "flat_map", "apply", "padded_batch", "bucket_batch_by_length")
_STEP_KEYWORDS = {"operations", "input_columns", "per_batch_map"}
# Packages that do nothing with a tensor that the dialect's could not bear.
_PLAIN_PACKAGES = {*sys.stdlib_module_names, "numpy", "PIL", "unisample"}
_OUR_INIT = re.compile(r"unisample\.(init|dialects\.late_init)\b")
_OUR_DATA = re.compile(
    r"unisample\.([A-Z]|vision\.|dialects\."
    r"(?!late_init|.*(tensors|dtype|seed|Generator|distributed|communication)\b))"
)
_CHANGES = re.compile(r"append|extend|insert|add|update|setdefault|\w+_(child|sampler)|\w+_")
_PIPELINES = re.compile(r"mindspore\.dataset|unisample\.dialects\.mindspore")


class DataCode:
    """A backward slice from every use of a data API. It ends at models."""

    def __init__(self, job: PortJob, exported: Iterable[str]) -> None:
        """`exported` has the top-level names that other modules' data code uses."""
        self._job, self._names = job, job.names
        self.nodes: set[ast.AST] = set()
        self._definitions: set[ast.AST] = set()
        """The classes and functions that are data code as a whole."""
        self.imported: set[str] = set()
        """What it uses of other modules, as `import_path` spells it."""
        self._followed: set[tuple[Binding, str]] = set()
        self._pending: list[ast.AST] = []
        self._models = self._find_models()
        loaders = [one for one in home_made_loaders(job) if one[0] not in self._models]
        self._pending += self._roots({definition for definition, _ in loaders})
        for name in exported:
            first, dot, rest = name.partition(".")
            self._follow_all(self._names.top_level(first), first, dot + rest)
        self._spread()
        self.delivering = self._add_loaders(loaders)
        """The functions whose batches go to the loop with no loader between."""
        self.feeding = set(self.nodes)
        """`nodes`, without the rest of a script that has no model."""
        self._data_definitions = set(self._definitions)
        if self._is_plain_script():
            self._pending += self._script()
            self._spread()

    def __contains__(self, node: ast.AST) -> bool:
        return node in self.nodes

    def in_definition(self, node: ast.AST) -> bool:
        """Whether a node lies in a dataset, sampler, transform or collate function."""
        return self._in_any(node, self._data_definitions)

    def in_model_class(self, node: ast.AST) -> bool:
        around = self._names.ancestors(node)
        return any(isinstance(one, ast.ClassDef) and one in self._models for one in around)

    def needs(self, ref: Reference) -> bool:
        """Whether data code cannot run without this.

        A variable that feeds it may be made together with a model, or depend on the device.
        """
        if kind_of(ref.name) in ("device", "model"):
            return self.in_definition(ref.node)
        return ref.node in self.feeding

    def _find_models(self) -> set[ast.AST]:
        """The classes and functions that make or hold a layer, an optimizer or the like."""
        models: set[ast.AST] = set()
        for ref in self._job.references.values():
            if kind_of(ref.name) in ("model", "init") and not counterpart(ref.name, self._job.to):
                around = self._names.ancestors(ref.node)
                models.update(n for n in around if isinstance(n, (*_FUNCTIONS, ast.ClassDef)))
        return models

    def _add_loaders(self, loaders: list[Loader]) -> list[ast.FunctionDef]:
        """One that other data code names does not face the loop, and so is not returned."""
        fresh = [pair for pair in loaders if pair[0] not in self._definitions]
        for definition, _ in fresh:
            self._definitions.add(definition)
            self._pending.append(definition)
            for call in self._calls_of(definition):
                self._pending += [*call.args, *call.keywords]
        self._spread()
        return [
            function
            for definition, function in fresh
            if self.nodes.isdisjoint(self._names.made_by[definition].uses)
        ]

    def _roots(self, loaders: set[ast.stmt]) -> Iterator[ast.AST]:
        names = dict(self._data_names())
        for use in names:
            parent = self._names.parents[use]
            yield parent if getattr(parent, "func", None) is use else use
            if base_of := self._class_with_base(use):
                yield from self._data_class(base_of)
        has_pipelines = any(_PIPELINES.match(name) for name in names.values())
        for node in self._names.parents:
            match node:
                case ast.ClassDef() if node not in self._models and _has_rows(node):
                    yield from () if node in loaders else self._data_class(node)
                case ast.Call(ast.Attribute(_, step), args, keywords) if step in _STEPS:
                    if has_pipelines or _STEP_KEYWORDS & {keyword.arg for keyword in keywords}:
                        yield from (*args, *keywords)

    def _data_names(self) -> Iterator[tuple[ast.expr, str]]:
        """The uses of a source's data API, and of unisample's, as after an earlier port."""
        for ref in self._job.references.values():
            if kind_of(ref.name) in DATA_KINDS and not self._is_a_layers(ref):
                yield ref.node, ref.name
        for root in self._names.reaching:
            for name in filter(None, self._names.meanings(root)):
                if name.startswith("unisample"):
                    node, rest = self._job.chain(root)[-1]
                    yield from [(node, name + rest)] if _OUR_DATA.match(name + rest) else ()

    def _is_a_layers(self, ref: Reference) -> bool:
        """Whether this is a transform that a model applies to its own tensors."""
        for node in self._names.ancestors(ref.node):
            if isinstance(node, ast.ClassDef) and kind_of(ref.name) == "transform":
                bases = (self._job.references.get(base) for base in node.bases)
                is_layer = any(base and base.name.endswith((".Module", ".Cell")) for base in bases)
                return is_layer and node in self._models
        return False

    def _class_with_base(self, node: ast.AST) -> ast.ClassDef | None:
        parent = self._names.parents[node]
        if isinstance(parent, ast.Subscript) and parent.value is node:
            node, parent = parent, self._names.parents[parent]
        return parent if isinstance(parent, ast.ClassDef) and node in parent.bases else None

    def _data_class(self, definition: ast.ClassDef) -> Iterator[ast.AST]:
        """The class, its subclasses, and the calls that make them."""
        pending = [definition]
        while pending:
            if (definition := pending.pop()) in self._definitions:
                continue
            self._definitions.add(definition)
            yield definition
            yield from self._calls_of(definition)
            subclasses = map(self._class_with_base, self._names.made_by[definition].uses)
            pending += filter(None, subclasses)

    def _calls_of(self, definition: ast.AST) -> Iterator[ast.Call]:
        for use in self._names.made_by[definition].uses:
            if isinstance(call := self._names.parents[use], ast.Call) and call.func is use:
                yield call

    def _is_plain_script(self) -> bool:
        """Whether nothing here could take a tensor that the dialect's cannot stand in for."""
        job = self._job
        for binding in (*self._names.bindings, *self._names.stars):
            if isinstance(binding.node, ast.alias) and not job.is_foreign(binding.imported):
                path = import_path(self._names, binding)
                is_plain = path.partition(".")[0] in (*_PLAIN_PACKAGES, job.to)
                if not is_plain or _OUR_INIT.match(path):
                    return False
        return all(
            (ref.api or counterpart(ref.name, job.to))
            and kind_of(ref.name) not in ("model", "init")
            for ref in job.references.values()
        )

    def _script(self) -> Iterator[ast.AST]:
        """What to port of such a script. Of MindSpore's tensor code, that is its random draws."""
        references = self._job.references.values()
        if any(r.name.startswith("torch.") and self._job.is_foreign(r.name) for r in references):
            yield from self._names.tree.body
        yield from (r.call for r in references if r.call and r.name.startswith("mindspore.ops."))

    def _spread(self) -> None:
        while self._pending:
            node = self._pending.pop()
            if node in self.nodes or self._is_beside_data(node):
                continue
            is_definition = isinstance(node, (*_FUNCTIONS, ast.ClassDef))
            if is_definition and node not in self._definitions and self._is_top(node):
                continue  # it runs only if something names it
            self.nodes.add(node)
            self._pending += self._names.children[node]
            if isinstance(node, ast.Lambda):
                self._definitions.add(node)
            elif isinstance(node, ast.Name) and node in self._names.reaching:
                rest = self._job.chain(node)[-1][1]
                self._follow_all(self._names.reaching[node], node.id, rest)

    def _is_beside_data(self, node: ast.AST) -> bool:
        """Whether this is a layer's or an optimizer's argument, or a choice of memory."""
        parent = self._names.parents[node]
        called = self._job.called(parent)
        if called and node is not called.node and kind_of(called.name) == "model":
            return not self._in_any(node, self._definitions)
        return isinstance(node, ast.keyword) and node.arg == "pin_memory"

    def _in_any(self, node: ast.AST, definitions: set[ast.AST]) -> bool:
        return not definitions.isdisjoint(self._names.ancestors(node))

    def _is_top(self, node: ast.AST) -> bool:
        return self._names.parents[node] is self._names.tree

    def _follow_all(self, bindings: list[Binding], name: str, rest: str) -> None:
        """`rest` has the attributes that are taken from the name, as in `.a.b`."""
        if not bindings:
            stars = (import_path(self._names, star) for star in self._names.stars)
            self.imported.update(star.removesuffix("*") + name + rest for star in stars)
        for binding in bindings:
            if (binding, rest) not in self._followed:
                self._followed.add((binding, rest))
                self._pending += self._sources(binding, rest)

    def _sources(self, binding: Binding, rest: str) -> Iterator[ast.AST]:
        """The code that gives a name its value, or changes that value."""
        node = binding.node
        if isinstance(node, ast.alias):
            self.imported.add(import_path(self._names, binding) + rest)
        elif isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            yield from self._definition(node)
        elif isinstance(node, ast.arg):
            yield from self._parameter(node, rest)
        elif not self._job.is_module_alias(binding):
            yield from self._assigned(node)
            yield from self._changes(binding, rest)

    def _definition(self, node: ast.stmt) -> Iterator[ast.AST]:
        if node not in self._models:
            self._definitions.add(node)
            yield node
        elif isinstance(node, _FUNCTIONS):
            yield from (n for n in ast.walk(node) if isinstance(n, ast.Return | ast.Yield))

    def _parameter(self, node: ast.arg, rest: str) -> Iterator[ast.AST]:
        signature = self._names.parents[node]
        function = self._names.parents[signature]
        owner = self._names.parents[function]
        assert isinstance(signature, ast.arguments)
        if function in self.nodes or not isinstance(function, _FUNCTIONS):
            return
        is_method = isinstance(owner, ast.ClassDef)
        if isinstance(owner, ast.ClassDef) and signature.args[:1] == [node]:
            yield from self._member(owner, _first(rest))
            return
        calls = self._calls_of(owner if is_method and function.name == "__init__" else function)
        yield from filter(None, (arguments_of(c, signature, is_method).get(node) for c in calls))
        yield from filter(None, [defaults_of(signature).get(node)])
        yield from self._changes(self._names.made_by[node], rest)

    def _member(self, owner: ast.ClassDef, name: str) -> Iterator[ast.AST]:
        """What `self.name` may be."""
        for node in ast.walk(owner):
            if isinstance(node, _FUNCTIONS) and node.name == name and node in owner.body:
                yield from self._definition(node)
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                yield from self._assigned(node) if node.attr == name else ()

    def _assigned(self, target: ast.AST) -> Iterator[ast.AST]:
        if isinstance(self._names.parents[target], ast.AugAssign):
            yield target
        for parent in self._names.ancestors(target):
            for key in ("value", "iter", "context_expr", "subject"):
                value = getattr(parent, key, None)
                if isinstance(value, ast.expr) and not isinstance(parent, ast.Starred):
                    yield value
                    return
            if isinstance(parent, ast.stmt):
                return

    def _changes(self, binding: Binding, rest: str) -> Iterator[ast.AST]:
        """Statements such as `x[i] = v`, `x.append(v)` and `x.a = v`."""
        made = self._job.called(binding.value)
        is_data = made is not None and kind_of(made.name) in DATA_KINDS
        for use in binding.uses:
            node: ast.AST = use
            while getattr(parent := self._names.parents[node], "value", None) is node and (
                isinstance(parent, ast.Attribute | ast.Subscript)
            ):
                node = parent
            attribute = getattr(self._names.parents[use], "attr", None)
            if isinstance(getattr(node, "ctx", None), ast.Store):
                if is_data or attribute in (None, _first(rest)):
                    yield self._names.statement(node)
            elif isinstance(node, ast.Attribute) and getattr(parent, "func", None) is node:
                yield from [parent] if _CHANGES.fullmatch(node.attr) else ()


def _first(attributes: str) -> str:
    return attributes[1:].partition(".")[0]


def _has_rows(definition: ast.ClassDef) -> bool:
    """Whether a class is a dataset or a sampler by its methods, as MindSpore's users write them."""
    methods = {node.name for node in definition.body if isinstance(node, _FUNCTIONS)}
    return "__len__" in methods and not methods.isdisjoint(("__getitem__", "__iter__"))
