"""A reader's chunks in groups: which ones each epoch puts together, and each group's rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from unisample.arguments import Ints, index_array, integer, show
from unisample.datasets.collate.records import (
    Rows,
    as_objects,
    copy_row,
    count_rows,
    join_records,
    to_rows,
)
from unisample.datasets.columns import to_columns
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

    shuffle: bool
    seed: int
    chunks_per_group: int
    chunk_sampler: SamplerOf | None
    example_sampler: SamplerOf | None
    policy: Callable[[Any], Any] | None
    policy_keeps_rows: bool


@dataclass(frozen=True)
class Schedule:
    """One epoch's chunks. `edges` has each group's first position and the total, if known."""

    chunks: Ints
    per_group: int
    edges: Ints | None

    def __len__(self) -> int:
        return -(-len(self.chunks) // self.per_group)

    def __getitem__(self, group: int) -> list[int]:
        chosen: list[int] = self.chunks[group * self.per_group :][: self.per_group].tolist()
        return chosen


class Groups:
    """A reader as it was surveyed, under a recipe."""

    def __init__(self, reader: ChunkReader, recipe: Recipe) -> None:
        self.reader, self.recipe = reader, recipe
        self.count, self.sizes = self._survey()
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
        count, sizes = self._survey()
        return count == self.count and np.array_equal(sizes, self.sizes)  # type: ignore[arg-type]

    def identity(self) -> Identity:
        recipe, sampler = self.recipe, self.sampler
        own: Identity = {
            "kind": "chunks",
            "chunk_count": self.count,
            "chunk_sizes": "unknown" if self.sizes is None else digest(self.sizes),
            "shuffle": recipe.shuffle,
            "seed": recipe.seed,
            "cross_chunk_shuffle_count": recipe.chunks_per_group,
            "preprocessing_policy": recipe.policy is not None,
            "policy_keeps_rows": recipe.policy_keeps_rows,
        }
        if recipe.chunk_sampler is not None:  # the order tells one rank's shard from another's
            own["chunk_sampler"] = f"{sampler.order_identity}, {digest(self.schedule(0).chunks)}"
        if recipe.example_sampler is not None:
            own["example_sampler"] = str(
                _made("example_sampler", recipe.example_sampler, 64).order_identity
            )
        return own

    def schedule(self, epoch: int) -> Schedule:
        chunks, per_group = _order(self.sampler, epoch), self.recipe.chunks_per_group
        if self.sizes is None or not self.sized:
            return Schedule(chunks, per_group, None)
        ends = np.cumsum(np.append(0, self.sizes[chunks]))
        return Schedule(chunks, per_group, np.append(ends[:-1:per_group], ends[-1]))

    def load(self, epoch: int, group: int, chunks: list[int]) -> tuple[Tree, Ints]:
        """A group's rows, as arrays that can be gathered from, and the order to give them in."""
        pieces = [self._read(chunk) for chunk in chunks]
        try:
            records = join_records([piece for piece in pieces if count_rows(piece)] or pieces[:1])
            del pieces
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

    def _read(self, chunk: int) -> Tree:
        try:
            records = _adopt(self.reader.read_chunk(chunk), "read_chunk")
            if self.sizes is not None and count_rows(records) != self.sizes[chunk]:
                raise ValueError(
                    f"chunk {chunk} has {count_rows(records)} rows, but chunk_sizes() promised "
                    f"{self.sizes[chunk]}"
                )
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
