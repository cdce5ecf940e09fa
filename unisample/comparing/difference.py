"""Finding the first batch that differs, and the two values in it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.comparing.blocks import UNBATCHED
from unisample.comparing.hashing import hash_rows
from unisample.comparing.pairing import PairedEpoch, Pairing
from unisample.comparing.result import Difference
from unisample.comparing.tolerance import Tolerance
from unisample.trees import Array, Path

Fetch = Callable[[int, int], dict[Path, Any] | None]
"""From a side and a row's number in the epoch to its values; None if they cannot be read again."""


def first_difference(
    epoch: int,
    a: PairedEpoch,
    b: PairedEpoch,
    pairing: Pairing,
    fetch: Fetch,
    tolerance: Tolerance | None,
) -> Difference | None:
    step = _first_unequal(a.sizes, b.sizes)
    bounds = np.concatenate([[0], np.abs(a.sizes).cumsum()])
    sizes = [int(rows.sizes[step]) if step < len(rows.sizes) else None for rows in (a, b)]
    # Up to here the batches line up, so a row has one number on both sides.
    shared = int(bounds[step]) + min(abs(size or 0) for size in sizes)
    unmatched = any(pairing.unpaired)
    position = 0 if unmatched else _first_unequal(a.hashes[:shared], b.hashes[:shared])
    if position >= shared:
        if sizes == [None, None]:
            return None
        detail = f"a gives {_batch(sizes[0])}, b gives {_batch(sizes[1])}"
        return Difference(epoch, step, None, None, None, None, detail, shared)

    step = int(np.searchsorted(bounds, position, "right")) - 1
    paths: list[Path | None] = [unpaired[0] if unpaired else None for unpaired in pairing.unpaired]
    rounded = False
    for pair, ours, theirs in zip(pairing.pairs, a.columns, b.columns, strict=True):
        if not unmatched and ours[position] != theirs[position]:
            paths, rounded = list(pair.paths), pair.rounded
            break
    values, texts = [], []
    for side, (rows, path) in enumerate(zip((a, b), paths, strict=True)):
        place = position if rows.places is None else int(rows.places[position])
        row = {} if path is None else fetch(side, place)
        value = None if row is None or path is None else row.get(path)
        scalar = isinstance(value, np.ndarray | np.generic) and not value.ndim
        values.append(np.asarray(value).item() if scalar else value)
        texts.append(
            "a value that was not kept, and did not come again"
            if row is None
            else (_text(value) if path in row else "no such column")
        )
    inner = _inner_difference(values[0], values[1], rounded, tolerance)
    detail = inner or f"a has {texts[0]}, b has {texts[1]}"
    name = next(pairing.name(side, path) for side, path in enumerate(paths) if path is not None)
    row_number = position - int(bounds[step])
    return Difference(epoch, step, row_number, name, values[0], values[1], detail, position)


def _first_unequal(first: Array, second: Array) -> int:
    """The shorter length, if they agree that far."""
    count = min(len(first), len(second))
    unequal = first[:count] != second[:count]
    return int(unequal.argmax()) if unequal.any() else count


def _batch(size: int | None) -> str:
    if size is None:
        return "no more batches"
    return "one row with no batch axis" if size == UNBATCHED else f"a batch of {size}"


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return show(value.tolist()) if value.ndim else str(value)
    return show(value)


def _inner_difference(a: Any, b: Any, rounded: bool, tolerance: Tolerance | None) -> str | None:
    """Where two long values first differ, which printing them shortened would hide."""
    if isinstance(a, str) and isinstance(b, str) and max(len(a), len(b)) > 24:
        at = _first_unequal(np.array(list(a), str), np.array(list(b), str))
        return f"from character {at}, a has {a[at : at + 24]!r}, b has {b[at : at + 24]!r}"
    if not all(isinstance(value, np.ndarray | list | tuple) for value in (a, b)):
        return None
    close = None
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        if a.shape != b.shape:
            return f"a has shape {a.shape}, {_text(a)}, b has shape {b.shape}, {_text(b)}"
        if tolerance is not None:
            close = tolerance.numbers(a[None], b[None], rounded).close.ravel()
        shape, a, b = a.shape, a.ravel(), b.ravel()
    elif len(a) != len(b):
        return f"a has {len(a)} items, {_text(a)}, b has {len(b)}, {_text(b)}"
    else:
        shape = (len(a),)
        if tolerance is not None:
            close = tolerance.rows(a, b, rounded).close
    if close is None:
        close = hash_rows(a, set())[-rounded] == hash_rows(b, set())[-rounded]
    if close.all():
        return None
    at = int(close.argmin())
    index = [int(part) for part in np.unravel_index(at, shape)]
    return f"at {index}, a has {_text(a[at])}, b has {_text(b[at])}"
