"""Where the members of each sample lie, in arrays."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from unisample.arguments import Ints
from unisample.datasets.formats.tar.members import Member, members
from unisample.datasets.formats.tar.samples import samples
from unisample.files.cache import cached_index
from unisample.files.digests import are_worth_hashing, version_mark
from unisample.files.identity import Stamp
from unisample.files.names import Names, pack, unpack
from unisample.files.opening import codec_of, naming, open_stream
from unisample.files.paths import File
from unisample.files.progress import each_file
from unisample.trees import Array

_KIND = "tar-2"  # another number for any change in what is stored, or in how samples are made
_ENTRY = np.dtype([("start", "<i8"), ("size", "<i8"), ("check", "<u4"), ("extension", "<u4")])
_COUNT = np.dtype("<u4")
_HASHED = 1 << 20  # to seek past a smaller member saves no reading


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
    contents: int
    """A hash of the members up to `_HASHED` bytes."""
    has_larger: bool


class _Mark(NamedTuple):
    """What indexing has seen of a shard."""

    digest: str = ""
    is_whole: bool = False


class TarIndex:
    """The samples of all shards, numbered through."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        indexes = each_file(_index, shards, "Indexing")
        self._shards, self._marks = shards, list(map(_mark, indexes))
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

    @cached_property
    def marks(self) -> list[str]:
        """What tells each shard from others. They wait for a checkpoint, as some may be read."""
        return _completed(self._shards, self._marks)

    def shards_of(self, rows: Ints) -> Ints:
        return self._ends.searchsorted(rows, "right")

    def members_of(self, rows: Ints) -> tuple[Array, Ints]:
        """The entries of the rows' members, and for each the place in `rows` of its row."""
        firsts = self._firsts[rows]
        counts = self._firsts[rows + 1] - firsts
        places = np.repeat(np.arange(len(rows)), counts)
        shifts = firsts - (counts.cumsum() - counts)
        return self._entries[np.arange(len(places)) + shifts[places]], places


def unindexed_marks(shards: Sequence[Shard]) -> list[str]:
    """`TarIndex.marks` for shards that are read in sequence. Only plain local ones are indexed."""

    def mark(shard: Shard) -> _Mark:
        return _mark(_index(shard)) if shard.file.is_local and not codec_of(shard.file) else _Mark()

    return _completed(shards, each_file(mark, shards, "Identifying"))


def _completed(shards: Sequence[Shard], marks: list[_Mark]) -> list[str]:
    unseen = [shard for shard, mark in zip(shards, marks, strict=True) if not mark.is_whole]
    hashed = are_worth_hashing(unseen)

    def version(shard: Shard) -> str:
        with naming(shard.file.plain_path):
            return version_mark(*shard, hashed=hashed)

    versions = iter(each_file(version, unseen, "Identifying"))
    return [mark.digest if mark.is_whole else next(versions) for mark in marks]


def _mark(index: bytes) -> _Mark:
    has_larger = msgspec.msgpack.decode(index, type=_Stored).has_larger
    return _Mark(hashlib.sha256(index).hexdigest()[:16], not has_larger)


def _index(shard: Shard) -> bytes:
    with naming(shard.file.plain_path):
        return cached_index(_KIND, *shard, lambda: _build(shard))


def _build(shard: Shard) -> bytes:
    contents = xxhash.xxh3_64()

    def hashed(member: Member) -> Member:
        contents.update(member.content or b"")
        return Member(*member[:4], None, *member[5:])

    with open_stream(*shard) as stream:
        found = samples(map(hashed, members(stream, most=_HASHED, seeks=shard.file.is_local)))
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
        contents.intdigest(),
        any(size > _HASHED for _, size, _, _ in entries),
    )
    return msgspec.msgpack.encode(stored)
