"""The steps that work on each row: map, filter, project and rename."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

from unisample.arguments import show
from unisample.dialects.mindspore.reading import Gather
from unisample.dialects.mindspore.rows import (
    Block,
    ColumnPlacement,
    names_of,
    places_of,
)
from unisample.dialects.mindspore.running import Work
from unisample.dialects.mindspore.seeding import UNSEEDED, Run
from unisample.dialects.mindspore.settings import default_workers
from unisample.dialects.mindspore.stages import Items, Node, Stage
from unisample.dialects.mindspore.transforms.lanes import Lanes, with_draws
from unisample.dialects.mindspore.transforms.operator import function_of
from unisample.dialects.mindspore.transforms.segment import Segment
from unisample.dialects.mindspore.transforms.steps import Step, steps_of
from unisample.workers.pool import WorkerConfig

__all__ = ["Filter", "Map", "Project", "Rename", "function_of"]


class Map(Node):
    """MindSpore deals the rows out to its workers in turn. With a seed, each worker has a
    generator for each random operator. Here those are lanes: the feed draws from them in the rows'
    order, and leaves work that any thread can do at any time.
    """

    one_to_one = True

    def __init__(
        self,
        child: Node,
        operations: Any,
        inputs: Any,
        outputs: Any,
        parallel: WorkerConfig | None,
        workers: int | None = None,
        processes: bool = False,
    ) -> None:
        super().__init__(child)
        listed = operations if isinstance(operations, list | tuple) else [operations]
        if not listed:
            raise ValueError(f"operations must hold at least one callable, got {operations!r}")
        places = [0] if inputs is None else places_of("input_columns", inputs, child.names)
        self._placement = ColumnPlacement(child.names, places, outputs)
        self.names, self._parallel = self._placement.names, parallel
        self._lanes = workers or (parallel.count if parallel else default_workers())
        processes |= parallel is not None and parallel.kind == "processes"
        self._steps = steps_of([function_of("operations", one) for one in listed], processes)
        self.carries_on = any(step.draws for step in self._steps)
        native = [step.kind == "native" for step in self._steps]
        if parallel is not None and any(native):
            # They take their seed from a global, so threads are out. Having no state of the
            # user's, they may go to processes.
            allowed = all(native) or parallel.kind == "processes"
            self._parallel = replace(parallel, kind="processes") if allowed else None

    def open(self, run: Run) -> Stage:
        (child,), seed = self.children, _seed_of(run)
        runs = self._cut(seed is not None)
        first = runs[0]
        # Steps that share the global generators must take their turns row by row.
        in_step = sum(not _plain(steps) and not self._workers(steps) for steps in runs) > 1
        if seed is not None and first[0].looks:
            opened = child.open(run)
            stage = child.finish(opened, run)._replace(parallel=self._workers(first, opened))
        elif _plain(first) and not self._workers(first):
            stage = child.open(run)
        else:
            stage = child.ready_for(self._workers(first), run)
        for steps in runs:
            if steps is not first:
                stage = stage._replace(parallel=self._workers(steps))
            last = steps is runs[-1]
            segment = Segment(
                steps, self._placement, steps is first, last, run.new_key(), stage.on_threads
            )
            if seed is not None and any(step.draws for step in steps):
                lanes = Lanes(segment, seed, self._lanes)
                work: tuple[Work, ...] = (partial(with_draws, stage.work, segment),)
                stage = stage._replace(feed=partial(lanes.attached, stage.feed), work=work)
            else:
                stage = stage._replace(work=(*stage.work, segment))
            if not _plain(steps) or self._workers(steps):
                stage = stage._replace(pure=False)
            if in_step:
                stage = self.finish(stage._replace(grain=1), run)
            elif not last:
                stage = self.finish(stage, run)
        return stage

    def _cut(self, seeded: bool) -> list[list[Step]]:
        """The steps, in runs that are each done for a row at one time and in one place."""
        runs: list[list[Step]] = [[]]
        for step in self._steps:
            so_far = runs[-1]
            on_threads = _plain(so_far) and self._workers(so_far)
            leaves_threads = on_threads and not self._workers([*so_far, step])
            if so_far and ((seeded and step.looks) or leaves_threads):
                runs.append([])
            runs[-1].append(step)
        return runs

    def _workers(self, steps: list[Step], before: Stage | None = None) -> WorkerConfig | None:
        """Our own operators get threads where those pay. The user's code runs as was asked."""
        threads = WorkerConfig(min(self._lanes, os.cpu_count() or 1), "threads")
        costly = any(step.costly for step in steps)
        if _plain(steps):
            return threads if costly or (before is not None and before.on_threads) else None
        if self._parallel is None and self._lanes > 1 and all(step.ours for step in steps):
            return threads if costly else None
        return self._parallel


def _seed_of(run: Run) -> int | None:
    """A split and a sharded concat fix a seed for their orders. Draws must not stand still too."""
    return None if run.probe or run.frozen is not None or run.seed == UNSEEDED else run.seed


def _plain(steps: list[Step]) -> bool:
    return all(step.plain for step in steps)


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
        run.journal.turns.watch(predicate)

        def feed() -> Iterator[Items]:
            for block in run.in_turns(stage.feed()):
                wanted = [bool(predicate(*[row[place] for place in places])) for row in block]
                run.gave(number, wanted)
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
