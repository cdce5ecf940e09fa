"""Entries of the cache that are too large to hold in memory: line indexes and unpacked copies."""

import atexit
import functools
import os
import shutil
import struct
import tempfile
import uuid
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from unisample.files.cache import (
    SEAL,
    cache_folder,
    entry_key,
    entry_name,
    needing_room,
    own_draft,
    seal_of,
    warn_of,
)
from unisample.files.identity import Stamp
from unisample.files.opening import Span, read_spans
from unisample.files.paths import File
from unisample.files.pruning import note_growth, note_use

_FOOTER = struct.Struct(f"<QI{SEAL}s")
"""The body's size and CRC, and the seal of those and the note."""
_PIECE = 1 << 18


class EntryGoneError(Exception):
    """An entry has been removed or replaced since it was opened."""


class Entry(NamedTuple):
    """A body that is read in pieces, and a note."""

    file: File
    stamp: Stamp
    size: int
    """Of the body, with which the file starts."""
    note: bytes

    def read(self, spans: Sequence[Span]) -> list[bytes]:
        note_use(self.file.path)
        try:
            return read_spans(self.file, self.stamp, spans)
        except (OSError, ValueError) as error:
            raise EntryGoneError(f"{self.file.path} has gone from the cache") from error


def cached_entry(
    kind: str, file: File, stamp: Stamp, build: Callable[[BinaryIO], bytes], *, checked: bool
) -> Entry:
    """As `cached_index`, but `build` writes a body and returns a note.

    A `checked` body is read through on opening, and built again if it is damaged.
    """
    name, key = Path(kind, entry_name(file, stamp)), entry_key(file, stamp)
    if stamp.version is None or not file.is_durable:  # a change would go unseen, so it is not kept
        path = _scratch_folder() / uuid.uuid4().hex / name
    elif entry := _open_entry(path := cache_folder() / name, key, checked):
        note_use(entry.file.path)
        return entry
    elif (error := _why_unwritable(path.parent)) is not None:
        warn_of(error)
        path = _scratch_folder() / name
    with needing_room(path.parent), ExitStack() as stack:
        draft = own_draft(path, file, stamp, stack)
        if entry := _open_entry(path, key, checked):
            return entry
        with _created(draft) as out:
            note, size = build(out), out.tell()
            crc = _crc(out, size) if checked else 0
            out.write(note + _FOOTER.pack(size, crc, seal_of(key, b"%d %d " % (size, crc) + note)))
            out.flush()
            if not checked:  # a power cut could leave holes in it
                os.fsync(out.fileno())
            entry = _entry(path, out, size, note)
        with suppress(FileNotFoundError):  # the cache has been emptied, which the next read finds
            draft.replace(path)
        if path.is_relative_to(cache_folder()):
            note_growth(cache_folder(), size)
    return entry


def _created(draft: Path) -> BinaryIO:
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        return draft.open("w+b")
    except (FileNotFoundError, FileExistsError) as error:  # `mkdir` gives both if it is overtaken
        raise EntryGoneError(f"{draft.parent} has gone from the cache") from error


def _open_entry(path: Path, key: bytes, checked: bool) -> Entry | None:
    """None for an entry that is missing, damaged, or of the file as it was before."""
    with suppress(OSError), path.open("rb") as stored:
        end = stored.seek(-_FOOTER.size, os.SEEK_END)
        size, crc, seal = _FOOTER.unpack(stored.read())
        stored.seek(min(size, end))
        note = stored.read(end - stored.tell())
        sealed = seal == seal_of(key, b"%d %d " % (size, crc) + note) and size <= end
        if sealed and (not checked or crc == _crc(stored, size)):
            return _entry(path, stored, size, note)
    return None


def _entry(path: Path, opened: BinaryIO, size: int, note: bytes) -> Entry:
    from fsspec.implementations.local import LocalFileSystem  # slow to import

    file = File(LocalFileSystem(), os.path.abspath(path), {})
    return Entry(file, Stamp.of_local(os.fstat(opened.fileno())), size, note)


def _crc(stored: BinaryIO, size: int) -> int:
    crc = stored.seek(0)
    for start in range(0, size, _PIECE):
        crc = zlib.crc32(stored.read(min(_PIECE, size - start)), crc)
    return crc


def _why_unwritable(folder: Path) -> OSError | None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return error
    return None


@functools.cache
def _scratch_folder() -> Path:
    """For entries that last only as long as this process."""
    folder, owner = tempfile.mkdtemp(prefix="unisample-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a fork of it
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)
