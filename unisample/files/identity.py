"""Telling whether a file has changed, and naming it in a way that a move leaves alone."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from unisample.files.paths import File
from unisample.files.protocols import details_of
from unisample.files.retrying import retrying

# What fsspec's file systems call the details that change when a file is written, best first.
_VERSIONS = (
    *("etag", "generation", "blob_id", "md5hash", "crc"),
    *("last-modified", "last_modified", "lastmodified", "mtime", "updated", "created"),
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
    def of_remote(cls, details: Mapping[str, Any]) -> "Stamp":
        known = {name.lower(): str(value) for name, value in details.items() if value}
        return cls(details["size"], next(filter(None, map(known.get, _VERSIONS)), None))

    @classmethod
    def of(cls, file: File) -> "Stamp":
        if file.is_local:
            return cls.of_local(os.stat(file.path))
        return cls.of_remote(retrying(lambda: details_of(file.usable()), file.plain_path))

    def confirm(self, now: "Stamp") -> None:
        if now.size != self.size or now.version != self.version:
            raise ValueError("it has changed since it was opened; make the dataset again")


def relative_names(paths: Sequence[str]) -> list[str]:
    """The names within the files' common folder, which a move leaves as they are."""
    root = len(posixpath.commonprefix(paths).rpartition("/")[0])
    return [path[root:].lstrip("/") for path in paths]


def distinct_names(files: Sequence[File]) -> list[str]:
    """`relative_names` with no URL's query, and numbered where only the queries differ."""
    names = relative_names([file.plain_path for file in files])
    if len(set(names)) == len(names):
        return names
    return [f"{name} ({number})" for number, name in enumerate(names)]
