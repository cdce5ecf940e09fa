"""A parameter in one column, as the code that a user writes and a few words about it."""

import ast
import re
from typing import NamedTuple

from unisample.tables.dtypes import dtype_name
from unisample.tables.expressions import dotted, parse, substitute
from unisample.tables.schema import TITLES, Column, Member, Parameter, Spelling, Table

_FLAGS = ("True", "False")


class Cell(NamedTuple):
    code: str
    text: str

    def __str__(self) -> str:
        return "  ".join(filter(None, self))


def parameter_cell(table: Table, row: Parameter, column: Column) -> Cell:
    spelling = row.columns.get(column, Spelling("absent"))
    if spelling.name is None:
        code = spelling.code or _chained(table, row, column) or _other_argument(spelling)
        text = "" if code else _absence(table, row, column, spelling)
    elif spelling.name == "self":
        code, text = spelling.code, "The object that it is called on."
    else:
        code = spelling.code or _argument(row, spelling)
        text = f"{_default_sentence(spelling)} {_choices_sentence(spelling)}".strip()
    return Cell(code, f"{text} {spelling.note}".strip())


def ported_cell(table: Table, row: Parameter, source: Column, target: Column) -> Cell:
    """The target's cell, which says of its default only how it differs from the source's."""
    cell = parameter_cell(table, row, target)
    old, new = (row.columns.get(column, Spelling("absent")) for column in (source, target))
    before = _default_as_written(old)
    if new.name in (None, "self"):
        is_fixed = old.name is None and before and not cell.code
        return Cell("", f"{cell.text} In {TITLES[source]} it is {before}.") if is_fixed else cell
    if same_default(old, new):
        text = ""
    elif old.name is None and before and cell.code.endswith("=..."):
        return Cell(cell.code.replace("...", before), new.note)
    elif old.name is None and old.gives and not before:
        origin = _absence(table, row, source, old).replace("It ", f"In {TITLES[source]} it ", 1)
        text = f"{_default_sentence(new)} {origin}"
    else:
        text = _default_sentence(new)
        text += f" In {TITLES[source]} the default is {before}." if before else ""
    return Cell(cell.code, " ".join(f"{text} {_choices_sentence(new)} {new.note}".split()))


def member_cell(member: Member, column: Column) -> Cell:
    if column in member.columns:
        return Cell(f".{member.columns[column]}", member.notes.get(column, ""))
    return Cell("", f"No such member. {member.instead.get(column, '')}".strip())


def position_text(spelling: Spelling | None) -> str:
    if spelling is None or spelling.name in (None, "self") or str(spelling.name).startswith("*"):
        return ""
    return "By keyword only." if spelling.position is None else f"Position {spelling.position}."


def default_text(spelling: Spelling) -> str | None:
    """What holds when nothing is passed: None if something must be, "" if it has no plain form."""
    if spelling.name is None:
        return spelling.gives if _is_literal(spelling.gives) else ""
    if spelling.name.startswith("*"):
        return ""
    text = spelling.unset or spelling.default
    if text is None or text == "...":
        return None
    return "" if text.startswith("<") else text


def same_default(old: Spelling, new: Spelling) -> bool:
    first, second = default_text(old), default_text(new)
    if first is None or second is None:
        return first == second
    first, second = (dtype_name(text) or text for text in (first, second))
    return first.removesuffix(".0") == second.removesuffix(".0")


def keywords_of(table: Table, row: Parameter, column: Column) -> list[str]:
    """The names by which a column's users know the parameter."""
    spelling = row.columns[column]
    if spelling.name is not None:
        return [] if spelling.name == "self" else [spelling.name.lstrip("*")]
    chains = " ".join(other.chain or "" for other in table.spellings(column).values())
    return re.findall(r"(\w+)=", spelling.code) + re.findall(rf"(\w+)={row.id}\b", chains)


def _argument(row: Parameter, spelling: Spelling) -> str:
    name = str(spelling.name)
    if name.startswith("*"):
        return name
    value = _worked_out(spelling.write or row.id, row, keep=row.id)
    is_formula = value is not None and ast.unparse(value) not in (row.id, "None")
    return f"{name}={ast.unparse(value) if value and is_formula else '...'}"


def _chained(table: Table, row: Parameter, column: Column) -> str:
    """The appended method that takes the parameter, less the keywords of other parameters."""
    others = {other.id for other in table.parameters} - {row.id}
    for owner, spelling in table.spellings(column).items():
        if spelling.chain and (owner == row.id or re.search(rf"\b{row.id}\b", spelling.chain)):
            call = _worked_out(spelling.chain, row, keep=owner)
            if isinstance(call, ast.Call) and dotted(call.func) != "__call__":
                call.keywords = [k for k in call.keywords if ast.unparse(k.value) not in others]
                return f".{ast.unparse(call)}"
    return ""


def _worked_out(template: str, row: Parameter, keep: str) -> ast.expr | None:
    """The template with a flag switched on and optional others unset. None if it still branches."""
    unset = set(re.findall(r"(\w+) is None", template)) - {keep, row.id}
    values: dict[str, ast.expr] = {id: ast.Constant(None) for id in unset}
    if any(default_text(spelling) in _FLAGS for spelling in row.columns.values()):
        values[row.id] = ast.Constant(True)
    try:
        node = substitute(template, values)
    except (ValueError, RecursionError):  # only `translate` needs it, and reports the fault
        return None
    return None if any(isinstance(n, ast.IfExp | ast.Dict) for n in ast.walk(node)) else node


def _other_argument(spelling: Spelling) -> str:
    """`mode='pad'`, for a flag that is `mode == 'pad'`."""
    found = re.fullmatch(r"(\w+) == ('\w*')", spelling.gives or "")
    return f"{found[1]}={found[2]}" if found else ""


def _absence(table: Table, row: Parameter, column: Column, spelling: Spelling) -> str:
    if _is_literal(spelling.gives):
        return f"No such parameter; it is always {spelling.gives}."
    names = [
        str(other.name).lstrip("*") for other in table.spellings(column).values() if other.name
    ]
    used = [name for name in names if re.search(rf"(?<!')\b{name}\b", spelling.gives or "")]
    if used:
        sources = " and ".join(used).replace("self", "the object that it is called on")
        return f"It follows from {sources}."
    is_required = any(default_text(other) is None for other in row.columns.values())
    leave = row.minor and not spelling.note and not is_required
    return "No such parameter; leave it out." if leave else "No such parameter."


def _default_sentence(spelling: Spelling) -> str:
    if default_text(spelling) is None:
        return "Required."
    return f"Default {written}." if (written := _default_as_written(spelling)) else ""


def _default_as_written(spelling: Spelling) -> str:
    default = default_text(spelling) or ""
    return _short_choices(spelling).get(default, default)


def _choices_sentence(spelling: Spelling) -> str:
    return f"One of {', '.join(_short_choices(spelling).values())}." if spelling.choices else ""


def _short_choices(spelling: Spelling) -> dict[str, str]:
    """How each choice is written, less its module, by the choice's `repr`."""
    forms = {repr(choice): spelling.forms_of(choice)[0] for choice in spelling.choices}
    return {choice: re.sub(r"^([a-z]\w*\.)+(?=\w+\.)", "", form) for choice, form in forms.items()}


def _is_literal(source: str | None) -> bool:
    try:
        ast.literal_eval(parse(source or ""))
    except (ValueError, TypeError, RecursionError):
        return False
    return source != "..."
