"""From one column's arguments to another's.

The source's arguments become values of the table's parameters, and those become the target's
arguments. Reading the new call back the same way shows what did not carry over.
"""

import ast
from typing import NamedTuple

from unisample.tables.calls import Values, default_of
from unisample.tables.expressions import dotted, equal, is_none, parse, substitute
from unisample.tables.schema import Case, Column, Parameter, Spelling, Table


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
    values: Values
    """The parameters, by id."""


def convert(
    table: Table,
    origin: Column,
    target: Column,
    given: Values,
    known: Values | None = None,
    *,
    all_defaults: bool = False,
) -> Conversion:
    """`known` holds parameter values, by id, that are not among the arguments.

    Defaults that differ are written out, and with `all_defaults` also those that agree.
    """
    spellings = table.spellings(origin)
    values = parameter_values(spellings, given) | (known or {})
    explicit = {id for id, spelling in spellings.items() if spelling.name in given}
    named = {id for id, spelling in spellings.items() if spelling.name}
    arguments, chained, supplied = _target_arguments(
        table, target, values, named if all_defaults else explicit
    )
    round_trip = parameter_values(table.spellings(target), arguments) | {
        id: values[id] for id in chained
    }

    losses: list[str] = []
    remarks = [s.note for id, s in table.spellings(target).items() if chained.get(id) and s.note]
    for row in table.parameters:
        value, target_spelling = values.get(row.id), row.columns.get(target)
        hint = f" {target_spelling.note}" if target_spelling and target_spelling.note else ""
        label = getattr(row.columns.get(origin), "name", None) or row.id
        if row.id in explicit and (options := _unmet_choices(row, origin, target, value)):
            written = f"{label}={ast.unparse(given[label])}"
            losses.append(f"Not carried over: {written}. It must be one of {options}.{hint}")
            continue
        if value is None or row.id in supplied:
            continue
        if row.id in round_trip and equal(value, round_trip[row.id]):
            continue
        stated = f"{label.lstrip('*')}={ast.unparse(given.get(label, value))}"
        if row.id in round_trip and not row.minor:
            losses.append(f"Differs: {stated} becomes {ast.unparse(round_trip[row.id])}.{hint}")
        elif row.id not in round_trip and row.id in explicit and not is_none(value):
            if row.minor:
                remarks.append(f"Left out: {stated}.{hint}")
            else:
                losses.append(f"Not carried over: {stated}.{hint}")
    if any(ast.unparse(value) == "..." for value in values.values()):
        losses.append("Not carried over: an argument has a form that the table does not cover.")
    methods = list(filter(None, chained.values()))
    return Conversion(arguments, methods, supplied, losses, remarks, values)


def layout_for_layers(table: Table, origin: Column, target: Column, given: Values) -> Values:
    """The target's own axes, for a call that suits the weights of its own framework's layers.

    Flax's kernels are torch's weights transposed, so the same fans lie on other axes.
    """
    ids = [row.id for row in table.parameters if row.layout]
    if not ids or target == "unisample":  # which is given the shape, and takes either layout
        return {}
    values = parameter_values(table.spellings(origin), given)
    old, new = (parameter_values(table.spellings(column), {}) for column in (origin, target))
    if all(id in values and id in old and id in new and equal(values[id], old[id]) for id in ids):
        return {id: new[id] for id in ids}
    return {}


def _unmet_choices(row: Parameter, origin: Column, target: Column, value: ast.expr | None) -> str:
    """The target's choices in words, if it has some and this value is none of them."""
    old, new = row.columns[origin], row.columns.get(target)
    if new is None or not new.name or old.choices == new.choices or is_none(value):
        return ""
    offered = new.choices or old.choices
    if isinstance(value, ast.Constant) and value.value in offered:
        return ""
    return ", ".join((new.forms_of(choice) or [repr(choice)])[0] for choice in offered)


