"""A reader's chunks in groups: which ones each epoch puts together, and each group's rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from unisample.arguments import Ints, index_array, integer, show
from unisample.datasets.chunks import budget
from unisample.datasets.chunks.column_types import ColumnTypes
from unisample.datasets.chunks.joining import Joiner
from unisample.datasets.chunks.parts import Part
from unisample.datasets.collate.records import (
    Rows,
    as_objects,
    copy_row,
    count_rows,
    to_rows,
)
from unisample.datasets.columns import to_columns
from unisample.datasets.formats.base import FileReader
from unisample.order.keys import derive_key, digest
from unisample.order.permutation import Permutation
from unisample.samplers.base import Sampler
from unisample.samplers.basic import RandomSampler, SequentialSampler
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.checkpoint.state import Identity
from unisample.trees import Tree, map_columns

SamplerOf = Callable[[int], Sampler]


class ChunkReader(Protocol):
    """It may also have `reset()`, `chunk_sizes()` and `describe(index)`."""

    def chunk_count(self) -> int: ...

    def read_chunk(self, index: int, /) -> Any: ...


class Recipe(NamedTuple):
    """The ChunkDataset's arguments that decide which rows come in which order."""

    shuffle: bool = False
    seed: int = 0
    chunks_per_group: int | None = 1
    """None for as many as fit the budget."""
    chunk_sampler: SamplerOf | None = None
    example_sampler: SamplerOf | None = None
    policy: Callable[[Any], Any] | None = None
    policy_keeps_rows: bool = False


