"""Reading rows of CSV files as the types that their columns have over all the files."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from unisample.arguments import show
from unisample.datasets.collate.records import FreshRows
from unisample.datasets.formats.text.base import LineSource, RowError
from unisample.datasets.formats.text.csv_header import CsvOptions
from unisample.datasets.formats.text.csv_records import Syntax, pyarrow, read_table, refuse
from unisample.datasets.formats.text.csv_scan import Table
from unisample.datasets.formats.text.csv_types import (
    FALSE,
    TRUE,
    Kind,
    may_have_decimal_commas,
    settled,
)
from unisample.datasets.formats.text.options import by_column, filler, require_known
from unisample.files.line_index import LineIndex, Lines

_ARROW_TYPES = {bool: "bool", int: "int64", float: "float64", str: "string"}


class _Layout(NamedTuple):
    """What files must have in common to be parsed together."""

    syntax: Syntax
    width: int
    places: tuple[int, ...]


class _Column(NamedTuple):
    name: str
    parsed_as: type
    convert: Callable[[str], Any] | None
    """From `types=`, for a column that is text as it stands."""
    nulls: frozenset[str]
    """The text that stands for None."""
    fill: Any


class CsvSource(LineSource):
    def __init__(
        self,
        index: LineIndex,
        asked: list[str],
        types: Any,
        options: CsvOptions,
        fill_null: Any,
    ) -> None:
        super().__init__(index)
        tables = [
            msgspec.msgpack.decode(file.summary.findings, type=Table | None) for file in index.files
        ]
        found = [(one.file.plain_path, t) for one, t in zip(index.files, tables, strict=True) if t]
        kinds = dict.fromkeys(_names(found, asked), Kind(0))
        layouts: dict[_Layout | None, int] = {}
        numbers = []
        for table in tables:
            layout = None
            if table is not None:
                layout = _Layout(
                    table.syntax, table.width, tuple(map(table.places.__getitem__, kinds))
                )
                kinds = {name: kind | table.kinds[name] for name, kind in kinds.items()}
            numbers.append(layouts.setdefault(layout, len(layouts)))
        self._layouts: list[Any] = list(layouts)
        self._layout_of, self._options = np.array(numbers), options
        chosen, fill = by_column("types", types, kinds), by_column("fill_null", fill_null, kinds)
        # Where commas part the fields, a comma in a number is no decimal one.
        commas = options.decimal == "." and any(
            table.syntax.delimiter[0] != "," for _, table in found
        )
        self._plan, self.types = list[_Column](), {}
        for name, kind in kinds.items():
            if commas and name not in chosen and may_have_decimal_commas(kind):
                raise ValueError(
                    f"the column {name!r} of {found[0][0]} has numbers with commas; if those are "
                    f"decimal marks pass decimal=',', and to keep the text types={{{name!r}: str}}"
                )
            self._add(name, kind, chosen.get(name), fill)

    def _add(self, name: str, kinds: Kind, chosen: Any, fill: dict[str, Any]) -> None:
        if chosen is bool and settled(kinds) is not bool:
            chosen = _to_bool
        elif chosen is not None and not callable(chosen):
            raise TypeError(
                f"types must give {name!r} str, int, float, bool or a function, got {show(chosen)}"
            )
        value = fill.get(name)
        if chosen is float or (chosen is None and isinstance(value, float | np.floating)):
            kinds |= Kind.FLOAT if settled(kinds) is int and Kind.LONG not in kinds else 0
        if not kinds & ~Kind.NULL and chosen is None and not isinstance(value, str | None):
            chosen = type(filler(name, value, []))  # nothing else tells an empty column's type
        natural = chosen is None or chosen is settled(kinds)
        parsed_as = settled(kinds) if natural else str
        convert = None if natural or chosen is str else chosen
        kind = bool if chosen is _to_bool else convert or parsed_as
        if convert is float and self._options.decimal == ",":
            convert = _with_comma
        known = [kind.__name__] if isinstance(kind, type) and kind in _ARROW_TYPES else []
        value = filler(name, fill[name], known) if name in fill else None
        if kind is int and type(value) is float:
            raise ValueError(f"fill_null's {value} does not fit {name!r}, which must stay int")
        nulls = frozenset(self._options.null_values).union([] if kind is str else [""])
        self._plan.append(_Column(name, parsed_as, convert, nulls, value))
        gaps = Kind.NULL in kinds and kind is not str and value is None
        self.types[name] = " or ".join((known or ["object"]) + ["None"] * gaps)

    def _refuse(self, text: bytes, file: int) -> None:
        layout = self._layouts[self._layout_of[file]]
        refuse(text, layout.syntax, layout.width)

    def _columns(self, lines: Lines) -> dict[str, Any]:
        if not self._plan:
            return {}
        numbers = self._layout_of[lines.files]
        if (numbers == numbers[0]).all():
            table = self._table(lines.texts, numbers[0])
        else:
            groups = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
            tables = [self._table([lines.texts[n] for n in at], numbers[at[0]]) for at in groups]
            alike = [table.rename_columns(list(self.types)) for table in tables]
            table = pyarrow().concat_tables(alike).take(np.concatenate(groups).argsort())
        return {
            column.name: self._values(column, parsed)
            for column, parsed in zip(self._plan, table.columns, strict=True)
        }

    def _table(self, texts: Sequence[bytes], number: int) -> Any:
        layout = self._layouts[number]
        options = _converting(
            layout.places, tuple(one.parsed_as for one in self._plan), self._options
        )
        return read_table(texts, layout.syntax, options, layout.width)

    def _values(self, column: _Column, parsed: Any) -> Any:
        if column.parsed_as is not str:
            if not parsed.null_count and self._may_stack(column.name):
                return np.array(parsed.to_numpy())
            values = parsed.to_pylist()
        else:
            values = parsed.to_pylist()
            if column.nulls:
                values = [None if text in column.nulls else text for text in values]
        if column.convert is not None:
            values = [_converted(column, text, place) for place, text in enumerate(values)]
        if column.fill is not None:
            values = [column.fill if value is None else value for value in values]
        return FreshRows(values)


def _names(tables: list[tuple[str, Table]], asked: list[str]) -> list[str]:
    if not tables:
        return asked
    path, first = tables[0]
    require_known("columns", asked, first.places)
    names = asked or list(first.places)
    for other, table in tables:
        if not table.places.keys() >= set(names) or (not asked and len(table.places) > len(names)):
            raise ValueError(
                f"{path} has the columns {show(list(first.places))}, but {other} has "
                f"{show(list(table.places))}; choose among those that all files have with columns="
            )
    return names


@functools.lru_cache(maxsize=64)
def _converting(places: tuple[int, ...], types: tuple[type, ...], options: CsvOptions) -> Any:
    names = list(map(str, places))
    return pyarrow().csv.ConvertOptions(
        check_utf8=False,  # the scanner has
        column_types=dict(zip(names, map(_ARROW_TYPES.__getitem__, types), strict=True)),
        include_columns=names,
        null_values=["", *options.null_values],
        decimal_point=options.decimal,
        true_values=TRUE,
        false_values=FALSE,
    )


def _converted(column: _Column, text: str | None, place: int) -> Any:
    assert column.convert is not None
    try:
        return None if text is None else column.convert(text)
    except ValueError as error:
        raise RowError(
            place,
            f"its {column.name!r} is {show(text)}, which does not fit types= ({error}); if that "
            "stands for no value, list it in null_values=",
        ) from None


def _with_comma(text: str) -> float:
    if "." in text:
        raise ValueError("it has a point, and the decimal mark is a comma")
    return float(text.replace(",", "."))


def _to_bool(text: str) -> bool:
    if text not in (*TRUE, *FALSE, "1", "0"):
        raise ValueError("a bool is true, false, 1 or 0")
    return text in (*TRUE, "1")
