"""Drawing from several sources in exact proportion."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from unisample.arguments import (
    DEFAULT_SEED,
    Ints,
    Size,
    choice,
    flag,
    integer,
    seed_of,
    show,
    size_of,
)
from unisample.backends import to_numpy
from unisample.order.grouped import permuted
from unisample.order.interleave import MAX_LENGTH, Interleave
from unisample.order.keys import derive_key, digest
from unisample.samplers.base import Sampler
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import Order, is_longer
from unisample.samplers.shares import exact, whole_weights

_MAX_ONCE = 1024  # "once" interleaves anew as each source ends, so its set-up is quadratic


class _Phase(NamedTuple):
    """A stretch of the epoch with one set of sources, of which `drawn` rows came before."""

    start: int
    sources: Ints
    drawn: Ints
    interleave: Interleave


class MixtureSampler(Sampler):
    """Indices into a concatenation of sources, which take turns in exact proportion.

    A source is used up before it repeats. Empty sources and zero weights are left out.

    Args:
        sizes: Each source's size, or the sources themselves.
        weights: Each source's share, on any scale; by default its size.
        num_samples: The epoch's length, in place of `stop`.
        stop: End the epoch when "all" sources are used up (the default), when the "first" is, or
            when each row has come "once": then a source that is used up drops out.
        temperature: Raise the weights to the power `1 / temperature`; above 1 evens them out.
        shuffle: Whether a source's rows are shuffled, anew each time through.
        seed: Decides the shuffles and the turns.

    >>> batches = MixtureSampler([4, 1000], [1, 3], num_samples=24).batch(8)
    >>> [int((batch < 4).sum()) for batch in batches]
    [2, 2, 2]
    """

    sized_by = "sizes"
    stop: str

    def __init__(
        self,
        sizes: Iterable[Size],
        weights: Iterable[Any] | None = None,
        *,
        num_samples: int | None = None,
        stop: Literal["all", "first", "once"] | None = None,
        temperature: float = 1,
        shuffle: bool = True,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.seed, self.shuffle = seed_of(seed), flag("shuffle", shuffle)
        counts = [size_of(f"sizes[{n}]", size) for n, size in enumerate(_listed("sizes", sizes))]
        total = integer("the sum of sizes", sum(counts), maximum=MAX_LENGTH)
        self._sizes = np.array(counts, np.int64)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._weights = _weights(counts, weights, temperature)
        if num_samples is None:
            self.stop = choice("stop", "all" if stop is None else stop, ("all", "first", "once"))
            self._phases, self.num_samples = _phases(self._sizes, self._weights, self.stop)
        elif stop is None:
            self.stop = "count"
            self.num_samples = integer("num_samples", num_samples, maximum=MAX_LENGTH)
            if self.num_samples and not total:
                raise ValueError(f"num_samples must be 0 when there are no rows, got {num_samples}")
            live = np.flatnonzero(self._weights)
            self._phases = [_Phase(0, live, 0 * live, Interleave(self._weights[live].tolist()))]
        else:
            raise ValueError(
                f"num_samples={show(num_samples)} conflicts with stop={show(stop)}, which also "
                "decides the epoch's length; give one"
            )
        super().__init__(total, self.num_samples)

    def order(self, epoch: int) -> Order:
        return partial(self._indices, derive_key("mixture", self.seed, epoch))

    def extends(self, saved: Identity) -> bool:
        # Only under "once" do the turns depend on where the epoch ends.
        if "once" in (self.stop, saved.get("stop")):
            return False
        return is_longer(self.order_identity | {"stop": saved.get("stop", "")}, saved)

    def identity(self) -> Identity:
        return {
            "kind": "mixture",
            "size": self.size,
            "sizes": digest(self._sizes),
            "weights": digest(self._weights),
            "num_samples": self.num_samples,
            "stop": self.stop,
            "shuffle": self.shuffle,
            "seed": self.seed,
        }

    def _indices(self, key: int, positions: Ints) -> Ints:
        sources, draws = np.empty_like(positions), np.empty_like(positions)
        numbers = np.searchsorted([phase.start for phase in self._phases[1:]], positions, "right")
        for number in np.flatnonzero(np.bincount(numbers)).tolist():
            phase, some = self._phases[number], np.flatnonzero(numbers == number)
            turns = derive_key("turns", key, number)
            chosen, places = phase.interleave(turns, positions.take(some) - phase.start)
            sources[some] = phase.sources.take(chosen)
            draws[some] = places + phase.drawn.take(chosen)
        sizes = self._sizes.take(sources)
        cycles, rows = np.divmod(draws, sizes)
        if self.shuffle:
            rows = permuted(derive_key("source", key), sources, cycles, sizes, rows)
        indices: Ints = self._starts.take(sources) + rows
        return indices


def _listed(name: str, values: Any) -> list[Any]:
    values = to_numpy(values)
    iterable = isinstance(values, Iterable) and getattr(values, "ndim", 1) == 1
    if not iterable or isinstance(values, str | bytes | Mapping | set):
        raise TypeError(f"{name} must be a list with one entry per source, got {show(values)}")
    return list(np.asarray(values) if hasattr(values, "__array__") else values)


def _weights(sizes: list[int], weights: Any, temperature: Any) -> Ints:
    """A whole weight per source: 0 for those that are left out."""
    given = sizes if weights is None else _listed("weights", weights)
    if len(given) != len(sizes):
        raise ValueError(
            f"weights must hold one value for each of the {len(sizes)} sources, got {len(given)}"
        )
    shares = [exact(f"weights[{number}]", weight) for number, weight in enumerate(given)]
    live = [number for number, share in enumerate(shares) if share and sizes[number]]
    if any(sizes) and not live:
        raise ValueError(f"weights must be positive for a source that has rows, got {show(given)}")
    heat = exact("temperature", temperature)
    if not Fraction(1, 1000) <= heat:
        raise ValueError(f"temperature must be at least 0.001, got {temperature}")
    result = np.zeros(len(sizes), np.int64)
    result[live] = whole_weights([shares[number] for number in live], heat)
    return result


def _phases(sizes: Ints, weights: Ints, stop: str) -> tuple[list[_Phase], int]:
    """The epoch's phases and its length."""
    phases: list[_Phase] = []
    live, drawn, length = np.flatnonzero(weights), np.zeros_like(sizes), 0
    if stop == "once" and len(live) > _MAX_ONCE:
        raise ValueError(
            f"stop='once' takes at most {_MAX_ONCE} sources, got {len(live)}; join some of them"
        )
    while live.size:
        interleave = Interleave(weights[live].tolist())
        left = (sizes - drawn)[live].tolist()
        counts = interleave.stop_at(left, "all" if stop == "all" else "first")
        phases.append(_Phase(length, live, drawn[live], interleave))
        length += sum(counts)
        if length > MAX_LENGTH:
            raise ValueError(
                f"an epoch must have at most 2**50 samples, but with these weights stop={stop!r} "
                f"takes {length}; pass num_samples, or raise the smallest weights"
            )
        drawn[live] += counts
        live = live[drawn[live] < sizes[live]] if stop == "once" else live[:0]
    return phases, length
