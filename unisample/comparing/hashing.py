"""A 64-bit hash per row, which depends on its values and shape but not on its type.

A number is its nearest float32 plus a remainder. Leaving a float's remainder out gives a second
hash, under which float64 equals the float32 that it rounds to.
"""

import functools
import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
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
    """Shape (2, rows): the exact hashes, then the rounded ones. Adds what it meets to `kinds`.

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
                return np.concatenate([_hash_same_type([row], kinds) for row in rows], axis=1)
    if isinstance(first, list | tuple | dict):
        return np.stack([_hash_nested(row, kinds) for row in rows], axis=1)
    kinds.add(("object" if isinstance(first, Opaque) else type(first).__name__, ()))
    if isinstance(first, str):
        contents = [row.encode(errors="surrogatepass") for row in rows]
    else:
        contents = [row.content if isinstance(row, Opaque) else repr(row).encode() for row in rows]
    person = type(first).__name__.encode()
    digests = [hashlib.blake2b(data, digest_size=8, person=person).digest() for data in contents]
    return np.tile(np.frombuffer(b"".join(digests), np.uint64), (2, 1))


def _starts_with_number(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return not value or _starts_with_number(value[0])
    return isinstance(value, int | float | complex | np.ndarray)


def _hash_nested(row: Any, kinds: Kinds) -> Words:
    named = isinstance(row, dict)
    items = [part for key in sorted(row) for part in (key, row[key])] if named else row
    inner: Kinds = set()
    total = _weighted_sum(np.ascontiguousarray(hash_rows(items, inner)).view(np.uint32), 2)
    kinds.update((dtype, (len(row), *shape)) for dtype, shape in inner)
    return words(derive_key("nested", named, len(row)), total.view(np.int64))


def _hash_numbers(rows: Array) -> Words:
    key = _shape_key(rows.dtype.kind == "c", rows.shape[1:])
    if rows.dtype.kind == "c":
        rows = np.stack([rows.real, rows.imag], axis=-1)
    flat = rows.reshape(len(rows), math.prod(rows.shape[1:]))
    sums = np.empty((2, len(rows)), np.uint64)
    step = max(_CHUNK // max(flat.shape[1], 1), 1)
    with np.errstate(all="ignore"):
        for start in range(0, len(flat), step):
            _sum_into(sums[:, start : start + step], flat[start : start + step])
    return words(key, sums.view(np.int64))


def _sum_into(sums: Words, values: Array) -> None:
    is_integer = values.dtype.kind in "iub"
    nearest = values.astype(np.float32, order="C", copy=False)
    if not is_integer:
        nearest = nearest + np.float32(0)  # makes -0.0 into 0.0
        if np.isnan(nearest.max(initial=0)):
            nearest[np.isnan(nearest)] = np.nan
    if values.shape[1] < _LONG_ROW:
        sums[:] = _weighted_sum(nearest.view(np.uint32), 0)
    else:
        sums[:] = np.fromiter(map(xxhash.xxh3_64_intdigest, nearest), np.uint64, len(nearest))
    if values.itemsize <= (2 if is_integer else 4):
        return
    if is_integer:
        if max(nearest.max(initial=0), -nearest.min(initial=0)) >= 2**24:
            low = values & 2047  # float64 holds the other 53 bits exactly
            sums += _remainder((values - low).astype(np.float64) - nearest + low)
        return
    rest = values - nearest
    if not np.isfinite(nearest).all():
        rest[~np.isfinite(nearest)] = 0
        # A number that float32 overflows on has not been rounded, but lost.
        sums += _remainder(np.where(np.isinf(nearest) & np.isfinite(values), values, 0))
    sums[0] += _remainder(rest)


def _remainder(rest: Array) -> Words:
    return _weighted_sum(np.add(rest, 0.0, dtype=np.float64, order="C").view(np.uint32), 1)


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
