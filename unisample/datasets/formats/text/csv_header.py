"""What the first lines of a CSV file say about its delimiter and its columns' names.

Whatever they leave in doubt is an error. All later rows are then held to what they say.
"""

import re
from collections import Counter
from statistics import mode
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
    skip_blank: bool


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
        if syntax.fields(first) != names:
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
    elif options.header is True:
        names = _numbered(names)
    if twice := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise ValueError(
            f"its header has {twice[0]!r} twice; pass header=True to call the second "
            f"{twice[0] + '.1'!r}, or all names as header=[...] with skip_lines={skipped + 1}"
        )
    return Header(syntax, names, before + len(first), first.rstrip(b"\r\n"))


def _numbered(names: list[str]) -> list[str]:
    """As pandas calls columns that share a name: a, a.1, a.2."""
    seen, numbered = Counter[str](), []
    for name in names:
        numbered.append(f"{name}.{seen[name]}" if name and seen[name] else name)
        seen[name] += 1
    return numbered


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
            width = mode(rest or [1])
            # A column of sentences may have one comma in most of them, but not in nearly all.
            if width > 1 and rest.count(width) >= max(2, len(rest) - 2):
                raise ValueError(
                    f"its first line is one field, but {mark!r} cuts the others into {width}; "
                    f"{TITLE}, and for a single column pass a delimiter= that it does not hold"
                )
        _refuse_spaces(text)
        fitting = [usual]
    if len(fitting) != 1:
        raise ValueError(
            f"its delimiter is in doubt, as its first line has {' and '.join(map(repr, cutting))}; "
            f"pass one, as with delimiter={(fitting or cutting)[-1]!r}, or {TITLE}"
        )
    return _spacing(text, fitting[0], quote, widths[fitting[0]])


def _refuse_spaces(text: bytes) -> None:
    """One column of words may have as many in each row, but hardly a number at one place."""
    first, *rest = (line.decode(errors="replace").split() for line in split_lines(text)[:_ROWS])
    rows = list(filter(None, rest))
    alike = len(first) > 1 and {len(row) for row in rows} == {len(first)}
    if alike and any(all(map(is_value, column)) for column in zip(*rows, strict=True)):
        raise ValueError(
            "its delimiter is in doubt, as spaces may part its columns; pass delimiter=' ', or "
            "for a single column delimiter=','"
        )


def _spacing(text: bytes, mark: str, quote: str | None, widths: list[int]) -> Syntax:
    """Spaces belong to the delimiter if they follow every one, from the header on."""
    padded = Syntax(f"{mark} ", quote)
    first, *rest = map(padded.unspaced, padded.first_records(text, _ROWS))
    if first or widths[0] == 1 or not _most_are(widths[0], widths):
        return Syntax(mark, quote)
    # Whether an empty or a quoted field has a space before it changes nothing.
    if any(field[:1] not in (quote or "").encode() for fields in rest for field in fields):
        raise ValueError(
            f"its first line has a space after each {mark!r}, but not all do; pass delimiter="
            f"{padded.delimiter!r} to drop such spaces, or delimiter={mark!r} to keep them"
        )
    return padded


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
    """A name is no number. Where all is text, it does not keep coming up in its own column."""
    rows = [row for row in rows if len(row) == len(names) and row != names]
    columns = list(zip(*rows, strict=True))
    all_text = bool(rows) and not any(all(map(is_value, column)) for column in columns)
    for place, name in enumerate(names):
        if is_value(name) or (name and all_text and columns[place].count(name) > 1):
            raise ValueError(
                f"its first line, {show(names)}, may be a row, as it has {name!r}; pass "
                "header=True if it is the header, and else header=False or the names as "
                "header=[...]"
            )
