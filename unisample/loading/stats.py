"""Counting what a Loader has delivered, and how long its consumer has waited for that."""

from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any, TypeVar

from unisample.loading.skipped import Tally

T = TypeVar("T")


@dataclass(frozen=True)
class LoaderStats:
    """Totals for this rank since the Loader was made."""

    batches: int
    rows: int
    """Without padding, and without the skipped ones."""
    skipped: int
    """The rows that `skip_errors` has left out, in all epochs."""
    wait_seconds: float
    """Spent in the loop's calls for the next batch."""
    wait_share: float
    """That, over all the time in the loop. Near 0 the loader keeps up; near 1 it is the limit."""


@dataclass(slots=True)
class _Totals:
    batches: int = 0
    rows: int = 0
    waiting: float = 0.0
    working: float = 0.0


class Meter:
    def __init__(self) -> None:
        self._ended = _Totals()
        self._open: dict[int, tuple[_Totals, Any, Tally]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Meter, ()

    def measure(self, steps: Iterator[T], plan: Any, tally: Tally) -> Iterator[T]:
        own = _Totals()
        self._open[id(own)] = own, plan, tally
        try:
            asked = perf_counter()
            for step in steps:
                received = perf_counter()
                own.waiting += received - asked
                own.batches += 1
                yield step
                asked = perf_counter()
                own.working += asked - received
        finally:
            self._ended = _added(self._ended, *self._open.pop(id(own)))

    def stats(self, skipped: int) -> LoaderStats:
        totals = self._ended
        for one in list(self._open.values()):
            totals = _added(totals, *one)
        share = totals.waiting and totals.waiting / (totals.waiting + totals.working)
        return LoaderStats(totals.batches, totals.rows, skipped, totals.waiting, share)


def _added(totals: _Totals, own: _Totals, plan: Any, tally: Tally) -> _Totals:
    return _Totals(
        totals.batches + own.batches,
        totals.rows + plan.rows_in(own.batches + len(tally.gaps)) - tally.skipped,
        totals.waiting + own.waiting,
        totals.working + own.working,
    )
