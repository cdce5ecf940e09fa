"""Fetching from remote storage, with retries. No byte of another version of a file gets through."""

import asyncio
import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from unisample.files import protocols
from unisample.files.identity import Stamp
from unisample.files.paths import File
from unisample.files.retrying import retrying, retrying_async

Span = tuple[int, int]
"""A start and a size, in bytes."""

_REQUESTS = 16  # at once, for one file
_PIECE = 1 << 23


class NoRangesError(ValueError):
    def __init__(self, *_: object) -> None:
        super().__init__(
            "its server does not serve ranges of it; copy it to one that does or to disk, or for "
            "tar shards read whole files with ChunkDataset"
        )


def fetch(file: File, stamp: Stamp, spans: Sequence[Span], gap: int) -> list[bytes]:
    """Spans in ascending order. Those at most `gap` bytes apart share a request."""
    starts: list[int] = []
    stops: list[int] = []
    requests = []
    for start, size in spans:
        if not stops or start > stops[-1] + gap:
            starts.append(start)
            stops.append(start)
        stops[-1] = max(stops[-1], start + size)
        requests.append(len(starts) - 1)
    if stamp.size is not None and stops and stops[-1] > stamp.size:
        raise ValueError(f"it has {stamp.size} bytes, but {stops[-1]} are needed; restore it")
    if protocols.has_answers(file):
        answers = protocols.run(file, _get_all, file, stamp, starts, stops)
    else:
        answers = retrying(partial(_cat_all, file, stamp, starts, stops), file.plain_path)
    return [
        answers[request][start - starts[request] : start - starts[request] + size]
        for request, (start, size) in zip(requests, spans, strict=True)
    ]


def _cat_all(file: File, stamp: Stamp, starts: list[int], stops: list[int]) -> list[bytes]:
    answers = file.system.cat_ranges([file.path] * len(starts), starts, stops)
    stamp.confirm(Stamp.of(file))
    for answer, start, stop in zip(answers, starts, stops, strict=True):
        if isinstance(answer, Exception):
            raise answer
        _check_length(len(answer), stop - start)
    return list(answers)


async def _get_all(file: File, stamp: Stamp, starts: list[int], stops: list[int]) -> list[bytes]:
    turns = asyncio.Semaphore(_REQUESTS)

    async def one(start: int, stop: int) -> bytes:
        async with turns:
            return await retrying_async(partial(_get, file, stamp, start, stop), file.plain_path)

    tasks = [asyncio.ensure_future(one(*ends)) for ends in zip(starts, stops, strict=True)]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _get(file: File, stamp: Stamp, start: int, stop: int) -> bytes:
    if start == stop:
        return b""
    answer = await _confirmed(file, stamp, start, stop)
    try:
        if not answer.is_range and (start, stop) != (0, stamp.size):
            raise NoRangesError
        pieces = []
        while piece := await answer.read(_PIECE):
            pieces.append(piece)
    finally:
        answer.close()
    _check_length(sum(map(len, pieces)), stop - start)
    return b"".join(pieces)


async def _confirmed(file: File, stamp: Stamp, start: int, stop: int | None) -> protocols.Answer:
    answer = await protocols.get(file, start, stop)
    seen = Stamp.of_remote(answer.details)
    try:
        stamp.confirm(seen._replace(size=stamp.size) if None in (seen.size, stamp.size) else seen)
    except ValueError:
        answer.close()
        raise
    return answer


def _check_length(received: int, expected: int) -> None:
    if received > expected:
        raise NoRangesError
    if received < expected:
        raise ConnectionError(f"the answer ended after {received} of {expected} bytes")


class Download:
    """A file from `position` on, in one request. After a failure it goes on where it was."""

    def __init__(self, file: File, stamp: Stamp, position: int = 0) -> None:
        self._file, self._stamp, self.position = file, stamp, position
        self._body: _Answered | _Opened | None = None
        self._check = 0  # of what was read, where nothing else would show a change

    def read(self) -> bytes:
        """The next bytes; none at the end."""
        if self.position == self._stamp.size:
            return b""
        piece = retrying(self._attempt, self._file.plain_path)
        self.position += len(piece)
        if self._stamp.version is None:
            self._check = zlib.crc32(piece, self._check)
        return piece

    def close(self) -> None:
        if (body := self._body) is not None:
            self._body = None
            body.close()

    def _attempt(self) -> bytes:
        try:
            piece = (self._body or self._open()).read(_PIECE)
            if not piece and self._stamp.size is not None:
                _check_length(self.position, self._stamp.size)
        except BaseException:
            self.close()
            raise
        return piece

    def _open(self) -> "_Answered | _Opened":
        stamp, kind = self._stamp, _Answered if protocols.has_answers(self._file) else _Opened
        blind = stamp.version is None
        start = 0 if blind or stamp.size is None else self.position
        self._body = body = kind(self._file, stamp, start)
        reached, check = body.start, 0
        while reached < self.position:
            if not (piece := body.read(min(_PIECE, self.position - reached))):
                _check_length(reached, self.position)
            reached, check = reached + len(piece), zlib.crc32(piece, check)
        if blind and check != self._check:
            raise ValueError("it has changed while it was read; make the dataset again")
        return body


class _Answered:
    def __init__(self, file: File, stamp: Stamp, start: int) -> None:
        self._file = file
        stop = stamp.size if start else None
        self._answer = protocols.run(file, _confirmed, file, stamp, start, stop)
        self.start = start if self._answer.is_range else 0

    def read(self, size: int) -> bytes:
        async def read() -> bytes:
            return await self._answer.read(size)

        return protocols.run(self._file, read)

    def close(self) -> None:
        # Without waiting: the collector may close a stream on the connections' own thread.
        self._file.system.loop.call_soon_threadsafe(self._answer.close)


class _Opened:
    """Any other file system. It does not say what version it reads, so it is asked afterwards."""

    def __init__(self, file: File, stamp: Stamp, start: int) -> None:
        self._file, self._stamp, self.start = file, stamp, start
        self._stream: Any = file.system.open(file.path)
        if start:
            self._stream.seek(start)

    def read(self, size: int) -> bytes:
        piece = bytes(self._stream.read(size))
        self._stamp.confirm(Stamp.of(self._file))
        return piece

    def close(self) -> None:
        self._stream.close()
