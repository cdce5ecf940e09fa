"""Reading samples of tar shards by number."""

import hashlib
import zlib
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from unisample.arguments import Ints, show
from unisample.datasets.collate.records import Collect, FreshRows, copy_rows
from unisample.datasets.formats.tar.index import Shard, TarIndex
from unisample.datasets.formats.tar.members import BLOCK
from unisample.datasets.sources.base import RngContext, Source, note_batch
from unisample.files.opening import Span, naming, read_spans
from unisample.files.progress import each_file
from unisample.trees import Tree

KEY = "key"
_MAX_COLUMNS = 1000


def columns_for(asked: Sequence[str], extensions: set[str]) -> list[str]:
    """The columns to read from samples that have these extensions."""
    columns = [KEY, *sorted(extensions - {KEY})]
    if not asked and KEY in extensions:
        raise ValueError(
            f"members that end in .{KEY} would take the column of the samples' keys; leave them "
            f"out with columns={columns}"
        )
    if not asked and len(extensions) > _MAX_COLUMNS:
        raise ValueError(
            f"the members have {len(extensions):,} different extensions, such as {columns[-1]!r}, "
            "and each would be a column of every row. An extension starts at a name's first dot, "
            "so rename the members, or choose some with columns="
        )
    if unknown := [name for name in asked if name not in columns]:
        raise ValueError(f"columns names {unknown[0]!r}, but the samples have {show(columns)}")
    return list(dict.fromkeys(asked)) or columns


class TarSource(Source):
    releases_gil = True

    def __init__(self, shards: Sequence[Shard], asked: Sequence[str]) -> None:
        self._shards, self.index = shards, TarIndex(shards)
        self._all_local = all(shard.file.is_local for shard in shards)
        names = [extension.lower() for extension in self.index.extensions]
        self.columns = columns_for(asked, set(names))
        numbers = {name: number for number, name in enumerate(self.columns) if name != KEY}
        self._column_of = np.array([numbers.get(name, -1) for name in names], np.int64)
        self.size = len(self.index.keys)

    def where(self, index: int) -> str:
        row = np.array([index])
        (key,), (entries, _) = self.index.keys.take(row), self.index.members_of(row)
        names = (f"{key}.{self.index.extensions[number]}" for number in entries["extension"])
        return f"{self._shards[self.index.shards_of(row)[0]].file.plain_path}: {', '.join(names)}"

    def split_identity(self) -> list[str]:
        return [f"shards {hashlib.sha256(' '.join(self.index.marks).encode()).hexdigest()[:16]}"]

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        entries, places = self.index.members_of(indices)
        columns, shards = self._column_of[entries["extension"]], self.index.shards_of(indices)
        order = np.lexsort((entries["start"], shards[places]))
        order = order[columns[order] >= 0]
        entries, places, columns = entries[order], places[order], columns[order]
        spans = list(
            zip(entries["start"].tolist(), (entries["size"] + BLOCK).tolist(), strict=True)
        )
        checks, numbers = entries["check"].tolist(), shards[places].tolist()

        def read_shard(ends: tuple[int, int]) -> list[bytes]:
            first, stop = ends
            try:
                return _contents(
                    self._shards[numbers[first]], spans[first:stop], checks[first:stop]
                )
            except Exception as error:
                note_batch(error, indices[np.unique(places[first:stop])])
                raise

        runs = list(pairwise(np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist()))
        found = map(read_shard, runs) if self._all_local else each_file(read_shard, runs)
        values: list[list[Any]] = [[None] * len(indices) for _ in self.columns]
        for column, place, content in zip(
            columns.tolist(), places.tolist(), chain.from_iterable(found), strict=True
        ):
            values[column][place] = content
        return {
            name: FreshRows(self.index.keys.take(indices) if name == KEY else column)
            for name, column in zip(self.columns, values, strict=True)
        }


def _contents(shard: Shard, spans: list[Span], checks: list[int]) -> list[bytes]:
    """Members are read with their headers, as a file can change and keep its size and time."""
    with naming(shard.file.plain_path):
        pieces = read_spans(shard.file, shard.stamp, spans)
        if [zlib.crc32(piece[:BLOCK]) for piece in pieces] != checks:
            raise ValueError(
                "it has changed since it was indexed, though its size and time have not; "
                "give it a new time with touch, and make the dataset again"
            )
    return [piece[BLOCK:] for piece in pieces]
