"""What the first lines of a CSV file say about its delimiter and its columns' names.

Whatever they leave in doubt is an error. All later rows are then held to what they say.
"""

import re
from collections import Counter
from typing import NamedTuple

from unisample.arguments import show
from unisample.datasets.formats.text.csv_records import Syntax
from unisample.datasets.formats.text.csv_types import is_value
from unisample.files.lines import decoded, is_blank, split_lines

_DELIMITERS = ",;\t|"
_ROWS = 100
_EXCEL = re.compile(rb'"?sep=([^\r\n"])"?[,;\t]*[\r\n]*', re.IGNORECASE)
TITLE = "if lines come before the header, pass skip_lines="


class CsvOptions(NamedTuple):
    delimiter: str | None
    quote: str | None
    header: bool | tuple[str, ...] | None
    skip_lines: int
    null_values: tuple[str, ...]
    decimal: str


class Header(NamedTuple):
    syntax: Syntax
    names: list[str]
    """An empty one is of a column that has none."""
    size: int
    """How many bytes come before the first row."""
    record: bytes | None
    """The header as it is written, without its line end."""


def read_header(head: bytes, options: CsvOptions, is_tsv: bool) -> Header | None:
    """None for a file with nothing in it."""
    lines, skipped, delimiter = split_lines(head), options.skip_lines, options.delimiter
    for line in lines[skipped:]:
        if declared := _EXCEL.fullmatch(line):
            delimiter = delimiter or decoded(declared[1])
        elif not is_blank(line) or (b"\t" in line and options.header not in (None, True)):
            break
        skipped += 1
    if not (text := b"".join(lines[skipped:])):
        return None
    before = len(head) - len(text)
    syntax = Syntax(delimiter, options.quote) if delimiter else _syntax(text, options, is_tsv)
    first, *rest = syntax.first_records(text, _ROWS)
    rows = [fields for fields in map(syntax.fields, rest) if fields is not None]
    if isinstance(options.header, tuple):
        names = list(options.header)
        _check_width(names, [syntax.fields(first) or [], *rows], syntax)
        return Header(syntax, names, before, None)
    if (found := syntax.fields(first)) is None:
        raise ValueError(f"the quotes in its first line, {show(first)}, are wrong; pass quote=None")
    _check_width(found, rows, syntax)
    if options.header is False:
        return Header(syntax, [f"column_{n}" for n in range(len(found))], before, None)
    decoded(first)
    names = [name.strip() for name in found]
    if options.header is None:
        _check_is_header(names, rows)
    if twice := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise ValueError(
            f"its header has {twice[0]!r} twice; name the columns with header=[...] and "
            f"skip_lines={skipped + 1}"
        )
    return Header(syntax, names, before + len(first), first.rstrip(b"\r\n"))


def _syntax(text: bytes, options: CsvOptions, is_tsv: bool) -> Syntax:
    """The one delimiter that cuts the first line, and most others into as many fields."""
    quote, widths = options.quote, {}
    for mark in _DELIMITERS:
        # With spaces after it, so that a quote there counts.
        padded = Syntax(f"{mark} ", quote)
        widths[mark] = [len(padded.fields(one) or []) for one in padded.first_records(text, _ROWS)]
    cutting = [mark for mark, (first, *_) in widths.items() if first > 1]
    fitting = [mark for mark in cutting if _most_are(widths[mark][0], widths[mark])]
    usual = "\t" if is_tsv else ","
    if is_tsv and (usual in cutting or not fitting):
        fitting = [usual]
    elif not fitting and usual in cutting:
        fitting = [usual]  # `_check_width` decides
    elif not cutting:
        for mark, (_, *rest) in widths.items():
            if len(rest) > 1 and min(rest[1:]) > 1 and len(set(rest[1:])) == 1:
                raise ValueError(
                    f"its first line is one field, but {mark!r} cuts the others into {rest[-1]}; "
                    f"{TITLE}, and for a single column pass a delimiter= that it does not hold"
                )
        fitting = [usual]
    if len(fitting) != 1:
        raise ValueError(
            f"its delimiter is in doubt, as its first line has {' and '.join(map(repr, cutting))}; "
            f"pass one, as with delimiter={(fitting or cutting)[-1]!r}, or {TITLE}"
        )
    plain, padded = Syntax(mark := fitting[0], quote), Syntax(f"{mark} ", quote)
    first = padded.first_records(text, 0)[0]
    spaced = first.count(mark.encode()) == first.count(f"{mark} ".encode())
    is_table = _most_are(widths[mark][0], widths[mark])
    if spaced and is_table and plain.fields(first) != padded.fields(first):
        raise ValueError(
            f"its first line has a space after each {mark!r}; pass delimiter={padded.delimiter!r} "
            f"to drop such spaces from all values, or delimiter={mark!r} to keep them"
        )
    return plain


def _most_are(width: int, widths: list[int]) -> bool:
    return 2 * widths.count(width) > len(widths)


def _check_width(names: list[str], rows: list[list[str]], syntax: Syntax) -> None:
    widths = Counter(map(len, rows))
    if len(rows) > 1 and len(names) not in widths:
        raise ValueError(
            f"its header {show(names)} has {len(names)} fields, but its first rows have "
            f"{widths.most_common(1)[0][0]}, with delimiter={syntax.delimiter!r}; {TITLE}, or "
            "else pass another delimiter=, or all the names as header=[...]"
        )


def _check_is_header(names: list[str], rows: list[list[str]]) -> None:
    """A name is no number, and does not keep coming up as a value of its own column."""
    rows = [row for row in rows if len(row) == len(names) and row != names]
    for place, name in enumerate(names):
        if is_value(name) or (name and sum(row[place] == name for row in rows) > 1):
            raise ValueError(
                f"its first line, {show(names)}, may be a row, as it has {name!r}; pass "
                "header=True if it is the header, and else header=False or the names as "
                "header=[...]"
            )
