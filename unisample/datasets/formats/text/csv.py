"""`CsvDataset`."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from unisample.arguments import choice, flag, integer, show
from unisample.datasets.formats.base import asked_columns
from unisample.datasets.formats.text.base import LineDataset, find_text, open_index
from unisample.datasets.formats.text.csv_header import CsvOptions
from unisample.datasets.formats.text.csv_records import pyarrow
from unisample.datasets.formats.text.csv_scan import CsvScanner
from unisample.datasets.formats.text.csv_source import CsvSource
from unisample.files.paths import Paths

_MARK = r"[\x01-\t\x0b\x0c\x0e-/:-@\[\]-`{-~]"  # ASCII, but no letter, digit or line end


class CsvDataset(LineDataset):
    """CSV and TSV files, read at random. A row is a dict. It needs the extra `arrow`.

    A column is int, float or bool only if all its fields in all files are, with no loss: `007`
    keeps it text. An empty field is None there, and `""` in a column of text.

    Args:
        paths: A file, a folder, a glob, a brace range, an fsspec URL, or a list of those.
        columns: The columns to read; by default all. Files may have them in any order.
        delimiter: One character. With a space after it, as in `", "`, spaces that follow it are
            dropped. By default a comma, a semicolon, a tab or `|`, if the file leaves no doubt.
        quote: The character around fields; None if quotes are ordinary text.
        header: True if the first line has the columns' names. For files that have none, the
            names, or False for `column_0`, `column_1`, ... By default the first line is the
            header, and one that looks like a row is an error.
        skip_lines: How many lines to pass over at the start of each file.
        skip_blank: Leave out rows whose fields are all empty, as spreadsheets leave them.
        decimal: The decimal mark, `"."` or `","`.
        types: For some columns, `str`, `int`, `float`, `bool`, or a function of a field's text.
        null_values: Text that stands for None in any column, such as `["NA"]`.
        fill_null: For some columns, the value that takes the place of None.
        encoding, max_unpacked, storage_options: As for `TextDataset`.
    """

    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        *,
        delimiter: str | None = None,
        quote: str | None = '"',
        header: bool | Sequence[str] | None = None,
        skip_lines: int = 0,
        skip_blank: bool = False,
        decimal: str = ".",
        types: Mapping[str, Callable[[str], Any]] | None = None,
        null_values: Sequence[str] = (),
        fill_null: Mapping[str, Any] | None = None,
        encoding: str | None = None,
        max_unpacked: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        pyarrow()
        asked = asked_columns(columns)
        _check_marks(delimiter, quote)
        options = CsvOptions(
            delimiter,
            quote,
            header if header is None or isinstance(header, bool) else _names(header),
            integer("skip_lines", skip_lines),
            _strings("null_values", null_values, "a list of strings"),
            choice("decimal", decimal, (".", ",")),
            flag("skip_blank", skip_blank),
        )
        files = find_text(paths, (".csv", ".tsv"), storage_options)
        index = open_index(files, partial(CsvScanner, options), encoding, max_unpacked)
        super().__init__(CsvSource(index, asked, types, options, fill_null))


def _check_marks(delimiter: Any, quote: Any) -> None:
    if delimiter is not None and not re.fullmatch(f"{_MARK} ?", str(delimiter)):
        raise ValueError(
            f"delimiter must be one ASCII mark such as ';' or '\\t', or one and a space, "
            f"got {show(delimiter)}"
        )
    taken = (delimiter or ",;\t|") + " "
    if quote is not None and (not re.fullmatch(_MARK, str(quote)) or quote in taken):
        raise ValueError(
            f"quote must be None, or one ASCII mark that is no delimiter, got {show(quote)}"
        )


def _names(header: Any) -> tuple[str, ...]:
    names = _strings("header", header, "True, False or a list of names")
    if not names or len(set(filter(None, names))) < len(names):
        raise ValueError(f"header must give each column a name of its own, got {show(header)}")
    return names


def _strings(option: str, values: Any, rule: str) -> tuple[str, ...]:
    if not isinstance(values, list | tuple) or not all(isinstance(one, str) for one in values):
        raise TypeError(f"{option} must be {rule}, got {show(values)}")
    return tuple(values)
