"""Batches of rows of like length: under a token budget, or of a fixed size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unisample.arguments import DEFAULT_SEED, INT64_MAX, Ints, index_array, integer, show
from unisample.backends import to_numpy
from unisample.order.buckets import best_boundaries, cut_pools, in_runs, pick, pool_tops
from unisample.order.grouped import by_group, group_numbers, histogram, spans
from unisample.order.keys import derive_key, digest
from unisample.samplers.checkpoint.state import Identity
from unisample.samplers.epochs import Order
from unisample.samplers.planned import MAX_ROW_LENGTH, Batches, PlannedSampler, TooLong


class TokenBudgetSampler(PlannedSampler):
    """Batches of like length, in which rows x longest is at most `max_tokens`.

    Args:
        lengths: Each row's length. An empty row counts as 1.
        max_tokens: The budget of one batch on one rank, padding included.
        boundaries: Ascending lengths to pad to, or how many to choose. Each gets one batch size,
            which bounds the number of shapes. Pad with `Pad(length=sampler.boundaries)`.
        max_batch_size: The most rows in a batch.
        multiple_of: Make the sizes of full batches a multiple of this.
        balanced_ranks: This many batches in a row have like lengths, so that the ranks of a step
            get like work. Give the rank count or a multiple of it.
        too_long: A row over the limit is an "error"; or "drop" it; or "keep" it, and count it as
            the limit.
        seed: Decides the batches' members and order.

    >>> sorted(len(batch) for batch in TokenBudgetSampler([8, 8, 8, 2, 2, 2, 2], 8))
    [1, 1, 1, 4]
    """

    boundaries: tuple[int, ...] | None

    def __init__(
        self,
        lengths: ArrayLike,
        max_tokens: int,
        *,
        boundaries: int | Sequence[int] | None = None,
        max_batch_size: int | None = None,
        multiple_of: int = 1,
        balanced_ranks: int = 8,
        too_long: TooLong = "error",
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.max_tokens = integer("max_tokens", max_tokens, 1)
        self.multiple_of = integer("multiple_of", multiple_of, 1, self.max_tokens)
        most = INT64_MAX if max_batch_size is None else max_batch_size
        self._most = integer("max_batch_size", most, self.multiple_of)
        self.balanced_ranks = integer("balanced_ranks", balanced_ranks, 1, 2**24)
        limit = self.max_tokens // self.multiple_of
        name = f"max_tokens{'' if self.multiple_of == 1 else ' // multiple_of'} ({limit})"
        wanted = _checked(boundaries, limit, name)
        if isinstance(wanted, np.ndarray):
            limit, name = int(wanted[-1]), f"the last of boundaries ({wanted[-1]})"
        super().__init__(lengths, limit, name, too_long, seed)

        distinct, codes, counts = histogram(np.maximum(self._lengths, 1))
        if wanted is None:
            tops, self.boundaries = pool_tops(distinct, counts, self._size_for), None
        else:
            tops = best_boundaries(distinct, counts, wanted) if isinstance(wanted, int) else wanted
            self.boundaries = tuple(tops.tolist()) or (1,)
        # Longest first, so that a batch which reaches into the next pool still fits.
        pools = len(tops) - 1 - tops.searchsorted(distinct)
        self._pools = group_numbers(pools).take(codes)
        rows = np.bincount(pools, counts, len(tops)).astype(np.int64)
        sizes = np.array([self._size_for(top) for top in tops[::-1].tolist()], np.int64)
        if wanted is None:
            self._sizes = cut_pools(rows, sizes, len(codes) - len(codes) % self.multiple_of)
        else:
            self._cut_buckets(rows, sizes)

    def identity(self) -> Identity:
        return super().identity() | {
            "kind": "token_budget",
            "max_tokens": self.max_tokens,
            "boundaries": digest(np.array(self.boundaries or (), np.int64)),
            "max_batch_size": 0 if self._most == INT64_MAX else self._most,
            "multiple_of": self.multiple_of,
            "balanced_ranks": self.balanced_ranks,
        }

    def _size_for(self, length: int) -> int:
        size = min(self.max_tokens // length, self._most)
        return size - size % self.multiple_of

    def _cut_buckets(self, rows: Ints, sizes: Ints) -> None:
        """Each bucket's full batches, then its short one."""
        full, rest = np.divmod(rows, sizes)
        numbers = full + (rest > 0)
        self._shapes = np.repeat(sizes, numbers)
        self._sizes, ends = self._shapes.copy(), np.cumsum(numbers)
        short = ends[rest > 0] - 1
        self._sizes[short] = rest[rest > 0]
        # Evening the steps splits the last batches. If those have the same shapes in every epoch,
        # so do their parts: one full batch of each bucket is held back, and then the short ones.
        self._tail = np.append((ends - numbers)[full > 0], short)
        self._short = len(short)

    def _arranged(self, key: int) -> tuple[Ints, Batches]:
        """Where each of the epoch's batches starts among the rows by length, and the batches."""
        sizes = self._sizes
        if self.boundaries is not None:
            shapes, tail, short, divisible = self._shapes, self._tail, self._short, len(self._tail)
        elif rest := len(self._lengths) % self.multiple_of:
            # The short batch moves about, so that dropping it does not always lose the same rows.
            spot = pick(derive_key("short", key), len(sizes) + 1)
            sizes, shapes = np.insert(sizes, spot, rest), np.insert(sizes, spot, self.multiple_of)
            tail, short, divisible = np.array([spot]), 1, None
        else:
            shapes, tail, short, divisible = sizes, sizes[:0], 0, None
        body = np.delete(np.arange(len(sizes)), tail)
        order = np.append(body.take(in_runs(key, len(body), self.balanced_ranks)), tail)
        starts = (np.cumsum(sizes) - sizes).take(order)
        return starts, Batches(sizes.take(order), shapes.take(order), short, divisible)

    def _batches(self, key: int) -> Batches:
        return self._arranged(key)[1]

    def _places(self, key: int) -> Order:
        starts, batches = self._arranged(key)
        return spans(starts, batches.sizes).take

    def _sorted(self, key: int) -> Ints:
        return by_group(self._pools, derive_key("rows", key))


