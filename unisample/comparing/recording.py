"""Reading one side into hashes: one for each row of each column."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from typing import Any

import numpy as np

from unisample.arguments import Ints
from unisample.backends import adapter_for
from unisample.comparing import isolation
from unisample.comparing.hashing import Kinds, hash_rows
from unisample.comparing.sources import Request, Source
from unisample.comparing.structure import Layout
from unisample.comparing.values import Fields, plain
from unisample.loading.engine import BatchInfo
from unisample.order.keys import Words
from unisample.trees import Path, Tree, columns

MOST_STEPS, MOST_ROWS = 1_000_000, 20_000_000
"""Past either, an epoch of no stated length is taken to be endless."""
KEPT = 2**25
"""Bytes of a side's first rows that are kept, to show values. Later ones are read again."""
UNBATCHED = -1
"""The size of a step that is one row, with no batch axis."""

_BLOCK, _SAMPLE = 2**20, 32  # bytes hashed at once, and steps that settle the layout
_OBJECT = 256  # about what a step takes besides its values, in bytes
_Part = tuple[list[int], dict[Path, Any], int]  # some steps' sizes, columns and bytes


@dataclass
class Epoch:
    sizes: Ints
    hashes: dict[Path, tuple[Words, Words]]
    """By column, exact and rounded. Zero for a row that lacks the column."""
    kept: list[tuple[range, dict[Path, Any]]]
    cut: bool = False
    """Whether `steps` ended it."""

    @property
    def rows(self) -> int:
        return int(np.abs(self.sizes).sum())

    def row(self, number: int) -> dict[Path, Any] | None:
        for span, block in self.kept:
            if number in span:
                return {path: values[number - span.start] for path, values in block.items()}
        return None


@dataclass
class Trace:
    epochs: list[Epoch] = field(default_factory=list)
    kinds: dict[Path, Kinds] = field(default_factory=lambda: defaultdict(set))
    keyed: bool = False
    """Whether a loop takes columns by name."""
    sorts_keys: bool = False
    padded: bool = False
    guess: bool | None = None
    repeatable: bool = True
    first_epoch: int = 0
    hint: str = ""
    """Why the order may repeat."""


def record(name: str, given: Any, request: Request) -> Trace:
    """Read a loader, and leave it and the global generators as they were."""
    with isolation.own_globals(), ExitStack() as undo:
        source = Source(name, given, request, undo)
        return _Recorder(source, request).run()


