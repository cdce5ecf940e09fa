"""A table's content as plain sentences and grids, for the terminal, Markdown and HTML alike."""

import json
from typing import NamedTuple

from unisample.tables.schema import Api, Case, Column, Outcome, Spelling, Table


class Grid(NamedTuple):
    """Rows of a label, a meaning, and a cell per column."""

    title: str
    rows: list[tuple[str, str, dict[Column, str]]]


def api_text(column: Column, api: Api) -> str:
    also = [*api.aliases, *map(repr, api.strings)]
    checked = {"libtorch": "recorded from", "djl": "not run; from"}.get(column, "verified on")
    return f"{api.name} ({checked} {api.verified})" + (f"; also {', '.join(also)}" if also else "")


def outcome_text(outcome: Outcome) -> str:
    if outcome.crash:
        return "crashes the process"
    if outcome.error:
        return f"raises {outcome.error}"
    if (spread := outcome.distribution) is None:
        return f"gives {json.dumps(outcome.result, ensure_ascii=False, default=str)}"
    text = f"has mean {spread.mean:.4g} and std {spread.std:.4g}"
    if spread.min is None or spread.max is None:
        return text
    return f"{text}, from {spread.min:.4g} to {spread.max:.4g}"


def setting_text(case: Case) -> str:
    """What a reader must know to follow the case's results."""
    calls = " ".join(outcome.call for outcome in case.columns.values())
    parts = []
    reads_rows = any(word in calls for word in ("source", "dataset,", "dataset)", "rows"))
    if case.observe == "indices" or reads_rows:
        parts.append(f"{case.rows} rows")
    if case.observe == "weights":
        parts.append(f"shape {tuple(case.shape)}")
    if case.epochs > 1:
        parts.append(f"{case.epochs} epochs")
    if case.then != "x":
        parts.append(f"shown for the result x: {case.then}")
    return "; ".join(parts)


def grids(table: Table) -> list[Grid]:
    parameters = [
        (row.id, row.meaning, {column: _spelling_text(s) for column, s in row.columns.items()})
        for row in table.parameters
    ]
    members = [("", row.meaning, row.columns) for row in table.members]
    return [
        grid for grid in (Grid("Parameters", parameters), Grid("Members", members)) if grid.rows
    ]


def _spelling_text(spelling: Spelling) -> str:
    if spelling.name is None:
        text = f".{spelling.chain}" if spelling.chain else "absent"
        text += f", acts as {spelling.gives}" if spelling.gives and not spelling.chain else ""
    else:
        text = spelling.name + ("" if spelling.default is None else f"={spelling.default}")
        text += f" (means {spelling.unset})" if spelling.unset else ""
        text += "" if spelling.position is None else f" [{spelling.position}]"
        text += ", converted" if spelling.relation == "converted" else ""
    return f"{text}. {spelling.note}" if spelling.note else text
