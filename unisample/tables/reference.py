"""The reference pages, generated from the tables. A table's text is never taken as markup."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from unisample.tables.schema import TITLES, Case, Table
from unisample.tables.search import narrowed
from unisample.tables.text import api_text, grids, outcome_text, setting_text

_LEGEND = (
    "A number in brackets is a parameter's position. In the calls, `source` is the list of the "
    "numbers below the row count, `dataset` the framework's dataset over it, `tensor` an empty "
    "tensor of the shape, and `key` a JAX key."
)


def markdown(tables: Iterable[Table]) -> str:
    ordered = [narrowed(table, set(table.api)) for table in tables]
    lines = [
        "# Reference",
        "",
        "Generated from the [difference tables](tables.md) by `make docs`. " + _LEGEND,
        "",
        " · ".join(f"[{_escaped(t.concept)}](#{t.concept.lower()})" for t in ordered),
    ]
    for table in ordered:
        lines += ["", f"## {_escaped(table.concept)}", "", _escaped(table.summary), ""]
        for column, api in table.api.items():
            lines.append(f"- {TITLES[column]}: {_escaped(f'{api_text(column, api)}. {api.note}')}")
        lines += [line for case in table.cases if case.silent for line in _case_lines(case)]
        for grid in grids(table):
            header = [grid.title, *(TITLES[column] for column in table.api)]
            lines += ["", f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
            for _, meaning, cells in grid.rows:
                row = [meaning, *(cells.get(column, "") for column in table.api)]
                lines.append(f"| {' | '.join(map(_escaped, row))} |")
        lines += [line for case in table.cases if not case.silent for line in _case_lines(case)]
    return "\n".join(lines) + "\n"


def html(tables: Iterable[Table]) -> str:
    """One page with its data, script and style inside it."""
    content = {
        "titles": TITLES,
        "legend": _LEGEND.replace("`", ""),
        "tables": [_described(table) for table in tables],
    }
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return Path(__file__).with_name("page.html").read_text("utf-8").replace("/*DATA*/", data)


def _described(table: Table) -> dict[str, Any]:
    return {
        "concept": table.concept,
        "summary": table.summary,
        "api": {column: [api_text(column, api), api.note] for column, api in table.api.items()},
        "grids": grids(table),
        "cases": [
            {
                "summary": case.summary,
                "safe": case.safe if case.silent else "",
                "setting": setting_text(case),
                "calls": {c: [o.call, outcome_text(o)] for c, o in case.columns.items()},
            }
            for case in table.cases
        ],
    }


def _case_lines(case: Case) -> list[str]:
    setting = f" ({setting_text(case)})" if setting_text(case) else ""
    lines = [
        "",
        ("**Silent.** " if case.silent else "")
        + _escaped(f"{case.summary} {case.safe}".strip() + setting),
        "",
    ]
    for column, outcome in case.columns.items():
        lines.append(f"- {TITLES[column]}: {_code(outcome.call)} {_escaped(outcome_text(outcome))}")
    return lines


def _escaped(text: str) -> str:
    flat = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))
    return re.sub(r"^(\d*)([#+=.)-])", r"\1\\\2", flat)


def _code(text: str) -> str:
    flat = " ⏎ ".join(line.strip() for line in text.splitlines())
    fence = "`" * (max(map(len, re.findall("`+", flat)), default=0) + 1)
    return f"{fence} {flat} {fence}" if len(fence) > 1 else f"`{flat}`"
