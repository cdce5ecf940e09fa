"""Reading one side into hashes: one for each row of each column."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from unisample.arguments import Ints
from unisample.backends import adapter_for
from unisample.comparing.blocks import Block, blocks
from unisample.comparing.hashing import Kinds, hash_rows
from unisample.comparing.isolation import global_generators_kept
from unisample.comparing.sources import EpochReader, ReadOptions, defined_in
from unisample.comparing.store import BlockStore, KeptBlock
from unisample.comparing.structure import BatchStructure
from unisample.comparing.values import Fields, plain, size_in_bytes
from unisample.loading.engine import BatchInfo
from unisample.order.keys import Words
from unisample.trees import Path, Tree, columns

MOST_STEPS, MOST_ROWS = 1_000_000, 20_000_000
"""Past either, an epoch of no stated length is taken to be endless."""

_SAMPLE, _SAMPLE_BYTES = 32, 2**25  # the steps from which the structure is inferred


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
        hashed: dict[Path, list[tuple[int, Words]]] = defaultdict(list)
        kept: list[KeptBlock] = []
        rows = 0
        for block in self._blocks(islice(steps, self._options.steps)):
            span = range(rows, rows + sum(map(abs, block.sizes)))
            rows = span.stop
            sizes += block.sizes
            for path, values in block.columns.items():
                hashed[path].append((span.start, hash_rows(values, self._recording.kinds[path])))
            if wanted is not None and wanted in span:
                kept.append(KeptBlock(span, block.owned().columns))
                break
            if until is None:
                kept += self._store.keep(span, block)
            if len(sizes) > most_steps or rows > most_rows:
                raise self._endless(f"gave {len(sizes):,} batches of {rows:,} rows in one epoch")
        cut = len(sizes) == self._options.steps and any(True for _ in islice(steps, 1))
        hashes = {path: _epoch_hashes(parts, rows) for path, parts in hashed.items()}
        return RecordedEpoch(np.array(sizes, np.int64), hashes, kept, cut)

    def _blocks(self, steps: Iterator[Any]) -> Iterator[Block]:
        steps = map(_without_info, steps)
        sample = self._infer_structure(steps) if self._structure is None else []
        return iter(()) if self._structure is None else blocks(sample, steps, self._structure)

    def _infer_structure(self, steps: Iterator[Any]) -> list[Tree]:
        sample, recording, reader = [], self._recording, self._reader
        for first in islice(steps, 1):
            recording.keys_sorted = _keys_sorted(reader, first)
            sample = [plain(first)]
            more = min(_SAMPLE, _SAMPLE_BYTES // (size_in_bytes(sample[0]) + 1))
            sample += map(plain, islice(steps, more))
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


def _epoch_hashes(parts: list[tuple[int, Words]], rows: int) -> tuple[Words, Words]:
    exact = np.zeros(rows, np.uint64)
    rounded = exact if all(len(hashes) == 1 for _, hashes in parts) else exact.copy()
    for start, hashes in parts:
        place = slice(start, start + hashes.shape[1])
        exact[place], rounded[place] = hashes[0], hashes[-1]
    return exact, rounded
