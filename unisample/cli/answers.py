"""What `lookup` prints: the answer first, and whole tables only when asked."""

from collections.abc import Iterable, Iterator

from unisample.cli.terminal import printable, wrapped
from unisample.tables.cells import Cell, ported_cell
from unisample.tables.entries import Kind
from unisample.tables.pairs import View, change_of, concerns, is_reordered, parameters_of, view_of
from unisample.tables.schema import TITLES, Case, Column, Member, Parameter, Table
from unisample.tables.search import MOST_ANSWERS, Found, Hit
from unisample.tables.text import (
    api_cell,
    callee,
    example_text,
    provenance,
    row_cell,
    row_name,
    warning_text,
)

_WIDEST_LABEL = 40


def answer_lines(
    found: Found, source: Column | None, to: Column | None, *, whole: bool = False
) -> Iterator[str]:
    if found.uncovered:
        yield from (*wrapped(f"{found.explanation()}. The name is also used here:"), "")
    if found.is_by_words:
        yield printable(f"No table has {found.name!r}. Nearest in words:")
    answered = [hit for hit in found.hits if not hit.is_secondary][:MOST_ANSWERS]
    for hit in answered:
        yield from (*_Answer(hit, source, to).lines(), "")
    if whole:
        for hit in found.hits:
            yield from (*_Answer(hit, source, to).table_lines(), "")
        return
    if others := [hit.table.concept for hit in found.hits if hit not in answered]:
        yield from wrapped(", ".join(others), "Also in: ")
    yield "Add --all for every parameter and for examples" + ("." if to else ", or --to FRAMEWORK.")


