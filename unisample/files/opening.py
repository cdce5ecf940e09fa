"""Reading a file from its start, or in pieces. Nothing stays open, so forks and copies are safe."""

import errno
import gzip
import io
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import IO, Any, cast

from unisample.files.expansion import Limited
from unisample.files.identity import Stamp
from unisample.files.paths import File
from unisample.files.ranges import RemoteFile, RemoteStream, remote_spans
from unisample.files.remote import Span as Span
from unisample.files.retrying import causes_of, is_storage_failure

_SELF_EXPLAINING = (FileNotFoundError, PermissionError, MemoryError, ImportError)
_STUMBLES = (LookupError, AttributeError, OverflowError, SyntaxError)
"""What a parser raises where it has met something unforeseen. Their text alone says little."""
_WHOLE_FILE = "_unisample_whole_file"
_GZIP = b"\x1f\x8b"
_PIECE = 1 << 24
_BUFFER, _REMOTE_BUFFER = 1 << 18, 1 << 20  # with smaller reads, threads fight over the GIL
_GAP = 1 << 12  # fetching this much between two spans costs less than a second request


@contextmanager
def naming(name: object) -> Iterator[None]:
    """For reading a file of many rows: put its name into any error that lacks it.

    A failure of storage keeps its type. The error counts as the whole file's, and no row's.
    """
    try:
        yield
    except Exception as error:
        setattr(error, _WHOLE_FILE, True)
        if isinstance(error, _SELF_EXPLAINING) or is_storage_failure(error):
            raise
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            error.add_note(f"unisample was reading {name}")
            raise
        if isinstance(error, _STUMBLES):
            raise ValueError(f"cannot read {name}: it seems damaged ({error!r})") from error
        raise ValueError(f"cannot read {name}: {error}") from error


def is_files_fault(error: Exception) -> bool:
    """Whether a file of many rows is out of reach, damaged or changed, here or in a cause."""
    return any(hasattr(one, _WHOLE_FILE) or is_storage_failure(one) for one in causes_of(error))


def codec_of(file: File) -> str | None:
    """The compression that a file's suffix names."""
    return file.codec


@contextmanager
def open_stream(
    file: File, stamp: Stamp, *, unpack: bool = True, max_unpacked: int | None = None
) -> Iterator[IO[bytes]]:
    """A file that still has its `stamp` once it is read, unpacked. Only a plain local one seeks."""
    with ExitStack() as stack:
        if file.is_local:
            stream = stack.enter_context(open(file.path, "rb", _BUFFER))
        else:
            raw = RemoteStream(file, stamp)
            stream = stack.enter_context(io.BufferedReader(raw, _REMOTE_BUFFER))
        if codec := unpack and file.codec:
            plain = stack.enter_context(_decompressed(stream, codec))
            yield cast(
                IO[bytes], Limited(plain, stream, max_unpacked, "pass a larger max_unpacked=")
            )
        else:
            yield stream
    if file.is_local:
        stamp.confirm(Stamp.of(file))


@contextmanager
def open_random(
    file: File,
    stamp: Stamp,
    spans: Sequence[Span] = (),
    known: Mapping[int, bytes] | None = None,
    *,
    needed_whole: bool = False,
) -> Iterator[Any]:
    """A file that seeks, and still has its `stamp` once it is read.

    Of a remote one, the `spans` are fetched at once, the bytes `known` by their start never, and
    any others as they are read. One that is `needed_whole` may be on a server without ranges.
    """
    if file.is_local:
        with open(file.path, "rb") as stream:
            yield stream
            stamp.confirm(Stamp.of_local(os.fstat(stream.fileno())))
    else:
        with RemoteFile(file, stamp, known or {}, needed_whole) as remote:
            remote.load(spans)
            yield remote


def _decompressed(stream: IO[bytes], codec: str) -> Any:
    from fsspec.compression import compr  # imported here, as it is slow to import

    if codec != "zstd":
        return compr[codec](stream, mode="rb")
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    # Large dumps are packed with `zstd --long=31`, which is refused unless it is asked for.
    return zstd.ZstdFile(stream, options={zstd.DecompressionParameter.window_log_max: 31})


@contextmanager
def unpacked(path: Path) -> Iterator[Any]:
    """A download, gzipped or not. Its name does not tell: browsers unpack one and keep the name."""
    with path.open("rb") as stream:
        if stream.peek().startswith(_GZIP):
            yield Limited(
                cast(IO[bytes], gzip.GzipFile(fileobj=stream)), stream, None, "unpack it first"
            )
        else:
            yield stream


def read_up_to(stream: IO[bytes], size: int) -> bytes:
    """`size` bytes, or all that are left. A size that a file merely claims takes no memory."""
    if size <= _PIECE:
        return stream.read(size)
    pieces = []
    while size and (piece := stream.read(min(size, _PIECE))):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def skip(stream: IO[bytes], size: int) -> None:
    """Read past `size` bytes, or all that are left, and hold none of them."""
    while size and (piece := stream.read(min(size, _REMOTE_BUFFER))):
        size -= len(piece)


def read_spans(file: File, stamp: Stamp, spans: Sequence[Span]) -> list[bytes]:
    """Pieces of a file that still has its `stamp`. The spans are in ascending order."""
    if not file.is_local:
        return remote_spans(file, stamp, spans, _GAP)
    handle, pread = os.open(file.path, os.O_RDONLY), os.pread
    try:
        pieces = [pread(handle, size, start) for start, size in spans]
        if sum(map(len, pieces)) < sum(map(itemgetter(1), spans)):
            pieces = list(map(partial(_completed, handle), pieces, spans))
        stamp.confirm(Stamp.of_local(os.fstat(handle)))
        return pieces
    finally:
        os.close(handle)


def _completed(handle: int, piece: bytes, span: Span) -> bytes:
    """One read gives at most 2 GiB."""
    start, size = span
    while len(piece) < size:
        if not (more := os.pread(handle, size - len(piece), start + len(piece))):
            raise ValueError("it has been cut short since it was opened; restore it")
        piece += more
    return piece
