"""Reading the rows of text files by number.

Indexes stay in the cache and are read from there, so that processes share them and memory does not
grow with the data. Nothing is mapped: a mapped file that is cut short would kill the process.
"""

import functools
import hashlib
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from itertools import chain, pairwise
from typing import Any, BinaryIO, NamedTuple, TypeVar

import msgspec
import numpy as np

from unisample.arguments import Ints
from unisample.files.entries import Entry, EntryGoneError, cached_entry
from unisample.files.identity import Stamp
from unisample.files.line_scan import ROW, Scanner, Summary, mismatches, spans_of, write_index
from unisample.files.opening import Span, codec_of, naming, open_stream, read_spans
from unisample.files.paths import File
from unisample.files.progress import Meter, each_file
from unisample.files.remote import NoRangesError
from unisample.files.unpacking import encoding_of, plain_copy
from unisample.trees import Array

T = TypeVar("T")

_PIECE = 1 << 18  # what is made of this much text stays in the processor's cache
_HELD = 1 << 22  # up to this many bytes, indexes are held in memory, which saves a read per row
_REMAKES = 8


class Reading(NamedTuple):
    """How the files are to be read."""

    scanner: Callable[[File], Scanner]
    encoding: str | None
    max_unpacked: int | None


class IndexedFile:
    """A file, its index, and if it needs one its plain copy."""

    def __init__(self, file: File, stamp: Stamp, reading: Reading, meter: Meter) -> None:
        self.file, self._stamp, self._reading = file, stamp, reading
        opened = _outlasting(lambda: self._open(meter), self._renew_stamp)
        self.summary, self._index, self._copy = opened

    def index_of(self, spans: Sequence[Span]) -> list[bytes]:
        return self._restoring(lambda: self._index.read(spans))

    def text_of(self, spans: Sequence[Span]) -> list[bytes]:
        return self._restoring(lambda: self._text_of(spans))

    def _text_of(self, spans: Sequence[Span]) -> list[bytes]:
        if self._copy is None:
            try:
                return read_spans(self.file, self._stamp, spans)
            except NoRangesError:
                with closing(Meter("Fetching", self._stamp.size)) as meter:
                    limit = self._reading.max_unpacked
                    self._copy = plain_copy(self.file, self._stamp, "utf-8", limit, meter.advance)
        if self.file.is_local:
            self._stamp.confirm(Stamp.of(self.file))
        return self._copy.read(spans)

    def _restoring(self, read: Callable[[], T]) -> T:
        """The cache may have been emptied, or this may be a worker on another machine."""
        with naming(self.file.plain_path):
            return _outlasting(read, self._reopen)

    def _reopen(self) -> None:
        self._renew_stamp()
        with closing(Meter("Indexing", None)) as meter:
            summary, index, copy = self._open(meter)
        if summary.mark != self.summary.mark:
            raise ValueError("it has changed since it was opened; make the dataset again")
        self._index, self._copy = index, copy

    def _renew_stamp(self) -> None:
        """To what other processes know the file by, after a chmod."""
        self._stamp.confirm(now := Stamp.of(self.file))
        self._stamp = now

    def _open(self, meter: Meter) -> tuple[Summary, Entry, Entry | None]:
        file, stamp, (scanner_for, given, limit) = self.file, self._stamp, self._reading
        scanner, is_new = scanner_for(file), False

        def counted(piece: bytes) -> bytes:
            nonlocal is_new
            is_new = True
            meter.advance(len(piece))
            return piece

        @functools.cache
        def copy_in(encoding: str) -> Entry | None:
            is_plain = encoding == "utf-8" and not codec_of(file)
            return None if is_plain else plain_copy(file, stamp, encoding, limit, meter.advance)

        def build(out: BinaryIO) -> bytes:
            encoding = encoding_of(file, stamp, given)
            with closing(_pieces(file, stamp, copy_in(encoding))) as pieces:
                summary = write_index(map(counted, pieces), scanner, encoding, out)
            return msgspec.msgpack.encode(summary)

        options = hashlib.sha256(repr((scanner.key, given)).encode()).hexdigest()[:16]
        index = cached_entry(f"lines-1-{options}", file, stamp, build, checked=True)
        summary = msgspec.msgpack.decode(index.note, type=Summary)
        copy = copy_in(summary.encoding)
        if not is_new:
            meter.advance(stamp.size or 0)
        return summary, index, copy


