"""Rules for joining a column's rows: stack, pad, list, or the user's own function."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from unisample.arguments import MAX_DEPTH, flag, integer, show
from unisample.backends import adapter_for
from unisample.datasets.collate.collator import COLLATOR, as_array, fields_of, is_sequence
from unisample.datasets.collate.model_inputs import PaddedInputs
from unisample.datasets.collate.records import (
    Collect,
    Rows,
    RowUse,
    copy_columns,
    copy_rows,
    native,
    to_rows,
)
from unisample.datasets.collate.stacking import NUMBERS, join
from unisample.trees import (
    Array,
    ColumnError,
    ColumnOverflowError,
    Tree,
    children,
    keys,
    map_children,
    name_of,
    rebuild,
)

Rule: TypeAlias = (
    "str | Pad | Callable[[list[Any]], Any] | Mapping[Any, Rule] | Sequence[Rule] | None"
)


class WithLengths(NamedTuple):
    """A padded column, and each row's length before padding."""

    values: Any
    lengths: Any


class WithMask(NamedTuple):
    """A padded column, and a (rows, length) mask that is True where the values are real."""

    values: Any
    mask: Any


class SequenceRule(ABC):
    """A rule for rows of varying length. Given for a whole row, it applies to each such column."""

    value: Any
    truncate: bool

    def __post_init__(self) -> None:
        if not isinstance(self.value, NUMBERS):
            raise TypeError(f"value must be a number, got {show(self.value)}")
        flag("truncate", self.truncate)

    @abstractmethod
    def __call__(self, rows: Sequence[Any]) -> Any: ...

    def _joined(self, rows: Sequence[Any], axis: int, most: int | None) -> tuple[Array, Array, int]:
        """All rows end to end along `axis`, moved first; their lengths; that axis.

        Rows are cut to `most`.
        """
        kind, *others = set(map(type, rows))
        if axis == 0 and not others and kind is list:
            rows = rows if most is None else [row[:most] for row in rows]
            items = [item for row in rows for item in row]
            flat = as_array(items) if items else np.empty(0, np.asarray(self.value).dtype)
            return flat, np.fromiter(map(len, rows), np.int64, len(rows)), 0
        framework = None if axis or others or most is not None else adapter_for(kind)
        if framework is not None and (joined := framework.concatenate(rows)) is not None:
            return joined, np.array([row.shape[0] for row in rows], np.int64), 0
        arrays = [row if type(row) is np.ndarray else as_array(row) for row in rows]
        ndim = min(array.ndim for array in arrays)
        if not -ndim <= axis < ndim:
            raise ColumnError(
                f"{self._name}'s axis={axis} does not exist in rows of {ndim} dimensions"
            )
        moved = [np.moveaxis(array, axis, 0) for array in arrays] if axis else arrays
        # An empty row has no say in the type or the shape: numpy.array([]) is float64, and flat.
        filled = [array for array in moved if len(array)] or [max(moved, key=_extent)]
        if len({array.shape[1:] for array in filled}) > 1:
            other = next(array for array in filled if array.shape[1:] != filled[0].shape[1:])
            first, second = (np.moveaxis(array, 0, axis).shape for array in (filled[0], other))
            raise ColumnError(
                f"rows have shapes {first} and {second}, which differ on another axis than "
                f"{self._name}'s axis={axis}; use batchify='list' or a function"
            )
        lengths = np.fromiter(map(len, moved), np.int64, len(moved))
        if most is not None:
            filled, lengths = [array[:most] for array in filled], np.minimum(lengths, most)
        return join(filled), lengths, axis % filled[0].ndim

    def _fill(self, dtype: np.dtype[Any]) -> Any:
        if dtype.kind not in "biufcV":
            raise ColumnError(f"{self._name} needs numbers, got {dtype}; use batchify='list'")
        with np.errstate(all="ignore"):
            fill = np.asarray(self.value).astype(dtype)
            lost = np.isfinite(fill) != np.isfinite(self.value)
        if lost or (dtype.kind in "biu" and fill.item() != self.value):
            raise ColumnOverflowError(
                f"{self._name}'s value {self.value!r} does not fit {dtype}; "
                "change it or cast the column"
            )
        return fill

    @property
    def _name(self) -> str:
        return type(self).__name__


