"""Turning rows into columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import countOf, itemgetter
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.backends import adapter_for, per_type, to_numpy
from unisample.datasets.collate.records import FreshRows, Rows, copy_row, is_immutable, unmasked
from unisample.datasets.collate.stacking import (
    NUMBERS,
    mixed,
    stack_arrays,
    stack_floats,
    stack_integers,
    stack_numbers,
)
from unisample.datasets.collate.writer import write_rows
from unisample.trees import (
    PLAIN_TYPES,
    Array,
    ColumnError,
    Tree,
    is_branch,
    keys,
    map_children,
    rebuild,
    too_deep,
)

_SINGLE_VALUES = PLAIN_TYPES | {np.ndarray, np.int32, np.int64, np.float32, np.float64}
_WIDE = 8  # with so many keys, visiting each row once is faster than once per key


class Collator:
    """Joins rows field by field. Numbers become arrays; text and other objects, lists.

    A dialect's subclass says which rows have fields, and what holds them in a batch.

    >>> collate([{"x": 1, "name": "a"}, {"x": 2.5, "name": "b"}])
    {'x': array([1. , 2.5]), 'name': ['a', 'b']}
    """

    def __call__(self, rows: Sequence[Any]) -> Tree:
        types = _types_of(rows)
        fields = None if types <= _SINGLE_VALUES else self.fields(rows, types)
        if fields is None:
            return self.column(rows, types)
        return self.container(rows[0], fields, map_children(self, fields))

    def collect(self, rows: Iterator[Any], count: int) -> Tree:
        """Records for `finish`. Each row is written into them before the next is asked for."""
        return write_rows(rows, count, self)

    def finish(self, records: Tree) -> Tree:
        """The batch for a tree of columns, any of which may still be separate `Rows`."""
        if isinstance(records, Rows):
            return self(records)
        if type(records) is np.ndarray or not is_branch(records):
            return self.stacked(records)
        return self.container(records, records, map_children(self.finish, records))

    # The container policy

    def fields(self, rows: Sequence[Any], types: set[type]) -> Tree | None:
        """The rows as a dict or tuple of `Rows`; None if they are single values."""
        return _transpose(rows, types)

    def container(self, model: Any, fields: Tree, columns: list[Any]) -> Any:
        """What holds the columns that were made of these fields, of rows like `model`."""
        return rebuild(fields, columns)

    def column(self, values: Sequence[Any], types: set[type]) -> Any:
        """One column of single values."""
        stack = _stacker_for(type(values[0])) if len(types) == 1 else None
        return _column(values, types) if stack is None else stack(values)

    def stacked(self, array: Array) -> Any:
        """A column that is an array already."""
        return array

    def is_record(self, value: Any) -> bool:
        """Whether `collect` may keep rows like this as a dict or tuple of columns."""
        if type(value) is list:
            return _is_mixed(value)
        return _family(type(value)) in ("mapping", "tuple")

    def array_reader(self, kind: type) -> Callable[[Any], Array | None] | None:
        """What gives the array of a tensor or an image, for `collect` to write."""
        if _family(kind) == "tensor" and (framework := adapter_for(kind)) is not None:
            return framework.plain_array
        plain = _family(kind) == "array" and not _is_pandas(kind) and not hasattr(kind, "mask")
        return np.asarray if plain else None

    def snapshot(self, value: Any) -> Any:
        """A copy of a value that `collect` cannot write into an array."""
        return copy_row(value)


COLLATOR = Collator()


def collate(rows: Sequence[Any]) -> Tree:
    """Stack rows field by field, as a Loader does by default."""
    return COLLATOR(rows)


def _types_of(values: Sequence[Any]) -> set[type]:
    """Most columns hold one type, and counting it is quicker than hashing each."""
    if len(values) > 16 and countOf(map(type, values), kind := type(values[0])) == len(values):
        return {kind}
    return set(map(type, values))


@per_type
def _stacker_for(kind: type) -> Callable[[Sequence[Any]], Tree] | None:
    """How to stack values that are all of this class, where the class alone decides it."""
    if kind is int:
        return stack_integers
    if kind in (np.ndarray, np.datetime64, np.timedelta64):
        return _arrays
    if kind is float:
        return stack_floats
    family = _family(kind)
    if family == "number" and issubclass(kind, float | bool | np.generic):
        dtype = np.dtype(kind if issubclass(kind, bool | np.generic) else float)
        return lambda rows: np.fromiter(rows, dtype, len(rows))
    if family == "tensor" and (framework := adapter_for(kind)) is not None:
        stack = framework.stack
        return lambda rows: _column(rows, {kind}) if (array := stack(rows)) is None else array
    return list if family == "constant" else None


def _arrays(rows: Sequence[Array]) -> Tree:
    stacked = stack_arrays(rows)
    return collate(stacked.tolist()) if stacked.dtype.kind == "O" else stacked


def fields_of(records: Tree, *, whole_rows: bool = True) -> Tree | None:
    """Records as a dict or tuple of columns; None if they are single values.

    A list of like arrays is a record where it is the whole row, and else a sequence.
    """
    if not isinstance(records, Rows):
        return records if is_branch(records) else None
    types = set(map(type, records))
    if whole_rows and types == {list} and _is_array(next(filter(None, records), [0])[0]):
        return _by_position(records, types) if len(set(map(len, records))) == 1 else None
    return _transpose(records, types)


def _is_array(value: Any) -> bool:
    return _family(type(value)) in ("array", "tensor")


def _transpose(rows: Sequence[Any], types: set[type]) -> Tree | None:
    families = set(map(_family, types))
    if families == {"mapping"}:
        return _by_key(rows, types)
    if families == {"array"} and any(map(_is_pandas, types)):
        return _by_label(rows)
    if families <= {"tuple", "list"} and rows and ("tuple" in families or _has_fields(rows)):
        return _by_position(rows, types)
    return None


def _by_key(rows: Sequence[Any], types: set[type]) -> Tree:
    names = rows[0].keys()
    # A defaultdict would make up a missing key, so only plain dicts may rely on KeyError.
    if types == {dict} and sum(map(len, rows)) == len(names) * len(rows):
        try:
            if len(names) >= _WIDE:
                fields = zip(*map(itemgetter(*names), rows), strict=True)
                return dict(zip(names, map(Rows, fields), strict=True))
            return {name: Rows(map(itemgetter(name), rows)) for name in names}
        except KeyError:
            pass
    for row in rows:
        if odd := [name for name in [*names, *row] if name not in names or name not in row]:
            error = ColumnError(
                f"some rows lack this key: one has {show(list(names))}, another "
                f"{show(list(row))}; give every row the same keys"
            )
            error.under(odd[0])
            raise error
    return {name: Rows(map(itemgetter(name), rows)) for name in names}


@per_type
def _is_pandas(kind: type) -> bool:
    return hasattr(kind, "iloc")


def _by_label(rows: Sequence[Any]) -> Tree | None:
    """A Series with names, as `frame.iloc[i]` is, is a record. Any other is a sequence."""
    labels = [row.axes[-1] for row in rows if _is_pandas(type(row))]
    if not any(len(names) and names.inferred_type == "string" for names in labels):
        return None
    alike = len(labels) == len(rows) and len({row.ndim for row in rows}) == 1
    if alike and rows[0].ndim == 1 and all(names.is_unique for names in labels):
        records = [dict(zip(row.index.tolist(), row.to_numpy(), strict=True)) for row in rows]
        return _by_key(records, {dict})
    if alike and rows[0].ndim == 2 and all(map(labels[0].equals, labels)):
        return None  # tables with the same columns stack as matrices
    raise ColumnError(
        f"rows must have the same labels, each once, got {show(list(map(list, labels)))}; "
        "to go by position, return row.to_numpy()"
    )


def _by_position(rows: Sequence[Any], types: set[type]) -> Tree:
    try:
        fields = list(map(Rows, zip(*rows, strict=True)))
    except ValueError:
        raise ColumnError(
            f"rows have {min(map(len, rows))} and {max(map(len, rows))} fields; give every row the "
            "same fields, and hold a sequence of varying length in a list or an array"
        ) from None
    if len(types) > 1:
        for row in rows:
            if keys(row) != keys(rows[0]):
                raise mixed(rows[0], row)
    return rebuild(rows[0], fields)


def _is_mixed(row: list[Any]) -> bool:
    return len(set(map(_family, set(map(type, row))))) > 1


def _has_fields(rows: Sequence[list[Any]]) -> bool:
    """Whether lists are records such as `[image, label]`, and not sequences of numbers or words."""
    row = next(filter(None, rows), [])
    if _is_mixed(row):
        return True
    unlike = bool(row) and _is_array(row[0]) and len(set(map(np.shape, row))) > 1
    return unlike and len(set(map(len, rows))) == 1


def _column(values: Sequence[Any], types: set[type]) -> Any:
    families = set(map(_family, types))
    if families == {"number"}:
        if _all_numpy(types):
            return stack_arrays(values)
        whole = all(issubclass(kind, int | np.integer | np.bool_) for kind in types)
        return stack_integers(list(map(int, values))) if whole else stack_numbers(values)
    if families == {"list"}:
        return stack_numbers(values) if _is_numeric(values) else _own(values)
    if families <= {"number", "array", "tensor", "list"}:
        return collate([as_array(value) for value in values]) if values else np.empty(0)
    if families & {"number", "array", "tensor"} or {"mapping", "tuple"} & families:
        first = _family(type(values[0]))
        raise mixed(values[0], next(value for value in values if _family(type(value)) != first))
    if "list" in families and _is_numeric([value for value in values if isinstance(value, list)]):
        raise mixed(values[0], next(v for v in values if type(v) is not type(values[0])))
    return list(values) if families == {"constant"} else _own(values)


def _own(values: Sequence[Any]) -> list[Any]:
    return list(values if type(values) is FreshRows else map(copy_row, values))


def is_sequence(values: Sequence[Any]) -> bool:
    """Whether a column's rows are sequences of numbers."""
    first = values[0]
    if isinstance(first, list):
        return _is_numeric(values)
    if not _is_array(first):
        return False
    array = as_array(first)
    return array.ndim > 0 and array.dtype.kind in "biufcV"


def as_array(value: Any) -> Array:
    """One row's value as an array, which may share its memory."""
    if isinstance(value, (list, *NUMBERS)):
        _is_numeric([value])  # refuses a cycle, whose every branch NumPy would follow
        return stack_numbers([value])[0, ...]
    return unmasked(to_numpy(value))


def _is_numeric(lists: Sequence[Any]) -> bool:
    """Whether the first value in some nested lists is a number or an array, or none exists."""
    for value in lists:
        if not isinstance(value, list):
            return _family(type(value)) in ("number", "array", "tensor")
        if value:
            try:
                return _is_numeric(value)
            except RecursionError:
                raise too_deep() from None
    return True


def _all_numpy(types: set[type]) -> bool:
    return all(issubclass(kind, np.generic) for kind in types)


@per_type
def _family(kind: type) -> str:
    if issubclass(kind, str | bytes):
        return "constant"
    if issubclass(kind, NUMBERS):
        return "number"
    for family, base in (("mapping", Mapping), ("tuple", tuple), ("list", list)):
        if issubclass(kind, base):
            return family
    if hasattr(kind, "__array__") or hasattr(kind, "__array_interface__"):
        return "array" if adapter_for(kind) is None else "tensor"
    return "constant" if is_immutable(kind) else "object"
