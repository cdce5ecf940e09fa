"""What Hugging Face's and MindSpore's datasets need in order to be a stream's source."""

import sys
from collections.abc import Iterator
from typing import Any

# Hugging Face's state leaves out a shuffle's buffer. These steps keep no such rows.
_EXACT_STEPS = {
    "ExamplesIterable",
    "ArrowExamplesIterable",
    "RebatchedArrowExamplesIterable",
    "SelectColumnsIterable",
    "MappedExamplesIterable",
    "FilteredExamplesIterable",
    "FormattedExamplesIterable",
}


def rows_of(source: Any) -> Iterator[Any]:
    if _is(source, "mindspore.dataset", "Dataset"):  # its own iterator gives lists of tensors
        source = source.create_dict_iterator(num_epochs=1, output_numpy=True)
    rows: Iterator[Any] = iter(source)
    return rows


def shards_itself(source: Any) -> bool:
    if _is(source, "datasets", "IterableDataset"):
        return source._distributed is not None and source._distributed.world_size > 1
    return _is(source, "mindspore.dataset", "Dataset") and bool(source.is_sharded())


def state_loses_rows(source: Any) -> bool:
    """Whether its own state is not known to be exact."""
    if not _is(source, "datasets", "IterableDataset"):
        return False
    step = source._ex_iterable
    while type(step).__name__ in _EXACT_STEPS:
        if not hasattr(step, "ex_iterable"):
            return False
        step = step.ex_iterable
    return True


def _is(source: Any, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(module), name, None)
    return isinstance(kind, type) and isinstance(source, kind)