@dataclass(frozen=True)
class Pad(SequenceRule):
    """Pad rows at the end of `axis` (an axis of one row) to a common length, then stack them.

    The length is the batch's longest, rounded up to a `multiple`, or else the fixed `length`.
    Given several, such as a sampler's `boundaries`, it takes the shortest that fits. A row that
    fits none is an error, unless `truncate` cuts it. With `lengths` or `mask`, the column becomes
    a pair.

    `axis` may be several axes, such as an image's height and width. `length` is then one number
    for all of them or has an entry for each, `lengths` has a column for each, and `mask` has each.

    >>> Pad(axis=(1, 2))([np.ones((3, 4, 6)), np.ones((3, 5, 2))]).shape
    (2, 3, 5, 6)
    >>> Pad(-1, lengths=True)([[1, 2, 3], [4]])
    WithLengths(values=array([[ 1,  2,  3],
           [ 4, -1, -1]]), lengths=array([3, 1]))
    """

    value: Any = 0
    axis: int | Sequence[int] = 0
    length: int | Sequence[int | Sequence[int] | None] | None = None
    multiple: int = 1
    lengths: bool = False
    mask: bool = False
    truncate: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._axes:
            raise ValueError(f"axis must hold at least one axis, got {show(self.axis)}")
        integer("multiple", self.multiple, 1)
        if self.truncate and self.length is None:
            raise ValueError("truncate=True needs a length to cut to, got length=None")
        if any(width % self.multiple for widths in self._widths for width in widths):
            raise ValueError(
                f"length must be a multiple of multiple={self.multiple}, got {self.length}; "
                "give only one of them"
            )
        if flag("lengths", self.lengths) & flag("mask", self.mask):
            raise ValueError("give lengths=True or mask=True, not both; lengths are mask.sum(1)")

    def __call__(self, rows: Sequence[Any]) -> Any:
        pad = self._on_several_axes if _is_several(self.axis) else self._on_one_axis
        padded, lengths, mask = pad(rows)
        if self.mask:
            return WithMask(padded, mask)
        return WithLengths(padded, lengths) if self.lengths else padded

    def for_transformers(self, *, causal_lm: bool = False) -> PaddedInputs:
        """A rule for whole rows that gives `input_ids`, `attention_mask` and any `labels`.

        Rows are token ids, or dicts with `input_ids`. With `causal_lm`, the tokens are the labels
        of rows that have none. Labels are -100 at padding.

        >>> Pad(0).for_transformers(causal_lm=True)([[5, 6, 7], [8, 9]])["labels"].tolist()
        [[-100, 6, 7], [-100, 9, -100]]
        """
        if self.axis != 0 or self.lengths or self.mask:
            raise ValueError(
                "for_transformers pads axis 0 and makes its own attention_mask; leave out axis, "
                f"lengths and mask, got {self}"
            )
        return PaddedInputs(replace(self, mask=True), flag("causal_lm", causal_lm))

    def _on_one_axis(self, rows: Sequence[Any]) -> tuple[Array, Array, Array]:
        most = self._widths[0][-1] if self.truncate else None
        flat, lengths, axis = self._joined(rows, self._axes[0], most)
        mask = np.arange(self._width(0, int(lengths.max()))) < lengths[:, None]
        padded = np.full((*mask.shape, *flat.shape[1:]), self._fill(flat.dtype), flat.dtype)
        padded[mask] = flat
        if axis:
            padded = np.ascontiguousarray(np.moveaxis(padded, 1, axis + 1))
        return padded, lengths, mask

    def _on_several_axes(self, rows: Sequence[Any]) -> tuple[Array, Array, Array | None]:
        arrays = [row if type(row) is np.ndarray else as_array(row) for row in rows]
        axes = self._axes_of(arrays)
        shapes = np.array([array.shape for array in arrays], np.int64)
        shape = shapes[0].tolist()
        for number, axis in enumerate(axes):
            if self.truncate and self._widths[number]:
                shapes[:, axis] = shapes[:, axis].clip(max=self._widths[number][-1])
            shape[axis] = self._width(number, int(shapes[:, axis].max()))
        corners = [tuple(map(slice, sizes)) for sizes in shapes.tolist()]
        arrays = [array[corner] for array, corner in zip(arrays, corners, strict=True)]
        if len({array.dtype for array in arrays}) > 1:  # as on one axis, no value may change
            flat = join([array.ravel() for array in arrays if array.size] or [arrays[0].ravel()])
            parts = np.split(flat, shapes.prod(1).cumsum()[:-1])
            arrays = [part.reshape(sizes) for part, sizes in zip(parts, shapes, strict=True)]
        dtype = native(arrays[0].dtype)
        padded = np.full((len(arrays), *shape), self._fill(dtype), dtype)
        for place, corner, array in zip(padded, corners, arrays, strict=True):
            place[corner] = array
        mask = None
        if self.mask:
            mask = np.zeros((len(arrays), *(shape[axis] for axis in sorted(axes))), bool)
            for place, corner in zip(mask, corners, strict=True):
                place[tuple(corner[axis] for axis in sorted(axes))] = True
        return padded, np.ascontiguousarray(shapes[:, axes]), mask

    def _axes_of(self, arrays: list[Array]) -> list[int]:
        """The axes to pad, counted from 0. The rows must agree on all others."""
        first = arrays[0]
        axes = [axis % first.ndim for axis in self._axes if -first.ndim <= axis < first.ndim]
        if len(set(axes)) < len(self._axes):
            raise ColumnError(
                f"Pad's axis={self.axis} must be distinct axes of a row, got rows of "
                f"{first.ndim} dimensions"
            )
        others = [axis for axis in range(first.ndim) if axis not in axes]
        for array in arrays:
            if array.ndim != first.ndim or any(array.shape[n] != first.shape[n] for n in others):
                raise ColumnError(
                    f"rows have shapes {first.shape} and {array.shape}, which differ on another "
                    f"axis than Pad's axis={self.axis}; use batchify='list' or a function"
                )
        return axes

    def _width(self, number: int, longest: int) -> int:
        """The padded length of the `number`-th of the axes."""
        widths = self._widths[number] or [-(-longest // self.multiple) * self.multiple]
        if longest > widths[-1]:
            raise ColumnError(
                f"a row has length {longest} on axis {self._axes[number]}, above "
                f"length={widths[-1]}; raise length, or pass truncate=True"
            )
        return widths[bisect_left(widths, longest)]

    @cached_property
    def _axes(self) -> list[int]:
        several: Any = self.axis if _is_several(self.axis) else [self.axis]
        return [integer("axis", axis, -64, 63) for axis in several]

    @cached_property
    def _widths(self) -> list[list[int]]:
        """For each axis, the lengths that it may be padded to; none if it is free."""
        length: Any = self.length
        if not (_is_several(self.axis) and _is_several(length)):
            return [_choices(length)] * len(self._axes)
        if len(length) != len(self._axes):
            raise ValueError(
                f"length must be one number, or have an entry for each of axis={self.axis}, "
                f"got {show(length)}"
            )
        return list(map(_choices, length))


def _is_several(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def _choices(length: Any) -> list[int]:
    if length is None:
        return []
    several = length if _is_several(length) else [length]
    if not len(several):
        raise ValueError(f"length must hold at least one length, got {show(length)}")
    return sorted(integer("length", width) for width in several)


def _extent(array: Array) -> tuple[int, tuple[int, ...]]:
    return array.ndim, array.shape


def check_rule(rule: Rule, depth: int = 0) -> None:
    """Refuse what is no rule."""
    if isinstance(rule, Mapping | tuple | list) and depth < MAX_DEPTH:
        for part in children(rule):
            check_rule(part, depth + 1)
    elif not (rule is None or callable(rule) or (isinstance(rule, str) and rule in _NAMED)):
        raise ValueError(
            "batchify must be 'stack', 'pad', 'list', a Pad, a Pack, a function, or a dict or "
            f"tuple of those by column, got {show(rule)}"
        )


def row_use(rule: Rule) -> RowUse:
    """Which of a dataset's values a rule hands to a function of the user's."""
    if isinstance(rule, Mapping):
        return RowUse(columns=frozenset(name for name in rule if row_use(rule[name])))
    if isinstance(rule, tuple | list):
        return RowUse(whole_rows=any(map(row_use, rule)))
    return RowUse(whole_rows=callable(rule) and not isinstance(rule, SequenceRule))


def collector_for(rule: Rule) -> Collect:
    """How to keep rows that are read for this rule alone."""
    stacks = rule is None or (isinstance(rule, str) and rule == "stack")
    return COLLATOR.collect if stacks else copy_rows


def batchify(records: Tree, rule: Rule = None, *, whole_rows: bool = True) -> Tree:
    """Finish records into a batch. Columns with no rule are stacked."""
    rule = _NAMED[rule] if isinstance(rule, str) else rule
    if rule is None:
        if whole_rows and isinstance(records, Rows) and type(records[0]) is list:
            records = fields_of(records) or records
        return COLLATOR.finish(records)
    if rule is _listed:
        fields = fields_of(records) if whole_rows else None
        return _listed(records) if fields is None else _each(fields, [rule] * len(fields))
    if isinstance(rule, SequenceRule):
        fields = fields_of(records, whole_rows=False)
        if fields is None:
            return rule(records)
        return _each(fields, [rule if _has_axes(one) else None for one in children(fields)])
    if callable(rule):
        return copy_columns(rule(to_rows(records)))
    fields = fields_of(records)
    pairs = rule.items() if isinstance(rule, Mapping) else enumerate(rule)
    given = {name_of(fields, column, "batchify"): part for column, part in pairs}
    return _each(fields, [given.get(name) for name in keys(fields)]) if given else batchify(records)


def _each(fields: Tree, rules: list[Rule]) -> Tree:
    remaining = iter(rules)
    batch = map_children(lambda field: batchify(field, next(remaining), whole_rows=False), fields)
    return rebuild(fields, batch)


def _has_axes(records: Tree) -> bool:
    """Whether a Pad given for several columns applies: it passes over scalars and text."""
    return fields_of(records, whole_rows=False) is not None or is_sequence(records)


def _listed(records: Tree) -> Any:
    rows = (
        to_rows(records)
        if type(records) is not np.ndarray or records.ndim > 1
        else records.tolist()
    )
    return copy_columns(list(rows), copy=False)


_NAMED: dict[str, Any] = {"stack": None, "pad": Pad(), "list": _listed}
