"""From one column's arguments to another's.

The source's arguments become values of the table's parameters, and those become the target's
arguments. Reading the new call back the same way shows what did not carry over.
"""

import ast
from typing import NamedTuple

from unisample.tables.calls import Values, default_of
from unisample.tables.expressions import equal, is_none, parse, substitute, text_of
from unisample.tables.schema import Case, Column, Spelling, Table


class Conversion(NamedTuple):
    arguments: Values
    """By the target's names."""
    methods: list[str]
    """Calls to append."""
    supplied: list[str]
    """The ids of the arguments that hold a placeholder."""
    losses: list[str]
    """What changes the result."""
    remarks: list[str]


def convert(
    table: Table,
    origin: Column,
    target: Column,
    given: Values,
    known: Values | None = None,
    *,
    all_defaults: bool = False,
) -> Conversion:
    """`known` holds values by id that the arguments do not show.

    Defaults that differ are written out, and with `all_defaults` also those that agree.
    """
    values = _read(table.spellings(origin), given) | (known or {})
    spelled = {id for id, spelling in table.spellings(origin).items() if spelling.name in given}
    named = {id for id, spelling in table.spellings(origin).items() if spelling.name}
    arguments, chained, supplied = _write(table, target, values, named if all_defaults else spelled)
    again = _read(table.spellings(target), arguments) | {id: values[id] for id in chained}

    losses: list[str] = []
    remarks: list[str] = []
    for row in table.parameters:
        value, theirs = values.get(row.id), row.columns.get(target)
        hint = f" {theirs.note}" if theirs and theirs.note else ""
        label = getattr(row.columns.get(origin), "name", None) or row.id
        if value is None or (row.id in again and equal(value, again[row.id])):
            continue
        stated = f"{label.lstrip('*')}={ast.unparse(given.get(label, value))}"
        if row.id in again and not row.minor:
            losses.append(f"Differs: {stated} becomes {ast.unparse(again[row.id])}.{hint}")
        elif row.id not in again and row.id in spelled and not is_none(value):
            if row.minor:
                remarks.append(f"Left out: {stated}.{hint}")
            else:
                losses.append(f"Not carried over: {stated}.{hint}")
    if any(
        getattr(value, "id", "") == "..." or getattr(value, "value", 0) is ...
        for value in values.values()
    ):
        losses.append("Not carried over: an argument has a form that the table does not cover.")
    return Conversion(arguments, list(filter(None, chained.values())), supplied, losses, remarks)


def threats(table: Table, origin: Column, target: Column) -> list[Case]:
    """The crashes that the move brings in, and the silent differences that converting leaves."""
    return [case for case in table.cases if _threatens(case, origin, target)]


def _threatens(case: Case, origin: Column, target: Column) -> bool:
    new, old = case.columns.get(target), case.columns.get(origin)
    if new is None or new.error or not (case.silent or new.crash) or (old or new).translates_to:
        return False
    return old is None or (old.result, old.distribution) != (new.result, new.distribution)


def _read(spellings: dict[str, Spelling], given: Values) -> Values:
    """The parameters' values, by id, in a call with these arguments."""
    own: Values = {}
    for spelling in spellings.values():
        if spelling.name:
            value = given.get(spelling.name)
            omitted = value is None or text_of(value) == spelling.default
            if (value := default_of(spelling) if omitted else value) is not None:
                own[spelling.name.lstrip("*")] = value
    values = {}
    for id, spelling in spellings.items():
        if spelling.gives is not None:
            values[id] = substitute(spelling.gives, own)
        elif (name := (spelling.name or "").lstrip("*")) in own:
            values[id] = own[name]
    return values


def _write(
    table: Table, column: Column, values: Values, spelled: set[str]
) -> tuple[Values, dict[str, str], list[str]]:
    """The column's arguments, the methods to append by id, and the ids left to the user."""
    spellings = table.spellings(column)
    known = {row.id: values.get(row.id, ast.Constant(None)) for row in table.parameters}
    arguments: Values = {}
    chained: dict[str, str] = {}
    supplied = []
    for id, spelling in spellings.items():
        if spelling.chain and isinstance(method := substitute(spelling.chain, known), ast.Call):
            used = [
                node.id for node in ast.walk(parse(spelling.chain)) if isinstance(node, ast.Name)
            ]
            chained |= {other: "" for other in used if other in values} | {id: ast.unparse(method)}
        if spelling.name is None or spelling.write == "None":
            continue
        required = (
            spelling.default is None and "*" not in spelling.name
        ) or spelling.unset == "..."
        if (
            required
            and is_none(values.get(id))
            and (spelling.write is None or id in spelling.write)
        ):
            known[id] = ast.Name(id)
            supplied.append(id)
        value = substitute(spelling.write or id, known)
        default = default_of(spelling)
        if is_none(value) and not required and (id not in values or spelling.default == "None"):
            continue
        if id in spelled or default is None or not equal(value, default):
            arguments[spelling.name] = value
    return arguments, chained, supplied
