"""The reference as Markdown, generated from the tables. A table's text is never taken as markup."""

import re
from collections.abc import Iterable, Iterator

from unisample.tables.cells import Cell
from unisample.tables.schema import PYTHON_COLUMNS, TITLES, Case, Table
from unisample.tables.text import (
    TERMS,
    api_cell,
    example_text,
    provenance,
    result_text,
    row_cell,
    row_name,
    warning_text,
)


def markdown(tables: Iterable[Table]) -> str:
    ordered = list(tables)
    lines = [
        "# Reference",
        "",
        "Generated from the [difference tables](tables.md) by `make docs`. "
        "[reference.html](reference.html) has the same, with search.",
        "",
        *(f"- **{term}**: {meaning}" for term, meaning in TERMS.items()),
        "",
        " · ".join(f"[{_escaped(t.concept)}](#{t.concept.lower()})" for t in ordered),
    ]
    return "\n".join([*lines, *(line for table in ordered for line in _table_lines(table))]) + "\n"


def _table_lines(table: Table) -> Iterator[str]:
    yield from ("", f"## {_escaped(table.concept)}", "", _escaped(table.summary), "")
    for column in table.api | table.instead:
        source = provenance(column, table.api[column]) if column in table.api else ""
        yield f"- {TITLES[column]}: {_cell(api_cell(table, column))} {_escaped(source)}".rstrip()
    for title, rows in (("Parameter", table.parameters), ("Member", table.members)):
        header = [title, *(TITLES[column] for column in table.api)]
        yield from ("", f"| {' | '.join(header)} |", "|---" * len(header) + "|") if rows else ()
        for row in rows:
            cells = [
                _cell(row_cell(table, row, column, whole=True))
                if column in row.columns or column in getattr(row, "instead", ())
                else ""
                for column in table.api
            ]
            yield f"| {_escaped(f'{row_name(row)}: {row.meaning}')} | {' | '.join(cells)} |"
    for case in sorted(table.cases, key=lambda case: not case.silent):
        yield from _case_lines(table, case)


def _case_lines(table: Table, case: Case) -> Iterator[str]:
    yield from ("", "**Silent.** " * case.silent + _escaped(warning_text(case)), "")
    for column in case.columns:
        yield f"- {TITLES[column]} → {_escaped(result_text(case, column))}"
    yield from ("", "<details><summary>Examples</summary>")
    for column in case.columns:
        text = example_text(table, case, column)
        fence = "`" * max(3, _longest_run(text) + 1)
        yield from ("", fence + "py" * (column in PYTHON_COLUMNS), text, fence)
    yield from ("", "</details>")


def _cell(cell: Cell) -> str:
    return " ".join(
        filter(None, [cell.code and _code(cell.code).replace("|", r"\|"), _escaped(cell.text)])
    )


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _escaped(text: str) -> str:
    flat = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))
    return re.sub(r"^(\d*)([#+=.)-])", r"\1\\\2", flat)


def _code(text: str) -> str:
    flat = " ⏎ ".join(line.strip() for line in text.splitlines())
    fence = "`" * (_longest_run(flat) + 1)
    return f"{fence} {flat} {fence}" if len(fence) > 1 else f"`{flat}`"
