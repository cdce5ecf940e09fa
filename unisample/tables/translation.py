"""Translating one call from one framework to another, by the tables.

The source's arguments become values of the table's parameters, and those become the target's
arguments. Reading the new call back the same way shows what did not carry over.
"""

import ast
import re
from collections.abc import Iterable
from typing import NamedTuple

from unisample.tables.calls import Values, bind, default_of, emit
from unisample.tables.expressions import dotted, equal, is_none, parse, substitute
from unisample.tables.files import Folder
from unisample.tables.schema import (
    PYTHON_COLUMNS,
    TITLES,
    Case,
    Column,
    Spelling,
    Table,
    column_named,
)
from unisample.tables.search import lookup, mentioning, names_api

_TYPE = re.compile(r"[\w.]+\.(b?float\d+|u?int\d+|complex\d+)")
_TYPE_HOMES = {"torch": "torch", "jax": "jax.numpy", "unisample": "numpy"}


class Translation(NamedTuple):
    call: str
    exact: bool
    """False if something that affects the result does not carry over. The notes say what."""
    notes: list[str]
    concept: str

    def __str__(self) -> str:
        return "\n".join([self.call, *(f"# {' '.join(note.split())}" for note in self.notes)])


def translate(
    call: str, to: str, *, source: str | None = None, tables: Folder = None
) -> Translation:
    """The call in another framework, with every default that differs written out.

    The call is parsed and never run. `source` names its framework, where its name does not.

    >>> translate("torch.nn.init.normal_(w, 0.5, 0.02)", "mindspore").call
    'mindspore.common.initializer.Normal(sigma=0.02, mean=0.5)'
    """
    target = column_named(to, PYTHON_COLUMNS)
    origin = None if source is None else column_named(source, PYTHON_COLUMNS)
    try:
        node = parse(call)
        if not (last := _last_name(node)):
            raise ValueError(f"expected one call, such as torch.randperm(5), got {call!r}")
        if whole := _chain(node, origin, target, tables):
            return whole
        found = _candidates(node, mentioning(last, tables), origin, target)
        if not found:
            named = dotted(node.func if isinstance(node, ast.Call) else node) or last
            concept = lookup(named, tables=tables)[0].concept  # or its error, with suggestions
            raise ValueError(f"cannot translate {named}; see `unisample lookup {concept}`")
        return _best(node, found, target, tables)
    except RecursionError:
        raise ValueError("the call is nested too deeply") from None


def _last_name(node: ast.expr) -> str:
    named = node.func if isinstance(node, ast.Call) else node
    return getattr(named, "attr", "") or getattr(named, "id", "")


def _candidates(
    node: ast.expr, tables: Iterable[Table], origin: Column | None, target: Column
) -> list[tuple[Table, Column]]:
    """The tables and columns that this may be a call of. A function goes before a method."""
    name = dotted(node.func) if isinstance(node, ast.Call) else dotted(node)
    on_object = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    functions, methods = [], []
    for table in tables:
        for column, api in table.api.items():
            if column in PYTHON_COLUMNS and origin in (None, column):
                if api.form != "method" and name and names_api(name, api):
                    functions.append((table, column))
                elif api.form == "method" and on_object and names_api(_last_name(node), api):
                    methods.append((table, column))
    found = functions or methods
    if "torch" in {column for _, column in found}:  # these two borrow torch's names
        found = [pair for pair in found if pair[1] not in ("mindspore_dataloader", "unisample")]
    found = [pair for pair in found if pair[1] != target] or found
    if len(columns := sorted({column for _, column in found})) > 1:
        fitting = [pair for pair in found if _fits(node, *pair)]
        if len({column for _, column in fitting}) != 1:
            raise ValueError(
                f"{_last_name(node)} is in {' and '.join(columns)}; write its full name, or say "
                "which with --from (source= in Python)"
            )
        return fitting
    return found


def _fits(node: ast.expr, table: Table, column: Column) -> bool:
    try:
        bind(node, table, column)
    except ValueError:
        return False
    return True


def _best(
    node: ast.expr, found: list[tuple[Table, Column]], target: Column, tables: Folder
) -> Translation:
    if found[0][1] == target:
        raise ValueError(f"that is a {TITLES[target]} call already; choose another framework")
    results = [_translate(node, t, c, target, tables) for t, c in found if target in t.api]
    if not results:
        table = found[0][0]
        raise ValueError(
            f"{TITLES[target]} has no counterpart of {_last_name(node)}. {table.summary}"
        )
    return max(results, key=lambda result: result.exact)