@dataclass(frozen=True)
class Schedule:
    """One epoch's chunks. A chunk may have to be read to group them, so that is done on demand."""

    groups: "Groups"
    chunks: Ints
    given: int | None
    """The chunks per group, where a state has decided that."""

    @cached_property
    def per_group(self) -> int:
        return self.given or self.groups.per_group()

    @cached_property
    def total(self) -> int | None:
        """The epoch's rows, if that is known."""
        return int(self._sizes.sum()) if self.groups.sized else None

    @cached_property
    def edges(self) -> Ints:
        """Each group's first position, and the total. Only where that is known."""
        ends = np.cumsum(np.append(0, self._sizes))
        return np.append(ends[: -1 : self.per_group], ends[-1])

    @property
    def _sizes(self) -> Ints:
        assert self.groups.sizes is not None
        return self.groups.sizes[self.chunks]

    def __len__(self) -> int:
        return -(-len(self.chunks) // self.per_group)

    def __getitem__(self, group: int) -> list[int]:
        chosen: list[int] = self.chunks[group * self.per_group :][: self.per_group].tolist()
        return chosen

    def __deepcopy__(self, memo: Any) -> "Schedule":
        return self  # a copy of a cursor must not copy the reader


class Groups:
    """A reader as it was surveyed, under a recipe."""

    def __init__(self, reader: ChunkReader, recipe: Recipe) -> None:
        self.reader, self.recipe = reader, recipe
        self.count, self.sizes = self._survey()
        self._per_group, self._types = recipe.chunks_per_group, ColumnTypes()
        self._measured: dict[int, Tree] = {}  # kept for the pass, so that no chunk is read twice
        self.sized = self.sizes is not None and (recipe.policy is None or recipe.policy_keeps_rows)
        if recipe.chunk_sampler is not None:
            self.sampler = _made("chunk_sampler", recipe.chunk_sampler, self.count)
        elif recipe.shuffle:
            self.sampler = RandomSampler(self.count, seed=recipe.seed)
        else:
            self.sampler = SequentialSampler(self.count)
        self.draw_seed = recipe.seed
        if self.sampler.sharded:  # each rank numbers its own groups, and must not draw as another
            self.draw_seed = derive_key(f"shard {digest(self.schedule(0).chunks)}", recipe.seed)

    def restart(self) -> bool:
        """Reset the reader. Whether its chunks are still those surveyed."""
        if callable(reset := getattr(self.reader, "reset", None)):
            reset()
        self._measured = {}
        count, sizes = self._survey()
        return count == self.count and np.array_equal(sizes, self.sizes)  # type: ignore[arg-type]

    def require_unchanged(self) -> None:
        if not self.restart():
            raise ValueError("the reader's chunks have changed; make a new ChunkDataset")

    def identity(self) -> Identity:
        recipe, sampler = self.recipe, self.sampler
        own: Identity = {
            "kind": "chunks",
            "chunk_count": self.count,
            "chunk_sizes": "unknown" if self.sizes is None else digest(self.sizes),
            "shuffle": recipe.shuffle,
            "seed": recipe.seed,
            "cross_chunk_shuffle_count": recipe.chunks_per_group or "default",
            "preprocessing_policy": recipe.policy is not None,
            "policy_keeps_rows": recipe.policy_keeps_rows,
        }
        if isinstance(self.reader, Part):
            own["split"] = self.reader.name
        if recipe.chunk_sampler is not None:  # the order tells one rank's shard from another's
            own["chunk_sampler"] = f"{sampler.order_identity}, {digest(self.schedule(0).chunks)}"
        if recipe.example_sampler is not None:
            own["example_sampler"] = str(
                _made("example_sampler", recipe.example_sampler, 64).order_identity
            )
        return own

    def schedule(self, epoch: int, per_group: int | None = None) -> Schedule:
        return Schedule(self, _order(self.sampler, epoch), per_group)

    def per_group(self) -> int:
        """The recipe's chunks per group, or else what the first chunk with rows shows to fit."""
        if self._per_group is None:
            filled = range(self.count) if self.sizes is None else np.flatnonzero(self.sizes)
            largest = 0
            for chunk in map(int, filled if len(filled) > 1 else ()):
                self._measured[chunk] = records = self._read(chunk)
                if rows := count_rows(records):
                    most = rows if self.sizes is None else int(self.sizes.max())
                    largest = budget.bytes_in(records) * most // rows
                    break
            self._per_group = budget.chunks_per_group(self.count, largest)
        return self._per_group

    def load(self, epoch: int, group: int, chunks: list[int]) -> tuple[Tree, Ints]:
        """A group's rows, as arrays that can be gathered from, and the order to give them in."""
        joiner = Joiner(len(chunks), None if self.sizes is None else int(self.sizes[chunks].sum()))
        pieces = [self._read(chunk, joiner) for chunk in chunks]
        try:
            records = joiner.joined(pieces)
            del pieces, joiner
            if self.recipe.policy is not None:
                records = self._preprocess(self.recipe.policy, records)
            order = self._example_order(epoch, group, chunks[0], count_rows(records))
        except Exception as error:
            error.add_note(f"unisample was preparing {', '.join(map(self.describe, chunks))}")
            raise
        return map_columns(as_objects, records), order

    def describe(self, chunk: int) -> str:
        more = getattr(self.reader, "describe", None)
        return f"chunk {chunk}" if more is None else f"chunk {chunk} ({more(chunk)})"

    def _survey(self) -> tuple[int, Ints | None]:
        count = integer("chunk_count()", self.reader.chunk_count())
        sizes = getattr(self.reader, "chunk_sizes", None)
        if (sizes := sizes() if callable(sizes) else sizes) is None:
            return count, None
        if len(sizes := index_array("chunk_sizes()", sizes)) != count:
            raise ValueError(
                f"chunk_sizes() must give {count} sizes, one per chunk, got {len(sizes)}"
            )
        return count, sizes

    def _read(self, chunk: int, joiner: Joiner | None = None) -> Tree:
        if (records := self._measured.pop(chunk, None)) is not None:
            return records
        try:
            given, is_ours = self.reader.read_chunk(chunk), _is_ours(self.reader)
            if joiner is None or (records := joiner.copy_of(given)) is None:
                is_fresh = is_ours and self.recipe.policy is None
                records = given if is_fresh else _adopt(given, "read_chunk")
            if self.sizes is not None and count_rows(records) != self.sizes[chunk]:
                raise ValueError(
                    f"chunk {chunk} has {count_rows(records)} rows, but chunk_sizes() promised "
                    f"{self.sizes[chunk]}"
                )
            if not is_ours:
                self._types.check(records, chunk)
        except Exception as error:
            error.add_note(f"unisample was reading {self.describe(chunk)}")
            raise
        return records

    def _preprocess(self, policy: Callable[[Any], Any], records: Tree) -> Tree:
        before = count_rows(records)
        given = map_columns(lambda c: list(to_rows(c)) if isinstance(c, Rows) else c, records)
        returned = policy(given)
        records = _adopt(given if returned is None else returned, "preprocessing_policy")
        if self.recipe.policy_keeps_rows and count_rows(records) != before:
            raise ValueError(
                f"preprocessing_policy made {count_rows(records)} rows of {before}, although "
                "policy_keeps_rows=True; remove that declaration"
            )
        return records

    def _example_order(self, epoch: int, group: int, first_chunk: int, size: int) -> Ints:
        recipe = self.recipe
        if not size or (recipe.example_sampler is None and not recipe.shuffle):
            return np.arange(size)
        key = derive_key("group", recipe.seed, epoch, group, first_chunk)
        if recipe.example_sampler is None:
            return Permutation(key, size).whole()
        # Each group is an epoch of its own to the user's sampler, or all would get one order.
        order = _order(_made("example_sampler", recipe.example_sampler, size), key >> 1)
        if len(order) != size:
            raise ValueError(
                f"example_sampler must give one index per row, got {len(order)} for {size} rows; "
                "to filter rows use preprocessing_policy, and to shard, the Loader's num_replicas"
            )
        return order


def _is_ours(reader: Any) -> bool:
    """Our readers have compared their files' types already, and keep no array that they give."""
    if isinstance(reader, Part):
        return _is_ours(reader.reader)
    return getattr(reader.read_chunk, "__func__", None) is FileReader.read_chunk


def _adopt(result: Any, origin: str) -> Tree:
    """A copy, since a reader may fill the same buffers for its next chunk."""
    records = to_columns(result, None, origin)
    return map_columns(lambda c: Rows(copy_row(list(c))) if isinstance(c, Rows) else c, records)


def _made(name: str, make: SamplerOf, size: int) -> Sampler:
    sampler = make(size)
    if not isinstance(sampler, Sampler):
        raise TypeError(f"{name} must return a unisample sampler of indices, got {show(sampler)}")
    if sampler.size > size:
        raise ValueError(
            f"{name} must give indices below {size}, got a sampler up to {sampler.size}"
        )
    return sampler


def _order(sampler: Sampler, epoch: int) -> Ints:
    plan = sampler.plan(Point(epoch))
    return sampler.planned_indices(epoch, plan, range(plan.count))
