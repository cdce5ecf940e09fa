"""Reading a batch at once from a dataset that only looks rows up: `return self.x[i], self.y[i]`.

Any other dataset may fill one buffer again for its next row, so each row is copied as it arrives.
For a small tensor, that costs more than all the rest. Code with no call, no branch and no
assignment to an object can do no such thing, and its bytecode shows that.
"""

import dis
import functools
import re
from collections.abc import Callable, Sequence
from operator import itemgetter
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from unisample.arguments import Ints, within
from unisample.backends import adapter_for
from unisample.datasets.collate.records import Rows
from unisample.datasets.sources import standard
from unisample.datasets.sources.gather import gather
from unisample.trees import PLAIN_TYPES, Array, Tree, map_columns

SEQUENCES = (list, tuple, range)
"""Indexing one of exactly these classes runs none of the user's code."""

_ONLY_LOOKS_UP = re.compile(
    r"RESUME|NOP|SWAP|(LOAD|STORE)_FAST\w*|LOAD_CONST|LOAD_ATTR|BINARY_SUBSCR|\[\]"
    r"|BUILD_(TUPLE|MAP|CONST_KEY_MAP)|RETURN_VALUE"
)


def look_up(dataset: Any, indices: Sequence[Any]) -> Tree | None:
    """Records that stack as the dataset's rows would; None if those must be read one by one."""
    subsets = []
    while standard.kind_of(dataset) == "Subset":
        subsets.append(dataset.indices)
        dataset = dataset.dataset
    if (found := _columns_of(dataset)) is None:
        return None
    for chosen in subsets:
        indices = [chosen[index] for index in indices]
    if not {int, np.int64}.issuperset(map(type, indices)):
        return None
    row, columns = found
    array = np.array(indices)
    if array.dtype != np.int64 or not within(array, min(map(len, columns.values()))):
        return None
    return map_columns(lambda name: _read(columns[name], indices, array), row)


def listed(rows: Sequence[Any], indices: Sequence[int]) -> Rows:
    """These rows of one of the `SEQUENCES`."""
    chosen = itemgetter(*indices)(rows)
    return Rows(chosen if len(indices) > 1 else (chosen,))


def numeric_array(column: Any) -> Array | None:
    """An array or a plain tensor as an array of numbers, which may share its memory; else None."""
    if type(column) not in (np.ndarray, np.memmap):
        framework = adapter_for(type(column))
        column = None if framework is None else framework.plain_array(column)
        if column is None:
            return None
    numeric = column.dtype.kind in "fiubcV" and column.ndim and column.dtype.type is not np.void
    return np.asarray(column) if numeric else None


def _read(column: Any, indices: Sequence[int], array: Ints) -> Tree:
    return listed(column, indices) if type(column) in SEQUENCES else gather(array, column)


def _columns_of(dataset: Any) -> tuple[Tree, dict[str, Any]] | None:
    """A row with names for its values, and the sequence or array that each name stands for."""
    kind = type(dataset)
    if kind in SEQUENCES:
        return "rows", {"rows": dataset}
    method: Any = getattr(kind, "__getitem__", None)
    if type(method) is not FunctionType or (row := _row_of(method.__code__)) is None:
        return None
    attributes = getattr(dataset, "__dict__", {})
    getattribute: Callable[..., Any] = kind.__getattribute__
    if getattribute is not object.__getattribute__ or "__getitem__" in attributes:
        return None
    if hasattr(dataset, "__getitems__"):
        return None
    columns = {}
    for name in method.__code__.co_names:
        if name not in attributes or any(name in vars(base) for base in kind.__mro__):
            return None  # it may be a property
        if (column := _column(attributes[name])) is None:
            return None
        columns[name] = column
    return row, columns


def _column(value: Any) -> Any:
    if type(value) in SEQUENCES:
        return value
    framework = adapter_for(type(value))
    return numeric_array(value) if framework is None or framework.shares_memory(value) else None


@functools.lru_cache(maxsize=256)
def _row_of(code: CodeType) -> Tree | None:
    """What the code returns, with "x" for `self.x[index]`. None if it does or returns more."""
    for step in dis.get_instructions(code):
        operation = step.argrepr if step.opname == "BINARY_OP" else step.opname
        if not _ONLY_LOOKS_UP.fullmatch(operation):
            return None
    index, names = object(), {object(): name for name in code.co_names}
    stand_in = SimpleNamespace(**{name: {index: entry} for entry, name in names.items()})

    def named(value: Any) -> Tree:
        if type(value) is dict and value and PLAIN_TYPES.issuperset(map(type, value)):
            return dict(zip(value, map(named, value.values()), strict=True))
        return tuple(map(named, value)) if type(value) is tuple and value else names[value]

    try:  # such code cannot tell these from a dataset and an index
        return named(FunctionType(code, {})(stand_in, index))
    except (AttributeError, LookupError, NameError, TypeError):  # as for `self.x[i][0]`
        return None
