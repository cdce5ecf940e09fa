"""Reading one side into hashes: one for each row of each column."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from typing import Any

import numpy as np

from unisample.arguments import Ints
from unisample.backends import adapter_for
from unisample.comparing.hashing import Kinds, hash_rows
from unisample.comparing.isolation import global_generators_kept
from unisample.comparing.sources import EpochReader, ReadOptions, defined_in
from unisample.comparing.store import Block, BlockStore, KeptBlock
from unisample.comparing.structure import BatchStructure
from unisample.comparing.values import Fields, plain
from unisample.loading.engine import BatchInfo
from unisample.order.keys import Words
from unisample.trees import Path, Tree, columns

MOST_STEPS, MOST_ROWS = 1_000_000, 20_000_000
"""Past either, an epoch of no stated length is taken to be endless."""
UNBATCHED = -1
"""The size of a step that is one row, with no batch axis."""

_BLOCK = 2**20  # bytes hashed at once
_LARGE_STEP = 2**17  # bytes from which joining steps costs more than it saves
_SAMPLE, _SAMPLE_BYTES = 32, 2**25  # the steps from which the structure is inferred
_STEP_OVERHEAD = 256  # about what a step takes besides its values, in bytes
_Part = tuple[list[int], Block, int]  # some steps' sizes, columns and bytes


@dataclass
class RecordedEpoch:
    """Each step's size, each row's hashes, and the values of the first rows."""

    sizes: Ints
    hashes: dict[Path, tuple[Words, Words]]
    """By column, exact and rounded. Zero for a row that lacks the column."""
    kept: list[KeptBlock]
    cut: bool = False
    """Whether `steps` ended it."""

    @property
    def rows(self) -> int:
        return int(np.abs(self.sizes).sum())

    def row(self, number: int) -> dict[Path, Any] | None:
        for block in self.kept:
            if number in block.rows:
                at = number - block.rows.start
                return {path: values[at] for path, values in block.load().items()}
        return None


@dataclass
class Recording:
    """One side, as it was read. It holds only plain data, so it can leave a subprocess."""

    epochs: list[RecordedEpoch] = field(default_factory=list)
    kinds: dict[Path, Kinds] = field(default_factory=lambda: defaultdict(set))
    keyed: bool = False
    """Whether a loop takes columns by name."""
    keys_sorted: bool = False
    padded: bool = False
    guess: bool | None = None
    """See `BatchStructure.guess`."""
    repeatable: bool = True
    first_epoch: int = 0
    hint: str = ""
    """Why the order may repeat."""
    origin: str = ""
    """Where in a script it was taken from, if that is not plain."""


def record(name: str, given: Any, options: ReadOptions) -> Recording:
    """Read a loader, and leave it and the global generators as they were."""
    with global_generators_kept(), ExitStack() as undo:
        reader = EpochReader(name, given, options, undo)
        return _Recorder(reader, options, BlockStore(options.folder, undo)).run()


class _Recorder:
    def __init__(self, reader: EpochReader, options: ReadOptions, store: BlockStore) -> None:
        self._reader, self._options, self._store = reader, options, store
        self._recording = Recording(
            padded=reader.padded, repeatable=reader.repeatable, first_epoch=reader.first_epoch
        )
        self._structure: BatchStructure | None = None
        self._yields_indices = False

    def run(self) -> Recording:
        reader, options, recording = self._reader, self._options, self._recording
        for number in range(options.epochs if options.until is None else options.until[0] + 1):
            limit = self._limits()
            try:
                epoch = self._epoch(number, reader.epoch(number), *limit)
            except Exception as error:
                error.add_note(f"While reading epoch {number} of {reader.name}.")
                raise
            recording.epochs.append(epoch)
            if epoch.cut and reader.continues:
                break
        recording.hint = reader.repeat_hint
        return recording

    def _limits(self) -> tuple[float, float]:
        """The most steps and rows that an epoch may have before it counts as endless."""
        if self._options.steps is not None:
            return np.inf, np.inf
        if self._reader.endless:
            raise self._endless("repeats for ever")
        if (length := self._reader.length) is not None:
            return max(MOST_STEPS, length), np.inf
        return MOST_STEPS, MOST_ROWS

    def _endless(self, sign: str) -> ValueError:
        return ValueError(
            f"{self._reader.name} {sign}, so it is taken to be endless; set steps (--steps) to the "
            "number of batches to compare"
        )

    def _epoch(
        self, number: int, steps: Iterator[Any], most_steps: float, most_rows: float
    ) -> RecordedEpoch:
        until = self._options.until
        wanted = until[1] if until is not None and until[0] == number else None
        sizes: list[int] = []
        hashed: dict[Path, list[tuple[int, Words, Words]]] = defaultdict(list)
        kept: list[KeptBlock] = []
        rows = 0
        for block_sizes, block, nbytes in self._blocks(islice(steps, self._options.steps)):
            span = range(rows, rows + sum(map(abs, block_sizes)))
            rows = span.stop
            sizes += block_sizes
            for path, values in block.items():
                exact, rounded = hash_rows(values, self._recording.kinds[path])
                exact = exact.copy()
                same = np.array_equal(exact, rounded)
                hashed[path].append((span.start, exact, exact if same else rounded.copy()))
            if wanted is not None and wanted in span:
                kept.append(KeptBlock(span, block))
                break
            if until is None:
                kept += self._store.keep(span, block, nbytes)
            if len(sizes) > most_steps or rows > most_rows:
                raise self._endless(f"gave {len(sizes):,} batches of {rows:,} rows in one epoch")
        cut = len(sizes) == self._options.steps and any(True for _ in islice(steps, 1))
        hashes = {path: _epoch_hashes(parts, rows) for path, parts in hashed.items()}
        return RecordedEpoch(np.array(sizes, np.int64), hashes, kept, cut)

    def _blocks(self, steps: Iterator[Any]) -> Iterator[_Part]:
        """Runs of steps that have the same columns, joined."""
        sizes: list[int] = []
        parts: list[dict[Path, Any]] = []
        nbytes = 0
        for size, part, part_bytes in self._split(steps):
            if parts and (
                nbytes >= _BLOCK or part_bytes >= _LARGE_STEP or part.keys() != parts[0].keys()
            ):
                yield sizes, _concatenated(parts), nbytes
                sizes, parts, nbytes = [], [], 0
            sizes += size
            parts.append(part)
            nbytes += part_bytes + _STEP_OVERHEAD
        if parts:
            yield sizes, _concatenated(parts), nbytes

    def _split(self, steps: Iterator[Any]) -> Iterator[_Part]:
        copies = map(plain, map(_without_info, steps))
        sample = self._infer_structure(steps, copies) if self._structure is None else []
        self._yields_indices = self._yields_indices or {type(step) for step in sample} == {int}
        if not self._yields_indices:
            yield from self._columns(chain(sample, copies))
            return
        # A sampler's indices come by the million, so they are taken many at a time.
        for kind, run in groupby(chain(sample, steps), type):
            if kind is not int:
                yield from self._columns(map(plain, run))
            while indices := list(islice(run, 4096)):
                yield [UNBATCHED] * len(indices), {(): indices}, 32 * len(indices)

    def _columns(self, steps: Iterator[Tree]) -> Iterator[_Part]:
        for step in steps:
            assert self._structure is not None
            found = self._structure.columns(step)
            lengths, nbytes = set(), 0
            for values in found.values():
                if type(values) is np.ndarray:
                    lengths.add(len(values) if values.ndim else UNBATCHED)
                    nbytes += values.nbytes
                else:
                    lengths.add(len(values) if type(values) is list else UNBATCHED)
                    nbytes += _nbytes(values)
            size = lengths.pop() if len(lengths) == 1 else UNBATCHED
            if size == UNBATCHED:
                found = {path: [values] for path, values in found.items()}
            yield [size], found if size else {}, nbytes

    def _infer_structure(self, steps: Iterator[Any], copies: Iterator[Tree]) -> list[Tree]:
        sample, recording, reader = [], self._recording, self._reader
        for first in islice(steps, 1):
            first = _without_info(first)
            recording.keys_sorted = _keys_sorted(reader, first)
            sample = [plain(first)]
            sample += islice(copies, min(_SAMPLE, _SAMPLE_BYTES // (_nbytes(sample[0]) + 1)))
            by_position = self._options.by_position
            if by_position is None and reader.unbatched and type(first) in (list, tuple):
                by_position = len({len(step) for step in sample}) == 1 or None
            self._structure = structure = BatchStructure(sample, by_position)
            recording.guess = by_position if structure.guess is None else structure.guess
            recording.keyed = _has_keys(sample[0])
        return sample


def _without_info(step: Any) -> Any:
    if type(step) is tuple and step and type(step[-1]) is BatchInfo:
        return step[0] if len(step) == 2 else step[:-1]
    return step


def _has_keys(node: Tree) -> bool:
    if isinstance(node, Fields | list | tuple):
        return any(map(_has_keys, node.values() if isinstance(node, Fields) else node))
    return isinstance(node, dict)


def _keys_sorted(reader: EpochReader, step: Any) -> bool:
    """Whether its dicts may have been through a JAX tree function, which loses their order."""
    adapters = {adapter_for(type(leaf)) for _, leaf in columns(step)}
    from_jax = any(found is not None and found.name == "jax" for found in adapters)
    return not reader.keeps_key_order and (from_jax or defined_in(reader.loader, "grain"))


def _nbytes(node: Tree) -> int:
    """About how many bytes it holds."""
    if isinstance(node, dict):
        return sum(map(_nbytes, node.values()))
    if isinstance(node, list | tuple):
        plain_numbers = node and type(node[0]) in (int, float) and type(node[-1]) is type(node[0])
        return 32 * len(node) if plain_numbers else sum(map(_nbytes, node))
    return 64 + (len(node) if isinstance(node, str | bytes) else getattr(node, "nbytes", 0))


def _concatenated(parts: list[dict[Path, Any]]) -> dict[Path, Any]:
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


def _epoch_hashes(parts: list[tuple[int, Words, Words]], rows: int) -> tuple[Words, Words]:
    exact = np.zeros(rows, np.uint64)
    rounded = exact if all(part[1] is part[2] for part in parts) else exact.copy()
    for start, first, second in parts:
        exact[start : start + len(first)], rounded[start : start + len(first)] = first, second
    return exact, rounded
