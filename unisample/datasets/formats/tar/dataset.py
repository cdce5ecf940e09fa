"""`TarDataset`."""

from collections.abc import Mapping, Sequence
from typing import Any

from unisample.arguments import flag, integer
from unisample.datasets.base import Parts, View
from unisample.datasets.collate.records import Rows
from unisample.datasets.describing import count_of
from unisample.datasets.formats.base import asked_columns
from unisample.datasets.formats.tar.index import Shard, unindexed_marks
from unisample.datasets.formats.tar.members import members
from unisample.datasets.formats.tar.samples import samples
from unisample.datasets.formats.tar.source import KEY, TarSource, columns_for
from unisample.datasets.selection import Selection
from unisample.files.identity import Stamp, distinct_names
from unisample.files.opening import codec_of, naming, open_stream
from unisample.files.paths import Paths, find
from unisample.files.progress import each_file
from unisample.trees import Tree

_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")


class TarDataset(View):
    """WebDataset's shards, read at random. A row is `{"key": str, "jpg": bytes, ...}`.

    Each shard is indexed once, and the index is kept in the user's cache folder. Given to a
    `ChunkDataset`, it reads whole shards from start to end instead.

    Args:
        paths: A file, a folder, a glob, a range such as `shard-{000..012}.tar`, an fsspec URL,
            or a list of those.
        columns: The extensions to read, and `"key"`; by default all. A sample that lacks one
            has None there.
        index: With False nothing is read in advance, and shards may be compressed. It then
            serves only as a `ChunkDataset`'s reader.
        max_unpacked: The most bytes that a compressed shard may unpack to. By default 200 times
            its size, and at least 256 MiB.
        storage_options: Passed on to fsspec.
    """

    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        *,
        index: bool = True,
        max_unpacked: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._asked = asked_columns(columns)
        self._limit = None if max_unpacked is None else integer("max_unpacked", max_unpacked)
        files = find(paths, _SUFFIXES, storage_options or {})
        self._shards = each_file(lambda file: Shard(file, Stamp.of(file)), files, "Opening")
        self._source: TarSource | None = None
        self._marks: list[str] | None = None
        if not flag("index", index):
            return
        if packed := next(filter(codec_of, files), None):
            raise ValueError(
                f"{packed.plain_path} is compressed, so it cannot be read at random; unpack it to "
                "a plain .tar, or read it with ChunkDataset(TarDataset(paths, index=False), ...)"
            )
        self._source = source = TarSource(self._shards, self._asked)
        super().__init__(source, Selection(source.size))

    @property
    def paths(self) -> list[str]:
        return [shard.file.plain_path for shard in self._shards]

    @property
    def columns(self) -> list[str]:
        return list(self._indexed().columns)

    def available_size(self) -> int:
        return self._indexed().size

    def where(self, index: int) -> str:
        """The shard and the members that a row comes from."""
        return self._indexed().where(integer("index", index, maximum=len(self) - 1))

    def __repr__(self) -> str:
        if self._source is None:
            return f"<{type(self).__name__} of {count_of(len(self._shards), 'shard')}, not indexed>"
        return super().__repr__()

    def _parts(self) -> Parts:
        self._indexed()
        return super()._parts()

    def _indexed(self) -> TarSource:
        if self._source is None:
            raise TypeError(
                "a TarDataset with index=False has no length and no row numbers; give it to "
                "ChunkDataset and transform that, or leave out index=False"
            )
        return self._source

    # For ChunkDataset

    def chunk_count(self) -> int:
        return len(self._shards)

    def chunk_sizes(self) -> list[int] | None:
        return None if self._source is None else list(self._source.index.sizes.tolist())

    def read_chunk(self, index: int) -> Tree:
        shard = self._shards[integer("index", index, maximum=len(self._shards) - 1)]
        with naming(shard.file.plain_path):
            with open_stream(*shard, max_unpacked=self._limit) as stream:
                found = samples(members(stream))
            if self._source is not None:
                columns = self._source.columns
            else:
                extensions = {name for _, fields in found for name in fields}
                columns = columns_for(self._asked, extensions) if found else [KEY]
        return {
            name: Rows(
                key if name == KEY else fields[name].content if name in fields else None
                for key, fields in found
            )
            for name in columns
        }

    def describe(self, index: int) -> str:
        return self._shards[index].file.plain_path

    def fingerprints(self) -> dict[str, str]:
        if self._marks is None:
            source = self._source
            self._marks = unindexed_marks(self._shards) if source is None else source.index.marks
        files = [shard.file for shard in self._shards]
        return dict(zip(distinct_names(files), self._marks, strict=True))
