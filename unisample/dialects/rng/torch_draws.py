"""What torch's CPU generator makes of its words: permutations, numbers and weighted draws."""

import math
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from unisample.arguments import Ints
from unisample.dialects.rng import cephes
from unisample.dialects.rng.twister import twister
from unisample.order.keys import Words

MAX_PERMUTATION = 214748363
"""Past this, torch shuffles by another rule."""

_BY_32, _LOW_53 = np.uint64(32), np.uint64(2**53 - 1)
_LOW_24, _STEP_24 = np.uint64(2**24 - 1), np.float32(2.0**-24)
NORMAL_BLOCK = 16
"""From this many on, torch makes normal values by another rule, so many at a time."""
_CACHED_BLOCKS = 2048  # so many stay in the processor's cache
_LOOP_LIMIT = 400  # up to here, swapping in Python beats the fixed cost of the array operations
_STATE = np.dtype(
    {
        "names": ["seed", "left", "seeded", "next", "key", "spare", "has_spare"],
        "formats": ["<u8", "<i4", "<i4", "<u8", ("<u8", 624), "<f8", "<i4"],
        "offsets": [0, 8, 12, 16, 24, 5024, 5040],
        "itemsize": 5056,
    }
)


class Draws(Protocol):
    """A generator's stream. Each method uses up exactly the words that torch would."""

    def permutation(self, size: int) -> Ints: ...

    def skip_permutation(self, size: int) -> None: ...

    def integers(self, low: int, high: int, count: int) -> Ints: ...

    def long_words(self, count: int) -> Words: ...

    def uniform(self, low: float, high: float, count: int, dtype: DTypeLike) -> NDArray[Any]:
        """`empty(count, dtype=dtype).uniform_(low, high)`, for one of NumPy's float types."""

    def normal(self, mean: float, std: float, count: int, dtype: DTypeLike) -> NDArray[Any]:
        """`empty(count, dtype=dtype).normal_(mean, std)`, to within rounding."""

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
        self._spare: float | None = None  # normal values come in pairs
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

    def uniform(self, low: float, high: float, count: int, dtype: DTypeLike) -> NDArray[Any]:
        kind: np.dtype[Any] = np.dtype(dtype)
        fractions: NDArray[Any]
        if kind.itemsize == 8:
            fractions = _fractions(self, count)
        elif count == 1:  # as transforms ask, and several times as fast
            fractions = np.array([(self._source.random_raw() & 0xFFFFFF) * 2.0**-24], np.float32)
        else:
            fractions = (self._source.random_raw(count) & _LOW_24).astype(np.float32) * _STEP_24
        if low == 0 and high == 1 and kind == fractions.dtype:
            return fractions
        # torch multiplies and adds with one rounding, so this is done in a wider type.
        number = fractions.dtype.type
        wide: Any = np.longdouble if kind.itemsize == 8 else np.float64
        scaled = fractions.astype(wide) * (number(high) - number(low)) + number(low)
        values: NDArray[Any] = scaled.astype(number).astype(kind, copy=False)
        values[values == kind.type(high)] = low
        return values

    def normal(self, mean: float, std: float, count: int, dtype: DTypeLike) -> NDArray[Any]:
        if count < NORMAL_BLOCK:
            return np.array([self._next_normal() * std + mean for _ in range(count)], dtype)
        # What whole blocks leave over is covered by one more, which ends at the last value.
        extra = count % NORMAL_BLOCK
        kind = np.float64 if np.dtype(dtype).itemsize == 8 else np.float32
        unused = extra if np.dtype(dtype) == kind else 0
        fractions = self.uniform(0, 1, count - extra, kind)
        values = _box_muller(fractions)
        if extra:
            last = _box_muller(self.uniform(0, 1, unused + NORMAL_BLOCK, kind)[unused:])
            values = np.concatenate([values[: count - NORMAL_BLOCK], last])
        return np.asarray(values * kind(std) + kind(mean), dtype)

    def _next_normal(self) -> float:
        if self._spare is not None:
            value, self._spare = self._spare, None
            return value
        turn, fraction = _fractions(self, 2).tolist()
        radius, angle = math.sqrt(-2 * math.log1p(-fraction)), math.tau * turn
        self._spare = radius * math.sin(angle)
        return radius * math.cos(angle)

    def next_seed(self) -> int:
        word = self._source.random_raw
        return (word() << 32 | word()) % 2**63

    def get_state(self) -> NDArray[np.uint8]:
        """The bytes that `torch.Generator.set_state` takes."""
        inner: Any = self._source.state["state"]
        state = np.zeros(1, _STATE)
        spare = self._spare or 0.0, self._spare is not None
        state[0] = self.seed, 625 - inner["pos"], 1, inner["pos"], inner["key"], *spare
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
        self._spare = float(state["spare"]) if state["has_spare"] else None
        self._source.state = {
            "bit_generator": "MT19937",
            "state": {"key": state["key"].astype(np.uint32), "pos": 625 - int(state["left"])},
        }


def _box_muller(fractions: NDArray[Any]) -> NDArray[Any]:
    """In each block, the first half gives the radii and the second the angles."""
    blocks = fractions.reshape(-1, 2, NORMAL_BLOCK // 2)
    values, single = np.empty_like(blocks), fractions.dtype == np.float32
    for first in range(0, len(blocks), _CACHED_BLOCKS):
        part = slice(first, first + _CACHED_BLOCKS)
        rests, angles = 1 - blocks[part, 0], math.tau * blocks[part, 1]
        radii = np.sqrt(-2 * (cephes.log(rests) if single else np.log(rests)))
        cos, sin = cephes.cos_and_sin(angles) if single else (np.cos(angles), np.sin(angles))
        values[part, 0], values[part, 1] = radii * cos, radii * sin
    return values.ravel()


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
