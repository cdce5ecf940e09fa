"""What torch's CPU generator makes of its words: permutations, integers and weighted draws."""

from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from unisample.arguments import Ints
from unisample.dialects.rng.twister import twister
from unisample.order.keys import Words

MAX_PERMUTATION = 214748363
"""Past this, torch shuffles by another rule."""

_BY_32, _LOW_53 = np.uint64(32), np.uint64(2**53 - 1)
_LOOP_LIMIT = 400  # up to here, swapping in Python beats the fixed cost of the array operations
_STATE = np.dtype(
    {
        "names": ["seed", "left", "seeded", "next", "key"],
        "formats": ["<u8", "<i4", "<i4", "<u8", ("<u8", 624)],
        "itemsize": 5056,
    }
)


class Draws(Protocol):
    """A generator's stream. Each method uses up exactly the words that torch would."""

    def permutation(self, size: int) -> Ints: ...

    def skip_permutation(self, size: int) -> None: ...

    def integers(self, low: int, high: int, count: int) -> Ints: ...

    def long_words(self, count: int) -> Words: ...

    def next_seed(self) -> int: ...

    def spawn(self, seed: int) -> "Draws": ...


class Twister:
    """`Draws` in NumPy.

    >>> Twister(0).permutation(10).tolist()
    [4, 1, 7, 5, 3, 9, 0, 8, 6, 2]
    """

    def __init__(self, seed: int) -> None:
        self._source = twister(0)
        self._seeder = np.random.RandomState(self._source)
        self.restart(seed)

    def restart(self, seed: int) -> None:
        self.seed = seed
        self._seeder.seed(seed & 0xFFFFFFFF)

    def spawn(self, seed: int) -> Self:
        return type(self)(seed)

    def permutation(self, size: int) -> Ints:
        if size > MAX_PERMUTATION:
            raise ValueError(
                f"torch's order is reproduced for at most {MAX_PERMUTATION} rows, got {size}; "
                "shuffle with unisample.RandomSampler, which has no limit"
            )
        words = self._source.random_raw(max(size - 1, 0))
        return _swap_in_turn(words, size) if size <= _LOOP_LIMIT else _swap_at_once(words, size)

    def skip_permutation(self, size: int) -> None:
        self._source.random_raw(max(size - 1, 0), output=False)

    def integers(self, low: int, high: int, count: int) -> Ints:
        words = self._source.random_raw(count) if high - low < 2**28 else self.long_words(count)
        words %= np.uint64(high - low)
        return words.view(np.int64) + low

    def long_words(self, count: int) -> Words:
        halves = self._source.random_raw(2 * count)
        words: Words = halves[::2] << _BY_32 | halves[1::2]
        return words

    def next_seed(self) -> int:
        word = self._source.random_raw
        return (word() << 32 | word()) % 2**63

    def get_state(self) -> NDArray[np.uint8]:
        """The bytes that `torch.Generator.set_state` takes."""
        inner: Any = self._source.state["state"]
        state = np.zeros(1, _STATE)
        state[0] = self.seed, 625 - inner["pos"], 1, inner["pos"], inner["key"]
        return state.view(np.uint8)

    def set_state(self, data: NDArray[Any]) -> None:
        fits = data.dtype == np.uint8 and data.shape == (_STATE.itemsize,)
        state = np.frombuffer(data.tobytes(), _STATE)[0] if fits else None
        if state is None or not (state["seeded"] and 0 < state["left"] <= 624):
            raise ValueError(
                f"new_state must be the {_STATE.itemsize} bytes that get_state() returned, got "
                f"other data, of type {data.dtype} and shape {data.shape}"
            )
        self.seed = int(state["seed"])
        self._source.state = {
            "bit_generator": "MT19937",
            "state": {"key": state["key"].astype(np.uint32), "pos": 625 - int(state["left"])},
        }


def _swap_in_turn(words: Words, size: int) -> Ints:
    """Step i swaps slot i with a slot at or after it."""
    order = list(range(size))
    for step, word in enumerate(words.tolist()):
        target = step + word % (size - step)
        order[step], order[target] = order[target], order[step]
    return np.array(order, np.int64)


def _swap_at_once(words: Words, size: int) -> Ints:
    """The same result, with no loop over the steps.

    A step takes what its target holds: the target's own number, unless an earlier step had the same
    target. Then it is what that step put there, which is found by following such steps back.
    """
    slots = np.arange(size, dtype=np.uint32)
    pairs = np.empty((size, 2), "<u4")  # as one little-endian word: the target, then the step
    steps, targets = pairs.T
    steps[:] = targets[:] = slots
    targets[:-1] += words.astype(np.uint32) % (slots[:0:-1] + 1)
    pairs.view("<u8").ravel().sort()
    steps, targets = steps.astype(np.int64), targets.astype(np.int64)
    repeated = targets[1:] == targets[:-1]

    filler = slots.astype(np.int32)  # the last step to aim at each slot, or the slot itself
    last = np.append(np.flatnonzero(~repeated), size - 1)
    filler[targets.take(last)] = steps.take(last)

    places = np.flatnonzero(repeated)
    origins = steps.take(places)
    places += 1
    while len(places):
        earlier = filler.take(origins)
        targets[places] = earlier
        moved = np.flatnonzero(earlier != origins)
        places, origins = places.take(moved), earlier.take(moved)
    order = np.empty(size, np.int64)
    order[steps] = targets
    return order


def weighted(draws: Draws, weights: NDArray[Any], count: int, replacement: bool) -> Ints:
    """`torch.multinomial` of one row, worked out in the weights' own float type.

    >>> weighted(Twister(0), np.array([1.0, 0.0, 3.0]), 4, True).tolist()
    [2, 2, 2, 2]
    """
    if len(weights) > 2**24:  # torch refuses these, and float32 could not add them up
        weights = weights.astype(np.float64)
    exponent = int(np.frexp(weights.max())[1])
    # A power of two changes no ratio, and keeps sums and quotients from overflowing.
    extreme = abs(exponent) > np.finfo(weights.dtype).maxexp // 2
    scaled = np.ldexp(weights, -exponent) if extreme else weights
    if replacement and count > 1:
        edges = np.cumsum(scaled)
        edges /= edges[-1]
        return edges.astype(np.float64, copy=False).searchsorted(_fractions(draws, count))
    waits = -np.log1p(-_fractions(draws, len(weights)))
    keys = np.where(weights > 0, -scaled / waits.astype(weights.dtype, copy=False), 1)
    chosen = keys.argpartition(count - 1)[:count]
    return chosen.take(keys.take(chosen).argsort())


def _fractions(draws: Draws, count: int) -> NDArray[np.float64]:
    bits = (draws.long_words(count) & _LOW_53).view(np.int64)
    return np.multiply(bits, 2.0**-53, dtype=np.float64)
