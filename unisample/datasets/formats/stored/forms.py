"""Rows to Arrow and back. A form records what Arrow's type does not: which Python values they were.

A form is JSON: None where every value is None; a word for single values; or `{"dict": {...}}`,
`{"tuple": {...}}` or `{"list": form}`.
"""

import datetime
import decimal
import functools
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.backends import needs_extra, per_type
from unisample.datasets.collate.collator import as_array
from unisample.datasets.collate.stacking import join, stack_arrays
from unisample.trees import ColumnError, ColumnTypeError, too_deep

Form = Any
PYTHON, SCALAR, VECTOR, TENSOR = "python", "scalar", "vector", "tensor"
"""A value that Arrow gives back as it is; and NumPy values with no, one and more dimensions."""

_PLAIN = (str, bytes, int, float, datetime.date, datetime.time, datetime.timedelta, decimal.Decimal)


@functools.cache
def pyarrow() -> Any:
    with needs_extra("pyarrow", "arrow"):
        import pyarrow
    return pyarrow


def to_table(rows: Sequence[Any]) -> tuple[Any, Form]:
    """A record batch and the rows' form. A row that is no dict or tuple is the column "value"."""
    if type(None) in set(map(type, rows)):
        raise TypeError("a row must not be None; a function given to map must return the row")
    try:
        array, form = _encode(rows)
    except RecursionError:
        raise too_deep() from None
    if fields_in(form) is None:
        return pyarrow().record_batch({"value": array}), form
    return pyarrow().RecordBatch.from_struct_array(array), form


def fields_in(form: Form) -> dict[str, Form] | None:
    return form.get("dict", form.get("tuple")) if isinstance(form, dict) else None


def merged(first: Form, second: Form) -> Form:
    """The form of two sets of values together."""
    if first is None or second is None or first == second:
        return second if first is None else first
    if {str(first), str(second)} == {PYTHON, SCALAR}:
        return SCALAR
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        ((kind, ours),), (theirs,) = first.items(), second.values()
        if kind == "list":
            return {kind: merged(ours, theirs)}
        if ours.keys() == theirs.keys():
            return {kind: {name: _under(name, merged, ours[name], theirs[name]) for name in ours}}
    raise ColumnTypeError(
        f"rows hold both {_words(first)} and {_words(second)}; give every row the same keys and "
        "types, with None for a missing value"
    )


def decode(array: Any, form: Form) -> list[Any]:
    """Each value as it was written. Arrays may be views of the file."""
    if _is_plain(form):
        return array.to_pylist()  # type: ignore[no-any-return]
    if array.null_count:
        present = iter(decode(array.drop_null(), form))
        return [next(present) if valid else None for valid in array.is_valid().to_pylist()]
    if form == SCALAR:
        return list(array.to_numpy(zero_copy_only=False))
    if form == TENSOR:
        values, shapes = decode(array.field("data"), VECTOR), array.field("shape").to_pylist()
        return [flat.reshape(shape) for flat, shape in zip(values, shapes, strict=True)]
    if (fields := fields_in(form)) is not None:
        columns = [decode(array.field(name), inner) for name, inner in fields.items()]
        rows = zip(*columns, strict=True)
        return [dict(zip(fields, row, strict=True)) if "dict" in form else row for row in rows]
    flat = array.flatten()
    items = flat.to_numpy(zero_copy_only=False) if form == VECTOR else decode(flat, form["list"])
    edges = array.offsets.to_numpy()
    cuts = (edges - edges[0]).tolist()
    return list(map(items.__getitem__, map(slice, cuts, cuts[1:])))


def _is_plain(form: Form) -> bool:
    if isinstance(form, dict):
        inner = form["dict"].values() if "dict" in form else form.values()
        return "tuple" not in form and all(map(_is_plain, inner))
    return form in (None, PYTHON)


def _encode(values: Sequence[Any]) -> tuple[Any, Form]:
    arrow, kinds = pyarrow(), set(map(_kind, set(map(type, values))))
    if kinds <= {"none", "plain"}:
        return _plain(values), PYTHON if "plain" in kinds else None
    if "none" in kinds:
        there = np.array([value is not None for value in values])
        array, form = _encode([value for value in values if value is not None])
        return array.take(arrow.array(there.cumsum() - 1, mask=~there)), form
    if kinds == {"dict"} or kinds == {"tuple"}:
        return _record(values, kinds.pop())
    if kinds == {"list"}:
        items, form = _encode(list(chain.from_iterable(values)))
        return _lists(items, values), {"list": form}
    if kinds <= {"array", "plain"}:
        return _arrays(values)
    first = values[0]
    if "other" in kinds:
        odd = next(value for value in values if _kind(type(value)) == "other")
        raise ColumnTypeError(
            f"Arrow cannot hold {show(odd)} of type {type(odd).__name__}; convert it with map"
        )
    other = next(value for value in values if _kind(type(value)) != _kind(type(first)))
    raise ColumnTypeError(f"rows hold both {show(first)} and {show(other)}; give them one type")


