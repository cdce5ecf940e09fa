"""Which parts of a step are columns. A list may hold columns, as torch's does, or rows."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from unisample.trees import Path, Tree

_SEQUENCES = (list, tuple)
_NUMBERS = frozenset({int, float})


class BatchStructure:
    """Inferred once, from a loader's first steps, so that all steps are split the same way.

    `by_position` says that a step is known to be a sequence of columns, or known not to be.

    >>> steps = [[[1], [2, 3]], [[4], [5]]]
    >>> BatchStructure(steps, None).columns(steps[1])
    {(): [[4], [5]]}
    """

    def __init__(self, steps: Sequence[Tree], by_position: bool | None) -> None:
        self.guess: bool | None = None
        """What was taken for `by_position`, where the steps could be read either way."""
        self._by_position = by_position
        self._rows: set[Path] = set()
        self._infer(list(steps), (), None)

    def columns(self, step: Tree) -> dict[Path, Any]:
        """Each column by its path: an array, a list of rows, or a single value."""
        found: dict[Path, Any] = {}
        self._gather(step, (), found)
        return found

    def _gather(self, node: Tree, path: Path, found: dict[Path, Any]) -> None:
        if isinstance(node, dict) or (type(node) in _SEQUENCES and path not in self._rows):
            for key, child in _items(node):
                if type(child) is np.ndarray:
                    found[*path, key] = child
                else:
                    self._gather(child, (*path, key), found)
        elif type(node) in _SEQUENCES:
            _transpose(node, path, found)
        elif node is not None:
            found[path] = node

    def _infer(self, nodes: list[Tree], path: Path, counts: list[int | None] | None) -> None:
        """`nodes` holds the value at `path` in each step, and `counts` its siblings' row counts."""
        sequences = [node for node in nodes if type(node) in _SEQUENCES]
        if sequences and self._holds_rows(sequences, not path, counts):
            self._rows.add(path)
            return
        parts = [dict(_items(node)) for node in nodes if isinstance(node, (dict, *_SEQUENCES))]
        own_counts = [_sibling_row_count(part) for part in parts]
        counts = counts if None in own_counts else own_counts
        for key in {key: None for part in parts for key in part}:
            self._infer([part[key] for part in parts if key in part], (*path, key), counts)

    def _holds_rows(self, nodes: list[Any], top: bool, counts: list[int | None] | None) -> bool:
        if top and self._by_position is not None:
            return not self._by_position
        lengths = [len(node) for node in nodes]
        if len(set(lengths)) > 1 or not lengths[0]:
            return True
        flat = all(map(_is_flat, nodes))
        if flat and not top:
            return True
        is_list, row_counts = type(nodes[0]) is list, [_row_count(node) for node in nodes]
        if any(len(_kinds(node)) > 1 for node in nodes):
            # Rows of several types, as an empty one has no type of its own, or else columns.
            return not top and None in row_counts and all(map(_are_arrays, nodes))
        python_values = not _has_array(nodes[0])
        if not top:
            if None in row_counts or (python_values and is_list):
                return True
            return counts == lengths != row_counts
        if not python_values and not flat and None not in row_counts:
            return False
        # torch gives a column of text as a tuple, and several of them in a list.
        text = _kind(nodes[0][0]) == "text" if flat else None
        text_columns = _kind(nodes[0][0]) == frozenset({"text"}) and None not in row_counts
        self.guess = not text and (text_columns or not is_list)
        return not self.guess


def _items(node: Tree) -> Any:
    return node.items() if isinstance(node, dict) else enumerate(node)


def _transpose(rows: Sequence[Any], path: Path, found: dict[Path, Any]) -> None:
    """Rows that are records become one column for each field."""
    first = rows[0] if rows else None
    if isinstance(first, dict) and first:
        if all(isinstance(row, dict) and row.keys() == first.keys() for row in rows):
            for key in first:
                _transpose([row[key] for row in rows], (*path, key), found)
            return
    elif (
        type(first) in _SEQUENCES
        and ((type(first) is tuple and not path) or len(_kinds(first or ())) > 1)
        and all(type(row) in _SEQUENCES and len(row) == len(rows[0]) > 0 for row in rows)
    ):
        for place, column in enumerate(zip(*rows, strict=True)):
            _transpose(column, (*path, place), found)
        return
    found[path] = list(rows)


def _is_flat(node: Sequence[Any]) -> bool:
    return _NUMBERS.issuperset(map(type, node)) or not any(
        isinstance(item, (dict, *_SEQUENCES)) or getattr(item, "ndim", 0) for item in node
    )


def _are_arrays(node: Sequence[Any]) -> bool:
    return {getattr(item, "ndim", None) for item in node} == {getattr(node[0], "ndim", 0)}


def _has_array(node: Tree) -> bool:
    if isinstance(node, (dict, *_SEQUENCES)):
        return any(_has_array(child) for _, child in _items(node))
    return isinstance(node, np.ndarray)


def _kinds(items: Sequence[Any]) -> frozenset[Hashable]:
    """The kinds of the items. An empty list and None have none, so they fit any."""
    if items and _NUMBERS.issuperset(map(type, items)):  # such as a row of token ids
        return frozenset({"number"})
    return frozenset(filter(None, map(_kind, items)))


def _kind(node: Tree) -> Hashable:
    if isinstance(node, np.ndarray):
        return node.dtype, node.ndim
    if isinstance(node, dict):
        return ("record", *sorted(node))
    if isinstance(node, _SEQUENCES):
        return _kinds(node)
    if isinstance(node, int | float | complex):
        return "number"
    return None if node is None else "text" if isinstance(node, str | bytes) else "object"


def _row_count(node: Tree) -> int | None:
    """The rows in a node that is read as columns; None if they do not agree."""
    if isinstance(node, np.ndarray):
        return len(node) if node.ndim else None
    if isinstance(node, _SEQUENCES) and _is_flat(node):
        return len(node)
    if isinstance(node, (dict, *_SEQUENCES)):
        counts = {_row_count(child) for _, child in _items(node)}
        return counts.pop() if len(counts) == 1 else None
    return None


def _sibling_row_count(part: dict[Any, Tree]) -> int | None:
    """The rows of the first child that is certainly a column."""
    for child in part.values():
        if isinstance(child, _SEQUENCES):
            if _is_flat(child) or (len(_kinds(child)) == 1 and _row_count(child) is None):
                return len(child)
        elif isinstance(child, np.ndarray) and child.ndim:
            return len(child)
    return None
