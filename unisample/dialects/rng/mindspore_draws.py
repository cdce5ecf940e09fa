"""The draws behind MindSpore's samplers: those of GNU's C++ library on a 32-bit twister."""

from itertools import chain

import numpy as np

from unisample.arguments import Ints, integer
from unisample.dialects.rng.twister import twister
from unisample.order.weighted import Floats

_TOP = 2**32 - 1
_CHUNK = 4096
_OFTEN_REJECTED = 2**26
PAIRED = 65535  # up to here, one word is enough for two swaps


def permutation(seed: int, size: int) -> Ints:
    """Where `std::shuffle` takes each slot's value from.

    >>> sorted(permutation(1, 5).tolist())
    [0, 1, 2, 3, 4]
    """
    source = twister(seed)
    partners = np.zeros(integer("the number of rows", size, maximum=2**31), np.int64)
    if size > PAIRED:
        partners[1:] = draws_below(source, np.arange(2, size + 1))
    elif size > 1:
        first = 2 - size % 2
        if first == 2:
            partners[1:2] = draws_below(source, np.array([2]))
        slots = np.arange(first, size, 2)
        both = draws_below(source, (slots + 1) * (slots + 2))
        partners[first::2], partners[first + 1 :: 2] = np.divmod(both, slots + 2)
    return _swapped(partners)


def integers(seed: int, size: int, count: int) -> Ints:
    """`count` draws below `size`, with replacement."""
    integer("the number of rows", size, maximum=_TOP)
    return draws_below(twister(seed), np.broadcast_to(np.int64(size), count))


def fractions(source: np.random.MT19937, count: int) -> Floats:
    """Uniform numbers in [0, 1), each from two words, the low one first."""
    words = source.random_raw(2 * count).astype(np.float64)
    result: Floats = np.minimum((words[::2] + words[1::2] * 2.0**32) / 2.0**64, 1 - 2.0**-53)
    return result


def weighted(seed: int, weights: Floats, count: int) -> Ints:
    """Draws with replacement. Rounding never lets a zero weight be drawn.

    >>> weighted(1, np.array([0.0, 2.0, 0.0]), 3).tolist()
    [1, 1, 1]
    """
    candidates = np.flatnonzero(weights)
    scaled = _scaled(weights[candidates])
    bounds = np.cumsum(scaled / np.cumsum(scaled)[-1])  # sum() would add in another order
    bounds[-1] = 1.0
    return candidates.take(np.searchsorted(bounds, fractions(twister(seed), count)))


def weighted_distinct(seed: int, weights: Floats, count: int) -> Ints:
    """Draws without replacement, from the positive weights only."""
    candidates = np.flatnonzero(weights)
    waits = -np.log(1.0 - fractions(twister(seed), len(weights))[candidates])
    with np.errstate(over="ignore", divide="ignore"):
        times = waits / _scaled(weights[candidates])
    return candidates.take(times.argsort(kind="stable")[:count])


def _scaled(weights: Floats) -> Floats:
    """Safe to add up. A power of two changes no ratio."""
    scaled: Floats = np.ldexp(weights, -np.frexp(weights.max())[1])
    return scaled


def draws_below(source: np.random.MT19937, ranges: Ints) -> Ints:
    """A draw below each of some ascending ranges. A word past the last whole bucket is skipped."""
    drawn = np.empty(len(ranges), np.int64)
    for start in range(0, len(ranges), _CHUNK):
        some = ranges[start : start + _CHUNK]
        buckets = _TOP // some
        limits = buckets * some
        words = source.random_raw(len(some)).view(np.int64)
        if some[-1] >= _OFTEN_REJECTED:
            supply, kept = chain(words.tolist(), iter(source.random_raw, None)), []
            for limit in limits.tolist():
                while (word := next(supply)) >= limit:
                    pass
                kept.append(word)
            words[:] = kept
        else:
            while (rejected := words >= limits).any():
                place = rejected.argmax()
                words[place:-1] = words[place + 1 :]
                words[-1] = source.random_raw()
        drawn[start : start + _CHUNK] = words // buckets
    return drawn


def _swapped(partners: Ints) -> Ints:
    """0, 1, 2... after each slot i in turn is swapped with `partners[i]`, which is at most i."""
    # Step i leaves the value i in its partner, until the next step with that partner takes it.
    steps = np.arange(len(partners))
    ranked = np.sort(partners << 32 | steps)
    slot, step = ranked >> 32, ranked & _TOP
    same = slot[1:] == slot[:-1]
    taken = np.where(partners == steps, steps, -1)
    taken[step[1:][same]] = step[:-1][same]
    # The first step to choose a slot takes what that slot's own step took.
    waiting = np.flatnonzero(taken < 0)
    while len(waiting):
        found = taken[partners[waiting]]
        taken[waiting] = found
        waiting = waiting[found < 0]
    last = np.ones(len(steps), bool)
    last[:-1] = ~same
    taken[slot[last]] = step[last]
    return taken
