"""`WeightedRandomSampler`."""

import numbers
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from unisample.arguments import Ints, flag
from unisample.dialects.mindspore.samplers import BuiltinSampler
from unisample.dialects.mindspore.seeding import Run, Tally
from unisample.dialects.rng.mindspore_draws import weighted, weighted_distinct
from unisample.dialects.seeds import Restore
from unisample.order.keys import derive_key
from unisample.samplers.weighted import checked_weights


class WeightedRandomSampler(BuiltinSampler):
    """RngContext row i in proportion to `weights[i]`. A zero weight is never drawn.

    With a seed, the first pass is MindSpore's. MindSpore repeats that draw for ever; here each
    later pass is a new one, also in a new iterator.
    """

    _shuffles_rows = True

    def __init__(
        self, weights: Any, num_samples: int | None = None, replacement: bool = True
    ) -> None:
        super().__init__(num_samples)
        self.weights: Any = [weights] if isinstance(weights, numbers.Number) else weights
        self.replacement = flag("replacement", replacement)
        self._weights = checked_weights(self.weights)
        self._passes = _Passes()

    def _pass_length(self, size: int) -> int:
        length = super()._pass_length(size)
        return length if self.replacement else min(length, int(np.count_nonzero(self._weights)))

    def _drawable_rows(self, size: int) -> Ints | None:
        return np.flatnonzero(self._weights)

    def _own_orders(self, size: int, run: Run) -> Iterator[Ints]:
        if len(self._weights) > size:
            raise ValueError(
                f"weights must hold at most one value per row, got {len(self._weights)} for the "
                f"dataset's {size} rows"
            )
        draw, length = weighted if self.replacement else weighted_distinct, self._pass_length(size)
        return (draw(seed, self._weights, length) for seed in self._passes.seeds(run))


class _Passes:
    """Counts the passes since the seed was set, over all iterators."""

    def __init__(self) -> None:
        self._seeding: object = None
        self._begun, self._peek_is_free, self._latest = 0, True, Tally(epoch=1)

    def save_draws(self) -> Restore:
        return partial(vars(self).update, dict(vars(self)))

    def seeds(self, run: Run) -> Iterator[int]:
        if run.probe or run.seed is None:
            yield from iter(run.order_seed, None)
            return
        if self._seeding != (run.seed, run.seeding):
            self._seeding, self._begun, self._peek_is_free = (run.seed, run.seeding), 0, True
        else:
            # As with a Loader, a look at one batch uses up no epoch, but only once in a row.
            peeked = not self._latest.epoch and self._latest.delivered <= 1
            self._begun -= peeked and self._peek_is_free
            self._peek_is_free = not peeked
        self._latest, self._begun = run.tally, run.journal.remembered(self._begun)
        while True:
            number, self._begun = self._begun, self._begun + 1
            yield derive_key("weighted", run.seed, number) if number else run.seed
