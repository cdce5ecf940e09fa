"""Where the records of a CSV file begin and end, and which of them are well formed.

No parser tells that, or goes on after a quote that is never closed. The grammar is RFC 4180's,
except that a field which does not start with a quote may have some inside it.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise, repeat, takewhile
from typing import Any, NamedTuple

import numpy as np

from unisample.backends import needs_extra
from unisample.files.line_scan import Scanned
from unisample.files.lines import MAX_ROW, decoded, is_blank, split_lines

_END = rb"(?:\r\n|\n|\r|\Z)"
_STRETCH = 1 << 19  # an open quote may have held back far more text, whose rows take much memory
_LINE = re.compile(rb"[^\r\n]*+" + _END)


class Syntax(NamedTuple):
    delimiter: str
    """One character, and then a space if spaces after it are no part of the next field."""
    quote: str | None

    def fields(self, record: bytes) -> list[str] | None:
        r"""None if its quotes are wrong. It is for a few records; `read_table` is for many.

        >>> Syntax(",", '"').fields(b'a,"b,""c",\n')
        ['a', 'b,"c', '']
        """
        if not (whole := _patterns(self).record.fullmatch(record)):
            return None
        found = _patterns(self).field.findall(whole[1] + self.delimiter[0].encode())
        quote = self.quote or "\n"
        return [
            field[1:-1].replace(2 * quote, quote) if field.startswith(quote) else field
            for field in (field.decode(errors="replace") for field, _ in found)
        ]

    def unspaced(self, record: bytes) -> list[bytes]:
        """The fields that follow a delimiter with no space, for a syntax that allows one."""
        found = _patterns(self).field.findall(record.rstrip(b"\r\n") + self.delimiter.encode())
        return [field for (_, before), (field, _) in pairwise(found) if len(before) == 1]

    def first_records(self, text: bytes, count: int) -> list[bytes]:
        """The first record of a file's start, and then up to `count` whole ones, not blank."""
        patterns = _patterns(self)
        first = next(found := patterns.anything.finditer(text))[0]
        whole = takewhile(lambda one: not patterns.unfinished.match(text, one.start()), found)
        return [first, *islice((one[0] for one in whole if not self.is_blank(one[0])), count)]

    def is_blank(self, record: bytes) -> bool:
        return is_blank(record) and self.delimiter[0].encode() not in record


class _Patterns(NamedTuple):
    field: re.Pattern[bytes]
    """A field and the delimiter after it."""
    record: re.Pattern[bytes]
    anything: re.Pattern[bytes]
    """A record, or else a line: wrong quotes spoil only that, and not all that follows."""
    unfinished: re.Pattern[bytes]
    """The start of a record whose last quote is still open."""
    reach: re.Pattern[bytes]
    """A record as far as its quotes are right."""
    template: bytes
    """A record with `%d` delimiters."""


@functools.cache
def _patterns(syntax: Syntax) -> _Patterns:
    # No group is possessive, as Python gets those wrong before 3.11.5.
    mark, quote = (re.escape(one).encode() for one in (syntax.delimiter[0], syntax.quote or ""))
    delimiter = mark + b" *+" * (len(syntax.delimiter) - 1)
    field, opened = rb"[^%b\r\n]*+" % mark, rb"(?!)"
    if quote:
        opened = rb"Q[^Q]*+(?:QQ[^Q]*+)*".replace(b"Q", quote)
        field = rb"(?:%b%b|(?!%b)%b)" % (opened, quote, quote, field)
    record = rb"(%b(?:%b%b)*)%b" % (field, delimiter, field, _END)
    return _Patterns(
        re.compile(rb"(%b)(%b)" % (field, delimiter)),
        re.compile(record),
        re.compile(rb"%b|[^\r\n]*+%b" % (record, _END)),
        re.compile(rb"(?:%b%b)*%b\Z" % (field, delimiter, opened)),
        re.compile(rb"(?:%b%b)*(?:%b)?" % (field, delimiter, opened)),
        (rb"%b(?:%b%b){" % (field, delimiter, field)).replace(b"%", b"%%") + rb"%d}" + _END,
    )


def records(blocks: Iterator[bytes], syntax: Syntax, width: int) -> Iterator[Scanned]:
    """Blocks cut into records. One that has not `width` fields is bad."""
    waiting: list[bytes] = []
    size = tried = 0
    for block in chain(blocks, [b""]):
        waiting.append(block)
        size += len(block)
        if size and (size >= 2 * tried or not block):  # doubling keeps a long record linear
            text, tried = b"".join(waiting), size
            for cut in _cuts(text, syntax, width, more=bool(block)):
                tried -= len(cut.text)
                yield _scanned(cut, syntax, width)
            waiting, size = [text[size - tried :]], tried


