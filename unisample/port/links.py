"""Which of the files in one run import which."""

import ast
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from unisample.port.names import Binding, Names


def import_path(names: Names, binding: Binding) -> str:
    """The dotted name that an import binds. A relative one keeps its leading dots."""
    statement = names.parents[binding.node]
    if binding.imported is not None or not isinstance(statement, ast.ImportFrom):
        return binding.imported or ""
    parts = filter(None, [statement.module, getattr(binding.node, "name", "")])
    return "." * statement.level + ".".join(parts)


def star_paths(names: Names, name: str) -> list[str]:
    """Where a name that nothing binds may come from."""
    return [import_path(names, star).removesuffix("*") + name for star in names.stars]


def forwarded_by(names: Names) -> list[tuple[str, str]]:
    """Each name that a module imports, or `*`, with its `import_path`."""
    bindings = (one for one in (*names.bindings, *names.stars) if isinstance(one.node, ast.alias))
    return [(binding.name, import_path(names, binding)) for binding in bindings]


class Import(NamedTuple):
    line: int
    path: str
    """As `import_path` gives it, but `import a.b` is `a.b`."""


def imports_of(names: Names) -> list[Import]:
    found = []
    for binding in (*names.bindings, *names.stars):
        if isinstance(alias := binding.node, ast.alias):
            statement = names.statement(alias)
            plain = isinstance(statement, ast.Import)
            path = alias.name if plain else import_path(names, binding)
            found.append(Import(statement.lineno, path))
    return found


class Target(NamedTuple):
    loaded: list[Path]
    """The packages that are imported on the way, and last the module."""
    name: str
    """The rest of the dotted name, which is looked up in that module."""


class Links:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._modules: dict[Path, Path] = {}
        """Each module's file, by its absolute path without a suffix."""
        self._folders: set[Path] = set()
        self._absolute = {path: path.resolve() for path in paths}
        for path, whole in self._absolute.items():
            self._folders.update(whole.parents)
            if whole.suffix == ".py":
                is_package = whole.stem == "__init__"
                self._modules[whole.parent if is_package else whole.with_suffix("")] = path
        self._find_in = functools.cache(self._find)

    @functools.cached_property
    def packages(self) -> frozenset[str]:
        """The names of the top-level packages."""
        found = {module for module, path in self._modules.items() if path.stem == "__init__"}
        return frozenset(module.name for module in found if module.parent not in found)

    def target(self, importer: Path, dotted: str) -> Target | None:
        """Where a dotted name leads, if to a file of this run.

        Python looks in the folder of the script that was started. That is not known here, so the
        importer's folder and those above it are tried, nearest first, and packages last.
        """
        return self._find_in(self._absolute[importer].parent, dotted)

    def _find(self, folder: Path, dotted: str) -> Target | None:
        parts = dotted.lstrip(".").split(".")
        starts = [folder, *folder.parents]
        if level := len(dotted) - len(dotted.lstrip(".")):
            starts = starts[level - 1 : level]
        for place in sorted(starts, key=self._modules.__contains__):
            loaded = [self._modules[place]] if level and place in self._modules else []
            depth = 0
            for number, part in enumerate(parts, 1):
                if (place := place / part) in self._modules:
                    loaded, depth = [*loaded, self._modules[place]], number
                if place not in self._folders:
                    break
            if loaded:
                return Target(loaded, ".".join(parts[depth:]))
        return None
