"""A table as lines for a terminal."""

import shutil
import textwrap
from collections.abc import Iterator

from unisample.tables.schema import TITLES, Case, Column, Table
from unisample.tables.text import api_text, grids, outcome_text, setting_text


def printable(text: str, keep: str = "\n") -> str:
    """Text with its control characters spelt out, so that a file cannot steer the terminal."""
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def table_lines(table: Table, target: Column | None = None) -> Iterator[str]:
    yield from _wrapped(f"{table.concept}: {table.summary}", "")
    names = {column: f"{api_text(column, api)}. {api.note}" for column, api in table.api.items()}
    yield from _cells(names if target is None else {target: "no counterpart"} | names, "  ")
    yield from _cases("Silent differences", [case for case in table.cases if case.silent])
    for grid in grids(table):
        yield from ("", grid.title + (" [position]" if grid.title == "Parameters" else ""))
        for _, meaning, cells in grid.rows:
            yield from _wrapped(meaning, "  ")
            yield from _cells(cells, "    ")
    yield from _cases("Other cases", [case for case in table.cases if not case.silent])


def _cases(title: str, cases: list[Case]) -> Iterator[str]:
    yield from ("", title) if cases else ()
    for case in cases:
        setting = setting_text(case)
        yield from _wrapped(case.summary + (f" ({setting})" if setting else ""), "  ")
        yield from _cells(
            {c: f"{o.call}  {outcome_text(o)}" for c, o in case.columns.items()}, "    "
        )
        yield from _wrapped(f"Safe: {case.safe}", "    ") if case.safe else ()


def _cells(cells: dict[Column, str], indent: str) -> Iterator[str]:
    width = max((len(TITLES[column]) for column in cells), default=0) + 2
    for column, text in cells.items():
        yield from _wrapped(text.replace("\n", "; "), indent + TITLES[column].ljust(max(width, 11)))


def _wrapped(text: str, lead: str) -> list[str]:
    width = min(max(shutil.get_terminal_size((110, 24)).columns, 60), 130)
    return textwrap.wrap(
        printable(text),
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
