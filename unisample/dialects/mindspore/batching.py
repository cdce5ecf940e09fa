"""`batch`."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import integer
from unisample.dialects.mindspore.mapping import function_of
from unisample.dialects.mindspore.rows import (
    Block,
    ColumnPlacement,
    field,
    places_of,
    rows_of,
    stacked,
)
from unisample.dialects.mindspore.running import Work, apply
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.settings import INT32_MAX
from unisample.dialects.mindspore.stages import Items, Node, Stage, joined
from unisample.order.keys import derive_key
from unisample.workers.pool import WorkerConfig

Join = Callable[[Block, "BatchInfo"], tuple[Any, ...]]


class BatchInfo(NamedTuple):
    """What `per_batch_map` and a callable `batch_size` are given. Both numbers start at 0."""

    epoch_num: int
    batch_num: int

    def get_batch_num(self) -> int:
        return self.batch_num

    def get_epoch_num(self) -> int:
        return self.epoch_num


class Batch(Node):
    def __init__(
        self,
        child: Node,
        batch_size: Any,
        drop_remainder: bool,
        function: Any,
        inputs: Any,
        outputs: Any,
        parallel: WorkerConfig | None,
    ) -> None:
        super().__init__(child)
        self._sizer = batch_size if callable(batch_size) else None
        self._size = -1 if self._sizer else integer("batch_size", batch_size, 1, INT32_MAX)
        self.batch_size, self._drop, self._parallel = self._size, drop_remainder, parallel
        self._pure = function is None
        if function is None:
            if inputs is not None:
                raise ValueError(f"input_columns={inputs!r} needs a per_batch_map to be given to")
            self._join: Join = partial(stack, child.names)
        else:
            chosen = child.names if inputs is None else inputs
            placement = ColumnPlacement(
                child.names, places_of("input_columns", chosen, child.names), outputs
            )
            self._join = partial(through, function_of("per_batch_map", function), placement)
            self.names = placement.names

    def size(self) -> int | None:
        rows = None if self._sizer else self.children[0].size()
        if rows is None:
            return None
        return rows // self._size if self._drop else -(-rows // self._size)

    def open(self, run: Run) -> Stage:
        child = self.children[0]
        stage = child.open(run) if self._pure else child.ready_for(self._parallel, run)
        if self._sizer is not None:
            run.journal.turns.watch(self._sizer)
        return batched(stage, lambda: self._groups(stage, run), self._join, self._pure)

    def _groups(self, stage: Stage, run: Run) -> Iterator[Items]:
        blocks, start = stage.feed(), 0
        block: Items = []
        for number in count():
            info, pieces = BatchInfo(run.tally.epoch, number), []
            missing = None if self._sizer else self._size
            while missing != 0:
                if start == len(block):
                    if (following := next(blocks, None)) is None:
                        break
                    block, start = following, 0
                    continue
                if missing is None:
                    run.turn_begins()
                    missing = integer("the result of batch_size", self._sizer(info), 1)  # type: ignore[misc]
                pieces.append(piece := block[start : start + missing])
                start, missing = start + len(piece), missing - len(piece)
            if missing == 0 or (pieces and not self._drop):
                yield [(joined(pieces), info)]
            elif pieces and not stage.movable and not run.probe:
                # MindSpore reads the rows that it drops, and their random draws move later ones.
                apply(stage.work, joined(pieces), 0)
            if missing != 0:
                return


def batched(stage: Stage, groups: Callable[[], Iterator[Items]], join: Join, pure: bool) -> Stage:
    """A stage whose items are groups of another's items, each with its BatchInfo."""
    work = partial(_batches, stage.work, join)
    return Stage(groups, (work,), stage.pure and pure, stage.parallel, grain=1)


def _batches(work: tuple[Work, ...], join: Join, groups: list[Any], key: int) -> Block:
    done: list[tuple[Any, ...]] = []
    for items, info in groups:
        if done:
            key = derive_key("batch", key)
        done.append(join(apply(work, items, key), info))
    return done


def stack(names: list[str], block: Block, info: BatchInfo) -> tuple[Any, ...]:
    if isinstance(block, tuple):
        return block
    return tuple(map(stacked, names, zip(*block, strict=True)))


def through(
    function: Any, placement: ColumnPlacement, block: Block, info: BatchInfo
) -> tuple[Any, ...]:
    """Stack a batch after `function` has had a list of rows for each of its columns."""
    columns: list[Any] = list(zip(*rows_of(block), strict=True))
    result = function(*[list(columns[place]) for place in placement.inputs], info)
    results = result if isinstance(result, tuple) else (result,)
    if len(results) != len(placement.outputs):
        raise placement.mismatch("per_batch_map or collate_fn", len(results))
    given, batch = len(columns), []
    for name, pick in zip(placement.names, placement.picks, strict=True):
        if pick < given:
            batch.append(stacked(name, columns[pick]))
        elif isinstance(values := results[pick - given], list | tuple):
            batch.append(stacked(name, list(map(field, values))) if values else np.empty(0))
        else:  # a whole column already
            batch.append(field(values))
    return tuple(batch)
