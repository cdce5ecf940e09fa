"""The lists, tuples and dicts in which trainers hold tensors and loaders."""

from collections.abc import Iterator, Mapping
from typing import Any

from unisample.trees import children


def leaves(nest: Any) -> Iterator[Any]:
    if isinstance(nest, list | tuple | Mapping):
        for child in children(nest):
            yield from leaves(child)
    else:
        yield nest
