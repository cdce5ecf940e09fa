"""An unfinished write. It can be stopped at any moment, and taken up again.

Blocks of rows go into a journal. A full journal becomes a part, and when the rows end, the parts
get one schema and their names. The manifest comes last.
"""

import hashlib
import os
import shutil
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from unisample.datasets.formats.stored import forms, manifest
from unisample.datasets.formats.stored.manifest import MANIFEST, UNFINISHED, Manifest, Part
from unisample.trees import ColumnTypeError

PART_BYTES = 1 << 27
DIGEST_KEY = b"unisample.digest"

_FIRST_MESSAGE = 8  # an Arrow file's mark, padded
_RECORD = struct.Struct("<QQ")  # its size, and its hash


class Block(msgspec.Struct, array_like=True):
    """Some rows, as an Arrow stream."""

    data: bytes
    form: Any
    digest: str

    @classmethod
    def of(cls, rows: Sequence[Any]) -> "Block":
        arrow, (batch, form) = forms.pyarrow(), forms.to_table(rows)
        with arrow.ipc.new_stream(sink := arrow.BufferOutputStream(), batch.schema) as writer:
            writer.write_batch(batch)
        data = sink.getvalue().to_pybytes()
        return cls(data, form, xxhash.xxh3_128_hexdigest(data))

    def table(self) -> Any:
        return forms.pyarrow().ipc.open_stream(self.data).read_all()


class Progress(msgspec.Struct):
    """What the parts hold."""

    manifest: Manifest = msgspec.field(default_factory=Manifest)
    last_place: Any = None
    """The place in the source at which the last block began."""
    last_digest: str | None = None
    ended: bool = False


class Staging:
    def __init__(self, folder: Path) -> None:
        self._folder, self._inside = folder, folder / UNFINISHED
        self._inside.mkdir(exist_ok=True)
        record = self._inside / "progress.json"
        self.progress = Progress()
        if record.exists():
            self.progress = manifest.load_sealed(record, Progress)
        self._schema = None
        for number in range(0 if self.progress.ended else len(self.progress.manifest.parts)):
            self._schema = _unified(self._schema, self._open(number).schema)
        self._tables: list[Any] = []
        self.digest = next((part.digest for part in self.progress.manifest.parts[::-1]), "")
        self._bytes = 0
        for place, block in self._recover():
            self._enter(place, block)

    def add(self, place: Any, block: Block) -> None:
        self._enter(place, block)
        record = msgspec.msgpack.encode((msgspec.json.encode(place), block))
        with open(self._journal, "ab") as file:
            file.write(_RECORD.pack(len(record), xxhash.xxh3_64_intdigest(record)) + record)
        if self._bytes >= PART_BYTES:
            self._close_part()

    def finish(self) -> None:
        progress, folder = self.progress, self._folder
        if not progress.ended:
            self._close_part()
            for number, part in enumerate(progress.manifest.parts):
                if not (table := self._open(number)).schema.equals(self._schema):
                    self._write_part(number, [table], part.digest)
            progress.ended = True
            self._save()
        names = progress.manifest.names()
        (folder / MANIFEST).unlink(missing_ok=True)
        for path in sorted(set(folder.glob("part-*-of-*.arrow")) - {folder / n for n in names}):
            if _is_part(path):  # of earlier data, which may have lost its manifest
                path.unlink()
        for number, name in enumerate(names):
            if self._part(number).exists():
                self._part(number).replace(folder / name)
        manifest.save_sealed(folder / MANIFEST, progress.manifest)
        discard(folder)

    @property
    def _journal(self) -> str:
        return f"{self._inside}/{len(self.progress.manifest.parts)}.journal"

    def _part(self, number: int) -> Path:
        return self._inside / f"{number}.part"

    def _open(self, number: int) -> Any:
        with forms.pyarrow().memory_map(str(self._part(number))) as file:
            return forms.pyarrow().ipc.open_file(file).read_all()

    def _recover(self) -> Iterator[tuple[Any, Block]]:
        """The journal's whole records. What follows them is cut off."""
        with open(self._journal, "a+b") as file:
            left, whole = file.tell(), file.seek(0)
            while len(header := file.read(_RECORD.size)) == _RECORD.size:
                size, check = _RECORD.unpack(header)
                record = file.read(min(size, left))
                if not size or len(record) < size or xxhash.xxh3_64_intdigest(record) != check:
                    break
                place, block = msgspec.msgpack.decode(record, type=tuple[bytes, Block])
                yield msgspec.json.decode(place), block
                whole = file.tell()
            file.truncate(whole)

    def _enter(self, place: Any, block: Block) -> None:
        progress, table = self.progress, block.table()
        progress.manifest.form = forms.merged(progress.manifest.form, block.form)
        self._schema = _unified(self._schema, table.schema)
        progress.last_place, progress.last_digest = place, block.digest
        self.digest = chained(self.digest, block)
        self._tables.append(table)
        self._bytes += len(block.data)

    def _close_part(self) -> None:
        journal, parts = self._journal, self.progress.manifest.parts
        if self._tables:
            self._write_part(len(parts), self._tables, self.digest)
            parts.append(Part(sum(map(len, self._tables)), self.digest))
            self._save()
            os.unlink(journal)
        self._tables, self._bytes = [], 0

    def _write_part(self, number: int, tables: list[Any], digest: str) -> None:
        """One record batch, so that each column is one array in the map."""
        arrow, schema = forms.pyarrow(), self._schema
        assert schema is not None
        try:
            alike = [
                table if table.schema.equals(schema) else table.select(schema.names).cast(schema)
                for table in tables
            ]
        except arrow.ArrowException as error:
            raise ColumnTypeError(f"no one type holds all of a column's values: {error}") from None
        whole = arrow.concat_tables(alike).combine_chunks()
        draft, labelled = self._inside / "draft", schema.with_metadata({DIGEST_KEY: digest})
        with open(draft, "wb") as file:
            with arrow.ipc.new_file(file, labelled) as writer:
                writer.write_table(whole)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._part(number))

    def _save(self) -> None:
        manifest.save_sealed(self._inside / "progress.json", self.progress)


def chained(digest: str, block: Block) -> str:
    """The digest of the rows so far, and a further block."""
    return hashlib.sha256(f"{digest}{block.digest}".encode()).hexdigest()[:32]


def discard(folder: Path) -> None:
    """Remove an unfinished write. It is renamed first, so that no half of it is ever taken up."""
    waste = folder / "_discarded"
    if waste.exists():
        shutil.rmtree(waste)
    if (folder / UNFINISHED).exists():
        shutil.rmtree((folder / UNFINISHED).rename(waste))


def _is_part(path: Path) -> bool:
    """Whether `write` has made it. The schema at its start tells that, also if it has been cut."""
    arrow = forms.pyarrow()
    with suppress(arrow.ArrowException, OSError), arrow.OSFile(str(path)) as file:
        file.seek(_FIRST_MESSAGE)
        return DIGEST_KEY in (arrow.ipc.read_schema(file).metadata or {})
    return False


def _unified(known: Any, schema: Any) -> Any:
    arrow, schema = forms.pyarrow(), schema.remove_metadata()
    if known is None or known.equals(schema):
        return schema
    try:
        unified = arrow.unify_schemas([known, schema], promote_options="permissive")
    except arrow.ArrowException as error:
        raise ColumnTypeError(f"rows hold two types in one column: {error}") from None
    # Arrow would turn text beside bytes into bytes.
    if any(str(one).count("string") > str(unified).count("string") for one in (known, schema)):
        raise ColumnTypeError("rows hold both bytes and str in one column; give them one type")
    return unified
