"""The disk cache of remote files: blocks, up to a size that all processes on a folder share.

An epoch reads each byte once, so dropping the block that was used longest ago would drop what is
needed next. A full cache therefore makes room only from blocks that nothing has used since the
dataset was made, and otherwise keeps what it has.
"""

import hashlib
import os
import struct
import time
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from unisample.files.cache import cache_folder
from unisample.files.identity import Stamp
from unisample.files.paths import File
from unisample.files.remote import Span, fetch
from unisample.files.sizes import size_setting

BLOCK = 1 << 17

_CHECK = struct.Struct("<I")
_LEDGER = struct.Struct("<qd")
_SPARE = 0.1  # the share that is freed at once, as finding the oldest blocks takes a listing


@dataclass
class _Ledger:
    used: int
    """Never less than the bytes in the folder."""
    oldest: float
    """No block was last used before this."""


class Blocks:
    """The cached blocks of one version of one file. Reading them takes no lock."""

    def __init__(self, file: File, stamp: Stamp, size: int, limit: int) -> None:
        self._file, self._stamp, self._size, self._limit = file, stamp, size, limit
        self._folder = cache_folder() / "remote"
        address = file.system.unstrip_protocol(file.path)  # a query may choose the file
        self._key = repr((address, size, stamp.version, BLOCK))

    @classmethod
    def of(cls, file: File, stamp: Stamp) -> "Blocks | None":
        """None if the cache is off, or if a change of the file would go unseen."""
        limit = size_setting("UNISAMPLE_REMOTE_CACHE_SIZE", "0")
        if not limit or stamp.version is None or stamp.size is None:
            return None
        return cls(file, stamp, stamp.size, limit)

    def load(self, number: int) -> bytes | None:
        """None for a block that is missing or damaged."""
        path = self._path(number)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        with suppress(OSError):  # another process has just dropped it
            _touch(path)
        block = stored[_CHECK.size :]
        return block if stored[: _CHECK.size] == _check(path, block) else None

    def store(self, number: int, block: bytes) -> None:
        path, draft = self._path(number), self._folder / "draft"
        with self._or_warn(), self._locked() as handle:
            if self.load(number) is None and self._take(handle, _CHECK.size + len(block)):
                path.parent.mkdir(exist_ok=True)
                draft.write_bytes(_check(path, block) + block)
                _touch(draft)
                draft.replace(path)

    def read_spans(self, spans: Sequence[Span], gap: int) -> list[bytes]:
        """Whole blocks are fetched only while there is room to keep them."""
        covers = [range(start // BLOCK, -(-(start + size) // BLOCK)) for start, size in spans]
        held = {number: self.load(number) for number in sorted(set().union(*covers))}
        if missing := [number for number, block in held.items() if block is None]:
            chosen = [n for n in missing[: self._room(len(missing))] if n * BLOCK < self._size]
            whole = [(n * BLOCK, min(BLOCK, self._size - n * BLOCK)) for n in chosen]
            for number, block in zip(chosen, self._fetch(whole, 0), strict=True):
                held[number] = block
                self.store(number, block)
        found = []
        for (start, size), cover in zip(spans, covers, strict=True):
            joined = b"".join(held[number] or b"" for number in cover)
            is_whole = all(held[number] for number in cover) and start + size <= self._size
            found.append(joined[start % BLOCK : start % BLOCK + size] if is_whole else None)
        rest = [span for span, piece in zip(spans, found, strict=True) if piece is None]
        fetched = iter(self._fetch(rest, gap))
        return [next(fetched) if piece is None else piece for piece in found]

    def _fetch(self, spans: list[Span], gap: int) -> list[bytes]:
        return fetch(self._file, self._stamp, spans, gap) if spans else []

    def _path(self, number: int) -> Path:
        name = hashlib.sha256(f"{self._key} {number}".encode()).hexdigest()[:32]
        return self._folder / name[:2] / name

    def _room(self, blocks: int) -> int:
        """How many blocks fit, once room for that many has been sought."""
        each = _CHECK.size + BLOCK
        with self._or_warn(), self._locked() as handle:
            return max(self._limit - self._make_room(handle, blocks * each).used, 0) // each
        return 0

    def _take(self, handle: int, size: int) -> bool:
        """Count a block before it is written, so that a crash cannot hide it."""
        ledger = self._make_room(handle, size)
        if fits := ledger.used + size <= self._limit:
            os.pwrite(handle, _LEDGER.pack(ledger.used + size, ledger.oldest), 0)
        return fits

    def _make_room(self, handle: int, size: int) -> _Ledger:
        if len(stored := os.pread(handle, _LEDGER.size, 0)) == _LEDGER.size:
            ledger = _Ledger(*_LEDGER.unpack(stored))
            all_in_use = ledger.oldest >= self._file.found_at and ledger.used <= self._limit
            if all_in_use or ledger.used + size <= self._limit:
                return ledger
        blocks = sorted(_listed(self._folder))
        ledger = _Ledger(sum(length for _, length, _ in blocks), time.time())
        goal = self._limit - max(size, self._limit * _SPARE)
        for used_at, length, path in blocks:
            in_use = used_at >= self._file.found_at and ledger.used <= self._limit
            if in_use or ledger.used <= goal:
                ledger.oldest = used_at
                break
            path.unlink(missing_ok=True)
            ledger.used -= length
        os.pwrite(handle, _LEDGER.pack(*astuple(ledger)), 0)
        return ledger

    @contextmanager
    def _locked(self) -> Iterator[int]:
        import fcntl

        self._folder.mkdir(0o700, parents=True, exist_ok=True)  # the files may be private
        handle = os.open(self._folder / "ledger", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield handle
        finally:
            with suppress(OSError):
                fcntl.flock(handle, fcntl.LOCK_UN)  # a fork would keep it past the close
            os.close(handle)

    @contextmanager
    def _or_warn(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            warnings.warn(
                f"cannot keep remote files in {self._folder} ({error.strerror}), so they are "
                "fetched each time; set UNISAMPLE_CACHE to a folder that can be written",
                stacklevel=1,
            )


def _check(path: Path, block: bytes) -> bytes:
    return _CHECK.pack(zlib.crc32(block, zlib.crc32(path.name.encode())))


def _touch(path: Path) -> None:
    """By the clock of `File.found_at`, which the file system's own lags behind."""
    os.utime(path, (time.time(),) * 2)


def _listed(folder: Path) -> Iterator[tuple[float, int, Path]]:
    for path in folder.glob("??/*"):
        status = path.stat()
        yield status.st_mtime, status.st_size, path
