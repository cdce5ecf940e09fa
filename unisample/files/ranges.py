"""A remote file as a file object: from start to end, or at random."""

import io
from bisect import bisect_right
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import Any

from unisample.files.blocks import BLOCK, Blocks
from unisample.files.identity import Stamp
from unisample.files.paths import File
from unisample.files.remote import Download, NoRangesError, Span, fetch

_SMALL = 1 << 23


def remote_spans(file: File, stamp: Stamp, spans: Sequence[Span], gap: int) -> list[bytes]:
    file = file.usable()
    blocks = Blocks.of(file, stamp)
    return fetch(file, stamp, spans, gap) if blocks is None else blocks.read_spans(spans, gap)


class RemoteStream(io.RawIOBase):
    def __init__(self, file: File, stamp: Stamp) -> None:
        self._pieces = _pieces(file.usable(), stamp)
        self._rest, self._position, self._ended = memoryview(b""), 0, False

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if not self._rest and not self._ended:
            if (piece := next(self._pieces, None)) is None:
                raise ConnectionError("an earlier read of this stream has failed")
            self._rest, self._ended = memoryview(piece), not piece
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        self._position += size
        return size

    def close(self) -> None:
        self._pieces.close()
        super().close()


def _pieces(file: File, stamp: Stamp) -> Generator[bytes, None, None]:
    """The file's bytes, and then an empty piece. It is fetched from its first uncached block."""
    blocks, number = Blocks.of(file, stamp), 0
    while blocks is not None and (block := blocks.load(number)):
        yield block
        number += 1
    held = bytearray()
    with closing(Download(file, stamp, min(number * BLOCK, stamp.size or 0))) as download:
        while piece := download.read():
            if blocks is not None:
                held += piece
                while len(held) >= BLOCK or (held and download.position == stamp.size):
                    blocks.store(number, bytes(held[:BLOCK]))
                    del held[:BLOCK]
                    number += 1
            yield piece
    yield b""


class RemoteFile(io.RawIOBase):
    """A read fetches just its bytes, unless they are `known` by their start or were loaded.

    Where ranges are not served it is fetched whole, if it is small or `needed_whole`.
    """

    def __init__(
        self, file: File, stamp: Stamp, known: Mapping[int, bytes], needed_whole: bool
    ) -> None:
        if stamp.size is None:
            raise ValueError("its server does not tell its size; copy it to one that does")
        self._file, self._stamp, self._size, self._position = file, stamp, stamp.size, 0
        self._known, self._starts = dict(known), sorted(known)
        self._may_be_whole = needed_whole or stamp.size <= _SMALL

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := (0, self._position, self._size)[whence] + offset) < 0:
            raise OSError("it is shorter than its format allows")
        self._position = position
        return position

    def load(self, spans: Sequence[Span]) -> None:
        """Fetch together what is about to be read."""
        spans = sorted(span for span in spans if self._held(*span) is None)
        try:
            pieces = remote_spans(self._file, self._stamp, spans, 0) if spans else []
            self._known.update(zip((start for start, _ in spans), pieces, strict=True))
        except NoRangesError:
            if not self._may_be_whole:
                raise
            self._known = {0: b"".join(_pieces(self._file.usable(), self._stamp))}
        self._starts = sorted(self._known)

    def read(self, size: int = -1, /) -> bytes:
        start, left = self._position, max(self._size - self._position, 0)
        size = left if size < 0 else min(size, left)
        if (piece := self._held(start, size)) is None:
            known = self._known.copy()
            self.load([(start, size)])
            piece = self._held(start, size)
            assert piece is not None
            if len(self._known.get(0, b"")) < self._size:  # what was read once is not kept
                self._known, self._starts = known, sorted(known)
        self._position += size
        return piece

    def readinto(self, buffer: Any) -> int:
        piece = self.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)

    def _held(self, start: int, size: int) -> bytes | None:
        if not size:
            return b""
        if not (after := bisect_right(self._starts, start)):
            return None
        first = self._starts[after - 1]
        known, offset = self._known[first], start - first
        return known[offset : offset + size] if offset + size <= len(known) else None
