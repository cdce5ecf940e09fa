"""The reference as one page, with its data, script and style inside it.

Whatever depends only on a table is worked out here. The script searches, and picks the columns.
"""

import itertools
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from unisample.tables import misses, naming, passages, search, words
from unisample.tables.cells import position_text
from unisample.tables.entries import Kind, entries, likeness
from unisample.tables.pairs import change_of, concerns, is_reordered, parameters_of
from unisample.tables.schema import (
    BORROWERS,
    COLUMNS,
    TITLES,
    Case,
    Column,
    Member,
    Parameter,
    Table,
)
from unisample.tables.text import (
    TERMS,
    api_cell,
    callee,
    example_text,
    provenance,
    result_text,
    row_cell,
    row_name,
    warning_text,
)


def html(tables: Iterable[Table]) -> str:
    content = {
        "columns": COLUMNS,
        "titles": TITLES,
        "borrowers": BORROWERS,
        "terms": list(TERMS.items()),
        "kinds": Kind.__members__.copy(),
        "cleanups": naming.CLEANUPS,
        "rewrites": naming.REWRITES,
        "onAnObject": naming.ON_AN_OBJECT,
        "afterAnAlias": naming.AFTER_AN_ALIAS,
        "inWords": naming.IN_WORDS,
        "codeInWords": naming.CODE_IN_WORDS,
        "breaks": words.BREAKS,
        "endings": words.ENDINGS,
        "fillers": sorted(words.FILLERS),
        "synonyms": list(words.synonyms().items()),
        "weights": passages.WEIGHTS,
        "percent": passages.PERCENT,
        "unknownAs": passages.UNKNOWN_AS,
        "mostMatches": passages.MOST_MATCHES,
        "packages": misses.FRAMEWORK_OF_PACKAGE,
        "known": list(misses.known_names().items()),
        "mostHints": misses.MOST_HINTS,
        "mostAnswers": search.MOST_ANSWERS,
        "maxLength": search.MAX_LENGTH,
        "tables": [_table(table) for table in tables],
    }
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    data = data.replace('{"concept":', '\n{"concept":')  # a line a table, for small diffs
    return re.sub(
        r"/\*([a-z.]+)\*/",
        lambda slot: data if slot[1] == "data" else _source(slot[1]),
        _source("page.html"),
    )


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _table(table: Table) -> dict[str, Any]:
    rows: list[Parameter | Member] = [*table.parameters, *table.members]
    return {
        "concept": table.concept,
        "summary": table.summary,
        "priority": table.priority,
        "passages": [
            [entry, [*map(" ".join, names)], " ".join(summary), " ".join(detail), percent]
            for entry, names, summary, detail, percent in passages.passages(table)
        ],
        "entries": list(entries(table)),
        "api": {
            column: {
                "name": api.name,
                "names": naming.full_names(api),
                "callee": callee(table, column),
                "note": api.note,
                "provenance": provenance(column, api),
                "likeness": likeness(table, column),
            }
            for column, api in table.api.items()
        },
        "advised": list(table.instead),
        "lacking": {c: api_cell(table, c).text for c in COLUMNS if c not in table.api},
        "parameterCount": len(table.parameters),
        "rows": [_row(table, row) for row in rows],
        "reordered": _pairs(table, lambda source, target: is_reordered(table, source, target)),
        "cases": [_case(table, case) for case in sorted(table.cases, key=lambda c: not c.silent)],
    }


def _row(table: Table, row: Parameter | Member) -> dict[str, Any]:
    spellings = row.columns if isinstance(row, Parameter) else {}

    def pairs_with(change: str) -> list[str]:
        if isinstance(row, Member):
            return []
        return _pairs(table, lambda source, target: change_of(table, row, source, target) == change)

    return {
        "name": row_name(row),
        "meaning": row.meaning,
        "columns": list(row.columns),
        "names": {c: s.name for c, s in spellings.items() if s.name not in (None, "self")},
        "cells": {
            c: [*row_cell(table, row, c), position_text(spellings.get(c))] for c in table.api
        },
        "differs": pairs_with("differs"),
        "dropped": pairs_with("dropped"),
    }


def _case(table: Table, case: Case) -> dict[str, Any]:
    return {
        "id": case.id,
        "text": warning_text(case),
        "silent": case.silent,
        "about": parameters_of(case, table),
        "pairs": _pairs(table, lambda source, target: concerns(case, source, target)),
        "examples": {c: [result_text(case, c), example_text(table, case, c)] for c in case.columns},
    }


def _pairs(table: Table, holds: Callable[[Column, Column], bool]) -> list[str]:
    """The ordered pairs of columns for which something holds, each as two digits."""
    pairs = (pair for pair in itertools.permutations(table.api, 2) if holds(*pair))
    return [f"{COLUMNS.index(source)}{COLUMNS.index(target)}" for source, target in pairs]
