"""Copies in the cache, in plain UTF-8, of text files that cannot be read at random as they are."""

import codecs
import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, BinaryIO

from unisample.files.entries import Entry, cached_entry
from unisample.files.identity import Stamp
from unisample.files.opening import open_stream
from unisample.files.paths import File
from unisample.files.stand_ins import refuse_stand_in

_HEAD, _PIECE = 64, 1 << 18
_NO_TEXT = {
    b"\x1f\x8b": "it is gzip; add .gz to its name",
    b"\x28\xb5\x2f\xfd": "it is zstd; add .zst to its name",
    b"\xfd7zX": "it is xz; add .xz to its name",
    b"PK\x03\x04": "it is a zip archive or a workbook; unzip it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "it is an Excel workbook; save the sheet as CSV",
    b"PAR1\x15": "it is Parquet; read it with ParquetReader",
    b"ARROW1\0\0": "it is Arrow; open its folder with read, or read it with ArrowReader",
}


def encoding_of(file: File, stamp: Stamp, given: str | None) -> str:
    """What the file's byte order mark says, or else the `given` encoding, or else UTF-8."""
    with open_stream(file, stamp) as stream:
        head = stream.read(_HEAD)
    for magic, reason in _NO_TEXT.items():
        if head.startswith(magic):
            raise ValueError(reason)
    refuse_stand_in(file, head)
    found = json.detect_encoding(head)  # a byte order is in its name only if there is no mark
    if found in ("utf-16", "utf-32", "utf-8-sig"):
        return found.removesuffix("-sig")
    if given is None and found != "utf-8" and head.strip(b"\0"):
        raise ValueError(
            f"it starts with zero bytes, as {found} does, but with no byte order mark; if it is "
            f"text, pass encoding={found!r}"
        )
    return codecs.lookup(given or "utf-8").name.removesuffix("-sig")


def plain_copy(
    file: File, stamp: Stamp, encoding: str, limit: int | None, advance: Callable[[int], None]
) -> Entry:
    """The file, unpacked and in UTF-8. It may unpack to `limit` bytes."""

    def unpack(out: BinaryIO) -> bytes:
        with open_stream(file, stamp, max_unpacked=limit) as stream:
            for piece in _as_utf8(stream, encoding):
                advance(out.write(piece))
        return b""

    return cached_entry(f"unpacked-{encoding}", file, stamp, unpack, checked=False)


def _as_utf8(stream: IO[bytes], encoding: str) -> Iterator[bytes]:
    if encoding == "utf-8":  # left as it is, so that a bad byte spoils only its own line
        yield from iter(partial(stream.read, _PIECE), b"")
        return
    text = io.TextIOWrapper(stream, encoding, newline="")
    try:
        yield from map(str.encode, iter(partial(text.read, _PIECE), ""))
    except UnicodeError as error:
        raise ValueError(f"it is not {encoding} ({error}); pass the right encoding=") from None
    text.detach()
