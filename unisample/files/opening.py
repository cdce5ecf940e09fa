"""Reading a file from its start, or in pieces. Nothing stays open, so forks and copies are safe."""

import copy
import gzip
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from unisample.files.identity import Stamp
from unisample.files.paths import File

Span = tuple[int, int]
"""A start and a size, in bytes."""

_CODECS = {
    ".gz": "gzip",
    ".tgz": "gzip",
    ".bz2": "bz2",
    ".xz": "xz",
    ".zst": "zstd",
    ".zstd": "zstd",
}
_GZIP = b"\x1f\x8b"
_PIECE = 1 << 24
_BUFFER, _REMOTE_BUFFER = 1 << 18, 1 << 20  # with smaller reads, threads fight over the GIL
_GAP = 1 << 12  # fetching this much between two spans costs less than a second request


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Put a file's name into any error that lacks it."""
    try:
        yield
    except (FileNotFoundError, PermissionError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise ValueError(f"cannot read {name}: {error}") from error


def codec_of(file: File) -> str | None:
    """The compression that a file's suffix names."""
    return _CODECS.get(os.path.splitext(file.plain_path)[1].lower())


@contextmanager
def open_stream(file: File, stamp: Stamp) -> Iterator[IO[bytes]]:
    """A file that still has its `stamp` once it is read, unpacked. Only a plain local one seeks."""
    file = _usable(file)
    with ExitStack() as stack:
        if file.is_local:
            stream = stack.enter_context(open(file.path, "rb", _BUFFER))
        else:
            one_request = {"block_size": 0} if file.is_http else {}
            raw = stack.enter_context(file.system.open(file.path, **one_request))
            stream = io.BufferedReader(raw, _REMOTE_BUFFER)
        codec = codec_of(file)
        yield stack.enter_context(_decompressed(stream, codec)) if codec else stream
    stamp.confirm(Stamp.of(file))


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
        yield gzip.open(stream) if stream.peek().startswith(_GZIP) else stream  # noqa: SIM115


def read_up_to(stream: IO[bytes], size: int) -> bytes:
    """`size` bytes, or all that are left. A size that a file merely claims takes no memory."""
    if size <= _PIECE:
        return stream.read(size)
    pieces = []
    while size and (piece := stream.read(min(size, _PIECE))):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def read_spans(file: File, stamp: Stamp, spans: Sequence[Span]) -> list[bytes]:
    """Pieces of a file that still has its `stamp`. The spans are in ascending order."""
    if not file.is_local:
        return _fetch(_usable(file), stamp, spans)
    handle, pread = os.open(file.path, os.O_RDONLY), os.pread
    try:
        pieces = []
        for start, size in spans:
            piece = pread(handle, size, start)
            while len(piece) < size:  # one read gives at most 2 GiB
                if not (more := pread(handle, size - len(piece), start + len(piece))):
                    raise ValueError("it has been cut short since it was opened; restore it")
                piece += more
            pieces.append(piece)
        stamp.confirm(Stamp.of_local(os.fstat(handle)))
        return pieces
    finally:
        os.close(handle)


def _fetch(file: File, stamp: Stamp, spans: Sequence[Span]) -> list[bytes]:
    starts: list[int] = []
    stops: list[int] = []
    requests = []
    for start, size in spans:
        if not stops or start > stops[-1] + _GAP:
            starts.append(start)
            stops.append(start)
        stops[-1] = max(stops[-1], start + size)
        requests.append(len(starts) - 1)
    answers = file.system.cat_ranges([file.path] * len(starts), starts, stops)
    stamp.confirm(Stamp.of(file))
    for answer, start, stop in zip(answers, starts, stops, strict=True):
        if isinstance(answer, Exception):
            raise answer
        if len(answer) != stop - start:
            raise ValueError(
                f"its server answered a request for {stop - start} bytes with {len(answer)}; "
                "where ranges are not served, read whole files with ChunkDataset"
            )
    return [
        answers[request][start - starts[request] : start - starts[request] + size]
        for request, (start, size) in zip(requests, spans, strict=True)
    ]


def _usable(file: File) -> File:
    """A fork cannot use its parent's connections. A copy is fsspec's instance for this process."""
    return file if file.pid == os.getpid() else file._replace(system=copy.copy(file.system))
