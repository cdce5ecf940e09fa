"""The limit on what a compressed file may unpack to."""

import io
from typing import IO

_FLOOR, _RATIO = 1 << 28, 200  # real data packs up to 30 times, and a bomb 1,000 times or more
_CHUNK_FLOOR = 1 << 31  # a constant column packs as well as any bomb, so only its size tells


def chunk_limit(file_size: int) -> int:
    """The bytes that one chunk of a file of columns may take in memory."""
    return max(_CHUNK_FLOOR, _RATIO * file_size)


def past_limit(limit: int, fix: str) -> ValueError:
    return ValueError(
        f"it unpacks to more than the limit of {limit:,} bytes; if that is right, {fix}"
    )


class Limited(io.BufferedIOBase):
    """The `unpacked` stream, up to `limit` bytes. `fix` tells the user how to read more.

    With no limit it goes by what has been read of the `packed` one, so a bomb is stopped early.
    """

    def __init__(self, unpacked: IO[bytes], packed: IO[bytes], limit: int | None, fix: str) -> None:
        self._unpacked, self._packed, self._limit, self._fix = unpacked, packed, limit, fix
        self._size, self._allowed = 0, _FLOOR if limit is None else limit

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(lambda: self.read(io.DEFAULT_BUFFER_SIZE), b""))
        piece = self._unpacked.read(size)
        self._size += len(piece)
        if self._size > self._allowed and self._limit is None:
            self._allowed = max(_FLOOR, _RATIO * self._packed.tell())
        if self._size > self._allowed:
            raise past_limit(self._allowed, self._fix)
        return piece

    read1 = read
