"""Reading `**options` in a call, where the module writes that dict out."""

import ast

from unisample.port.names import Binding, Names
from unisample.port.rewrite import verbatim


class KwargsExpander:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._keys: dict[Binding, list[str] | None] = {}

    def expand(self, keyword: ast.keyword) -> list[ast.keyword]:
        """`**options` as `a=options["a"]`, for a dict that is written out and never changed."""
        bindings = self._names.bindings_of(keyword.value)
        if keyword.arg or len(bindings) != 1:
            return [keyword]
        if bindings[0] not in self._keys:
            self._keys[bindings[0]] = self._fixed_keys(bindings[0])
        if (keys := self._keys[bindings[0]]) is None:
            return [keyword]
        mapping = verbatim(keyword.value)
        return [ast.keyword(key, ast.Subscript(mapping, ast.Constant(key))) for key in keys]

    def _fixed_keys(self, binding: Binding) -> list[str] | None:
        keys: list[object]
        match binding.value:
            case ast.Dict() as literal:
                keys = [getattr(key, "value", None) for key in literal.keys]
            case ast.Call(ast.Name("dict"), []) as literal:
                keys = [keyword.arg for keyword in literal.keywords]
            case _:
                return None
        parents = self._names.parents
        names = [key for key in keys if isinstance(key, str)]
        only_unpacked = all(getattr(parents[use], "arg", "") is None for use in binding.uses)
        alone = len(self._names.assigned[literal]) == 1
        return names if names == keys and only_unpacked and alone else None
