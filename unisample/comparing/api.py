"""`compare`, and the verdict and notes that it draws from two recordings."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from unisample.comparing.blocks import UNBATCHED
from unisample.comparing.difference import first_difference
from unisample.comparing.measuring import Measurer
from unisample.comparing.pairing import PairedEpoch, Pairing
from unisample.comparing.recording import Recording, record
from unisample.comparing.result import Column, ColumnDifference, Comparison, ComparisonVerdict, Side
from unisample.comparing.sources import ReadOptions, check
from unisample.comparing.tolerance import Tolerance
from unisample.order.keys import Words
from unisample.trees import Path

Read = Callable[[ReadOptions], Recording]


def compare(
    a: Any,
    b: Any,
    epochs: int = 2,
    *,
    steps: int | None = None,
    set_epoch: bool = False,
    fresh_iterators: bool = False,
    atol: float | None = None,
    rtol: float | None = None,
) -> Comparison:
    """Read two loaders, one after the other, and say whether they give the same batches.

    Args:
        a: A loader of any framework, a sampler, a list of batches, or a function that returns one
            of those or a generator.
        b: Another.
        epochs: How many passes to compare.
        steps: Read at most this many batches of each epoch. An endless loader needs it.
        set_epoch: Call `set_epoch` on each loader or its sampler, as your training loop does.
        fresh_iterators: Read a MindSpore dataset as `for batch in dataset` does, and not with
            the one iterator for all epochs that `Model.train` makes.
        atol: Accept numbers at the same position if `abs(a - b) <= atol + rtol * abs(b)`. Integers
            must still be equal, except in images. Every row is then kept in a temporary file.
        rtol: See `atol`.

    >>> import unisample as us
    >>> result = compare(us.Loader([5, 6, 7], 2), [[5, 7], [6]])
    >>> result.verdict, bool(result)
    ('same rows in another order', False)
    >>> print(result.first_difference)
    epoch 0, step 0, row 1, column 0: a has 6, b has 7
    """
    options = ReadOptions.checked(epochs, steps, set_epoch, fresh_iterators, atol, rtol)
    check("a", a, options)
    check("b", b, options)
    if a is b and isinstance(a, Iterator):
        raise ValueError("a and b are one iterator, which a would use up; give each its own")
    return compare_sides([partial(record, "a", a), partial(record, "b", b)], options)


def compare_sides(reads: Sequence[Read], options: ReadOptions) -> Comparison:
    """Compare two sides, each given as a function that records it."""
    if options.tolerance is None:
        return _compare(reads, options)
    with tempfile.TemporaryDirectory(prefix="unisample-compare-") as folder:
        return _compare(reads, options._replace(folder=folder))


def _compare(reads: Sequence[Read], options: ReadOptions) -> Comparison:
    side_options = [options, options]
    recordings = [read(options) for read in reads]
    pairing = Pairing(*recordings)
    for side, recording in enumerate(recordings):
        # `[1, 2]` may be two rows or two columns. If the guess leaves columns over, try the other.
        if any(pairing.unpaired) and recording.guess is not None and recording.repeatable:
            other = options._replace(by_position=not recording.guess)
            tried = [reads[side](other) if one is recording else one for one in recordings]
            if not any((paired := Pairing(*tried)).unpaired):
                side_options[side], recordings, pairing = other, tried, paired

    def fetch(epoch: int, side: int, row: int) -> dict[Path, Any] | None:
        first = recordings[side].epochs[epoch]
        if (kept := first.row(row)) is not None or not recordings[side].repeatable:
            return kept
        again = reads[side](side_options[side]._replace(until=(epoch, row))).epochs[-1]
        same = row < again.rows and all(
            path in first.hashes and first.hashes[path][0][row] == hashes[0][row]
            for path, hashes in again.hashes.items()
        )
        return again.row(row) if same else None

    count = min(len(recording.epochs) for recording in recordings)
    a, b = ([pairing.rows(side, e) for e in recordings[side].epochs[:count]] for side in (0, 1))
    missing = [_missing(ours.hashes, theirs.hashes) for ours, theirs in zip(a, b, strict=True)]
    measurer = Measurer(pairing, options.tolerance or Tolerance())
    if options.tolerance is not None or any(map(any, missing)):
        for epoch in range(count):
            recorded = [recording.epochs[epoch] for recording in recordings]
            accepted = measurer.epoch(epoch, recorded, a[epoch], b[epoch])
            if options.tolerance is not None:
                b[epoch] = accepted
                # A row that is close to its neighbour may be equal to one elsewhere.
                missing[epoch] = min(missing[epoch], _missing(a[epoch].hashes, accepted.hashes))
    firsts = (
        first_difference(
            epoch, a[epoch], b[epoch], pairing, partial(fetch, epoch), options.tolerance
        )
        for epoch in range(count)
    )
    difference = next(filter(None, firsts), None)
    verdict: ComparisonVerdict = "same rows in another order" if difference else "same batches"
    if any(pairing.unpaired) or any(map(any, missing)):
        verdict = "other rows"
    recut = verdict == "same rows in another order" and _equal(
        [rows.hashes for rows in a], [rows.hashes for rows in b]
    )
    sides = [
        _side(recordings[side], pairing, side, rows, [counts[side] for counts in missing])
        for side, rows in enumerate((a, b))
    ]
    notes = [*_column_notes(recordings, pairing, a, b), *_reading_notes(recordings, sides, options)]
    if verdict == "other rows" and any(epoch.cut for one in recordings for epoch in one.epochs):
        notes.append("rows that count as missing may come later in the epoch")
    reordered = verdict == "same rows in another order" and not recut
    differences = [] if reordered else measurer.differences
    notes += _tolerance_notes(differences, verdict, options.tolerance)
    return Comparison(verdict, recut, difference, sides[0], sides[1], notes, differences)


def _equal(first: list[Words], second: list[Words]) -> bool:
    return all(map(np.array_equal, first, second))


def _missing(a: Words, b: Words) -> tuple[int, int]:
    """How many rows each lacks of the other's, counting repeats."""
    if np.array_equal(a, b):
        return 0, 0
    (ours, our_counts), (theirs, their_counts) = (np.unique(x, return_counts=True) for x in (a, b))
    shared = 0
    if len(ours):
        at = np.minimum(np.searchsorted(ours, theirs), len(ours) - 1)
        shared = int(np.minimum(our_counts[at], their_counts)[ours[at] == theirs].sum())
    return len(b) - shared, len(a) - shared