class _Recorder:
    def __init__(self, source: Source, request: Request) -> None:
        self._source, self._request = source, request
        self._trace = Trace(
            padded=source.padded, repeatable=source.repeatable, first_epoch=source.first_epoch
        )
        self._layout: Layout | None = None
        self._room, self._indices = KEPT, False

    def run(self) -> Trace:
        source, request, trace = self._source, self._request, self._trace
        for number in range(request.epochs if request.until is None else request.until[0] + 1):
            limit = self._limits()
            try:
                epoch = self._epoch(number, source.epoch(number), *limit)
            except Exception as error:
                error.add_note(f"While reading epoch {number} of {source.name}.")
                raise
            trace.epochs.append(epoch)
            if epoch.cut and source.continues:
                break
        if not request.set_epoch and type(source.epoch_setter()).__name__.startswith("Distrib"):
            trace.hint = "if your loop calls set_epoch, ask for that (set_epoch=True, --set-epoch)"
        elif request.fresh_iterators and hasattr(source.loader, "create_tuple_iterator"):
            trace.hint = "each new iterator of a seeded MindSpore dataset starts at its first epoch"
        return trace

    def _limits(self) -> tuple[float, float]:
        if self._request.steps is not None:
            return np.inf, np.inf
        if self._source.endless:
            raise self._endless("repeats for ever")
        if not hasattr(self._source.loader, "create_tuple_iterator"):  # whose len runs a pass
            with suppress(TypeError, NotImplementedError, ValueError):
                return max(MOST_STEPS, len(self._source.loader)), np.inf
        return MOST_STEPS, MOST_ROWS

    def _endless(self, sign: str) -> ValueError:
        return ValueError(
            f"{self._source.name} {sign}, so it is taken to be endless; set steps (--steps) to the "
            "number of batches to compare"
        )

    def _epoch(self, number: int, steps: Iterator[Any], most: float, most_rows: float) -> Epoch:
        until = self._request.until
        wanted = until[1] if until is not None and until[0] == number else None
        sizes: list[int] = []
        hashed: dict[Path, list[tuple[int, Words, Words]]] = defaultdict(list)
        kept: list[tuple[range, dict[Path, Any]]] = []
        rows = 0
        for some, block, weight in self._blocks(islice(steps, self._request.steps)):
            span = range(rows, rows := rows + sum(map(abs, some)))
            sizes += some
            for path, values in block.items():
                exact, rounded = hash_rows(values, self._trace.kinds[path])
                exact = exact.copy()
                same = np.array_equal(exact, rounded)
                hashed[path].append((span.start, exact, exact if same else rounded.copy()))
            if wanted is not None and wanted in span:
                kept.append((span, block))
                break
            if until is None and self._room > 0:
                self._room -= weight
                kept.append((span, block))
            if len(sizes) > most or rows > most_rows:
                raise self._endless(f"gave {len(sizes):,} batches of {rows:,} rows in one epoch")
        cut = len(sizes) == self._request.steps and any(True for _ in islice(steps, 1))
        hashes = {path: _joined(parts, rows) for path, parts in hashed.items()}
        return Epoch(np.array(sizes, np.int64), hashes, kept, cut)

    def _blocks(self, steps: Iterator[Any]) -> Iterator[_Part]:
        """Runs of steps that have the same columns, joined."""
        sizes: list[int] = []
        parts: list[dict[Path, Any]] = []
        weight = 0
        for size, part, bytes_ in self._split(steps):
            if parts and (weight >= _BLOCK or part.keys() != parts[0].keys()):
                yield sizes, _block(parts), weight
                sizes, parts, weight = [], [], 0
            sizes += size
            parts.append(part)
            weight += bytes_ + _OBJECT
        if parts:
            yield sizes, _block(parts), weight

    def _split(self, steps: Iterator[Any]) -> Iterator[_Part]:
        copies = map(plain, map(_without_info, steps))
        sample = self._sample(steps, copies) if self._layout is None else []
        self._indices = self._indices or {type(step) for step in sample} == {int}
        if not self._indices:
            yield from self._columns(chain(sample, copies))
            return
        # A sampler's indices come by the million, so they are taken many at a time.
        for kind, run in groupby(chain(sample, steps), type):
            if kind is not int:
                yield from self._columns(map(plain, run))
            while some := list(islice(run, 4096)):
                yield [UNBATCHED] * len(some), {(): some}, 32 * len(some)

    def _columns(self, steps: Iterator[Tree]) -> Iterator[_Part]:
        for step in steps:
            assert self._layout is not None
            found = self._layout.columns(step)
            lengths, weight = set(), 0
            for values in found.values():
                if type(values) is np.ndarray:
                    lengths.add(len(values) if values.ndim else UNBATCHED)
                    weight += values.nbytes
                else:
                    lengths.add(len(values) if type(values) is list else UNBATCHED)
                    weight += _weight(values)
            size = lengths.pop() if len(lengths) == 1 else UNBATCHED
            if size == UNBATCHED:
                found = {path: [values] for path, values in found.items()}
            yield [size], found if size else {}, weight

    def _sample(self, steps: Iterator[Any], copies: Iterator[Tree]) -> list[Tree]:
        sample, trace, source = [], self._trace, self._source
        for first in islice(steps, 1):
            first = _without_info(first)
            trace.sorts_keys = not source.keeps_keys and _sorts_keys(source.loader, first)
            sample = [plain(first)]
            sample += islice(copies, min(_SAMPLE, KEPT // (_weight(sample[0]) + 1)))
            by_position = self._request.by_position
            if by_position is None and source.unbatched and type(first) in (list, tuple):
                by_position = len({len(step) for step in sample}) == 1 or None
            self._layout = Layout(sample, by_position)
            trace.guess = by_position if self._layout.guess is None else self._layout.guess
            trace.keyed = _has_keys(sample[0])
        return sample


def _without_info(step: Any) -> Any:
    if type(step) is tuple and step and type(step[-1]) is BatchInfo:
        return step[0] if len(step) == 2 else step[:-1]
    return step


def _has_keys(node: Tree) -> bool:
    if isinstance(node, Fields | list | tuple):
        return any(map(_has_keys, node.values() if isinstance(node, Fields) else node))
    return isinstance(node, dict)


def _sorts_keys(loader: Any, step: Any) -> bool:
    """Whether its dicts may have been through a JAX tree function, which loses their order."""
    adapters = {adapter_for(type(leaf)) for _, leaf in columns(step)}
    from_jax = any(found is not None and found.name == "jax" for found in adapters)
    return from_jax or type(loader).__module__.startswith("grain.")


def _weight(node: Tree) -> int:
    """About how many bytes it holds."""
    if isinstance(node, dict):
        return sum(map(_weight, node.values()))
    if isinstance(node, list | tuple):
        plain_numbers = node and type(node[0]) in (int, float) and type(node[-1]) is type(node[0])
        return 32 * len(node) if plain_numbers else sum(map(_weight, node))
    return 64 + (len(node) if isinstance(node, str | bytes) else getattr(node, "nbytes", 0))


def _block(parts: list[dict[Path, Any]]) -> dict[Path, Any]:
    block: dict[Path, Any] = {}
    for path, first in parts[0].items():
        pieces = [part[path] for part in parts]
        kinds = {(p.dtype, p.shape[1:]) if type(p) is np.ndarray else None for p in pieces}
        if len(pieces) == 1:
            block[path] = first
        elif len(kinds) == 1 and None not in kinds:
            block[path] = np.concatenate(pieces)
        else:
            block[path] = list(chain.from_iterable(map(_rows, pieces)))
    return block


def _rows(piece: Any) -> Any:
    """Iterating a flat array would give NumPy scalars, which are not plain data."""
    flat = type(piece) is np.ndarray and piece.ndim == 1
    return [piece[place, ...] for place in range(len(piece))] if flat else piece


def _joined(parts: list[tuple[int, Words, Words]], rows: int) -> tuple[Words, Words]:
    exact = np.zeros(rows, np.uint64)
    rounded = exact if all(part[1] is part[2] for part in parts) else exact.copy()
    for start, first, second in parts:
        exact[start : start + len(first)], rounded[start : start + len(first)] = first, second
    return exact, rounded
