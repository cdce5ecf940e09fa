"""A method call that stands for arguments, as `.batch(n)` does after a MindSpore source."""

import ast

from unisample.tables.calls import Values, bind
from unisample.tables.expressions import equal, parse, substitute
from unisample.tables.files import Shelf
from unisample.tables.schema import Column, Spelling
from unisample.tables.translating.candidates import candidates, last_name

_COMPOSE = "mindspore.dataset.transforms.Compose"  # what a list amounts to in MindSpore's map


def read_method(
    call: ast.Call, spelling: Spelling, column: Column, shelf: Shelf
) -> tuple[Values, list[str]] | None:
    """Match a method call to a spelling's `chain`: its values by id, and notes on dropped ones."""
    name = last_name(call)
    models = [n for n in ast.walk(parse(spelling.chain or "None")) if isinstance(n, ast.Call)]
    if not models or last_name(models[0]) != name:
        return None
    for table, _ in candidates(call, shelf, column, column):
        model = bind(ast.Call(call.func, models[0].args, models[0].keywords), table, column)
        given = bind(call, table, column)
        minor = {row.id for row in table.parameters if row.minor}
        values, notes = Values(), []
        for id, inner in table.spellings(column).items():
            if inner.name in given and inner.name not in model and id not in minor:
                return None
            slot = model.get(inner.name or "")
            value = given.get(inner.name or "") or parse(inner.default or "None")
            if isinstance(slot, ast.Constant) and isinstance(slot.value, str):  # a column's name
                if not equal(substitute("listed(x)", {"x": value}), ast.List([slot])):
                    return None
            elif isinstance(slot, ast.Name) and inner.position != 0:
                is_steps = inner.name == "operations" and isinstance(value, ast.List)
                values[slot.id] = ast.Call(parse(_COMPOSE), [value], []) if is_steps else value
            elif inner.name in given and id in minor:
                notes.append(f"Left out: {inner.name}={ast.unparse(given[inner.name])}.")
        return values, notes
    return None
