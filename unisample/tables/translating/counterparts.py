"""A call's counterpart by its table, with the calls in its arguments translated too."""

import ast
from typing import NamedTuple

from unisample.tables.calls import Values, bind, build, receiver
from unisample.tables.conversion import (
    applies,
    convert,
    hazards,
    layout_for_layers,
    parameter_values,
)
from unisample.tables.dtypes import dtype_in, dtype_of
from unisample.tables.expressions import dotted, is_none, parse
from unisample.tables.files import Shelf
from unisample.tables.pairs import concerns
from unisample.tables.schema import (
    TITLES,
    Column,
    Parameter,
    Table,
    framework_of,
)
from unisample.tables.text import warning_text
from unisample.tables.translating.candidates import (
    as_initializer_call,
    as_operator,
    candidates,
    last_name,
    refuse_uncovered,
)
from unisample.tables.translating.chains import read_method
from unisample.tables.translating.pipeline import Pipeline
from unisample.tables.translating.readers import reader_for_loader
from unisample.tables.translating.steps import GROUPS, joined, read_step, variables_among


class Translation(NamedTuple):
    call: str
    exact: bool
    """False if something that affects the result does not carry over. The notes say what."""
    notes: list[str]
    concept: str

    def __str__(self) -> str:
        return "\n".join([self.call, *(f"# {' '.join(note.split())}" for note in self.notes)])


def nearest(
    node: ast.expr,
    found: list[tuple[Table, Column]],
    target: Column,
    shelf: Shelf,
    known: Values | None = None,
    on_pil: bool | None = None,
) -> Translation:
    """The best translation that the tables in `found` give."""
    if found[0][1] == target:
        raise ValueError(f"that is a {TITLES[target]} call already; choose another framework")
    results = [
        _translate(node, t, c, target, shelf, known, on_pil) for t, c in found if target in t.api
    ]
    if not results:
        table = found[0][0]
        advice = table.instead.get(target, table.summary)
        raise ValueError(f"{TITLES[target]} has no counterpart of {last_name(node)}. {advice}")
    return min(results, key=_distance)


def _distance(result: Translation) -> tuple[bool, int]:
    """Of several counterparts, the nearest is exact, or else differs in the fewest values."""
    return not result.exact, sum(note.startswith("Differs") for note in result.notes)


def chained(
    node: ast.expr, origin: Column | None, target: Column, shelf: Shelf
) -> Translation | None:
    """Translate `Source(...).batch(n)` as one call, if its table has a `chain` for each method."""
    methods: list[ast.Call] = []
    while isinstance(node, ast.Call) and isinstance(inner := receiver(node), ast.Call):
        methods.insert(0, node)
        node = inner
    if not methods or not last_name(node):
        return None
    results = []
    for table, column in candidates(node, shelf, origin, target):
        left, appended, notes = list(methods), Values(), list[str]()
        for id, spelling in table.spellings(column).items():
            if left and (read := read_method(left[0], spelling, column, shelf)) is not None:
                appended |= {id: ast.Constant(True), **read[0]}
                notes += read[1]
                del left[0]
        if not left and column != target and target in table.api:
            result = _translate(node, table, column, target, shelf, appended)
            results.append(result._replace(notes=notes + result.notes))
    return min(results, key=_distance, default=None)


