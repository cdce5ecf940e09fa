"""The lists, tuples and dicts in which trainers hold tensors and loaders."""

from typing import Any

from unisample.trees import WITH_LISTS, map_tree


def leaves(nest: Any) -> list[Any]:
    found: list[Any] = []
    map_tree(WITH_LISTS, found.append, nest)
    return found
