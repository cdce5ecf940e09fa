"""Finding a module's data code: its datasets, samplers and transforms, and all that feeds them."""

import ast
import re
from collections.abc import Iterable, Iterator

from unisample.port.counterparts import counterpart
from unisample.port.home_made import Loader, home_made_loaders, pulls_from_iterator
from unisample.port.job import PortJob, Reference
from unisample.port.kinds import kind_of
from unisample.port.links import import_path, star_paths
from unisample.port.models import find_models, is_layer
from unisample.port.names import FUNCTIONS, Binding, defaults_of
from unisample.port.scripts import is_plain_script, script_code
from unisample.port.takers import Taker, arguments_for, class_decorated_by, supplies_of, taker_of
from unisample.port.variables import assigned_to, changes_of, first_attribute

_STEPS = ("map", "batch", "filter", "flat_map", "apply", "padded_batch", "bucket_batch_by_length")
_STEP_KEYWORDS = {"operations", "input_columns", "per_batch_map"}
_PIPELINES = re.compile(r"mindspore\.dataset|unisample\.dialects\.mindspore")


class DataCode:
    """A backward slice from every use of a data API. It ends at models."""

    def __init__(self, job: PortJob, exported: Iterable[str], takers: Iterable[Taker]) -> None:
        """
        Args:
            exported: The top-level names that other modules' data code uses. `*` is any class.
            takers: Those of other modules, named as this one imports them.
        """
        self._job, self._names = job, job.names
        self.nodes: set[ast.AST] = set()
        self._definitions: set[ast.AST] = set()
        """The classes and functions that are data code as a whole."""
        self.imported: set[str] = set()
        """What it uses of other modules, as `import_path` spells it."""
        self.takers: set[Taker] = set()
        self.supplies = list(supplies_of(job))
        self._followed: set[tuple[Binding, str]] = set()
        self._pending: list[ast.AST] = []
        self._models = find_models(job)
        loaders = [one for one in home_made_loaders(job) if one[0] not in self._models]
        roots = list(self._roots({definition for definition, _ in loaders}))
        self._pending += [root for root in roots if not self._is_image_function(root)]
        self._pending += self._supplied(takers)
        for name in exported:
            first, dot, rest = name.partition(".")
            if first in ("*", "__dict__"):
                self._follow_any_class()
            else:
                self._follow_all(self._names.top_level(first), first, dot + rest)
        self._spread()
        self._add_unoffered(roots)
        self.delivering = self._add_loaders(loaders)
        """The functions whose batches go to the loop with no loader between."""
        self.relaying = self._relaying(loaders)
        """The code of those that may get another loader's batches."""
        self.feeding = set(self.nodes)
        """`nodes`, without the rest of a script that has no model."""
        self._data_definitions = set(self._definitions)
        if is_plain_script(job):
            self._pending += script_code(job)
            self._spread()

    def __contains__(self, node: ast.AST) -> bool:
        return node in self.nodes

    def in_definition(self, node: ast.AST) -> bool:
        """Whether a node lies in a dataset, sampler, transform or collate function."""
        return self._in_any(node, self._data_definitions)

    def in_model_class(self, node: ast.AST) -> bool:
        around = self._names.ancestors(node)
        return any(isinstance(one, ast.ClassDef) and one in self._models for one in around)

    def is_beside_loading(self, node: ast.AST) -> bool:
        """Whether a node lies in a function that has data code and no model."""
        function = next((n for n in self._names.ancestors(node) if isinstance(n, FUNCTIONS)), None)
        if function is None or function in self._models:
            return False
        return not self.feeding.isdisjoint(ast.walk(function))

    def needs(self, ref: Reference) -> bool:
        """Whether data code cannot run without this.

        A variable that feeds it may be made together with a model, or depend on the device.
        """
        if kind_of(ref.name) in ("device", "model"):
            return self.in_definition(ref.node)
        return ref.node in self.feeding

    def _is_image_function(self, node: ast.AST) -> bool:
        """Whether it calls a transform's function, which a model may use on its tensors too."""
        return ".functional." in self._job.data_names.get(getattr(node, "func", node), "")

    def _add_unoffered(self, roots: list[ast.AST]) -> None:
        """What feeds these is followed in this module alone."""
        takers = set(self.takers)
        self._pending += roots
        self._spread()
        self.takers = takers

    def _add_loaders(self, loaders: list[Loader]) -> list[ast.FunctionDef]:
        """One that other data code names does not face the loop, and so is not returned."""
        fresh = [pair for pair in loaders if pair[0] not in self._definitions]
        for definition, _ in fresh:
            self._definitions.add(definition)
            self._pending.append(definition)
            self._offer(definition, Taker(self._names.made_by[definition].name, "function"))
            for call in self._calls_of(definition):
                self._pending += [*call.args, *call.keywords]
        self._spread()
        return [
            function
            for definition, function in fresh
            if self.nodes.isdisjoint(self._names.made_by[definition].uses)
        ]

    def _relaying(self, loaders: list[Loader]) -> set[ast.AST]:
        facing = {definition for definition, function in loaders if function in self.delivering}
        return {n for one in facing if pulls_from_iterator(self._job, one) for n in ast.walk(one)}

    def _supplied(self, takers: Iterable[Taker]) -> Iterator[ast.AST]:
        for taker in takers:
            for supply in (one for one in self.supplies if one.path == taker.name):
                for node in supply.given_to(taker):
                    if not isinstance(node, ast.ClassDef):
                        yield node
                    elif node not in self._models:
                        yield from self._data_class(node)

    def _roots(self, loaders: set[ast.stmt]) -> Iterator[ast.AST]:
        names = {
            use: name for use, name in self._job.data_names.items() if not self._is_a_layers(use)
        }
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

    def _is_a_layers(self, use: ast.AST) -> bool:
        """Whether this is a transform that a model applies to its own tensors."""
        ref = self._job.references.get(use)
        for node in self._names.ancestors(use):
            if isinstance(node, ast.ClassDef) and ref and kind_of(ref.name) == "transform":
                return is_layer(self._job, node) and node in self._models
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
            self._offer(definition, Taker(definition.name, "class"))
            yield definition
            yield from self._calls_of(definition)
            subclasses = map(self._class_with_base, self._names.made_by[definition].uses)
            pending += filter(None, subclasses)

    def _offer(self, definition: ast.AST, taker: Taker) -> None:
        if self._is_top(self._names.statement(definition)):
            self.takers.add(taker)

    def _calls_of(self, definition: ast.AST) -> Iterator[ast.Call]:
        for use in self._names.made_by[definition].uses:
            if isinstance(call := self._names.parents[use], ast.Call) and call.func is use:
                yield call

    def _spread(self) -> None:
        while self._pending:
            node = self._pending.pop()
            if node in self.nodes or self._is_beside_data(node):
                continue
            is_definition = isinstance(node, (*FUNCTIONS, ast.ClassDef))
            if is_definition and node not in self._definitions and self._is_top(node):
                continue  # it runs only if something names it
            self.nodes.add(node)
            self._pending += self._names.children[node]
            if isinstance(node, ast.Lambda):
                self._definitions.add(node)
            elif isinstance(node, ast.Name) and node in self._names.reaching:
                rest = self._job.chain(node)[-1][1]
                self._follow_all(self._names.reaching[node], node.id, rest)
            elif isinstance(node, ast.Call | ast.Subscript):
                self._follow_lookup(node)

    def _follow_lookup(self, node: ast.AST) -> None:
        """For the ways to choose a class by a string, but `getattr(module, name)`."""
        match node:
            case ast.Call(ast.Name("globals" | "eval")) | ast.Subscript(_, ast.Name("__name__")):
                self._follow_any_class()
            case ast.Call(function, [ast.Constant(str(module)), *_]):
                if self._names.meanings(function) == {"importlib.import_module"}:
                    self.imported.add(module)

    def _follow_any_class(self) -> None:
        for binding in (*self._names.bindings, *self._names.stars):
            if isinstance(binding.node, ast.ClassDef) and self._is_top(binding.node):
                self._follow_all([binding], binding.name, "")
            elif binding.name == "*":
                self.imported.add(import_path(self._names, binding))

    def _is_beside_data(self, node: ast.AST) -> bool:
        """Whether this is a layer's or an optimizer's argument, or a choice of memory."""
        parent = self._names.parents[node]
        called = self._job.called(parent)
        if called and node is not called.node and kind_of(called.name) == "model":
            return not (
                self._in_any(node, self._definitions) or counterpart(called.name, self._job.to)
            )
        return isinstance(node, ast.keyword) and node.arg == "pin_memory"

    def _in_any(self, node: ast.AST, definitions: set[ast.AST]) -> bool:
        return not definitions.isdisjoint(self._names.ancestors(node))

    def _is_top(self, node: ast.AST) -> bool:
        return self._names.parents[node] is self._names.tree

    def _follow_all(self, bindings: list[Binding], name: str, rest: str) -> None:
        """`rest` has the attributes that are taken from the name, as in `.a.b`."""
        if not bindings:
            self.imported.update(star_paths(self._names, name + rest))
        for binding in bindings:
            if (binding, rest) not in self._followed:
                self._followed.add((binding, rest))
                self._pending += self._sources(binding, rest)

    def _sources(self, binding: Binding, rest: str) -> Iterator[ast.AST]:
        """The code that gives a name its value, or changes that value."""
        node = binding.node
        if isinstance(node, ast.alias):
            self.imported.add(import_path(self._names, binding) + rest)
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            yield from self._definition(node)
        elif isinstance(node, ast.arg):
            yield from self._parameter(node, rest)
        elif not self._job.is_module_alias(binding):
            self._offer(node, Taker(binding.name, "variable"))
            yield from assigned_to(self._job, node)
            yield from changes_of(self._job, binding, rest)
            for registered in filter(
                None, (class_decorated_by(self._job, u) for u in binding.uses)
            ):
                yield from self._definition(registered)

    def _definition(self, node: ast.stmt) -> Iterator[ast.AST]:
        if node not in self._models:
            self._definitions.add(node)
            yield node
        elif isinstance(node, FUNCTIONS):
            yield from (n for n in ast.walk(node) if isinstance(n, ast.Return | ast.Yield))

    def _parameter(self, node: ast.arg, rest: str) -> Iterator[ast.AST]:
        signature = self._names.parents[node]
        function = self._names.parents[signature]
        owner = self._names.parents[function]
        assert isinstance(signature, ast.arguments)
        if function in self.nodes or not isinstance(function, FUNCTIONS):
            return
        is_method = isinstance(owner, ast.ClassDef)
        if isinstance(owner, ast.ClassDef) and signature.args[:1] == [node]:
            yield from self._member(owner, first_attribute(rest))
            return
        called = owner if is_method and function.name == "__init__" else function
        self._offer(
            called, taker := taker_of(self._names.made_by[called].name, signature, node, is_method)
        )
        yield from (one for call in self._calls_of(called) for one in arguments_for(taker, call))
        yield from filter(None, [defaults_of(signature).get(node)])
        yield from changes_of(self._job, self._names.made_by[node], rest)

    def _member(self, owner: ast.ClassDef, name: str) -> Iterator[ast.AST]:
        """What `self.name` may be."""
        for node in ast.walk(owner):
            if isinstance(node, FUNCTIONS) and node.name == name and node in owner.body:
                yield from self._definition(node)
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                yield from assigned_to(self._job, node) if node.attr == name else ()


def _has_rows(definition: ast.ClassDef) -> bool:
    """Whether a class is a dataset or a sampler by its methods, as MindSpore's users write them."""
    methods = {node.name for node in definition.body if isinstance(node, FUNCTIONS)}
    return "__len__" in methods and not methods.isdisjoint(("__getitem__", "__iter__"))