def _as_choice(value: ast.expr, spelling: Spelling) -> ast.expr:
    """The choice that the value writes, under whatever name its module was imported."""
    name = dotted(value) or ""
    for choice in spelling.choices:
        for form in spelling.forms_of(choice):
            same_member = "." in name and name.split(".")[-2:] == form.split(".")[-2:]
            if same_member or equal(value, parse(form)):
                return ast.Constant(choice)
    return value


def _as_written(value: ast.expr, spelling: Spelling) -> ast.expr:
    is_text = isinstance(value, ast.Constant) and isinstance(value.value, str)
    forms = spelling.forms_of(ast.literal_eval(value)) if is_text else []
    return parse(forms[0]) if forms else value


def hazards(table: Table, origin: Column, target: Column) -> list[Case]:
    """The cases where the target crashes, or differs silently even after conversion."""
    return [case for case in table.cases if _is_hazard(case, origin, target)]


def applies(case: Case, values: Values, on_pil: bool) -> bool:
    """Whether a call with these parameters may show the case."""
    is_ruled_out = equal(substitute(case.when, values), ast.Constant(False))
    return not (is_ruled_out or case.only_on == ("array" if on_pil else "pil"))


def _is_hazard(case: Case, origin: Column, target: Column) -> bool:
    new, old = case.columns.get(target), case.columns.get(origin)
    if new is None or new.error or not (case.silent or new.crash):
        return False
    # What one translation makes up for, all do, unless no arguments can: then it is `inexact`.
    mended = (old or new).translates_to
    if target in mended or (mended and not case.inexact):
        return False
    return old is None or (old.result, old.distribution) != (new.result, new.distribution)


def parameter_values(spellings: dict[str, Spelling], given: Values) -> Values:
    """The parameters' values, by id, in a call with these arguments."""
    by_name: Values = {}
    for spelling in spellings.values():
        if spelling.name:
            value = given.get(spelling.name)
            omitted = value is None or ast.unparse(value) == spelling.default
            if (value := default_of(spelling) if omitted else value) is not None:
                by_name[spelling.name.lstrip("*")] = _as_choice(value, spelling)
    values = {}
    for id, spelling in spellings.items():
        if spelling.gives is not None:
            values[id] = substitute(spelling.gives, by_name)
        elif (name := (spelling.name or "").lstrip("*")) in by_name:
            values[id] = by_name[name]
    return values


def _target_arguments(
    table: Table, column: Column, values: Values, explicit: set[str]
) -> tuple[Values, dict[str, str], list[str]]:
    """The column's arguments, the methods to append by id, and the ids left to the user."""
    spellings = table.spellings(column)
    known = {row.id: values.get(row.id, ast.Constant(None)) for row in table.parameters}
    arguments: Values = {}
    chained: dict[str, str] = {}
    supplied = []
    initializers = {row.id for row in table.parameters if row.initializes}
    for id, spelling in spellings.items():
        if spelling.chain and isinstance(method := substitute(spelling.chain, known), ast.Call):
            nodes = ast.walk(parse(spelling.chain))
            used = [node.id for node in nodes if isinstance(node, ast.Name)]
            chained |= {other: "" for other in used if other in values} | {id: ast.unparse(method)}
        if spelling.name is None or spelling.write == "None":
            continue
        has_default = spelling.default is not None or "*" in spelling.name
        required = not has_default or spelling.unset == "..."
        uses_own_value = spelling.write is None or id in spelling.write
        if required and uses_own_value and is_none(values.get(id)):
            known[id] = ast.Name(id)
            supplied.append(id)
        value = substitute(spelling.write or id, known)
        default = default_of(spelling)
        if is_none(value) and not required and (id not in values or spelling.default == "None"):
            continue
        if is_none(value) and id in initializers:
            continue
        if id in explicit or default is None or not equal(value, _as_choice(default, spelling)):
            arguments[spelling.name] = _as_written(value, spelling)
    return arguments, chained, supplied
