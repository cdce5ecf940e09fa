"""The batched read of a Hugging Face `datasets.Dataset`."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from unisample.datasets.columns import read_column, table_columns
from unisample.trees import Tree


def arrow_reader(dataset: Any) -> Callable[[list[int]], Tree] | None:
    """A function from indices to columns, if this is a Hugging Face dataset."""
    kind: Any = getattr(sys.modules.get("datasets"), "Dataset", None)
    if not hasattr(kind, "with_format") or type(dataset).__getitem__ is not kind.__getitem__:
        return None
    # A format, a transform or a feature to decode, such as an image, is the library's business.
    if dataset.format["type"] is not None or not all(map(_is_plain, dataset.features.values())):
        return dataset.__getitem__  # type: ignore[no-any-return]
    shown = None if dataset.format["output_all_columns"] else dataset.format["columns"]
    return partial(_read, dataset.with_format("arrow", columns=shown))


def _read(table: Any, indices: list[int]) -> Tree:
    # Gaps among numbers stay None, for a transform to fill or for collation to refuse.
    named = table_columns(table[indices])
    return {name: c.to_pylist() if c.null_count else read_column(c) for name, c in named.items()}


def _is_plain(feature: Any) -> bool:
    """Whether Arrow holds the feature's values as they are."""
    if isinstance(feature, dict):
        return all(map(_is_plain, feature.values()))
    if hasattr(feature, "feature"):
        return _is_plain(feature.feature)
    return not hasattr(feature, "decode_example")
