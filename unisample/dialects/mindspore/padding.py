"""`padded_batch` and `bucket_batch_by_length`."""

import numbers
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import flag, integer, show
from unisample.dialects.mindspore.batching import Batch, BatchInfo
from unisample.dialects.mindspore.mapping import function_of
from unisample.dialects.mindspore.rows import Block, Row, places_of, stacked
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.stages import Items, Node, Stage
from unisample.trees import Array, ColumnError


class Pad(NamedTuple):
    """How one column is padded."""

    shape: tuple[int | None, ...] = ()
    """None stands for the batch's longest, and no shape for that on every axis."""
    value: Any = None


def pads_of(pad_info: Any, names: list[str]) -> dict[str, Pad]:
    """The columns to pad. An empty `pad_info` means all."""
    if not isinstance(pad_info, Mapping):
        raise TypeError(
            f"pad_info must be a dict such as {{'tokens': ([None], 0)}}, got {show(pad_info)}"
        )
    if not pad_info:
        return dict.fromkeys(names, Pad())
    places_of("pad_info", list(pad_info), names)
    return {name: _pad(f"pad_info[{name!r}]", given) for name, given in pad_info.items()}


def _pad(argument: str, given: Any) -> Pad:
    match given:
        case None:
            return Pad()
        case [None | [*_] as shape, None | numbers.Real() | str() | bytes() as value]:
            sizes = [
                n if n is None else integer(f"a size in {argument}", n, 1) for n in shape or ()
            ]
            return Pad(tuple(sizes), value)
    raise TypeError(
        f"{argument} must be None, or a shape and a value such as ([None, 3], 0), got {show(given)}"
    )


def pad_and_stack(
    names: list[str], pads: dict[str, Pad], block: Block, info: BatchInfo | None = None
) -> Row:
    columns: Any = block if isinstance(block, tuple) else zip(*block, strict=True)
    return tuple(
        _padded(name, values, pads[name]) if name in pads else _stacked(name, values)
        for name, values in zip(names, columns, strict=True)
    )


def _stacked(name: str, values: Any) -> Any:
    return values if isinstance(values, np.ndarray) else stacked(name, values)


def _padded(name: str, values: Sequence[Any], pad: Pad) -> Any:
    """Each row is filled up, or cut, at the end of each axis."""
    if isinstance(values[0], dict) or not (pad.shape or values[0].ndim):
        return _stacked(name, values)
    shapes = [value.shape for value in values]
    ranks = set(map(len, shapes))
    if ranks != {len(pad.shape or shapes[0])}:
        raise ColumnError(
            f"to be padded, each row of column {name!r} and its shape in pad_info must have as "
            f"many axes, got rows with {sorted(ranks)} and the shape {list(pad.shape) or None}"
        )
    longest = list(map(max, zip(*shapes, strict=True)))
    shape = [size or most for size, most in zip(pad.shape or longest, longest, strict=True)]
    dtype = np.result_type(*{value.dtype for value in values if value.size} or [values[0].dtype])
    filler = _filler(name, pad.value, dtype)
    batch = np.full((len(values), *shape), filler, np.result_type(dtype, filler))
    if len(shape) == 1:
        for row, value in zip(batch, values, strict=True):
            row[: len(value)] = value[: shape[0]]
    else:
        for row, value in zip(batch, values, strict=True):
            common = tuple(map(slice, map(min, value.shape, shape)))
            row[common] = value[common]
    return batch


def _filler(name: str, value: Any, dtype: np.dtype[Any]) -> Array:
    if value is None:
        return np.zeros((), dtype)
    if not isinstance(value, {"U": str, "S": bytes}.get(dtype.kind, numbers.Real)):
        raise TypeError(
            f"the value in pad_info[{name!r}] must suit a column of {dtype}, got {show(value)}"
        )
    if dtype.kind in "US":
        return np.array(value)
    # MindSpore holds the value as a float32. Here an integer keeps all its digits.
    return np.array(int(value) if dtype.kind in "iu" else np.float32(value)).astype(dtype)


class PaddedBatch(Batch):
    def __init__(self, child: Node, batch_size: Any, drop_remainder: bool, pad_info: Any) -> None:
        super().__init__(child, batch_size, drop_remainder, None, None, None, None)
        if pad_info is not None:
            self._join = partial(pad_and_stack, self.names, pads_of(pad_info, self.names))


