"""The header, records and typed columns of CSV files, as MindSpore reads them."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import msgspec
import numpy as np

from unisample.datasets.formats.text.base import RowError
from unisample.datasets.formats.text.csv_records import Syntax, records
from unisample.dialects.mindspore.readers.lines import LineRows, ending_in_lf
from unisample.dialects.mindspore.readers.numbers import numbers_in
from unisample.dialects.mindspore.rows import Block
from unisample.files.line_scan import Scanned, Scanner
from unisample.files.lines import undecodable
from unisample.files.paths import File
from unisample.trees import Array

_MARK = "\ufeff"


class CsvRows(LineRows):
    """With no `names`, the first line of each file has them. `defaults` give only the types."""

    def __init__(
        self, paths: list[str], delimiter: str, names: list[str], defaults: list[int | float | str]
    ) -> None:
        self._syntax, self._has_header = Syntax(delimiter, '"'), not names
        super().__init__(paths, partial(_CsvScanner, self._syntax, len(names)))
        self.names = names or self._header(paths)
        if len(defaults) > len(self.names):
            raise ValueError(
                f"column_defaults must have at most a value for each of {self.names}, got "
                f"{len(defaults)}; if those are not the columns, check field_delim={delimiter!r}"
            )
        self._defaults = defaults + [""] * (len(self.names) - len(defaults))

    def _header(self, paths: list[str]) -> list[str]:
        first, *others = [
            msgspec.msgpack.decode(file.summary.findings, type=list[str])
            for file in self._index.files
        ]
        for path, names in zip(paths[1:], others, strict=True):
            if names != first:
                raise ValueError(
                    f"dataset_files must have one header, but {paths[0]} has {first} and {path} "
                    f"has {names}; for files with no header, pass column_names"
                )
        if len(set(first)) < len(first):
            raise ValueError(
                f"the first line of {paths[0]} must have distinct names, got {first}; for a file "
                "with no header, pass column_names"
            )
        return [_MARK * bool(self._marked[0]) + first[0], *first[1:]]

    def _columns(self, texts: list[bytes], marked: list[int]) -> Block:
        delimiter, width = self._syntax.delimiter, len(self.names)
        joined = delimiter.encode().join([text.rstrip(b"\r\n") for text in texts])
        fields = self._syntax.fields(joined) if b'"' in joined else joined.decode().split(delimiter)
        assert fields is not None  # the scan has found each record well formed
        if not self._has_header and isinstance(self._defaults[0], str):
            for place in marked:
                fields[place * width] = _MARK + fields[place * width]
        columns = []
        for place, (name, default) in enumerate(zip(self.names, self._defaults, strict=True)):
            values = fields[place::width]
            if isinstance(default, str):
                columns.append(np.array(values))
            else:
                columns.append(_numbers(name, values, default))
        return tuple(columns)

    def _fault(self, text: bytes) -> str:
        if (fields := self._syntax.fields(text)) is None:
            return (
                "it has a quote that is never closed, or text after a closing quote; double the "
                "quotes inside a quoted field"
            )
        return (
            f"it has {len(fields)} fields for the columns {self.names}, with field_delim="
            f"{self._syntax.delimiter!r}; mend it, or pass the file's own field_delim"
        )


class _CsvScanner(Scanner):
    """With a `width` of 0, the first line is the header."""

    def __init__(self, syntax: Syntax, width: int, file: File) -> None:
        self._syntax, self._width = syntax, width
        self._names: list[str] = []
        self.key = f"mindspore csv 1 {syntax.delimiter!r} {width}"

    def scan(self, blocks: Iterator[bytes]) -> Iterator[Scanned]:
        if not self._width:
            blocks = ending_in_lf(blocks)
            header, end, rest = next(blocks, b"").partition(b"\n")
            self._names = _names(header, self._syntax.delimiter)
            yield Scanned([header + end], [0])
            blocks = filter(None, chain([rest], blocks))
        width = self._width or len(self._names)
        for found in records(blocks, self._syntax, width):
            pieces, empty = found.pieces, found.no_rows
            if width == 1:  # a line of spaces is a field
                empty = [place for place in empty if not pieces[place].strip(b"\r\n")]
            bad = sorted({*found.bad, *undecodable(b"".join(pieces), pieces)})
            yield found._replace(no_rows=empty, bad=bad)

    def findings(self) -> list[str]:
        return self._names


def _names(header: bytes, delimiter: str) -> list[str]:
    """Quotes mean nothing in a header: they stay in the names."""
    if undecodable(header, [header]):
        raise ValueError("its first line is not UTF-8; save the file in that encoding")
    names = [name.rstrip("\r") for name in header.decode().removesuffix(delimiter).split(delimiter)]
    if not any(names) or any("\r" in name for name in names):
        raise ValueError(
            "its first line must have the columns' names and end in LF or CRLF; for a file with "
            "no header, pass column_names"
        )
    return names


def _numbers(name: str, fields: list[str], default: float) -> Array:
    try:
        return numbers_in(fields, np.dtype("int32" if isinstance(default, int) else "float32"))
    except RowError as error:
        raise RowError(
            error.place,
            f"column {name!r} {error.reason}. Its column_defaults value gives its type and fills "
            "no gap: make it '' to read the column as text. With column_names, a header counts as "
            "a row",
        ) from None
