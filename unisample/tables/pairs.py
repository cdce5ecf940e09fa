"""What changes between two columns of a table."""

import re
from typing import Literal, NamedTuple

from unisample.tables.cells import default_text, parameter_cell, same_default
from unisample.tables.schema import (
    BORROWERS,
    COLUMNS,
    TITLES,
    Case,
    Column,
    Outcome,
    Parameter,
    Spelling,
    Table,
    family_of,
    framework_of,
)


class View(NamedTuple):
    """The columns that a question is about."""

    source: Column | None
    targets: list[Column]
    """The main one first."""

    @property
    def columns(self) -> list[Column]:
        return [self.source, *self.targets] if self.source else self.targets


def view_of(table: Table, named: list[Column], source: Column | None, to: Column | None) -> View:
    """`named` holds the columns in which the question's name was found."""
    present = [column for column in COLUMNS if column in table.api]
    if source:
        origins = [column for column in present if column in family_of(source) and column != to]
    else:
        origins = [column for column in present if not to or column not in family_of(to)]
    origins.sort(key=lambda column: (column not in named, column in BORROWERS))
    origin = origins[0] if origins else None
    return View(origin, [c for c in present if c != origin and (not to or c in family_of(to))])


def change_of(
    table: Table, row: Parameter, source: Column, target: Column
) -> Literal["", "differs", "dropped"]:
    """What a port must do about a parameter: nothing, rewrite it, or simply leave it out."""
    if row.layout:  # each default suits the weights of that framework's own layers
        return ""
    old, new = (row.columns.get(column, Spelling("absent")) for column in (source, target))
    before, after = (parameter_cell(table, row, column) for column in (source, target))
    if old.name is None and not before.code:
        is_fixed = old.gives is not None and (new.name or new.gives) is not None
        differs = default_text(new) is None or (is_fixed and not same_default(old, new))
    elif new.name is None and not after.code and not new.note:
        return "dropped" if row.minor else "differs"
    else:
        is_renamed = old.name != new.name or before.code != after.code
        differs = is_renamed or not same_default(old, new) or new.note not in ("", old.note)
    return "differs" if differs else ""


def is_reordered(table: Table, source: Column, target: Column) -> bool:
    """Whether the arguments that both take by position come in another order."""
    places = [
        (old.position, new.position)
        for id, old in table.spellings(source).items()
        if (new := table.spellings(target).get(id))
        and old.position is not None
        and new.position is not None
    ]
    return sorted(places) != sorted(places, key=lambda pair: pair[1])


def concerns(case: Case, source: Column, target: Column) -> bool:
    """Whether the case shows a difference between the two, or a surprise in one of them."""
    old, new = case.columns.get(source), case.columns.get(target)
    if old and new:
        return not _same_outcome(old, new)
    if not (old or new):
        return False
    # Where it compares one of the two with a third framework, the surprise may be the third's.
    subject = framework_of(source if old else target)
    others = {framework_of(column) for column in case.columns} - {subject, "unisample"}
    return not others or bool(re.search(rf"\b{TITLES[subject]}\b", case.summary))


def parameters_of(case: Case, table: Table) -> list[str]:
    """The ids of the parameters that a case warns of: its `about`, or those that it names."""
    if case.about is not None or not case.silent:
        return case.about or []
    words = {word for word in re.findall(r"\w+", f"{case.summary} {case.safe}") if len(word) > 2}
    return [row.id for row in table.parameters if words & {s.name for s in row.columns.values()}]


def _same_outcome(old: Outcome, new: Outcome) -> bool:
    """Any two errors count as the same, since neither is silent."""
    first, second = ((o.result, o.distribution, o.crash, bool(o.error)) for o in (old, new))
    return first == second
