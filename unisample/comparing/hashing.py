"""A 64-bit hash per row, which depends on its values and shape but not on its type.

A number is its nearest float32 plus a remainder. Leaving a float's remainder out gives a second
hash, under which float64 equals the float32 that it rounds to.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import xxhash

from unisample.comparing.values import Opaque
from unisample.datasets.collate.stacking import stack_numbers
from unisample.order.keys import Words, derive_key, words
from unisample.trees import Array, ColumnError

Kinds = set[tuple[str, tuple[int, ...]]]
"""The dtypes and row shapes that a column has shown."""

_CHUNK = 2**17  # numbers hashed at once
_LONG_ROW = 512  # numbers from which a call for each row beats one weighted sum of all


def hash_rows(rows: Array | Sequence[Any], kinds: Kinds) -> Words:
    """The exact hashes at [0], and the rounded ones at [-1]. Adds what it meets to `kinds`.

    The shape is (2, rows), or (1, rows) where the type leaves nothing to round.

    >>> wide, narrow = (hash_rows(np.array([0.1], dtype), set()) for dtype in ("f8", "f4"))
    >>> (wide == narrow).ravel().tolist()
    [False, True]
    """
    if isinstance(rows, np.ndarray):
        kinds.add((_name(rows.dtype), rows.shape[1:]))
        return _hash_numbers(rows)
    types = set(map(type, rows))
    if len(types) == 1 and not types & {np.ndarray, list, tuple}:
        return _hash_same_type(rows, kinds)
    groups = defaultdict(list)
    for place, row in enumerate(rows):
        kind = type(row)
        size = (row.dtype, row.shape) if kind is np.ndarray else kind in (list, tuple) and len(row)
        groups[kind, size].append(place)
    hashes = np.empty((2, len(rows)), np.uint64)
    for places in groups.values():
        hashes[:, places] = _hash_same_type([rows[place] for place in places], kinds)
    return hashes


def combined(columns: Sequence[Words], count: int) -> Words:
    """One hash for each of `count` rows, from those of its columns in turn."""
    total = np.zeros(count, np.uint64)
    for column in columns:
        total = words(1, (total + column).view(np.int64))
    return total


def _hash_same_type(rows: Sequence[Any], kinds: Kinds) -> Words:
    first = rows[0]
    if isinstance(first, np.ndarray):
        return hash_rows(np.array(rows), kinds)
    if _starts_with_number(first):
        try:
            return hash_rows(stack_numbers(rows), kinds)
        except ColumnError:  # ragged, mixed with text, or past 64 bits
            if len(rows) > 1:  # a row's hash must not depend on its neighbours
                return np.hstack([_both(_hash_same_type([row], kinds)) for row in rows])
    if isinstance(first, list | tuple | dict):
        return np.stack([_hash_nested(row, kinds) for row in rows], axis=1)
    kinds.add(("object" if isinstance(first, Opaque) else type(first).__name__, ()))
    contents: Iterable[bytes] = rows
    if isinstance(first, str):
        contents = map(str.encode, rows, repeat("utf-8"), repeat("surrogatepass"))
    elif not isinstance(first, bytes):
        contents = (row.content if isinstance(row, Opaque) else repr(row).encode() for row in rows)
    return words(derive_key(type(first).__name__), _digests(contents).view(np.int64))[None]


def _digests(contents: Iterable[Any]) -> Words:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, contents), np.uint64)


def _both(hashes: Words) -> Words:
    return np.broadcast_to(hashes, (2, hashes.shape[1]))


def _starts_with_number(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return not value or _starts_with_number(value[0])
    return isinstance(value, int | float | complex | np.ndarray)


def _hash_nested(row: Any, kinds: Kinds) -> Words:
    named = isinstance(row, dict)
    items = [part for key in sorted(row) for part in (key, row[key])] if named else row
    inner: Kinds = set()
    total = _weighted_sum(np.ascontiguousarray(_both(hash_rows(items, inner))).view(np.uint32), 2)
    kinds.update((dtype, (len(row), *shape)) for dtype, shape in inner)
    return words(derive_key("nested", named, len(row)), total.view(np.int64))


def _hash_numbers(rows: Array) -> Words:
    key = _shape_key(rows.dtype.kind == "c", rows.shape[1:])
    if rows.dtype.kind == "c":
        rows = np.stack([rows.real, rows.imag], axis=-1)
    flat = rows.reshape(len(rows), math.prod(rows.shape[1:]))
    if flat.dtype == np.uint8 and flat.shape[1] >= _LONG_ROW:
        return words(key, _digests(np.ascontiguousarray(flat)).view(np.int64))[None]
    is_wide_float = flat.dtype.kind == "f" and flat.itemsize > 4
    sums = np.empty((1 + is_wide_float, len(rows)), np.uint64)
    step = max(_CHUNK // max(flat.shape[1], 1), 1)
    with np.errstate(all="ignore"):
        for start in range(0, len(flat), step):
            _sum_into(sums[:, start : start + step], flat[start : start + step])
    return words(key, sums.view(np.int64))


def _sum_into(sums: Words, values: Array) -> None:
    nearest = values.astype(np.float32, order="C", copy=False)
    if values.dtype.kind in "iub":
        sums[:] = _sum_float32(nearest)
        if values.itemsize > 2 and max(nearest.max(initial=0), -nearest.min(initial=0)) >= 2**24:
            low = values & 2047  # float64 holds the other 53 bits exactly
            sums += _remainder((values - low).astype(np.float64) - nearest + low)
        return
    has_minus_zero = nearest.view(np.int32).min(initial=0) == -(2**31)  # by its bits
    is_plain = np.isfinite(nearest.max(initial=0)) and not has_minus_zero
    sums[:] = _sum_float32(nearest if is_plain else _one_zero_and_nan(nearest))
    if values.itemsize <= 4:
        return
    rest = values - nearest
    if not (is_plain and np.isfinite(nearest.min(initial=0))):
        rest[~np.isfinite(nearest)] = 0
        # A number that float32 overflows on has not been rounded, but lost.
        sums += _remainder(np.where(np.isinf(nearest) & np.isfinite(values), values, 0))
    sums[0] += _remainder(rest)


def _one_zero_and_nan(values: Array) -> Array:
    return np.where(np.isnan(values), np.float32(np.nan), values + np.float32(0))


def _sum_float32(values: Array) -> Words:
    """A long row whose values fit uint8 is hashed as that, so that images need no conversion."""
    if values.shape[1] < _LONG_ROW:
        return _weighted_sum(values.view(np.uint32), 0)
    sums = _digests(values)
    few = values[:, :: values.shape[1] // 16]  # enough to rule most other rows out
    if len(maybe := np.flatnonzero((few.astype(np.uint8) == few).all(1))):
        rows = values if len(maybe) == len(values) else values[maybe]
        pixels = rows.astype(np.uint8)
        fit = (pixels == rows).all(1)
        sums[maybe[fit]] = _digests(pixels[fit])
    return sums


def _remainder(rest: Array) -> Words:
    """It holds no -0.0, since that is never what a number less its rounding comes to."""
    return _weighted_sum(np.ascontiguousarray(rest, np.float64).view(np.uint32), 1)


def _weighted_sum(parts: Array, purpose: int) -> Words:
    """Each row's sum under random weights. Parts of 32 bits leave no way to cancel at the top."""
    width = parts.shape[1]
    total: Words = np.einsum("ij,j->i", parts, _weights(purpose, width.bit_length())[:width])
    return total


@functools.lru_cache(maxsize=16)
def _weights(purpose: int, bits: int) -> Words:
    return words(derive_key("compare", purpose), np.arange(2**bits, dtype=np.int64))


@functools.lru_cache(maxsize=4096)
def _shape_key(is_complex: bool, shape: tuple[int, ...]) -> int:
    return derive_key("shape", is_complex, *shape)


@functools.cache
def _name(dtype: np.dtype[Any]) -> str:
    return dtype.name