def _side(
    recording: Recording, pairing: Pairing, side: int, epochs: list[PairedEpoch], missing: list[int]
) -> Side:
    sizes = np.concatenate([epoch.sizes for epoch in recording.epochs])
    largest = () if sizes.max(initial=UNBATCHED) == UNBATCHED else (int(sizes.max()),)
    # In the order of the pairs, so that the report has each beside its partner.
    paired = [pair.paths[side] for pair in pairing.pairs]
    paths = paired + [path for path in pairing.paths[side] if path not in paired]
    orders = [rows.exact_hashes for rows in epochs]
    return Side(
        columns=[_column(recording, path, pairing.name(side, path), largest) for path in paths],
        batches=[len(rows.sizes) for rows in epochs],
        rows=list(map(len, orders)),
        duplicates=[int((np.diff(np.sort(order)) == 0).sum()) for order in orders],
        missing=missing,
        padding=[recording.epochs[epoch].rows - len(order) for epoch, order in enumerate(orders)],
        repeats=_equal(orders, orders[1:]) if len(orders) > 1 and len(orders[0]) else None,
        hashes=[rows.hashes for rows in epochs],
    )


def _column(recording: Recording, path: Path, name: str, batch: tuple[int, ...]) -> Column:
    # An empty list has no type of its own.
    kinds = {kind for kind in recording.kinds[path] if 0 not in kind[1]} or recording.kinds[path]
    axes = zip(*(shape for _, shape in recording.kinds[path]), strict=False)
    shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
    return Column(name, " or ".join(sorted({d for d, _ in kinds})), (*batch, *shape))


def _column_notes(
    recordings: list[Recording], pairing: Pairing, a: list[PairedEpoch], b: list[PairedEpoch]
) -> Iterator[str]:
    agreeing = []
    for number, pair in enumerate(pairing.pairs):
        ours, theirs = (
            _column(recordings[side], path, pairing.name(side, path), ())
            for side, path in enumerate(pair.paths)
        )
        if ours.dtype != theirs.dtype:
            how = ", compared at the lower precision" if pair.rounded else ""
            yield f"column {ours.name} is {ours.dtype} in a and {theirs.dtype} in b{how}"
        if _equal([rows.columns[number] for rows in a], [rows.columns[number] for rows in b]):
            agreeing.append(ours.name)
    for side, paths in enumerate(pairing.unpaired):
        if names := ", ".join(pairing.name(side, path) for path in paths):
            yield f"only {'ab'[side]} has these columns: {names}"
    if agreeing and (len(agreeing) < len(pairing.pairs) or any(pairing.unpaired)):
        yield f"these columns agree throughout: {', '.join(agreeing)}"
    if pairing.by_content:
        yield "JAX sorts a dict's keys, so columns were paired by their content"


def _tolerance_notes(
    differences: list[ColumnDifference], verdict: ComparisonVerdict, tolerance: Tolerance | None
) -> Iterator[str]:
    if any(column.measured < column.rows for column in differences):
        yield "only the first rows were kept and measured; atol=0 (--atol 0) measures all"
    if tolerance is not None and verdict == "other rows":
        yield (
            f"the tolerance ({tolerance}) holds between rows at the same position, and for "
            "integers only in images"
        )


def _reading_notes(
    recordings: list[Recording], sides: list[Side], options: ReadOptions
) -> Iterator[str]:
    if any(epoch.cut for recording in recordings for epoch in recording.epochs):
        yield f"only the first {options.steps} batches of an epoch were read"
    for name, recording, side in zip("ab", recordings, sides, strict=True):
        if recording.origin:
            yield f"{name} is {recording.origin}"
        if len(recording.epochs) < options.epochs:
            yield (
                f"only {len(recording.epochs)} of {options.epochs} epochs compared: {name} is "
                "read through one iterator, which cannot skip to its next epoch"
            )
        first = recording.first_epoch
        if first and recordings[0].first_epoch != recordings[1].first_epoch:
            yield f"{name} has been used, and was read from its own epoch {first} on"
        if not any(side.rows):
            yield f"{name} is empty"
        elif not all(side.rows):
            yield f"{name} gives no rows in epoch {side.rows.index(0)}; is a generator in it spent?"
        if side.repeats and recording.hint:
            yield f"{name} repeats its order; {recording.hint}"
        sizes = recording.epochs[0].sizes
        if len(side.columns) > 1 and (sizes == UNBATCHED).any():
            yield f"steps of {name} whose columns share no first axis count as one row each"