def _chain(
    node: ast.expr, origin: Column | None, target: Column, tables: Folder
) -> Translation | None:
    """Translate `Source(...).batch(n)` as one call, if its table has a `chain` for each method."""
    methods: list[ast.Call] = []
    while isinstance(node, ast.Call) and isinstance(getattr(node.func, "value", None), ast.Call):
        methods.insert(0, node)
        node = node.func.value  # type: ignore[attr-defined]
    if not methods or not _last_name(node):
        return None
    for table, column in _candidates(node, mentioning(_last_name(node), tables), origin, target):
        left, appended = list(methods), Values()
        for id, spelling in table.spellings(column).items():
            if left and (read := _method(left[0], spelling, column, tables)) is not None:
                appended |= {id: ast.Constant(True), **read}
                del left[0]
        if not left and column != target and target in table.api:
            return _translate(node, table, column, target, tables, appended)
    return None


def _method(call: ast.Call, spelling: Spelling, column: Column, tables: Folder) -> Values | None:
    """The values, by id, with which the spelling's `chain` is this call. None: there are none."""
    name = _last_name(call)
    models = [n for n in ast.walk(parse(spelling.chain or "None")) if isinstance(n, ast.Call)]
    if not models or _last_name(models[0]) != name:
        return None
    for table, _ in _candidates(call, mentioning(name, tables), column, column):
        model = bind(ast.Call(call.func, models[0].args, models[0].keywords), table, column)
        given = bind(call, table, column)
        minor = {row.id for row in table.parameters if row.minor}
        values = Values()
        for id, inner in table.spellings(column).items():
            if inner.name in given and inner.name not in model and id not in minor:
                return None
            slot = model.get(inner.name or "")
            if isinstance(slot, ast.Name) and inner.position != 0:
                values[slot.id] = given.get(inner.name or "") or parse(inner.default or "None")
        return values
    return None


def _translate(
    node: ast.expr,
    table: Table,
    origin: Column,
    target: Column,
    tables: Folder,
    appended: Values | None = None,
) -> Translation:
    given = bind(node, table, origin)
    inner = [_nested(given, name, origin, target, tables) for name in list(given)]
    values = _read(table.spellings(origin), given) | (appended or {})
    if "dtype" in values and (kind := _TYPE.fullmatch(ast.unparse(values["dtype"]))):
        values["dtype"] = parse(f"{_TYPE_HOMES.get(target, 'mindspore')}.{kind[1]}")
    spelled = {id for id, spelling in table.spellings(origin).items() if spelling.name in given}
    arguments, chained, supplied = _write(table, target, values, spelled)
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
    if any(ast.unparse(value) == "..." for value in values.values()):
        losses.append("Not carried over: an argument has a form that the table does not cover.")
    exact = not losses and all(result.exact for result in inner if result)
    meanings = {row.id: row.meaning for row in table.parameters}
    notes = [
        *losses,
        *remarks,
        *(f"Supply {id}: {meanings[id]}" for id in supplied),
        *filter(None, [table.api[target].note]),
        *(f"Beware: {c.summary} {c.safe}" for c in table.cases if _threatens(c, origin, target)),
        *(note for result in inner if result for note in result.notes),
    ]
    text = emit(table, target, arguments) + "".join(f".{m}" for m in chained.values() if m)
    return Translation(text, exact, notes, table.concept)


def _threatens(case: Case, origin: Column, target: Column) -> bool:
    """Whether the move brings in a crash, or a silent difference that translating leaves."""
    new, old = case.columns.get(target), case.columns.get(origin)
    if new is None or new.error or not (case.silent or new.crash) or (old or new).translates_to:
        return False
    return old is None or (old.result, old.distribution) != (new.result, new.distribution)


def _nested(
    given: Values, name: str, origin: Column, target: Column, tables: Folder
) -> Translation | None:
    """Translate an argument that is itself a call of the source framework, such as a sampler."""
    node = given[name]
    if not isinstance(node, ast.Call) or not _last_name(node):
        return None
    found = _candidates(node, mentioning(_last_name(node), tables), origin, target)
    if not found:
        return None
    try:
        result = _best(node, found, target, tables)
    except ValueError as error:
        return Translation("", False, [f"Not translated: {ast.unparse(node)}. {error}"], "")
    given[name] = parse(result.call)
    return result


def _read(spellings: dict[str, Spelling], given: Values) -> Values:
    """The parameters' values, by id, in a call with these arguments."""
    own: Values = {}
    for spelling in spellings.values():
        if spelling.name:
            value = given.get(spelling.name)
            omitted = value is None or ast.unparse(value) == spelling.default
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
