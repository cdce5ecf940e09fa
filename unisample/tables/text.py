"""A table's content as plain sentences, for the terminal, Markdown and HTML alike."""

from unisample.tables.cells import Cell, member_cell, parameter_cell, position_text
from unisample.tables.examples import CRASHES, example
from unisample.tables.naming import last_part
from unisample.tables.schema import (
    PYTHON_COLUMNS,
    Api,
    Case,
    Column,
    Member,
    Outcome,
    Parameter,
    Table,
)

TERMS = {
    "Silent difference": "The same-looking code gives another result, with no error.",
    "name=...": "Pass your own value there. A name in a formula is that row's parameter.",
    "Position": "The place of an argument that is passed without its name, from 0.",
    "Not covered": "The framework has this name, but no table describes it.",
    "Example": "A whole program, which prints its last line. The tests run each one.",
    "MindSpore dataloader": "The torch-like mindspore.dataset.dataloader.",
    "MindSpore mint": "The torch-like mindspore.mint.",
    "JAX": "With Grain for data and Flax for layers.",
}


def api_cell(table: Table, column: Column) -> Cell:
    if (api := table.api.get(column)) is None:
        return Cell("", f"No counterpart. {table.instead.get(column, '')}".strip())
    functions = "".join(f" As a function: {last_part(name)}(img, ...)." for name in api.functions)
    return Cell(api.name, (api.note + functions).strip())


def callee(table: Table, column: Column) -> str:
    """The short name to show an argument in."""
    api = table.api[column]
    return "." * (api.form == "method") + last_part(api.name)


def provenance(column: Column, api: Api) -> str:
    also = [*api.aliases, *map(repr, api.strings)]
    checked = {"libtorch": "Recorded from", "djl": "Not run; from"}.get(column, "Verified on")
    return (f"Also {', '.join(also)}. " if also else "") + f"{checked} {api.verified}."


def row_cell(table: Table, row: Parameter | Member, column: Column, *, whole: bool = False) -> Cell:
    if isinstance(row, Member):
        return member_cell(row, column)
    cell = parameter_cell(table, row, column)
    place = position_text(row.columns.get(column)) if whole else ""
    return cell._replace(text=f"{cell.text} {place}".strip())


def row_name(row: Parameter | Member) -> str:
    """What a row is listed and linked by."""
    if isinstance(row, Parameter):
        return row.id
    return next(iter(row.columns.values()), "").partition("(")[0]


def warning_text(case: Case) -> str:
    return f"{case.summary} {case.safe}".strip()


def example_text(table: Table, case: Case, column: Column) -> str:
    """A program that can be pasted; for C++ and Java, the call and what was noted of it."""
    if column in PYTHON_COLUMNS:
        return str(example(table, case, column))
    outcome = case.columns[column]
    return f"{outcome.call}\n// {outcome_text(outcome)}"


def outcome_text(outcome: Outcome) -> str:
    if outcome.crash:
        return CRASHES
    if outcome.error:
        return f"raises {outcome.error}"
    if (spread := outcome.distribution) is None:
        return f"{outcome.result}"
    text = f"mean {spread.mean:.4g} and std {spread.std:.4g}"
    if spread.min is None or spread.max is None:
        return text
    return f"{text}, from {spread.min:.4g} to {spread.max:.4g}"


def result_text(case: Case, column: Column) -> str:
    """What a case gives in a column, with the words that say what the value is."""
    outcome = case.columns[column]
    is_value = not (outcome.crash or outcome.error or outcome.distribution)
    return (f"{case.shows}: " if case.shows and is_value else "") + outcome_text(outcome)
