"""Telling whether a file elsewhere, or later, has the same bytes."""

import hashlib
import warnings
from collections.abc import Iterable

from unisample.files.cache import cached_index
from unisample.files.identity import Stamp
from unisample.files.opening import open_stream, read_spans
from unisample.files.paths import File
from unisample.files.sizes import size_setting

_PIECE = 1 << 23
_END, _SAMPLE, _SAMPLES = 1 << 16, 1 << 12, 8
_SAMPLED_ABOVE = 1 << 30
_VARIABLE, _WORTH_READING = "UNISAMPLE_HASH_LIMIT", "64GiB"  # about a minute from an SSD


def digest(size: int | None, content: bytes = b"") -> str:
    return hashlib.sha256(str(size).encode() + content).hexdigest()[:16]


def content_digest(file: File, stamp: Stamp) -> str:
    """The `digest` of all its bytes. A version of a file is read for it once, ever."""

    def build() -> bytes:
        total = hashlib.sha256(str(stamp.size).encode())
        with open_stream(file, stamp, unpack=False) as stream:
            while piece := stream.read(_PIECE):
                total.update(piece)
        return total.hexdigest()[:16].encode()

    return cached_index("digest-1", file, stamp, build).decode()


def version_mark(file: File, stamp: Stamp, *, hashed: bool) -> str:
    """What any write changes: its digest, or its ETag or time. A local one may be `hashed`."""
    if (file.is_local and hashed) or not file.is_durable or stamp.version is None:
        return content_digest(file, stamp)
    return digest(stamp.size, str(stamp.version).encode())


def are_worth_hashing(files: Iterable[tuple[File, Stamp]]) -> bool:
    """Whether a checkpoint can wait for the local ones to be read. If not, their times must do."""
    total = sum(stamp.size or 0 for file, stamp in files if file.is_local)
    if not (fits := total <= size_setting(_VARIABLE, _WORTH_READING)):
        warnings.warn(
            f"a checkpoint knows these {total:,} bytes of files by their modification times, and "
            "refuses a copy that has other times. Copy them with cp -p or rsync -a; or, to hash "
            f"all their bytes, set {_VARIABLE} above that size for both saving and loading",
            stacklevel=1,
        )
    return fits


def first_release_mark(file: File, stamp: Stamp, total: int) -> str:
    """What states from 0.1.0 hold: in a large set, a large file's ends and samples between."""
    size = stamp.size or 0
    if size <= 16 * _END or total <= _SAMPLED_ABOVE:
        return content_digest(file, stamp)
    starts = (size * part // _SAMPLES for part in range(1, _SAMPLES))
    spans = [(0, _END), *((start, _SAMPLE) for start in starts), (size - _END, _END)]
    return digest(size, b"".join(read_spans(file, stamp, spans)))
