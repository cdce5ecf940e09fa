"""The imports that a port adds, moves to a dialect, and leaves unused."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator

from unisample.port.catalog import FAMILIES, canonical
from unisample.port.names import Binding, Names, block_of
from unisample.port.text import Edit, Text, lost_comments

# The modules that new code refers to, by a name of their own. Any other goes by its package.
_ALIASES = {
    "mindspore.common.initializer": "ms_init",
    "mindspore.dataset.dataloader": "ms_loading",
    "unisample.init": "us_init",
    "unisample.adapters.jax": "us_jax",
    "unisample.adapters.mindspore": "us_mindspore",
    **{
        f"unisample.dialects.{shape}{backend}": alias
        for shape, alias in (("torch", "torch_data"), ("mindspore", "ms_data"))
        for backend in (".on_torch", ".on_mindspore", ".on_jax", "")
    },
}
_PORTED = ("torch.utils.data", "torch.nn.init", "mindspore.dataset", "mindspore.common.initializer")


class Imports:
    def __init__(self, text: Text, names: Names) -> None:
        self._text, self._names = text, names
        self._added: dict[ast.stmt, dict[str, None]] = defaultdict(dict)
        self._local: dict[str, str] = {}
        self._taken: dict[str, set[str | None]] = defaultdict(set)
        for name, bindings in names.reaching.items():
            self._taken[name.id] |= set() if bindings else {None}  # perhaps from a star import
        for binding in names.bindings:
            self._taken[binding.name].add(binding.imported)
        self.moved: dict[Binding, str] = {}
        """Imported names that now come from another module."""
        self._reused: set[Binding] = set()
        self.unused: list[Binding] = []
        self.removed: set[ast.stmt] = set()

    def spell(self, full: str, sources: list[Binding]) -> str:
        """How to write a full name, imported beside the imports that the old code came from."""
        module = next((m for m in _ALIASES if full.startswith(f"{m}.")), full.partition(".")[0])
        anchors = [self._names.statement(binding.node) for binding in sources]
        sure = [statement for statement in anchors if self._is_top(statement)]
        if module not in self._local:
            local = _ALIASES.get(module, module)
            while self._taken[local] - {module}:
                local += "_"
            self._local[module] = local
        for binding in self._names.bindings:
            if binding.imported == module and self._taken[binding.name] == {module}:
                statement = self._names.statement(binding.node)
                if self._is_top(statement) and statement.lineno <= self._start_of_code():
                    self._reused.add(binding)
                    return binding.name + full.removeprefix(module)
        local = self._local[module]
        package, _, last = module.rpartition(".")
        line = f"from {package} import {last}" if package else f"import {module}"
        for anchor in sure[:1] or anchors:
            self._added[anchor][line if local == last else f"{line} as {local}"] = None
        return local + full.removeprefix(module)

    def edits(self, is_live: Callable[[ast.Name], bool], also_used: set[str]) -> Iterator[Edit]:
        """`also_used` has the words of code that could not be parsed."""
        self.unused = self._unused(is_live, also_used | self._exported())
        self._drop_repeats()
        changed: dict[ast.stmt, list[Binding]] = {statement: [] for statement in self._added}
        for binding in [*self.unused, *self.moved]:
            changed.setdefault(self._names.statement(binding.node), []).append(binding)
        parts = {statement: self._parts(statement, gone) for statement, gone in changed.items()}
        self.removed = {statement for statement, lines in parts.items() if not lines}
        for statement, lines in parts.items():
            block = block_of(statement, self._names.parents[statement])
            emptied = all(parts.get(other) == [] for other in block) and statement is block[0]
            yield self._edit(statement, lines, emptied and not self._is_top(statement))

    def _is_top(self, statement: ast.stmt) -> bool:
        return self._names.parents[statement] is self._names.tree

    def _start_of_code(self) -> int:
        """The line of the first top-level statement that may use an import."""
        for statement in self._names.tree.body:
            constant = isinstance(getattr(statement, "value", None), ast.Constant)
            if not (constant or isinstance(statement, ast.Import | ast.ImportFrom)):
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
            if binding.imported and binding.imported.partition(".")[0] in FAMILIES:
                if not live(binding) and (binding.uses or self._is_ported_module(binding)):
                    unused.append(binding)
            elif isinstance(owner, ast.Assign) and len(owner.targets) == 1 and binding.uses:
                is_alias = None not in self._names.meanings(owner.value)
                in_class = isinstance(self._names.parents[owner], ast.ClassDef)
                roots = [node for node in ast.walk(owner.value) if isinstance(node, ast.Name)]
                if is_alias and not in_class and not live(binding) and all(map(is_live, roots)):
                    unused.append(binding)
                    gone.update(roots)
        for binding in self._names.bindings:
            if binding not in unused and self._only_loads_ported(binding, live(binding)):
                unused.append(binding)
        return unused

    def _is_ported_module(self, binding: Binding) -> bool:
        return canonical(binding.imported or "") in _PORTED or self._loads_ported(binding)

    def _loads_ported(self, binding: Binding) -> bool:
        alias = binding.node
        plain = isinstance(alias, ast.alias) and not alias.asname
        return plain and canonical(alias.name) in _PORTED  # type: ignore[attr-defined]

    def _only_loads_ported(self, binding: Binding, uses: list[ast.Name]) -> bool:
        """Whether this is `import torch.utils.data` beside `import torch`, and no longer needed."""
        if not self._loads_ported(binding) or binding in self._reused:
            return False
        package = binding.node.name.split(".")[1]  # type: ignore[attr-defined]
        return bool(uses) and all(
            getattr(self._names.parents[use], "attr", package) != package
            and any(getattr(b.node, "name", "") == use.id for b in self._names.reaching[use])
            for use in uses
        )

    def _drop_repeats(self) -> None:
        seen: set[str] = set()
        for statement in sorted(self._added, key=lambda statement: statement.lineno):
            self._added[statement] = dict.fromkeys(sorted(self._added[statement].keys() - seen))
            seen |= self._added[statement].keys() if self._is_top(statement) else set()

    def _parts(self, statement: ast.stmt, gone: list[Binding]) -> list[str]:
        """The statements that take this one's place."""
        parts = list(self._added.get(statement, ()))
        code = self._text[self._text.span(statement)]
        if not gone:
            return [*parts, code]
        if isinstance(statement, ast.Import | ast.ImportFrom):
            fate = {binding.node: self.moved.get(binding, "") for binding in gone}
            homes = [fate.get(alias) for alias in statement.names]
            for home in sorted(set(homes) - {""}, key=lambda home: home or "~"):
                from unisample.port.layout import import_of  # libcst is slow to import

                places = [place for place, other in enumerate(homes) if other == home]
                rewritten = import_of(code, places, home, self._text.newline)
                parts.append(rewritten)
        return parts

    def _edit(self, statement: ast.stmt, parts: list[str], needs_body: bool) -> Edit:
        text = self._text
        start, stop = text.span(statement)
        indent, line_end = text.before(start), text.line_span(stop - 1)[1]
        rest = text[stop, line_end]
        if indent.strip():  # it shares its line
            return Edit(start, stop, "; ".join(parts) or "pass")
        if not parts and (needs_body or rest.lstrip().startswith(";")):
            parts = ["pass"]
        parts = [*lost_comments(text[start, stop], "\n".join(parts)), *parts]
        if parts or rest.strip():
            stop += 0 if parts else len(rest) - len(rest.lstrip())
            return Edit(start, stop, (text.newline + indent).join(parts))
        return Edit(start - len(indent), line_end, "")
