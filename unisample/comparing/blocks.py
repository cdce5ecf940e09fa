"""Cutting a loader's steps into columns, and joining those into blocks that are worth hashing."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

import numpy as np

from unisample.comparing.structure import BatchStructure
from unisample.comparing.values import plain, size_in_bytes
from unisample.trees import Array, Path, Tree

UNBATCHED = -1
"""The size of a step that is one row, with no batch axis."""

_BLOCK = 2**19  # bytes hashed at once
_STEP_OVERHEAD = 256  # about what a step takes besides its values, in bytes

Columns = dict[Path, Any]
"""Consecutive rows, by column: an array or a list."""


class Block(NamedTuple):
    """Consecutive steps that have the same columns."""

    sizes: list[int]
    columns: Columns
    nbytes: int
    borrowed: bool = False
    """Whether reading on may overwrite its arrays."""

    def owned(self) -> "Block":
        if not self.borrowed:
            return self
        copies = {path: values.copy() for path, values in self.columns.items()}
        return self._replace(columns=copies, borrowed=False)


def blocks(sample: list[Tree], steps: Iterator[Any], structure: BatchStructure) -> Iterator[Block]:
    """The steps in `sample`, which are plain already, and then the others."""
    waiting: list[Block] = []
    nbytes = 0
    for part in chain((_block(step, structure) for step in sample), _parts(steps, structure)):
        is_large = part.borrowed or 2 * part.nbytes >= _BLOCK
        if waiting and (is_large or part.columns.keys() != waiting[0].columns.keys()):
            yield _concatenated(waiting)
            waiting, nbytes = [], 0
        waiting.append(part)
        nbytes += part.nbytes
        if is_large or nbytes >= _BLOCK:
            yield _concatenated(waiting)
            waiting, nbytes = [], 0
    if waiting:
        yield _concatenated(waiting)


def _parts(steps: Iterator[Any], structure: BatchStructure) -> Iterator[Block]:
    for layout, run in groupby(steps, _layout):
        if layout is int:
            yield from _indices(run)
        elif isinstance(layout, list):
            yield from _steps_of_arrays(run, structure)
        else:
            yield from (_block(plain(step), structure) for step in run)


def _indices(steps: Iterator[int]) -> Iterator[Block]:
    """A sampler's come by the million, so they are taken many at a time."""
    while indices := list(islice(steps, 4096)):
        yield Block([UNBATCHED] * len(indices), {(): indices}, 32 * len(indices))


def _steps_of_arrays(steps: Iterator[Any], structure: BatchStructure) -> Iterator[Block]:
    """Steps of one layout. If the first one's arrays are its columns, so are the others'."""
    for step in steps:
        yield (block := _block(plain(step), structure))
        if _layout([*block.columns.values()]) == _layout([*_children(step)]):
            yield from _like(block, map(_children, steps))


def _children(step: Any) -> Iterable[Any]:
    kind = type(step)
    children: Iterable[Any] = step.values() if kind is dict else step
    return children if kind in (dict, tuple, list) else (step,)


def _layout(step: Any) -> list[Any] | type:
    """All but the values of a step that holds only arrays. Of any other step, its type."""
    kind = type(step)
    layout: list[Any] = [kind, *step] if kind is dict else [kind]
    for child in _children(step):
        if type(child) is not np.ndarray:
            return kind
        layout += child.dtype, child.shape
    return layout


def _like(first: Block, steps: Iterator[Iterable[Array]]) -> Iterator[Block]:
    """Small steps are copied straight into a block. Large ones are not copied at all."""
    if (most := _BLOCK // first.nbytes) < 2:
        for arrays in steps:
            columns = dict(zip(first.columns, arrays, strict=True))
            yield first._replace(columns=columns, borrowed=True)
        return
    stacks = [np.empty((most, *one.shape), one.dtype) for one in first.columns.values()]
    count, (size,) = most, first.sizes
    while count == most:
        count = 0
        for arrays in islice(steps, most):
            for place, array in enumerate(arrays):
                stacks[place][count] = array
            count += 1
        joined = (stack[:count].reshape(count * size, *stack.shape[2:]) for stack in stacks)
        columns = dict(zip(first.columns, joined, strict=True))
        block = Block([size] * count, columns, first.nbytes * count, borrowed=True)
        if count:  # a few steps wait to be joined with others
            yield block if count == most else block.owned()


def _block(step: Tree, structure: BatchStructure) -> Block:
    found = structure.columns(step)
    lengths, nbytes = set(), _STEP_OVERHEAD
    for values in found.values():
        if type(values) is np.ndarray:
            lengths.add(len(values) if values.ndim else UNBATCHED)
            nbytes += values.nbytes
        else:
            lengths.add(len(values) if type(values) is list else UNBATCHED)
            nbytes += size_in_bytes(values)
    size = lengths.pop() if len(lengths) == 1 else UNBATCHED
    if size == UNBATCHED:
        found = {path: [values] for path, values in found.items()}
    return Block([size], found if size else {}, nbytes)


def _concatenated(parts: list[Block]) -> Block:
    if len(parts) == 1:
        return parts[0]
    columns: Columns = {}
    for path in parts[0].columns:
        pieces = [part.columns[path] for part in parts]
        kinds = {(p.dtype, p.shape[1:]) if type(p) is np.ndarray else None for p in pieces}
        if len(kinds) == 1 and None not in kinds:
            columns[path] = np.concatenate(pieces)
        else:
            columns[path] = list(chain.from_iterable(map(_rows, pieces)))
    sizes = [size for part in parts for size in part.sizes]
    return Block(sizes, columns, sum(part.nbytes for part in parts))


def _rows(piece: Any) -> Any:
    """Iterating a flat array would give NumPy scalars, which are not plain data."""
    flat = type(piece) is np.ndarray and piece.ndim == 1
    return [piece[place, ...] for place in range(len(piece))] if flat else piece
