"""What the tables' examples call, so that every framework's result prints alike."""

from typing import Any

import numpy as np

from unisample.backends import to_numpy


def plain(value: Any) -> Any:
    """Tensors, arrays and images as nested lists of Python's own numbers and strings.

    >>> plain({"x": (np.arange(2), np.float32(0.5))})
    {'x': [[0, 1], 0.5]}
    """
    value = to_numpy(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, int | float | str):
        return value
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    return np.asarray(value).tolist() if hasattr(value, "getpixel") else repr(value)


def rows_of(loader: Any) -> list[Any]:
    """One pass, as `plain` lists. A row of one column counts as that column.

    >>> rows_of([(np.arange(2),), (np.arange(2), 7)])
    [[0, 1], [[0, 1], 7]]
    """
    return [plain(row) for row in unwrapped_rows(loader)]


def unwrapped_rows(loader: Any) -> list[Any]:
    if hasattr(loader, "create_tuple_iterator"):
        loader = loader.create_tuple_iterator(num_epochs=1, output_numpy=True)
    return [row[0] if isinstance(row, list | tuple) and len(row) == 1 else row for row in loader]