class _Answer:
    def __init__(self, hit: Hit, source: Column | None, to: Column | None) -> None:
        self._hit, self._table, self._to = hit, hit.table, to
        self._view: View = view_of(hit.table, hit.columns, source, to)
        # A framework that was asked about gets a line even if it has no counterpart.
        lacking_source = [source] if source and not self._view.source else []
        lacking_target = [to] if to and not self._view.targets else []
        others = [c for c in hit.table.instead if not to and c not in (source, *hit.table.api)]
        self._listed = [*lacking_source, *self._view.columns, *lacking_target, *others]

    def lines(self) -> Iterator[str]:
        entry = self._hit.entry
        if entry.kind == Kind.CASE:
            return self._case_lines(next(c for c in self._table.cases if c.id == entry.name))
        if entry.row is None:
            return self._api_lines()
        rows = self._table.parameters if entry.kind == Kind.PARAMETER else self._table.members
        return self._row_lines(rows[entry.row])

    def table_lines(self) -> Iterator[str]:
        table, columns = self._table, self._view.columns
        yield from wrapped(f"The table {table.concept}: {table.summary}")
        apis = {column: api_cell(table, column) for column in self._listed}
        for column in columns:
            text = f"{apis[column].text} {provenance(column, table.api[column])}"
            apis[column] = Cell(apis[column].code, text.strip())
        yield from _by_column(apis, "  ")
        for title, rows in (("Parameters", table.parameters), ("Members", table.members)):
            shown = [row for row in rows if row.columns.keys() & set(columns)]
            yield from ("", title) if shown else ()
            for row in shown:
                yield from wrapped(f"{row_name(row)}: {row.meaning}", "  ")
                cells = {column: row_cell(table, row, column, whole=True) for column in columns}
                yield from _by_column(cells, "    ")
        for case in sorted(table.cases, key=lambda case: not case.silent):
            if shown_in := [column for column in columns if column in case.columns]:
                lead = "Silent difference: " if case.silent else "Example: "
                yield from ("", *wrapped(warning_text(case), lead))
            for column in shown_in:  # not indented or wrapped, so that it can be pasted
                text = printable(example_text(table, case, column), keep="\n\t")
                yield from ("", f"# --- {TITLES[column]}", *text.split("\n"))

    def _row_lines(self, row: Parameter | Member) -> Iterator[str]:
        table, name = self._table, ".".join(self._hit.entry.name.split(".")[-2:])
        owner = table.api[self._hit.columns[0]].name
        yield from wrapped(f"{name}, of {owner}: {row.meaning}")
        cells = {}
        for column in self._listed:
            cell = row_cell(table, row, column) if column in table.api else api_cell(table, column)
            is_argument = cell.code and not cell.code.startswith(".") and column in table.api
            if is_argument:
                cell = Cell(f"{callee(table, column)}({cell.code})", cell.text)
            cells[column] = cell
        yield from _by_column(cells, "  ")
        if isinstance(row, Parameter):
            own = [case for case in table.cases if row.id in parameters_of(case, table)]
            for case in self._relevant(sorted(own, key=lambda case: not case.silent)):
                yield from wrapped(
                    warning_text(case), "  Silent: " if case.silent else "  Beware: "
                )

    def _counterparts(self) -> Iterator[str]:
        table = self._table
        yield from wrapped(f"{table.concept}: {table.summary}")
        yield from _by_column({column: api_cell(table, column) for column in self._listed}, "  ")

    def _case_lines(self, case: Case) -> Iterator[str]:
        yield from self._counterparts()
        yield from wrapped(warning_text(case), "  Silent: " if case.silent else "  ")

    def _api_lines(self) -> Iterator[str]:
        table = self._table
        yield from self._counterparts()
        yield from self._differences()
        silent = self._relevant(case for case in table.cases if case.silent)
        yield from ["Silent differences"] if silent else ()
        for case in silent:
            yield from wrapped(warning_text(case), "  - ")

    def _differences(self) -> Iterator[str]:
        table, (source, targets) = self._table, self._view
        if source is None or not targets:
            return
        if not self._to:
            names = [
                row.columns[source].name
                for row in table.parameters
                if source in row.columns
                and any(change_of(table, row, source, to) == "differs" for to in targets)
            ]
            listed = ", ".join(name for name in names if name and name != "self")
            yield from wrapped(listed, "Parameters that differ: ")
            return
        target = targets[0]
        changes = [(row, change_of(table, row, source, target)) for row in table.parameters]
        differing = [row for row, change in changes if change == "differs"]
        dropped = [str(row.columns[source].name) for row, change in changes if change == "dropped"]
        reordered = is_reordered(table, source, target)
        if differing or dropped or reordered:
            yield f"Parameters that differ, from {TITLES[source]} to {TITLES[target]}"
        pairs = [
            (_label(table, row, source), ported_cell(table, row, source, target))
            for row in differing
        ]
        yield from _aligned(pairs, "  ")
        yield from wrapped(", ".join(dropped), "  Leave out: ")
        if reordered:
            yield "  Their order differs, so pass them by keyword."

    def _relevant(self, cases: Iterable[Case]) -> list[Case]:
        """Those of the pair that was asked about, and of its main target first."""
        source, targets = self._view
        if not (self._to and source and targets):
            return [case for case in cases if case.columns.keys() & set(self._view.columns)]
        found = [case for case in cases if any(concerns(case, source, to) for to in targets)]
        return sorted(found, key=lambda case: not concerns(case, source, targets[0]))


def _label(table: Table, row: Parameter, column: Column) -> str:
    """A parameter as the source's users write it, or in brackets if they have none."""
    spelling = row.columns.get(column)
    if spelling and spelling.name not in (None, "self"):
        return row_cell(table, row, column).code.removesuffix("=...")
    return row_cell(table, row, column).code or f"({row.id})"


def _by_column(cells: dict[Column, Cell], indent: str) -> Iterator[str]:
    return _aligned([(TITLES[column], cell) for column, cell in cells.items()], indent)


def _aligned(pairs: list[tuple[str, Cell]], indent: str) -> Iterator[str]:
    width = min(max((len(label) for label, _ in pairs), default=0), _WIDEST_LABEL)
    for label, cell in pairs:
        yield from wrapped(str(cell), f"{indent}{label.ljust(width)}  ")
