"""The members of a tar file: ustar, GNU and PAX.

`tarfile` is several times slower, and takes a cut or damaged header for the archive's end.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple

from unisample.files.opening import read_up_to, skip

BLOCK = 512

_FIELDS = struct.Struct("100s 24x 12s 12x 8s c 100s 6s 82x 155s 12x")
_FILES, _LINKS, _NO_DATA = b"07\0", b"12", b"3456"
_LONG_NAMES = {b"L": b"path", b"K": b"linkpath"}
_PASSED_OVER = b"gDV"  # settings for all members, a folder's listing, the archive's label
_ABOUT_OTHERS = b"LKxX" + _PASSED_OVER
_ZEROS = bytes(BLOCK)
_PADDING = 1 << 22  # writers fill up their last record, which is 10 kB unless told otherwise


class Member(NamedTuple):
    """A file or a link."""

    name: str
    start: int
    """Where its header lies. Its content follows that."""
    size: int
    check: int
    """The CRC of its header."""
    content: bytes | None
    link: str | None = None
    is_symbolic: bool = False


def members(stream: IO[bytes], *, most: float = math.inf, seeks: bool = False) -> Iterator[Member]:
    """Each file and link, with its content up to `most` bytes. The archive must be whole."""
    start, name = 0, ""
    extended: dict[bytes, bytes] = {}
    while (header := stream.read(BLOCK)) != _ZEROS:
        if len(header) < BLOCK:
            raise _cut(name)
        raw, digits, checksum, kind, link, magic, prefix = _FIELDS.unpack(header)
        if not _adds_up(header, checksum):
            raise ValueError(
                f"the header at byte {start}, after {name!r}, is damaged; restore the file"
                if start
                else "it is no tar file; a compressed one must end in .gz, .tgz, .bz2, .xz or .zst"
            )
        size = _number(digits)
        if kind in _ABOUT_OTHERS:
            if len(data := read_up_to(stream, _padded(size))) < _padded(size):
                raise _cut(name)
            if kind in _LONG_NAMES:
                extended[_LONG_NAMES[kind]] = data
            elif kind not in _PASSED_OVER and (b"path=" in data or b"size=" in data):
                extended.update(_records(data[:size]))
            start += BLOCK + len(data)
            continue
        if prefix[0] and magic == b"ustar\0":  # GNU's headers keep times there
            raw = prefix.partition(b"\0")[0] + b"/" + raw
        if extended:
            raw, link = extended.get(b"path", raw), extended.get(b"linkpath", link)
            size = _size(extended, size)
            extended = {}
        name, content = _text(raw), None
        if kind in _FILES:
            padded = _padded(size)
            if size <= most:
                content = read_up_to(stream, size)
                stream.read(padded - size)
            elif seeks:
                stream.seek(padded, 1)
            else:
                skip(stream, padded)
            # A member that is cut short shows at the next header, which is then missing.
            yield Member(name, start, size, zlib.crc32(header), content)
            start += padded
        elif kind in _LINKS:
            yield Member(name, start, 0, 0, None, _text(link), kind == b"2")
        elif kind not in _NO_DATA:
            raise _unreadable(name)
        start += BLOCK
    _check_end(stream, name)


def _check_end(stream: IO[bytes], name: str) -> None:
    rest = stream.read(_PADDING)
    if len(rest) < BLOCK:  # the end mark is two blocks of zeros
        raise _cut(name)
    if rest.count(0) < len(rest) or len(rest) == _PADDING:
        raise ValueError(
            f"it goes on past the end mark after {name!r}, so it has a hole or is several "
            "archives in one; restore it, or join archives with tar --concatenate"
        )


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("utf-8", "surrogateescape")


def _padded(size: int) -> int:
    return size + -size % BLOCK


def _adds_up(header: bytes, checksum: bytes) -> bool:
    """Whether `checksum` is the sum of the header's bytes, with spaces in its own place."""
    try:
        claimed = _number(checksum) + sum(checksum) - 8 * ord(" ")
    except ValueError:
        return False
    # Adler-32 holds that sum, modulo a prime, and finds it ten times as fast as `sum`.
    return zlib.adler32(header, 0) & 0xFFFF == claimed % 65521


def _number(field: bytes) -> int:
    if field[0] == 0x80:  # GNU's form for 8 GiB and more
        return int.from_bytes(field[1:], "big")
    return _parsed(field.partition(b"\0")[0].strip() or b"0", 8)


def _parsed(digits: bytes, base: int) -> int:
    try:
        if (number := int(digits, base)) >= 0:
            return number
    except ValueError:
        pass
    raise ValueError(f"a header gives the size {_text(digits[:24])}; restore the file")


def _records(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """A PAX header's lines, each `length key=value`."""
    start = 0
    while start < len(data):
        space = data.find(b" ", start)
        stop = start + int(data[start:space]) if data[start:space].isdigit() else 0
        if not start < space < stop or data[stop - 1 : stop] != b"\n":
            raise ValueError("an extended header is damaged; restore the file")
        key, _, value = data[space + 1 : stop - 1].partition(b"=")
        yield key, value
        start = stop


def _size(extended: dict[bytes, bytes], size: int) -> int:
    if b"GNU.sparse.size" in extended or b"GNU.sparse.realsize" in extended:
        raise _unreadable(_text(extended.get(b"GNU.sparse.name", b"a member")))
    return _parsed(extended[b"size"], 10) if b"size" in extended else size


def _cut(name: str) -> ValueError:
    place = f"in or after {name!r}" if name else "before its first member"
    return ValueError(f"it is cut short {place}, and has no end mark; copy or write it again")


def _unreadable(name: str) -> ValueError:
    return ValueError(
        f"{name!r} is not stored in one piece; write the archive without --sparse or --multi-volume"
    )
