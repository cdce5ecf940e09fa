"""`compare`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from unisample.comparing.difference import first_difference
from unisample.comparing.pairing import Pairing, Rows
from unisample.comparing.recording import UNBATCHED, Trace, record
from unisample.comparing.result import Column, Comparison, Side, Verdict
from unisample.comparing.sources import Request, check
from unisample.order.keys import Words
from unisample.trees import Path

Read = Callable[[Request], Trace]


def compare(
    a: Any,
    b: Any,
    epochs: int = 2,
    *,
    steps: int | None = None,
    set_epoch: bool = False,
    fresh_iterators: bool = False,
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

    >>> import unisample as us
    >>> result = compare(us.Loader([5, 6, 7], 2), [[5, 7], [6]])
    >>> result.verdict, bool(result)
    ('same rows in another order', False)
    >>> print(result.first_difference)
    epoch 0, step 0, row 1, column 0: a has 6, b has 7
    """
    request = Request.checked(epochs, steps, set_epoch, fresh_iterators)
    check("a", a, request)
    check("b", b, request)
    if a is b and isinstance(a, Iterator):
        raise ValueError("a and b are one iterator, which a would use up; give each its own")
    return judge([partial(record, "a", a), partial(record, "b", b)], request)


def judge(reads: Sequence[Read], request: Request) -> Comparison:
    """Compare two sides, each given as the way to read it."""
    requests = [request, request]
    traces = [read(request) for read in reads]
    pairing = Pairing(*traces)
    for side, trace in enumerate(traces):
        # `[1, 2]` may be two rows or two columns. If the guess leaves columns over, try the other.
        if any(pairing.unpaired) and trace.guess is not None and trace.repeatable:
            other = request._replace(by_position=not trace.guess)
            tried = [reads[side](other) if t is trace else t for t in traces]
            if not any((paired := Pairing(*tried)).unpaired):
                requests[side], traces, pairing = other, tried, paired

    def fetch(epoch: int, side: int, row: int) -> dict[Path, Any] | None:
        first = traces[side].epochs[epoch]
        if (kept := first.row(row)) is not None or not traces[side].repeatable:
            return kept
        again = reads[side](requests[side]._replace(until=(epoch, row))).epochs[-1]
        same = row < again.rows and all(
            path in first.hashes and first.hashes[path][0][row] == hashes[0][row]
            for path, hashes in again.hashes.items()
        )
        return again.row(row) if same else None

    count = min(len(trace.epochs) for trace in traces)
    a, b = ([pairing.rows(side, e) for e in traces[side].epochs[:count]] for side in (0, 1))
    differences = (
        first_difference(epoch, a[epoch], b[epoch], pairing, partial(fetch, epoch))
        for epoch in range(count)
    )
    difference = next(filter(None, differences), None)
    missing = [_missing(ours.hashes, theirs.hashes) for ours, theirs in zip(a, b, strict=True)]
    verdict: Verdict = "same batches" if difference is None else "same rows in another order"
    if any(pairing.unpaired) or any(map(any, missing)):
        verdict = "other rows"
    recut = verdict == "same rows in another order" and _equal(
        [rows.hashes for rows in a], [rows.hashes for rows in b]
    )
    sides = [
        _side(traces[side], pairing, side, rows, [counts[side] for counts in missing])
        for side, rows in enumerate((a, b))
    ]
    notes = [*_column_notes(traces, pairing, a, b), *_reading_notes(traces, sides, request)]
    if verdict == "other rows" and any(epoch.cut for t in traces for epoch in t.epochs):
        notes.append("rows that count as missing may come later in the epoch")
    return Comparison(verdict, recut, difference, sides[0], sides[1], notes)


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
    trace: Trace, pairing: Pairing, side: int, epochs: list[Rows], missing: list[int]
) -> Side:
    sizes = np.concatenate([epoch.sizes for epoch in trace.epochs])
    largest = () if sizes.max(initial=UNBATCHED) == UNBATCHED else (int(sizes.max()),)
    # In the order of the pairs, so that the report has each beside its partner.
    paired = [pair.paths[side] for pair in pairing.pairs]
    paths = paired + [path for path in pairing.paths[side] if path not in paired]
    wholes = [rows.whole for rows in epochs]
    return Side(
        columns=[_column(trace, path, pairing.name(side, path), largest) for path in paths],
        batches=[len(rows.sizes) for rows in epochs],
        rows=list(map(len, wholes)),
        duplicates=[int((np.diff(np.sort(whole)) == 0).sum()) for whole in wholes],
        missing=missing,
        padding=[read.rows - len(whole) for read, whole in zip(trace.epochs, wholes, strict=False)],
        repeats=_equal(wholes, wholes[1:]) if len(wholes) > 1 and len(wholes[0]) else None,
        hashes=[rows.hashes for rows in epochs],
    )


def _column(trace: Trace, path: Path, name: str, batch: tuple[int, ...]) -> Column:
    # An empty list has no type of its own.
    kinds = {kind for kind in trace.kinds[path] if 0 not in kind[1]} or trace.kinds[path]
    axes = zip(*(shape for _, shape in trace.kinds[path]), strict=False)
    shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
    return Column(name, " or ".join(sorted({d for d, _ in kinds})), (*batch, *shape))


def _column_notes(
    traces: list[Trace], pairing: Pairing, a: list[Rows], b: list[Rows]
) -> Iterator[str]:
    agreeing = []
    for number, pair in enumerate(pairing.pairs):
        ours, theirs = (
            _column(traces[side], path, pairing.name(side, path), ())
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


def _reading_notes(traces: list[Trace], sides: list[Side], request: Request) -> Iterator[str]:
    if any(epoch.cut for trace in traces for epoch in trace.epochs):
        yield f"only the first {request.steps} batches of an epoch were read"
    for name, trace, side in zip("ab", traces, sides, strict=True):
        if len(trace.epochs) < request.epochs:
            yield (
                f"only {len(trace.epochs)} of {request.epochs} epochs compared: {name} is read "
                "through one iterator, which cannot skip to its next epoch"
            )
        if trace.first_epoch and traces[0].first_epoch != traces[1].first_epoch:
            yield f"{name} has been used, and was read from its own epoch {trace.first_epoch} on"
        if not any(side.rows):
            yield f"{name} is empty"
        elif not all(side.rows):
            yield f"{name} gives no rows in epoch {side.rows.index(0)}; is a generator in it spent?"
        if side.repeats and trace.hint:
            yield f"{name} repeats its order; {trace.hint}"
        sizes = trace.epochs[0].sizes
        if len(side.columns) > 1 and (sizes == UNBATCHED).any():
            yield f"steps of {name} whose columns share no first axis count as one row each"
