"""The cache of row indexes and unpacked copies: an entry per file, in the user's cache folder."""

import atexit
import functools
import hashlib
import os
import platform
import shutil
import struct
import tempfile
import uuid
import warnings
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import platformdirs

from unisample.files.identity import Stamp
from unisample.files.opening import Span, read_spans
from unisample.files.paths import File

_VARIABLE = "UNISAMPLE_CACHE"
_SEAL = hashlib.sha256().digest_size
_FOOTER = struct.Struct(
    f"<QI{_SEAL}s"
)  # the body's size and CRC, and the seal of those and the note
_PIECE = 1 << 18


def cache_folder() -> Path:
    chosen = os.environ.get(_VARIABLE)
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("unisample")


def cached_index(kind: str, file: File, stamp: Stamp, build: Callable[[], bytes]) -> bytes:
    """What `build` gave for the file with this stamp. `kind` names the format and its version."""
    if stamp.version is None:  # a change would go unseen
        return build()
    entry, key = cache_folder() / kind / _name(file), _key(file, stamp)
    if (index := _load(entry, key)) is not None:
        return index
    with ExitStack() as stack:
        _wait_for_others(entry, stack)
        if (index := _load(entry, key)) is None:
            index = build()
            _store(entry, _seal(key, index) + index)
    return index


class EntryGoneError(Exception):
    """An entry has been removed or replaced since it was opened."""


class Entry(NamedTuple):
    """An entry that is too large to hold in memory: a body that is read in pieces, and a note."""

    file: File
    stamp: Stamp
    size: int
    """Of the body, with which the file starts."""
    note: bytes

    def read(self, spans: Sequence[Span]) -> list[bytes]:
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
    name, key = Path(kind, _name(file)), _key(file, stamp)
    if stamp.version is None:  # a change would go unseen, so no one else may use it
        path = _scratch_folder() / uuid.uuid4().hex / name
    elif entry := _open_entry(path := cache_folder() / name, key, checked):
        return entry
    elif (error := _why_unwritable(path.parent)) is not None:
        _warn_of(error)
        path = _scratch_folder() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        # With a fixed name, a draft takes the place of what a killed process has left.
        writer = platform.node() if _wait_for_others(path, stack) else uuid.uuid4().hex
        if entry := _open_entry(path, key, checked):
            return entry
        draft = path.with_name(f"{path.name}.{writer}.draft")
        stack.callback(draft.unlink, missing_ok=True)
        with draft.open("w+b") as out:
            note, size = build(out), out.tell()
            crc = _crc(out, size) if checked else 0
            out.write(note + _FOOTER.pack(size, crc, _seal(key, b"%d %d " % (size, crc) + note)))
            out.flush()
            if not checked:  # a power cut could leave holes in it
                os.fsync(out.fileno())
            entry = _entry(path, out, size, note)
        draft.replace(path)
    return entry


def _open_entry(path: Path, key: bytes, checked: bool) -> Entry | None:
    """None for an entry that is missing, damaged, or of the file as it was before."""
    with suppress(OSError), path.open("rb") as stored:
        end = stored.seek(-_FOOTER.size, os.SEEK_END)
        size, crc, seal = _FOOTER.unpack(stored.read())
        stored.seek(min(size, end))
        note = stored.read(end - stored.tell())
        sealed = seal == _seal(key, b"%d %d " % (size, crc) + note) and size <= end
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


def _name(file: File) -> str:
    address = os.fsencode(file.system.unstrip_protocol(file.plain_path))
    return hashlib.sha256(address).hexdigest()[:32]


def _key(file: File, stamp: Stamp) -> bytes:
    """A query may choose the file, so it must match; but it should not add an entry each time."""
    return repr((file.path, *stamp)).encode()


def _seal(key: bytes, index: bytes) -> bytes:
    return hashlib.sha256(key + index).digest()


def _load(entry: Path, key: bytes) -> bytes | None:
    """None for an entry that is missing, damaged, or of the file as it was before."""
    try:
        stored = entry.read_bytes()
    except OSError:
        return None
    index = stored[_SEAL:]
    return index if stored[:_SEAL] == _seal(key, index) else None


def _wait_for_others(entry: Path, stack: ExitStack) -> bool:
    """Let one of several ranks do the work. Without locks each does it, with the same result."""
    with suppress(ImportError, OSError):
        import fcntl

        entry.parent.mkdir(parents=True, exist_ok=True)
        lock = stack.enter_context(entry.with_suffix(".lock").open("ab"))
        fcntl.flock(lock, fcntl.LOCK_EX)
        stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)  # a fork would keep it past the close
        return True
    return False


def _store(entry: Path, content: bytes) -> None:
    draft = entry.with_suffix(f".{uuid.uuid4().hex}")
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(entry)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        _warn_of(error)


def _warn_of(error: OSError) -> None:
    warnings.warn(
        f"cannot keep indexes in {cache_folder()} ({error.strerror}), so files are indexed "
        f"each time they are opened; set {_VARIABLE} to a folder that can be written",
        stacklevel=1,
    )