class BucketSampler(TokenBudgetSampler):
    """Batches of `batch_size` rows of like length. See `TokenBudgetSampler` for the options.

    >>> sorted(sorted(batch.tolist()) for batch in BucketSampler([9, 1, 8, 1], 2))
    [[0, 2], [1, 3]]
    """

    batch_size: int

    def __init__(
        self,
        lengths: ArrayLike,
        batch_size: int,
        *,
        boundaries: int | Sequence[int] | None = None,
        balanced_ranks: int = 8,
        too_long: TooLong = "error",
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.batch_size = integer("batch_size", batch_size, 1, INT64_MAX // MAX_ROW_LENGTH)
        super().__init__(
            lengths,
            INT64_MAX,
            boundaries=boundaries,
            max_batch_size=self.batch_size,
            multiple_of=self.batch_size,
            balanced_ranks=balanced_ranks,
            too_long=too_long,
            seed=seed,
        )

    def identity(self) -> Identity:
        implied = "max_tokens", "max_batch_size", "multiple_of"
        own = {name: value for name, value in super().identity().items() if name not in implied}
        return own | {"kind": "bucket", "batch_size": self.batch_size}


def _checked(boundaries: Any, limit: int, limit_name: str) -> Ints | int | None:
    """The boundaries, or how many to choose."""
    given = to_numpy(boundaries)
    if given is None or not np.iterable(given):
        return None if given is None else integer("boundaries", given, 1)
    lengths = index_array("boundaries", given, MAX_ROW_LENGTH)
    if not lengths.size or (np.diff(lengths, prepend=0) <= 0).any():
        raise ValueError(
            f"boundaries must be one or more positive lengths, ascending, got {show(boundaries)}"
        )
    if int(lengths[-1]) > limit:
        raise ValueError(f"boundaries must be at most {limit_name}, got {lengths[-1]}")
    return lengths
