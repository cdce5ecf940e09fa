"""Batches as trees: dicts, tuples and namedtuples, with columns for leaves."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Tree: TypeAlias = Any
Path: TypeAlias = tuple[Any, ...]


class ColumnError(ValueError):
    """A column's values cannot be delivered as they are. The message names the column."""

    path: Path = ()

    def under(self, key: object) -> None:
        """Record that the column lies under `key`; called on the way out of a tree."""
        self.path = (key, *self.path)

    def __str__(self) -> str:
        name = ".".join(map(str, self.path[:16])) + "..." * (len(self.path) > 16)
        return f"column {name!r}: {self.args[0]}" if self.path else str(self.args[0])


class ColumnTypeError(ColumnError, TypeError):
    """A column holds types that do not go together, or that the backend lacks."""


class ColumnOverflowError(ColumnError, OverflowError):
    """A column holds a number that its type cannot."""


def too_deep() -> ColumnError:
    """For a RecursionError out of a walk over a row: counting levels would slow every row down."""
    return ColumnError(
        "a row contains itself, or is nested too deeply; return plain values, or "
        "hold such a structure in an object of your own class"
    )


def map_columns(function: Callable[[Any], Any], tree: Tree) -> Tree:
    """The same tree with `function` applied to each leaf.

    >>> map_columns(abs, {"a": -1, "b": (-2, 3)})
    {'a': 1, 'b': (2, 3)}
    """
    if isinstance(tree, (list, np.ndarray)):  # before the check for a Mapping, which is slow
        return function(tree)
    if isinstance(tree, tuple):
        done: list[Any] = []
        try:
            for value in tree:
                leaf = type(value) is np.ndarray
                done.append(function(value) if leaf else map_columns(function, value))
        except ColumnError as error:
            error.under(keys(tree)[len(done)])
            raise
        except RecursionError:
            raise too_deep() from None
        return tuple(done) if type(tree) is tuple else rebuild(tree, done)
    if type(tree) is dict or isinstance(tree, Mapping):
        named = {}
        try:
            for key, value in tree.items():
                leaf = type(value) is np.ndarray
                named[key] = function(value) if leaf else map_columns(function, value)
        except ColumnError as error:
            error.under(key)
            raise
        except RecursionError:
            raise too_deep() from None
        return named
    return function(tree)


def is_branch(tree: Tree) -> bool:
    return type(tree) is not np.ndarray and isinstance(tree, (tuple, dict, Mapping))


def keys(branch: Tree) -> list[Any]:
    """A dict's keys, a namedtuple's field names, or a sequence's positions."""
    if not isinstance(branch, (tuple, list)):
        return list(branch)
    return list(getattr(branch, "_fields", range(len(branch))))


def name_of(branch: Tree | None, column: Any, argument: str) -> Any:
    """The key of a column that a user chose, by name or, in a tuple, by position."""
    names = [] if branch is None else keys(branch)
    if isinstance(branch, tuple) and type(column) is int and -len(names) <= column < len(names):
        return names[column]
    if column not in names:
        found = f"the columns are {names}" if names else "rows are single values with no columns"
        raise ColumnError(f"{argument} names the column {column!r}, but {found}")
    return column


def children(branch: Tree) -> Iterable[Tree]:
    return branch if isinstance(branch, (tuple, list)) else branch.values()


def rebuild(branch: Tree, values: Iterable[Tree]) -> Tree:
    """A branch like `branch` with other children."""
    if type(branch) is tuple:
        return tuple(values)
    if isinstance(branch, Mapping):
        return dict(zip(branch, values, strict=True))
    return branch._make(values) if hasattr(branch, "_fields") else tuple(values)


def columns(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each leaf with the keys that lead to it."""
    if is_branch(tree):
        for key, child in zip(keys(tree), children(tree), strict=True):
            yield from columns(child, (*path, key))
    else:
        yield path, tree
