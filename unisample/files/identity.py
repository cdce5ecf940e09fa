"""Telling whether a file has changed, and whether a file elsewhere is a copy of it."""

import hashlib
import os
import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from unisample.files.paths import File

_END, _SAMPLE, _SAMPLES = 1 << 16, 1 << 12, 8
_PIECE = 1 << 23
# What fsspec's file systems call the details that change when a file is written.
_VERSIONS = frozenset(
    {"etag", "content-md5", "digest", "md5hash", "generation", "blob_id", "crc"}
    | {"last-modified", "last_modified", "lastmodified", "mtime", "updated", "created"}
)


class Stamp(NamedTuple):
    """What its storage says about a file. A copy has another."""

    size: int | None
    version: int | str | None
    """The time of writing, or an ETag; None if the storage has no such thing."""
    touched: int = 0
    """A time that cannot be set back, but that also moves with a new owner, mode or link."""

    @classmethod
    def of_local(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    @classmethod
    def of(cls, file: File) -> "Stamp":
        if file.is_local:
            return cls.of_local(os.stat(file.path))
        file.system.invalidate_cache(file.path)
        details = file.system.info(file.path)
        known = [str(details[name]) for name in sorted(details) if name.lower() in _VERSIONS]
        return cls(details["size"], " ".join(known) or None)

    def confirm(self, now: "Stamp") -> None:
        if now.size != self.size or now.version != self.version:
            raise ValueError("it has changed since it was opened; make the dataset again")


def relative_names(paths: Sequence[str]) -> list[str]:
    """The names within the files' common folder, which a move leaves as they are."""
    root = len(posixpath.commonprefix(paths).rpartition("/")[0])
    return [path[root:].lstrip("/") for path in paths]


def fingerprint(file: File, whole: bool = False) -> str:
    """A hash of the size, and of the `whole` file or else both ends and samples between."""
    size = file.system.size(file.path)
    if not size:
        raise ValueError("it has no bytes, so it was not written to the end; remove it")
    spans = [(start, min(start + _PIECE, size)) for start in range(0, size, _PIECE)]
    if size > 16 * _END and not whole:
        starts = (size * part // _SAMPLES for part in range(1, _SAMPLES))
        spans = [(0, _END), *((start, start + _SAMPLE) for start in starts), (size - _END, size)]
    total = hashlib.sha256(str(size).encode())
    for start, stop in spans:
        total.update(file.system.cat_file(file.path, start=start, end=stop))
    return total.hexdigest()[:16]
