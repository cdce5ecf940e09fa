"""The imports that a port adds, moves to a dialect, and leaves unused."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import takewhile

from unisample.port.catalog import canonical, framework_of
from unisample.port.formatting import import_with
from unisample.port.names import FUNCTIONS, Binding, Names
from unisample.port.text import Edit, Text, lost_comments

_DIALECT_ALIASES = {"torch": "torch_data", "torchvision": "tv", "mindspore": "ms_data"}
# The modules that new code refers to, by a name of their own. Any other goes by its package.
_ALIASES = {
    "mindspore.common.initializer": "ms_init",
    "mindspore.dataset.dataloader": "ms_loading",
    "unisample.init": "us_init",
    "unisample.dialects.late_init": "late_init",
    "unisample.dialects.torch.tensors": "tensors",
    "unisample.dialects.mindspore.tensors": "ms_tensors",
    "unisample.dialects.mindspore.dtype": "ms_dtype",
    "unisample.dialects.mindspore.vision": "ms_vision",
    "unisample.dialects.mindspore.transforms": "ms_transforms",
    "unisample.dialects.mindspore.text": "ms_text",
    **{
        f"unisample.dialects.{shape}{backend}": alias
        for shape, alias in _DIALECT_ALIASES.items()
        for backend in (".on_torch", ".on_mindspore", ".on_jax", "")
    },
}
_PORTED = ("torch.utils.data", "torch.nn.init", "mindspore.dataset", "mindspore.common.initializer")


class Imports:
    def __init__(self, text: Text, names: Names) -> None:
        self._text, self._names = text, names
        self._added: dict[ast.stmt, dict[str, None]] = defaultdict(dict)
        self._taken: dict[str, set[str | None]] = defaultdict(set)
        for name, bindings in names.reaching.items():
            self._taken[name.id] |= set() if bindings else {None}  # perhaps from a star import
        self._top_imports: dict[str | None, dict[str, Binding]] = defaultdict(dict)
        """By module and name, the imports that precede all other code."""
        start = self._start_of_code()
        for binding in names.bindings:
            self._taken[binding.name].add(binding.imported)
            statement = names.statement(binding.node)
            if binding.imported and self._is_top(statement) and statement.lineno <= start:
                self._top_imports[binding.imported].setdefault(binding.name, binding)
        self.moved: dict[Binding, str] = {}
        """Imported names that now come from another module. It is empty after `repoint`."""
        self.new: set[tuple[str, int]] = set()
        """The modules that new code imports, each with the line that the import follows."""
        self._reused: set[Binding] = set()
        self.unused: list[Binding] = []
        self.removed: set[ast.stmt] = set()

    def spell(self, full: str, sources: list[Binding]) -> str:
        """How to write a full name, imported beside the imports that the old code came from."""
        module = next((m for m in _ALIASES if full.startswith(f"{m}.")), full.partition(".")[0])
        for name, binding in self._top_imports[module].items():
            if self._taken[name] == {module}:
                self._reused.add(binding)
                return name + full.removeprefix(module)
        anchors = self._anchors(sources)
        # In a function, an import would hide the module's own name from the lines above it.
        hides = any(isinstance(n, FUNCTIONS) for a in anchors for n in self._names.ancestors(a))
        local = _ALIASES.get(module, module)
        while self._taken[local] - (set() if hides else {module}):
            local += "_"
        for anchor in anchors:
            self._added[anchor][_import_line(module, local)] = None
            self.new.add((module, anchor.lineno))
        return local + full.removeprefix(module)

    def add_statement(self, code: str, sources: list[Binding]) -> None:
        """Put a statement after the run of imports in which `spell` puts its own."""
        for anchor in self._anchors(sources):
            block = self._names.blocks[anchor]
            *_, last = takewhile(_is_import, block[block.index(anchor) :])
            self._added[last][code] = None

    def _anchors(self, sources: list[Binding]) -> list[ast.stmt]:
        statements = [self._names.statement(binding.node) for binding in sources]
        return [*filter(self._is_top, statements)][:1] or statements

    def repoint(self, binding: Binding, full: str) -> None:
        """Import something else under a binding's name. To be called before `spell`."""
        self.moved[binding] = ""
        self._added[self._names.statement(binding.node)][_import_line(full, binding.name)] = None
        self._taken[binding.name] = self._taken[binding.name] - {binding.imported} | {full}
        if self._top_imports[binding.imported].pop(binding.name, None):
            self._top_imports[full][binding.name] = binding

    def edits(
        self, is_live: Callable[[ast.Name], bool], also_used: set[str], needless: list[Binding]
    ) -> Iterator[Edit]:
        """`also_used` has the names that must stay imported."""
        needed = also_used | self._exported()
        self.unused = self._unused(is_live, needed)
        rest = [one for one in needless if one not in self.unused and one not in self.moved]
        if all(self._is_idle(binding, needed) for binding in rest):
            self.unused += rest
        self._drop_duplicates()
        changed: dict[ast.stmt, list[Binding]] = {statement: [] for statement in self._added}
        for binding in [*self.unused, *self.moved]:
            changed.setdefault(self._names.statement(binding.node), []).append(binding)
        parts = {s: self._remainder(s, gone) for s, gone in changed.items()}
        self.removed = {s for s, lines in parts.items() if not lines and not self._added.get(s)}
        for statement, lines in parts.items():
            block = self._names.blocks[statement]
            emptied = statement is block[0] and self.removed.issuperset(block)
            yield self._edit(statement, lines, emptied and not self._is_top(statement))

    def _is_idle(self, binding: Binding, needed: set[str]) -> bool:
        """Whether an import was never used. One inside a block may be a test for the package."""
        is_top = self._is_top(self._names.statement(binding.node))
        return is_top and not binding.uses and binding.name not in {*needed, "*"}

    def _is_top(self, statement: ast.stmt) -> bool:
        return self._names.parents[statement] is self._names.tree

    def _start_of_code(self) -> int:
        """The line of the first top-level statement that may use an import."""
        for statement in self._names.tree.body:
            constant = isinstance(getattr(statement, "value", None), ast.Constant)
            if not (constant or _is_import(statement)):
                return statement.lineno
        return 0

    def _exported(self) -> set[str]:
        lists = [self._names.statement(b.node) for b in self._names.bindings if b.name == "__all__"]
        nodes = (node for statement in lists for node in ast.walk(statement))
        return {str(node.value) for node in nodes if isinstance(node, ast.Constant)}

    def _unused(self, is_live: Callable[[ast.Name], bool], needed: set[str]) -> list[Binding]:
        """The imports, and the aliases of modules, that had a use and have none now."""
        unused: list[Binding] = []
        gone: set[ast.AST] = set()

        def live(binding: Binding) -> list[ast.Name]:
            return [use for use in binding.uses if is_live(use) and use not in gone]

        for binding in reversed(self._names.bindings):  # an alias goes before what it names
            if binding.name in needed or binding in self._reused or binding in self.moved:
                continue
            owner = self._names.parents[binding.node]
            if framework_of(binding.imported):
                if not live(binding) and (binding.uses or self._is_ported_module(binding)):
                    unused.append(binding)
            elif isinstance(owner, ast.Assign) and len(owner.targets) == 1 and binding.uses:
                is_alias = None not in self._names.meanings(owner.value)
                in_class = isinstance(self._names.parents[owner], ast.ClassDef)
                roots = [node for node in ast.walk(owner.value) if isinstance(node, ast.Name)]
                if is_alias and not in_class and not live(binding) and all(map(is_live, roots)):
                    unused.append(binding)
                    gone.update(roots)
        loaders = filter(_ported_submodule, self._names.bindings)
        unused += [b for b in loaders if self._is_needless_submodule_import(b, live(b))]
        return list(dict.fromkeys(unused))

    def _is_ported_module(self, binding: Binding) -> bool:
        return canonical(binding.imported or "") in _PORTED or bool(_ported_submodule(binding))

    def _is_needless_submodule_import(self, binding: Binding, uses: list[ast.Name]) -> bool:
        """Whether this is `import torch.utils.data` beside `import torch`, and no longer needed."""
        if binding in self._reused:
            return False
        package = _ported_submodule(binding).split(".")[1]
        return bool(uses) and all(
            getattr(self._names.parents[use], "attr", package) != package
            and any(getattr(b.node, "name", "") == use.id for b in self._names.reaching[use])
            for use in uses
        )

    def _drop_duplicates(self) -> None:
        seen: set[str] = set()
        for statement in sorted(self._added, key=lambda statement: statement.lineno):
            self._added[statement] = dict.fromkeys(sorted(self._added[statement].keys() - seen))
            seen |= self._added[statement].keys() if self._is_top(statement) else set()

    def _remainder(self, statement: ast.stmt, gone: list[Binding]) -> list[str]:
        """The statements left once these names are dropped or moved: one for each module."""
        code = self._text[self._text.span(statement)]
        if not gone:
            return [code]
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            return []
        new_modules = {binding.node: self.moved.get(binding, "") for binding in gone}
        positions: dict[str | None, list[int]] = defaultdict(list)  # None: the name stays
        for position, alias in enumerate(statement.names):
            positions[new_modules.get(alias)].append(position)
        modules = sorted(positions.keys() - {""}, key=lambda module: (module is None, module))
        return [import_with(code, positions[module], module) for module in modules]

    def _edit(self, statement: ast.stmt, parts: list[str], needs_body: bool) -> Edit:
        text = self._text
        start, stop = text.span(statement)
        indent, line_end = text.before(start), text.line_span(stop - 1)[1]
        rest = text[stop, line_end]
        added = list(self._added.get(statement, ()))
        if indent.strip() or rest.lstrip().startswith(";"):  # it shares its line
            return Edit(start, stop, "; ".join([*parts, *added]) or "pass")
        if not parts:
            parts, added = added or ["pass"] * needs_body, []
        parts = [*lost_comments(text[start, stop], "\n".join(parts)), *parts]
        comment = rest.rstrip("\r\n")
        if not parts and not comment.strip():
            return Edit(start - len(indent), line_end, "")
        gap = text.newline + indent
        kept = gap.join(parts) + (comment if parts else comment.lstrip())
        return Edit(start, stop + len(comment.encode()), gap.join([kept, *added]))


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _import_line(full: str, local: str) -> str:
    package, _, last = full.rpartition(".")
    line = f"from {package} import {last}" if package else f"import {full}"
    return line if local == last else f"{line} as {local}"


def _ported_submodule(binding: Binding) -> str:
    """The module in a plain `import torch.utils.data`."""
    alias = binding.node
    if isinstance(alias, ast.alias) and not alias.asname and canonical(alias.name) in _PORTED:
        return alias.name
    return ""
