"""A pass under `skip_errors`: the limit, the masks, and batches that are left with no row."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import islice, repeat, tee
from typing import Any, NamedTuple

import numpy as np

from unisample.datasets.collate.records import copy_row
from unisample.datasets.fetcher import BatchFetcher, Task
from unisample.loading.batch_sources import BatchSource
from unisample.loading.sifting import BadRow, Sifted, Sifter
from unisample.loading.skipped import Change, SkippedRow, Tally
from unisample.trees import Tree

Runner = Callable[[Callable[[Task], Any], Iterator[Task]], Any]
"""From a function and tasks to an iterator of the results, which has `close`."""

_SPARES = 1024  # rows tried, at least, to fill a batch that has no good row of its own


class SkipRules(NamedTuple):
    limit: int
    pads: bool
    num_replicas: int
    needs_every_step: str | None
    """Why no step may be passed over, if that is so."""


class SkippingPass:
    """It may run ahead of the consumer, so it only tells the tally what to expect."""

    def __init__(
        self, source: BatchSource, plan: Any, rules: SkipRules, tally: Tally, run: Runner
    ) -> None:
        self._source, self._plan, self._rules = source, plan, rules
        self._tally, self._run, self._epoch = tally, run, tally.start.epoch
        self._count = len(tally.earlier)
        self._tasks, self._spares = source.tasks_and_spares(self._epoch, plan)
        self._stand_ins: dict[int, Sifted] = {}  # by their number of rows

    def batches(self, fetcher: BatchFetcher) -> Generator[Tree, None, None]:
        """The NumPy batches, with their masks if any."""
        pads = self._rules.pads
        sifter = Sifter(fetcher, pads)
        with closing(self._tasks), closing(self._run(sifter, self._tasks)) as results:
            masks = self._plan.masks() if pads else repeat(None)
            for step, (batch, mask) in enumerate(zip(results, masks, strict=False)):
                if type(batch) is Sifted:
                    change, batch = self._settle(step, batch, mask, sifter)
                    self._tally.expected.append(change)
                    if not len(change.positions):
                        continue
                yield (batch, mask) if pads else batch

    def _settle(self, step: int, sifted: Sifted, mask: Any, sifter: Sifter) -> tuple[Change, Tree]:
        """What the step lacks, and its batch. The mask is edited in place."""
        # Padding repeats rows, and those count where they are real.
        skipped = [self._entry(bad) for bad in sifted.bad if mask is None or mask[bad.place]]
        self._count_in(skipped)
        if mask is not None:
            mask[[bad.place for bad in sifted.bad]] = False
            if not len(sifted.positions):
                sifted = self._stand_in(len(mask), sifter, sifted.bad[0])
        elif not len(sifted.positions) and (reason := self._rules.needs_every_step):
            raise ValueError(
                f"every row of a batch has failed, and skip_errors cannot pass over it, as {reason}"
                "; pass last_batch='pad', which delivers it fully masked, or a larger batch_size"
            ) from skipped[0].error
        return Change(step, skipped, sifted.positions), sifted.batch

    def _entry(self, bad: BadRow) -> SkippedRow:
        error = bad.kept.error
        self._source.name_files(error, self._plan)
        index, where = self._source.origin(self._epoch, self._plan, bad.number, bad.position)
        return SkippedRow(index, where or bad.where, error)

    def _count_in(self, skipped: list[SkippedRow]) -> None:
        limit = self._rules.limit
        if self._count + len(skipped) > limit:
            excess = skipped[limit - self._count]
            row = "this row" if excess.index is None else f"row {excess.index} of the dataset"
            excess.error.add_note(
                f"skip_errors={limit} is used up: {row} is failure {limit + 1} of epoch "
                f"{self._epoch} on this rank. Mend the rows, or raise skip_errors; loader.skipped "
                "lists those of the earlier batches"
            )
            raise excess.error
        self._count += len(skipped)

    def _stand_in(self, size: int, sifter: Sifter, bad: BadRow) -> Sifted:
        """A batch of the epoch's first good row, so it is the same after a resume."""
        if size not in self._stand_ins:
            self._stand_ins[size] = self._first_good(size, sifter, bad)
        return copy_row(self._stand_ins[size])  # type: ignore[no-any-return]

    def _first_good(self, size: int, sifter: Sifter, bad: BadRow) -> Sifted:
        most = self._rules.limit * self._rules.num_replicas + _SPARES
        spares, tried = tee(islice(self._spares(), most))
        repeats = np.zeros(size, np.int64)
        with closing(self._run(sifter, (spare.pick(repeats) for spare in spares))) as results:
            for batch, spare in zip(results, tried, strict=False):
                if type(batch) is not Sifted:
                    return Sifted(batch, spare.context.positions[repeats], [])
        raise ValueError(
            f"every row of a batch has failed, and last_batch='pad' has no good row to fill it "
            f"with: those that epoch {self._epoch} starts with fail too. Mend the rows"
        ) from self._entry(bad).error