class Buckets(Node):
    """A batch leaves as soon as its bucket is full. What is left over comes last."""

    def __init__(
        self,
        child: Node,
        columns: Any,
        boundaries: Any,
        sizes: Any,
        length_of: Any,
        pad_info: Any,
        to_boundary: bool,
        drop_remainder: bool,
    ) -> None:
        super().__init__(child)
        self._places = places_of("column_names", columns, child.names)
        self._boundaries = _positive("bucket_boundaries", boundaries)
        self._sizes = _positive("bucket_batch_sizes", sizes)
        if any(low >= high for low, high in pairwise(self._boundaries)):
            raise ValueError(f"bucket_boundaries must increase, got {show(boundaries)}")
        if len(self._sizes) != len(self._boundaries) + 1:
            raise ValueError(
                f"bucket_batch_sizes must have a size for each of {len(self._boundaries) + 1} "
                f"buckets, one more than there are boundaries, got {show(sizes)}"
            )
        if length_of is None:
            self._places, length_of = _first_column(self._places, child.names), len
        self._length_of = function_of("element_length_function", length_of)
        self._pads = pads_of({} if pad_info is None else pad_info, self.names)
        self._to_boundary = flag("pad_to_bucket_boundary", to_boundary)
        self._drop = flag("drop_remainder", drop_remainder)

    def open(self, run: Run) -> Stage:
        (child,) = self.children
        stage = child.finish(child.open(run), run)
        number = run.journal.opened(self)
        run.journal.turns.watch(self._length_of)

        def groups() -> Iterator[Items]:
            buckets: list[list[Row]] = [[] for _ in self._sizes]
            for block in run.in_turns(stage.feed()):
                chosen = list(map(self._bucket, block))
                run.gave(number, chosen)
                for row, bucket in zip(block, chosen, strict=True):
                    buckets[bucket].append(row)
                    if len(buckets[bucket]) == self._sizes[bucket]:
                        yield [(buckets[bucket], self._pads_in(bucket))]
                        buckets[bucket] = []
            for bucket, rows in enumerate(buckets):
                if rows and not self._drop:
                    yield [(rows, self._pads_in(bucket))]

        return Stage(groups, (partial(_bucket_batches, self.names),), grain=1)

    def _bucket(self, row: Row) -> int:
        length = np.asarray(self._length_of(*[row[place] for place in self._places]))
        if length.size != 1 or length.dtype.kind not in "iu" or length < 0:
            raise ValueError(
                f"element_length_function must return an integer of at least 0, got {show(length)}"
            )
        return bisect_right(self._boundaries, length.item())

    def _pads_in(self, bucket: int) -> dict[str, Pad]:
        pads = dict(self._pads)
        for name, pad in pads.items():
            if self._to_boundary and None in pad.shape:
                if bucket == len(self._boundaries):
                    raise ValueError(
                        "pad_to_bucket_boundary needs every row to be shorter than the last of "
                        f"bucket_boundaries, {self._boundaries[-1]}; add a larger boundary"
                    )
                most = self._boundaries[bucket] - 1
                pads[name] = pad._replace(shape=tuple(size or most for size in pad.shape))
        return pads


def _bucket_batches(names: list[str], groups: list[Any], key: int) -> Block:
    return [pad_and_stack(names, pads, rows) for rows, pads in groups]


def _first_column(places: list[int], names: list[str]) -> list[int]:
    if len(places) > 1:
        raise ValueError(
            f"with no element_length_function, column_names must name one column, got {len(places)}"
        )
    if places != [0]:
        warnings.warn(
            f"as in MindSpore, the buckets go by the length of the first column, {names[0]!r}, "
            f"and not of {names[places[0]]!r}; pass element_length_function=len to go by that",
            stacklevel=4,
        )
    return [0]


def _positive(argument: str, given: Any) -> list[int]:
    if not isinstance(given, list | tuple) or not given:
        raise TypeError(f"{argument} must be a list of one or more integers, got {show(given)}")
    return [integer(f"each of {argument}", number, 1) for number in given]
