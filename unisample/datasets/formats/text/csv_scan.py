"""The pass over a CSV file that finds its rows, its bad lines and its columns' types."""

import re
from collections.abc import Iterator
from itertools import chain

import msgspec
import numpy as np

from unisample.datasets.formats.text.csv_header import TITLE, CsvOptions, Header, read_header
from unisample.datasets.formats.text.csv_records import Syntax, pyarrow, read_table, records
from unisample.datasets.formats.text.csv_types import Kind, kinds_in
from unisample.files.line_scan import Scanned, Scanner
from unisample.files.lines import split_lines, undecodable
from unisample.files.paths import File

_HEAD_LINES = 200
_TSV = re.compile(r"\.(tsv|tab)(\.\w+)?$", re.IGNORECASE)


class Table(msgspec.Struct):
    """What one file holds."""

    syntax: Syntax
    width: int
    places: dict[str, int]
    """Of each column among a record's fields."""
    kinds: dict[str, int]


class CsvScanner(Scanner):
    def __init__(self, options: CsvOptions, file: File) -> None:
        self._options, self._is_tsv = options, bool(_TSV.search(file.plain_path))
        self.key = f"csv 1 {tuple(options)}"
        self._header: Header | None = None
        self._kinds: list[Kind] = []

    def scan(self, blocks: Iterator[bytes]) -> Iterator[Scanned]:
        parts, wanted = [], self._options.skip_lines + _HEAD_LINES
        while wanted > 0 and (block := next(blocks, None)):
            parts.append(block)
            wanted -= len(split_lines(block))
        head = b"".join(parts)
        self._header = header = read_header(head, self._options, self._is_tsv)
        if header is None:
            if not all(map(bytes.isspace, blocks)):
                raise ValueError(f"it starts with {_HEAD_LINES} blank lines or more; {TITLE}")
            return
        before = split_lines(head[: header.size])
        yield Scanned(before, range(len(before)))
        self._kinds = [Kind(0)] * len(header.names)
        rest = filter(None, chain([head[header.size :]], blocks))
        for scanned in records(rest, header.syntax, len(header.names)):
            yield self._examined(scanned, header)

    def findings(self) -> Table | None:
        if self._header is None:
            return None
        names, places = self._header.names, {}
        for place, name in enumerate(names):
            if not name and self._kinds[place] in Kind.NULL:
                continue  # a spreadsheet's spare column
            if not name and any(names[:place]):
                raise ValueError(
                    f"its header gives column {place + 1} no name; {TITLE}, or else name all "
                    "columns with header=[...] and pass over the header with skip_lines="
                )
            places[name or f"Unnamed: {place}"] = place  # as pandas calls the index that it wrote
        kinds = {name: int(self._kinds[place]) for name, place in places.items()}
        return Table(self._header.syntax, len(names), places, kinds)

    def _examined(self, scanned: Scanned, header: Header) -> Scanned:
        pieces = scanned.pieces
        text = b"".join(pieces)
        bad = {*scanned.bad, *undecodable(text, pieces)}
        if header.record and len(header.names) > 1 and header.record in text:
            bare = (piece.rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf") for piece in pieces)
            bad.update(place for place, piece in enumerate(bare) if piece == header.record)
        if left_out := bad.union(scanned.no_rows):
            pieces = [piece for place, piece in enumerate(pieces) if place not in left_out]
        if pieces:
            self._add_kinds(pieces, header.syntax)
        return scanned._replace(bad=sorted(bad))

    def _add_kinds(self, rows: list[bytes], syntax: Syntax) -> None:
        open_places = [str(n) for n in np.flatnonzero(np.array(self._kinds) < Kind.TEXT)]
        if not open_places:
            return
        options = pyarrow().csv.ConvertOptions(
            column_types=dict.fromkeys(open_places, pyarrow().binary()),
            include_columns=open_places,
            null_values=["", *self._options.null_values],
            strings_can_be_null=True,
        )
        table = read_table(rows, syntax, options, len(self._kinds))
        for place, column in zip(map(int, open_places), table.columns, strict=True):
            for chunk in column.chunks:
                self._kinds[place] |= kinds_in(chunk, self._options.decimal)
