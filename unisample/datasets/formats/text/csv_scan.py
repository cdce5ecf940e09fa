"""The pass over a CSV file that finds its rows, its bad lines and its columns' types."""

import re
from collections.abc import Iterator
from itertools import chain

import msgspec

from unisample.datasets.formats.text.csv_header import TITLE, CsvOptions, Header, read_header
from unisample.datasets.formats.text.csv_records import Syntax, pyarrow, read_table, records
from unisample.datasets.formats.text.csv_types import Kind, widened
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
            if not name and any(names[:place]) and self._options.header is None:
                raise ValueError(
                    f"its header gives column {place + 1} no name; {TITLE}, or if that "
                    "is the header, header=True"
                )
            name = name or f"Unnamed: {place}"  # as pandas calls the index that it has written
            while name in places or (not names[place] and name in names):
                name += ".1"  # it has been through pandas twice
            places[name] = place
        kinds = {name: int(self._kinds[place]) for name, place in places.items()}
        return Table(self._header.syntax, len(names), places, kinds)

    def _examined(self, scanned: Scanned, header: Header) -> Scanned:
        pieces = scanned.pieces
        text = b"".join(pieces)
        bad = {*scanned.bad, *undecodable(text, pieces)}
        if header.record and len(header.names) > 1 and header.record in text:
            bare = (piece.rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf") for piece in pieces)
            bad.update(place for place, piece in enumerate(bare) if piece == header.record)
        if self._options.skip_blank:
            marks = f"{header.syntax.delimiter} \r\n".encode()
            empty = [place for place, piece in enumerate(pieces) if not piece.strip(marks)]
            scanned = scanned._replace(no_rows=[*scanned.no_rows, *empty])
        if left_out := bad.union(scanned.no_rows):
            pieces = [piece for place, piece in enumerate(pieces) if place not in left_out]
        if pieces:
            self._add_kinds(pieces, header.syntax)
        return scanned._replace(bad=sorted(bad))

    def _add_kinds(self, rows: list[bytes], syntax: Syntax) -> None:
        places = [place for place, kinds in enumerate(self._kinds) if Kind.TEXT not in kinds]
        if not (names := list(map(str, places))):
            return
        options = pyarrow().csv.ConvertOptions(
            column_types=dict.fromkeys(names, pyarrow().binary()),
            include_columns=names,
            null_values=["", *self._options.null_values],
            strings_can_be_null=True,
        )
        table = read_table(rows, syntax, options, len(self._kinds))
        seen = [self._kinds[place] for place in places]
        for place, kinds in zip(
            places, widened(seen, table.columns, self._options.decimal), strict=True
        ):
            self._kinds[place] = kinds