class _Cut(NamedTuple):
    text: bytes
    pieces: list[bytes]
    odd: list[int]
    """The places of those that are no record of the right width."""


def _scanned(cut: _Cut, syntax: Syntax, width: int) -> Scanned:
    text, pieces, odd = cut
    blank = {n for n in (odd if width > 1 else range(len(pieces))) if syntax.is_blank(pieces[n])}
    heights = None
    if len(split_lines(text)) > len(pieces):
        heights = np.fromiter(map(len, map(bytes.splitlines, pieces)), np.int64)
    return Scanned(pieces, sorted(blank), [n for n in odd if n not in blank], heights)


def _cuts(text: bytes, syntax: Syntax, width: int, *, more: bool) -> Iterator[_Cut]:
    """Its records, a stretch at a time. An unfinished one at its end waits for `more` text."""
    if not syntax.quote or syntax.quote.encode() not in text:
        pieces = split_lines(text)
        counts = np.fromiter(map(bytes.count, pieces, repeat(syntax.delimiter[0].encode())), int)
        yield _Cut(text, pieces, np.flatnonzero(counts != width - 1).tolist())
        return
    patterns = _patterns(syntax)
    good = re.compile(patterns.template % (width - 1)).match
    start, size, spoilt, waits = 0, len(text), 0, False
    while start < size and not waits:
        first, pause, pieces, odd = start, min(start + _STRETCH, size), [], []
        while start < pause:
            # A record that runs on into a spoilt one's quotes fails where that did. Trying each
            # would take quadratic time.
            if start >= spoilt or (stop := _end_of(_LINE, text, start)) > spoilt:
                stop = size
            if (found := good(text, start, stop)) is None:
                may_go_on = more and stop == size <= start + MAX_ROW
                if waits := bool(may_go_on and patterns.unfinished.match(text, start)):
                    break
                odd.append(len(pieces))
                found = patterns.anything.match(text, start, stop)
                assert found is not None
                if found[1] is None and stop == size:
                    spoilt = _end_of(patterns.reach, text, start)
            pieces.append(found[0])
            start = found.end()
        yield _Cut(text[first:start], pieces, odd)


def _end_of(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    found = pattern.match(text, start)
    assert found is not None
    return found.end()


def refuse(record: bytes, syntax: Syntax, width: int) -> None:
    """Say what is wrong with a bad record."""
    decoded(record)
    if (fields := syntax.fields(record)) is None:
        raise ValueError(
            "it has a quote that is never closed, or text after a closing quote; double the "
            "quotes inside a quoted field, or if quotes are ordinary text here pass quote=None"
        )
    if len(fields) != width:
        raise ValueError(
            f"it has {len(fields)} fields where the header has {width}, with delimiter="
            f"{syntax.delimiter!r}; mend it, or pass skip_errors="
        )
    raise ValueError(
        "it repeats the header, as where files were joined; remove it, or pass skip_errors="
    )


def read_table(texts: Sequence[bytes], syntax: Syntax, options: Any, width: int) -> Any:
    """Well-formed records as an Arrow table. In its ConvertOptions, columns are called 0, 1, ..."""
    arrow, mark = pyarrow(), syntax.delimiter[0]
    if len(syntax.delimiter) > 1:
        unpadded = functools.partial(_patterns(syntax).field.sub, rb"\1" + mark.encode())
        texts = [unpadded(text.rstrip(b"\r\n") + mark.encode())[:-1] for text in texts]
    # Arrow passes over empty lines, and would drop a byte order mark from the very first field.
    text = b"\n".join([b"", *texts, b""])
    reading = arrow.csv.ReadOptions(
        use_threads=False, block_size=min(len(text) + 1, 1 << 30), column_names=_numerals(width)
    )
    parsing = arrow.csv.ParseOptions(
        delimiter=mark, quote_char=syntax.quote or False, newlines_in_values=True
    )
    return arrow.csv.read_csv(arrow.BufferReader(text), reading, parsing, options)


@functools.cache
def _numerals(count: int) -> list[str]:
    return list(map(str, range(count)))


@functools.cache
def pyarrow() -> Any:
    with needs_extra("pyarrow", "arrow"):
        import pyarrow
        import pyarrow.csv
    return pyarrow
