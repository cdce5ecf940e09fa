"""Every name by which a table can be found."""

import difflib
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from unisample.tables.cells import keywords_of
from unisample.tables.naming import last_part
from unisample.tables.schema import Column, Spelling, Table


class Kind(IntEnum):
    """In the order in which they are offered."""

    FUNCTION = 0
    PARAMETER = 1
    MEMBER = 2
    METHOD = 3
    TOPIC = 4
    CASE = 5
    """Only a question in words finds one. Its name is the case's id."""


class Entry(NamedTuple):
    kind: Kind
    column: Column | None
    name: str
    """That of a function, a method or a parameter's value is a full name. The others are short."""
    row: int | None = None
    """Its place among the table's parameters or members."""


def entries(table: Table) -> Iterator[Entry]:
    for column, api in table.api.items():
        kind = Kind.METHOD if api.form == "method" else Kind.FUNCTION
        for name in (api.name, *api.aliases, *api.functions, *api.relatives, *api.strings):
            yield Entry(kind, column, name.replace("::", "."))
    for place, row in enumerate(table.parameters):
        for column in row.columns:
            for name in keywords_of(table, row, column):
                yield Entry(Kind.PARAMETER, column, name, place)
            for name in _named_values(row.columns[column]):
                yield Entry(Kind.PARAMETER, column, name, place)
    for place, member in enumerate(table.members):
        for column, name in member.columns.items():
            yield Entry(Kind.MEMBER, column, name.partition("(")[0], place)
    for name in (table.concept, *table.terms):
        yield Entry(Kind.TOPIC, None, name)


def _named_values(spelling: Spelling) -> list[str]:
    """The full names of a parameter's values, such as `Inter.BICUBIC`, and of their classes."""
    forms = [form for choice in spelling.choices for form in spelling.forms_of(choice)]
    names = [form for form in forms if "." in form and form.replace(".", "_").isidentifier()]
    return [*names, *dict.fromkeys(name.rpartition(".")[0] for name in names)]


def similarity(word: str, table: Table) -> float:
    return difflib.SequenceMatcher(None, word.lower(), table.concept).ratio()


def likeness(table: Table, column: Column | None) -> int:
    """In percent, how much the table is the home of a column's API, which others may have too."""
    if column is None or (name := last_part(table.api[column].name)) in table.terms:
        return 100
    return round(100 * similarity(name, table))
