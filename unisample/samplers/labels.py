"""Turning one label per row into class numbers."""

import operator
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import Ints, refuse_masked, show
from unisample.backends import to_numpy
from unisample.order.grouped import histogram
from unisample.trees import Array


class Classes(NamedTuple):
    labels: list[Any]
    """The distinct labels, ascending."""
    codes: Ints
    """Each row's place among them."""
    counts: Ints


def encode(name: str, values: Array) -> Classes:
    """The classes of a flat array."""
    if values.dtype.kind not in "OUST":
        whole = values.dtype.kind in "iu" and np.can_cast(values.dtype, np.int64)
        labels, codes, counts = (
            histogram(values.astype(np.int64, copy=False))
            if whole
            else np.unique(values, return_inverse=True, return_counts=True)
        )
        return Classes(labels.tolist(), codes, counts)
    rows = values.tolist()  # hashing text is many times faster than sorting it
    try:
        numbers = {label: number for number, label in enumerate(sorted(set(rows)))}
        if not all(map(operator.lt, numbers, list(numbers)[1:])):  # ranks could sort them apart
            raise TypeError(f"{show(list(numbers))} have no order")
    except TypeError as error:
        raise TypeError(f"{name} must hold values of one type, none missing: {error}") from None
    codes = np.fromiter(map(numbers.__getitem__, rows), np.int64, len(rows))
    return Classes(list(numbers), codes, np.bincount(codes))


def classes_of(labels: Any) -> Classes:
    """The classes of a list, an array, a tensor or a table's column."""
    refuse_masked("labels", labels)
    given = to_numpy(labels)
    # NumPy would make text of the numbers in a mixed list.
    text = isinstance(given, list | tuple) and not {str, bytes}.isdisjoint(map(type, given))
    try:
        values = np.asarray(given, object if text else None)
    except ValueError:  # lists of different lengths
        values = np.empty((0, 0))
    if values.dtype == float and isinstance(given, list | tuple) and (abs(values) >= 2**53).any():
        values = np.asarray(given, object)  # as floats, large ids would fall into one class
    if values.ndim != 1:
        raise TypeError(f"labels must be flat, one integer or string per row, got {show(labels)}")
    classes = encode("labels", values)
    if any(label is None or label != label for label in classes.labels):
        raise ValueError("labels must have none missing, got None or NaN; give those rows a class")
    return classes