def _plain(values: Sequence[Any]) -> Any:
    arrow, types = pyarrow(), set(map(type, values)) - {type(None)}
    # Arrow would turn text beside bytes into bytes, and cut a datetime beside a date.
    bases = {next(base for base in _BASES if issubclass(kind, base)) for kind in types}
    if len(bases) > 1 and bases != {int, float}:
        names = " and ".join(sorted(base.__name__ for base in bases))
        raise ColumnTypeError(f"rows hold both {names}; give them one type")
    if bases == {datetime.datetime} and len({value.tzinfo for value in values if value}) > 1:
        raise ColumnTypeError("rows hold times in several zones; convert them to one")
    large: dict[type, Any] = {str: arrow.large_string(), bytes: arrow.large_binary()}
    try:
        return arrow.array(values, large.get(next(iter(bases), type)))
    except (arrow.ArrowException, OverflowError, UnicodeError) as error:
        raise ColumnError(f"Arrow cannot hold the values as they are: {error}") from None


_BASES = (bool, datetime.datetime, *_PLAIN)


def _record(values: Sequence[Any], kind: str) -> tuple[Any, Form]:
    names, *rest = [row.keys() if kind == "dict" else range(len(row)) for row in values]
    for other in rest:
        if other != names:
            raise ColumnError(
                f"one row has {show(list(names))} and another {show(list(other))}; give "
                "every row the same keys, with None for a missing value"
            )
    if not names or (kind == "dict" and not all(isinstance(name, str) for name in names)):
        raise ColumnTypeError(f"a record needs fields with text for names, got {show(values[0])}")
    fields = {str(n): _under(n, _encode, list(map(itemgetter(n), values))) for n in names}
    arrays, forms = zip(*fields.values(), strict=True)
    struct = pyarrow().StructArray.from_arrays(arrays, list(fields))
    return struct, {kind: dict(zip(fields, forms, strict=True))}


def _arrays(values: Sequence[Any]) -> tuple[Any, Form]:
    arrow = pyarrow()
    arrays = [value if type(value) is np.ndarray else _as_array(value) for value in values]
    dtypes, ranks = (set(map(attrgetter(name), arrays)) for name in ("dtype", "ndim"))
    if any(dtype.kind in "USTO" for dtype in dtypes):  # text, as MindSpore gives it
        return _encode(list(map(_as_python, arrays)))
    dimensions = {min(rank, 2) for rank in ranks}
    if len(dimensions) > 1:
        raise ColumnError("rows hold arrays with different numbers of dimensions")
    (rank,) = dimensions
    if rank == 0:
        flat = stack_arrays(arrays)
    else:  # an empty row has no say in the type: numpy.array([]) is float64
        parts = arrays if rank == 1 else [array.ravel() for array in arrays]
        flat = join(list(filter(len, parts)) or parts)
    if flat.dtype.kind not in "biufmM" or flat.dtype.type.__module__ != "numpy":
        raise ColumnTypeError(f"Arrow cannot hold {flat.dtype}; convert it with map")
    if rank == 0:
        return arrow.array(flat), SCALAR
    data = _lists(arrow.array(flat), parts)
    if rank == 1:
        return data, VECTOR
    shapes = arrow.array([array.shape for array in arrays], arrow.list_(arrow.int64()))
    return arrow.StructArray.from_arrays([data, shapes], ["data", "shape"]), TENSOR


def _as_array(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, np.generic) else as_array(value)


def _as_python(array: Any) -> Any:
    """A single byte string fills its array, and `tolist` would drop the zeros at its end."""
    # NumPy gives the empty string one byte.
    if array.dtype.kind == "S" and array.size == 1 and array.tobytes() != b"\0":
        array = np.array([array.tobytes()], object).reshape(array.shape)
    return array.tolist()


def _lists(items: Any, rows: Sequence[Any]) -> Any:
    edges = np.fromiter(accumulate(map(len, rows), initial=0), np.int64, len(rows) + 1)
    return pyarrow().LargeListArray.from_arrays(edges, items)


def _under(name: Any, function: Any, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except ColumnError as error:
        error.under(name)
        raise


def _words(form: Form) -> str:
    if (fields := fields_in(form)) is not None:
        return f"the fields {show(list(fields))}"
    known = {PYTHON: "plain values", SCALAR: "numbers", VECTOR: "flat arrays", TENSOR: "matrices"}
    return "lists" if isinstance(form, dict) else known[form]


@per_type
def _kind(kind: type) -> str:
    if issubclass(kind, np.number | np.bool_):
        return "array"
    bases = {"none": type(None), "plain": _PLAIN, "dict": Mapping, "tuple": tuple, "list": list}
    found = (name for name, base in bases.items() if issubclass(kind, base))  # type: ignore[arg-type]
    arrays = hasattr(kind, "__array__") or hasattr(kind, "__array_interface__")
    return next(found, "array" if arrays else "other")
