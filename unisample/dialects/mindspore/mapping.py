"""The steps that work on each row: map, filter, project and rename."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.dialects.mindspore.reading import Gather
from unisample.dialects.mindspore.rows import (
    Block,
    ColumnPlacement,
    field,
    names_of,
    places_of,
    rows_of,
)
from unisample.dialects.mindspore.seeding import Run
from unisample.dialects.mindspore.stages import Items, Node, Stage
from unisample.dialects.mindspore_backend import mindspore_of
from unisample.order.keys import derive_key
from unisample.workers.pool import WorkerConfig


def function_of(argument: str, value: Any) -> Callable[..., Any]:
    if isinstance(value, type) and "__call__" in dir(value):
        raise TypeError(
            f"{argument} must be a function or an instance, got the class {value.__name__}; "
            f"write {value.__name__}(...)"
        )
    if not callable(value):
        raise TypeError(f"{argument} must be callable, got {show(value)}")
    function: Callable[..., Any] = value
    return function


class Map(Node):
    one_to_one = True

    def __init__(
        self, child: Node, operations: Any, inputs: Any, outputs: Any, parallel: WorkerConfig | None
    ) -> None:
        super().__init__(child)
        listed = operations if isinstance(operations, list | tuple) else [operations]
        if not listed:
            raise ValueError(f"operations must hold at least one callable, got {operations!r}")
        self._operations = [
            part for operation in listed for part in _parts(function_of("operations", operation))
        ]
        places = [0] if inputs is None else places_of("input_columns", inputs, child.names)
        self._placement = ColumnPlacement(child.names, places, outputs)
        self.names, self._parallel = self._placement.names, parallel
        native = [_caller(operation) is not None for operation in self._operations]
        if parallel is not None and any(native):
            # They take their seed from a global, so threads are out. Having no state of the
            # user's, they may go to processes.
            allowed = all(native) or parallel.kind == "processes"
            self._parallel = replace(parallel, kind="processes") if allowed else None

    def open(self, run: Run) -> Stage:
        stage = self.children[0].ready_for(self._parallel, run)
        work = partial(_mapped, self._operations, self._placement, run.new_key())
        return stage._replace(work=(*stage.work, work), pure=False)


def _parts(operation: Any) -> list[Any]:
    mindspore = mindspore_of(operation)
    return [operation] if mindspore is None else mindspore.transforms_in(operation)


def _caller(operation: Any) -> Callable[[Any, int, tuple[Any, ...]], Any] | None:
    """For one of MindSpore's own transforms, what calls it with a seed."""
    mindspore = mindspore_of(operation)
    return None if mindspore is None else mindspore.call_transform


def _mapped(
    operations: list[Any], placement: ColumnPlacement, salt: int, block: Block, key: int
) -> Block:
    steps = [(operation, _caller(operation)) for operation in operations]
    inputs, picks, width = placement.inputs, placement.picks, len(placement.outputs)
    done = []
    for number, row in enumerate(rows_of(block)):
        values, plain = [row[place] for place in inputs], False
        for place, (operation, caller) in enumerate(steps):
            if caller is None:
                result, plain = operation(*values), True
            else:
                # Only between MindSpore's own transforms does a PIL image stay one.
                given = tuple(map(np.asarray, values) if plain else values)
                seed = derive_key("transform", salt, key, number, place) % 2**32
                result, plain = caller(operation, seed, given), False
            values = result if isinstance(result, tuple) else (result,)  # type: ignore[assignment]
        if len(values) != width:
            raise placement.mismatch("the last of the operations", len(values))
        row += tuple(map(field, values))
        done.append(tuple([row[pick] for pick in picks]))
    return done


class Filter(Node):
    def __init__(self, child: Node, predicate: Any, inputs: Any) -> None:
        super().__init__(child)
        self._predicate = function_of("predicate", predicate)
        chosen = child.names if inputs is None else inputs
        self._places = places_of("input_columns", chosen, child.names)

    def open(self, run: Run) -> Stage:
        child, places, predicate = self.children[0], self._places, self._predicate
        stage = child.finish(child.open(run), run)

        number = run.journal.opened(self)
        run.journal.watch(predicate)

        def feed() -> Iterator[Items]:
            if not run.probe:
                run.journal.users_pass_begins()
            for block in stage.feed():
                wanted = [bool(predicate(*[row[place] for place in places])) for row in block]
                if not run.probe:
                    run.journal.gave(number, wanted)
                if any(wanted):
                    yield list(compress(block, wanted))

        return Stage(feed)


class Project(Node):
    one_to_one = True

    def __init__(self, child: Node, columns: Any) -> None:
        super().__init__(child)
        self._places = places_of("columns", columns, child.names)
        self.names = [child.names[place] for place in self._places]

    def open(self, run: Run) -> Stage:
        stage = self.children[0].open(run)
        if stage.work and isinstance(gather := stage.work[-1], Gather):
            return stage._replace(work=(Gather([gather.columns[n] for n in self._places]),))
        return stage._replace(work=(*stage.work, partial(_projected, self._places)))


def _projected(places: list[int], block: Block, key: int) -> Block:
    if isinstance(block, tuple):
        return tuple([block[place] for place in places])
    return [tuple([row[place] for place in places]) for row in block]


class Rename(Node):
    one_to_one = True

    def __init__(self, child: Node, inputs: Any, outputs: Any) -> None:
        super().__init__(child)
        places = places_of("input_columns", inputs, child.names)
        if len(names_of("output_columns", outputs)) != len(places):
            raise ValueError(
                f"output_columns must have a name for each of {show(inputs)}, got {show(outputs)}"
            )
        self.names = ColumnPlacement(child.names, places, outputs).names

    def open(self, run: Run) -> Stage:
        return self.children[0].open(run)
