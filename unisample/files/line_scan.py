"""Making the index of one text file: where each row lies, on which line, and a check of it."""

import codecs
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import msgspec
import numpy as np
import xxhash

from unisample.arguments import Ints
from unisample.files.lines import whole_lines
from unisample.trees import Array

ROW = np.dtype([("low", "<u4"), ("high", "u1"), ("size", "<i4"), ("line", "<u4"), ("check", "<u2")])
"""15 bytes. `low` and `high` are the row's offset, and a bad row's size is negative."""
_MAX_BYTES, _MAX_LINES = 1 << 40, 1 << 32


class Scanned(NamedTuple):
    """The next stretch of a file."""

    pieces: list[bytes]
    """All of its bytes, cut into rows and what lies between them."""
    no_rows: Sequence[int] = ()
    """The places of the blank lines, the header and the like."""
    bad: Sequence[int] = ()
    """The places of the rows that cannot be read."""
    heights: Ints | None = None
    """How many lines each piece takes, if not one."""


class Scanner(ABC):
    """One format's single pass over one file."""

    key: str
    """The format, its version, and the options that decide what is found."""

    @abstractmethod
    def scan(self, blocks: Iterator[bytes]) -> Iterator[Scanned]:
        """Find the rows in blocks of whole lines."""

    def findings(self) -> Any:
        """What else it has learnt, such as the columns, in a form that msgspec can store."""
        return None


class Summary(msgspec.Struct):
    """What is kept beside a file's index."""

    encoding: str
    rows: int
    bad: int
    mark: str
    """A hash of all the rows and what lies between them, the same for a packed copy."""
    findings: bytes


def write_index(pieces: Iterable[bytes], scanner: Scanner, encoding: str, out: BinaryIO) -> Summary:
    blocks = whole_lines(pieces)
    first = next(blocks, b"")
    offset = len(codecs.BOM_UTF8) * first.startswith(codecs.BOM_UTF8)
    line, rows, bad, mark = 1, 0, 0, hashlib.sha256()
    for scanned in scanner.scan(filter(None, chain([first[offset:]], blocks))):
        count = len(scanned.pieces)
        sizes = np.fromiter(map(len, scanned.pieces), np.int64, count)
        heights = np.ones(count, np.int64) if scanned.heights is None else scanned.heights
        hashes = _hashes(scanned.pieces)
        mark.update(hashes.data)
        index, starts = np.empty(count, ROW), sizes.cumsum() - sizes + offset
        index["low"], index["high"], index["size"] = starts, starts >> 32, sizes
        index["line"], index["check"] = heights.cumsum() - heights + line, hashes
        offset, line = offset + int(sizes.sum()), line + int(heights.sum())
        if offset > _MAX_BYTES or line > _MAX_LINES:
            raise ValueError("it is past the limit of 1 TiB or 2**32 lines; split it")
        index["size"][list(scanned.bad)] *= -1
        if scanned.no_rows:
            index = np.delete(index, scanned.no_rows)
        out.write(index.tobytes())
        rows, bad = rows + len(index), bad + int(np.count_nonzero(index["size"] < 0))
    findings = msgspec.msgpack.encode(scanner.findings())
    return Summary(encoding, rows, bad, mark.hexdigest()[:16], findings)


def spans_of(index: Array) -> list[tuple[int, int]]:
    starts = index["high"].astype(np.int64) << 32 | index["low"]
    return list(zip(starts.tolist(), np.abs(index["size"]).tolist(), strict=True))


def mismatches(index: Array, rows: list[bytes]) -> Ints:
    """The places of the rows that are not what was indexed."""
    return np.flatnonzero(_hashes(rows).astype(np.uint16) != index["check"])


def _hashes(pieces: list[bytes]) -> Array:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, pieces), "<u8", len(pieces))