def _outlasting(work: Callable[[], T], mend: Callable[[], None]) -> T:
    """To empty the cache takes a while, so an entry may go again just after it has been made."""
    for _ in range(_REMAKES):
        with suppress(EntryGoneError):
            return work()
        with suppress(EntryGoneError):
            mend()
    return work()


def _pieces(file: File, stamp: Stamp, copy: Entry | None) -> Generator[bytes, None, None]:
    if copy is None:
        with open_stream(file, stamp) as stream:
            yield from iter(functools.partial(stream.read, _PIECE), b"")
    else:
        for start in range(0, copy.size, _PIECE):
            yield from copy.read([(start, min(_PIECE, copy.size - start))])


class Lines(NamedTuple):
    """Rows as their files have them."""

    texts: list[bytes]
    files: Ints
    bad: Ints
    """The places of those that the scanner has found to be bad."""


class LineIndex:
    """The rows of all files, numbered through."""

    def __init__(self, files: Sequence[File], reading: Reading) -> None:
        self._all_local = all(file.is_local for file in files)
        stamps = self._each(Stamp.of, files)
        plain = not any(map(codec_of, files))
        total = sum(stamp.size or 0 for stamp in stamps) if plain else None

        def open_one(pair: tuple[File, Stamp]) -> IndexedFile:
            with naming(pair[0].plain_path):
                return IndexedFile(*pair, reading, meter)

        with closing(Meter("Indexing", total)) as meter:
            self.files = self._each(open_one, list(zip(files, stamps, strict=True)))
        sizes = [one.summary.rows for one in self.files]
        self._firsts, self.size = np.cumsum([0, *sizes]), sum(sizes)
        self._held: Array | None = None
        if self.size * ROW.itemsize <= _HELD:
            whole = (one.index_of([(0, one.summary.rows * ROW.itemsize)])[0] for one in self.files)
            self._held = np.frombuffer(b"".join(whole), ROW)

    def read(self, rows: Ints) -> Lines:
        order = rows.argsort()
        ascending = rows[order]
        numbers = self._numbers(ascending)
        index = self._index_of(ascending, numbers)
        texts = self._by_file(IndexedFile.text_of, numbers, spans_of(index), self._each)
        for place in mismatches(index, texts)[:1]:
            with naming(self.files[numbers[place]].file.plain_path):
                raise ValueError(
                    f"line {index['line'][place]} has changed since it was indexed, though the "
                    "file's size and time have not; give it a new time with touch, and make the "
                    "dataset again"
                )
        back = order.argsort()
        bad = np.flatnonzero(index["size"][back] < 0)
        return Lines(list(map(texts.__getitem__, back.tolist())), numbers[back], bad)

    def where(self, row: int) -> str:
        numbers = self._numbers(rows := np.array([row]))
        path: str = self.files[numbers[0]].file.plain_path
        try:
            return f"{path}, line {self._index_of(rows, numbers)['line'][0]}"
        except (OSError, ValueError):  # it is asked to explain that very error
            return path

    def _numbers(self, rows: Ints) -> Ints:
        return self._firsts.searchsorted(rows, "right") - 1

    def _index_of(self, ascending: Ints, numbers: Ints) -> Array:
        if self._held is not None:
            return self._held.take(ascending)
        starts = (ascending - self._firsts[numbers]) * ROW.itemsize
        spans = [(start, ROW.itemsize) for start in starts.tolist()]
        return np.frombuffer(b"".join(self._by_file(IndexedFile.index_of, numbers, spans)), ROW)

    def _by_file(
        self,
        read: Callable[[IndexedFile, list[Span]], list[bytes]],
        numbers: Ints,
        spans: list[Span],
        each: Callable[..., Any] = map,
    ) -> list[bytes]:
        if len(self.files) == 1:
            return read(self.files[0], spans)
        ends = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist()
        runs = [(self.files[numbers[first]], spans[first:stop]) for first, stop in pairwise(ends)]
        return list(chain.from_iterable(each(lambda run: read(*run), runs)))

    def _each(self, work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        """Threads help only where the work is waiting for a server."""
        return list(map(work, items)) if self._all_local else each_file(work, items)
