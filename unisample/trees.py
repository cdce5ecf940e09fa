"""Batches as trees: dicts, tuples and namedtuples, with columns for leaves."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Tree: TypeAlias = Any
Path: TypeAlias = tuple[Any, ...]

PLAIN_TYPES = frozenset({int, float, bool, str, bytes, type(None)})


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


class Containers:
    """Which values of a tree are branches, and how one is rebuilt. These are a batch's rules."""

    def is_branch(self, value: Any) -> bool:
        return type(value) is not list and isinstance(value, (tuple, dict, Mapping))

    def rebuild(self, branch: Tree, values: list[Any]) -> Tree:
        return tuple(values) if type(branch) is tuple else rebuild(branch, values)


class WithLists(Containers):
    """A list of anything but numbers and text is a branch too."""

    def is_branch(self, value: Any) -> bool:
        if isinstance(value, list):
            return not PLAIN_TYPES.issuperset(map(type, value))
        return isinstance(value, (tuple, dict, Mapping))

    def rebuild(self, branch: Tree, values: list[Any]) -> Tree:
        return values if isinstance(branch, list) else rebuild(branch, values)


WITH_LISTS = WithLists()


def map_tree(containers: Containers, function: Callable[[Any], Any], tree: Tree) -> Tree:
    """The same tree with `function` applied to each leaf.

    >>> map_tree(WITH_LISTS, abs, {"a": [(-1,), (-2,)]})
    {'a': [(1,), (2,)]}
    """
    if type(tree) is np.ndarray or not containers.is_branch(tree):
        return function(tree)
    return containers.rebuild(tree, map_children(function, tree, containers))


map_columns = partial(map_tree, Containers())
"""`map_tree` over a batch, in which a list is one column."""


def leaves(nest: Tree) -> list[Any]:
    """What the lists, tuples and dicts hold.

    >>> leaves({"a": [(1,), (2,)], "b": 3})
    [1, 2, 3]
    """
    found: list[Any] = []
    map_tree(WITH_LISTS, found.append, nest)
    return found


def map_children(
    function: Callable[[Any], Any], branch: Tree, containers: Containers | None = None
) -> list[Any]:
    """`function` of each child, or with `containers` of the leaves under each.

    A ColumnError learns the key that it lies under.
    """
    done = []
    try:
        for child in branch if type(branch) is tuple else children(branch):
            if containers is None or type(child) is np.ndarray:
                done.append(function(child))
            else:
                done.append(map_tree(containers, function, child))
    except ColumnError as error:
        error.under(keys(branch)[len(done)])
        raise
    except RecursionError:
        raise too_deep() from None
    return done


def is_branch(tree: Tree) -> bool:
    return type(tree) is not np.ndarray and isinstance(tree, (tuple, dict, Mapping))


def keys(branch: Tree) -> list[Any]:
    """A dict's keys, a namedtuple's field names, or a sequence's positions."""
    if isinstance(branch, Mapping):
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
    if isinstance(branch, (tuple, list)):  # before the check for a Mapping, which is slow
        return branch
    return branch.values() if isinstance(branch, (dict, Mapping)) else branch


def rebuild(branch: Tree, values: Iterable[Tree]) -> Tree:
    """A branch like `branch` with other children."""
    if type(branch) is tuple:
        return tuple(values)
    if isinstance(branch, (dict, Mapping)):
        return dict(zip(branch, values))  # noqa: B905 (strict is slower)
    return branch._make(values) if hasattr(branch, "_fields") else tuple(values)


def columns(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each leaf with the keys that lead to it."""
    if is_branch(tree):
        for key, child in zip(keys(tree), children(tree), strict=True):
            yield from columns(child, (*path, key))
    else:
        yield path, tree
