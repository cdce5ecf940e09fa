"""Where the members of each sample lie, in arrays."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from unisample.arguments import Ints
from unisample.datasets.formats.tar.members import members
from unisample.datasets.formats.tar.samples import samples
from unisample.files.cache import cached_index
from unisample.files.identity import Stamp
from unisample.files.names import Names, pack, unpack
from unisample.files.opening import naming, open_stream
from unisample.files.paths import File
from unisample.files.progress import each_file
from unisample.trees import Array

_KIND = "tar-1"  # another number for any change in what is stored, or in how samples are made
_ENTRY = np.dtype([("start", "<i8"), ("size", "<i8"), ("check", "<u4"), ("extension", "<u4")])
_COUNT = np.dtype("<u4")


class Shard(NamedTuple):
    file: File
    stamp: Stamp


class _Stored(msgspec.Struct, array_like=True):
    """One shard's index."""

    keys: bytes
    counts: bytes
    """How many members each sample has."""
    entries: bytes
    extensions: bytes


class TarIndex:
    """The samples of all shards, numbered through."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        indexes = each_file(_index, shards, "Indexing")
        self.marks = list(map(_mark, indexes))
        """For each shard, a hash of its headers and their places."""
        numbers: dict[str, int] = {}
        keys, counts, entries, sizes = bytearray(), bytearray(), bytearray(), []
        indexes.reverse()
        while indexes:
            stored = msgspec.msgpack.decode(indexes.pop(), type=_Stored)
            own, names = np.frombuffer(stored.entries, _ENTRY).copy(), unpack(stored.extensions)
            known = [numbers.setdefault(name, len(numbers)) for name in names]
            own["extension"] = np.array(known, _COUNT)[own["extension"]]
            keys += stored.keys
            counts += stored.counts
            entries += own.tobytes()
            sizes.append(len(stored.counts) // _COUNT.itemsize)
        self.keys, self.extensions = Names(keys), list(numbers)
        """Extensions are as the members spell them."""
        self.sizes = np.array(sizes, np.int64)
        self._ends, self._entries = self.sizes.cumsum(), np.frombuffer(entries, _ENTRY)
        self._firsts = np.append(0, np.frombuffer(counts, _COUNT).cumsum(dtype=np.int64))

    def shards_of(self, rows: Ints) -> Ints:
        return self._ends.searchsorted(rows, "right")

    def members_of(self, rows: Ints) -> tuple[Array, Ints]:
        """The entries of the rows' members, and for each the place in `rows` of its row."""
        firsts = self._firsts[rows]
        counts = self._firsts[rows + 1] - firsts
        places = np.repeat(np.arange(len(rows)), counts)
        shifts = firsts - (counts.cumsum() - counts)
        return self._entries[np.arange(len(places)) + shifts[places]], places


def header_mark(shard: Shard) -> str:
    return _mark(_index(shard))


def _mark(index: bytes) -> str:
    return hashlib.sha256(index).hexdigest()[:16]


def _index(shard: Shard) -> bytes:
    with naming(shard.file.plain_path):
        return cached_index(_KIND, *shard, lambda: _build(shard))


def _build(shard: Shard) -> bytes:
    with open_stream(*shard) as stream:
        found = samples(members(stream, contents=False, seeks=shard.file.is_local))
    numbers: dict[str, int] = {}
    entries = [
        (start, size, check, numbers.setdefault(name[len(key) + 1 :], len(numbers)))
        for key, fields in found
        for name, start, size, check, _, _, _ in fields.values()
    ]
    stored = _Stored(
        pack([key for key, _ in found]),
        np.array([len(fields) for _, fields in found], _COUNT).tobytes(),
        np.array(entries, _ENTRY).tobytes(),
        pack(list(numbers)),
    )
    return msgspec.msgpack.encode(stored)