def _translate(
    node: ast.expr,
    table: Table,
    origin: Column,
    target: Column,
    shelf: Shelf,
    appended: Values | None = None,
    on_pil: bool | None = None,
) -> Translation:
    """`on_pil` says whether MindSpore gives this step a PIL image. None: it is not a step."""
    inner: list[Translation] = []
    node, image = as_operator(node, table.api[origin])
    within = bool(on_pil) if table.concept in GROUPS else on_pil
    spellings, given = table.spellings(origin), bind(node, table, origin)
    holds_steps = table.concept in (*GROUPS, "compose") and "transforms" in given
    steps = joined(given["transforms"]) if holds_steps else []
    rows = {row.columns[origin].name: row for row in table.parameters if origin in row.columns}
    for name, value in given.items():
        if rows[name].initializes:
            given[name] = _layer_initializer(value, rows[name], origin, target, shelf, inner)
        elif target in rows[name].columns or not rows[name].minor:  # or else it is left out
            given[name] = _nested(value, origin, target, shelf, inner, within)
    image = image and _nested(image, origin, target, shelf, inner)
    known = {id: _nested(v, origin, target, shelf, inner) for id, v in (appended or {}).items()}
    if "shape" not in known:
        known |= layout_for_layers(table, origin, target, given)
    if kind := dtype_of(spellings.get("dtype"), given):
        known["dtype"] = dtype_in(kind, target)
    # An operator, which is called later, becomes a function of what it is called on.
    later = [id for id, spelling in spellings.items() if spelling.chain == f"__call__({id})"]
    done = convert(table, origin, target, given, known | {id: ast.Name(id) for id in later})
    new = build(table, target, done.arguments)
    if merged := reader_for_loader(table.api[target].name, done, shelf):
        new, done = merged
    meanings = {row.id: row.meaning for row in table.parameters}
    values = parameter_values(table.spellings(target), done.arguments) | done.values
    traps = [
        case
        for case in hazards(table, origin, target)
        if concerns(case, origin, target) and applies(case, values, bool(on_pil))
    ]
    losses = [*done.losses, *variables_among(steps)]
    losses += [f"Differs: {warning_text(case)}" for case in traps if case.inexact]
    notes = [
        *losses,
        *done.remarks,
        *(f"Supply {id}: {meanings[id]}" for id in done.supplied),
        *filter(None, [table.api[target].note if on_pil is None else ""]),
        *(f"Beware: {warning_text(case)}" for case in traps if not case.inexact),
        *(note for result in inner for note in result.notes),
    ]
    methods = [f".{method}".removeprefix(".__call__") for method in done.methods]
    text = "".join([ast.unparse(new), *methods])
    text = f"lambda {', '.join(later)}: {text}" if later else text
    text += f"({ast.unparse(image)})" if image else ""
    exact = not losses and all(result.exact for result in inner)
    notes.sort(key=lambda note: not note.startswith(("Differs", "Not ")))
    return Translation(text, exact, list(dict.fromkeys(notes)), table.concept)


def _layer_initializer(
    node: ast.expr,
    row: Parameter,
    origin: Column,
    target: Column,
    shelf: Shelf,
    results: list[Translation],
) -> ast.expr:
    """A layer's initializer as the target's layer takes it, with its notes added to `results`."""
    old, new = framework_of(origin), framework_of(target)
    if old == new or is_none(node) or not getattr(row.columns.get(target), "name", None):
        return node
    call = as_initializer_call(node, shelf)
    # Given a shape, an initializer keeps its axes. Without, it gets those of the target's kernels.
    known: Values = {} if row.initializes == "kernel" else {"shape": ast.Name("shape")}
    try:
        if last_name(call) and (found := candidates(call, shelf, old, new)):
            results.append(nearest(call, found, new, shelf, known))
            return parse(results[-1].call)
        if dotted(node) is None:
            raise ValueError("No table has this initializer.")
    except ValueError as error:
        results.append(_untranslated(node, error))
    return node


def _untranslated(node: ast.expr, error: ValueError) -> Translation:
    return Translation("", False, [f"Not translated: {ast.unparse(node)}. {error}"], "")


def _nested(
    node: ast.expr,
    origin: Column,
    target: Column,
    shelf: Shelf,
    results: list[Translation],
    on_pil: bool | None = None,
) -> ast.expr:
    """An argument with the source framework's calls in it translated, and added to `results`."""

    def inner(part: ast.expr, on_pil: bool | None = on_pil) -> ast.expr:
        return _nested(part, origin, target, shelf, results, on_pil)

    match node:
        case ast.List() | ast.Tuple() | ast.BinOp(op=ast.Add()) if on_pil is None:
            steps = [read_step(item, origin, target, shelf) for item in joined(node)]
            if any(step.is_for_images for step in steps):
                pipeline = Pipeline(origin, target, inner)
                pipeline.add(steps)
                notes = [*pipeline.losses, *pipeline.remarks]
                results.append(Translation("", not pipeline.losses, notes, ""))
                return (ast.Tuple if isinstance(node, ast.Tuple) else ast.List)(pipeline.written)
    match node:
        case ast.List(items) | ast.Tuple(items):
            return type(node)([inner(item) for item in items])
        case ast.Starred(items_in):
            return ast.Starred(inner(items_in))
        case ast.ListComp(item, loops):
            return ast.ListComp(inner(item), loops)
        case ast.IfExp(test, body, orelse):
            return ast.IfExp(test, inner(body), inner(orelse))
        case ast.BinOp(left, ast.Add(), right):  # lists that are joined
            return ast.BinOp(inner(left), node.op, inner(right))
    if not isinstance(node, ast.Call) or not last_name(node):
        return node
    try:
        if found := candidates(node, shelf, framework_of(origin), target, prefer=origin):
            result = chained(node, origin, target, shelf) or nearest(
                node, found, target, shelf, on_pil=on_pil
            )
            results.append(result)
            return parse(result.call)
        refuse_uncovered(node, origin)
    except ValueError as error:
        results.append(_untranslated(node, error))
    return node
