"""Translating one call, as text, from one framework to another, by the tables."""

import ast
from collections.abc import Iterable
from typing import NamedTuple

from unisample.tables.calls import Values, bind, build, receiver
from unisample.tables.conversion import convert, hazards
from unisample.tables.dtypes import dtype_in, dtype_name
from unisample.tables.expressions import dotted, parse, substitute
from unisample.tables.files import Folder
from unisample.tables.schema import PYTHON_COLUMNS, TITLES, Column, Spelling, Table, column_named
from unisample.tables.search import lookup, matches_api, tables_with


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
        if whole := _chain(node, origin, target, tables) or _initializer_call(
            node, origin, target, tables
        ):
            return whole
        found = _candidates(node, tables_with(last, tables), origin, target)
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
                if api.form != "method" and name and matches_api(name, api):
                    functions.append((table, column))
                elif api.form == "method" and on_object and matches_api(_last_name(node), api):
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
    node: ast.expr,
    found: list[tuple[Table, Column]],
    target: Column,
    tables: Folder,
    known: Values | None = None,
) -> Translation:
    if found[0][1] == target:
        raise ValueError(f"that is a {TITLES[target]} call already; choose another framework")
    results = [_translate(node, t, c, target, tables, known) for t, c in found if target in t.api]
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
    while isinstance(node, ast.Call) and isinstance(inner := receiver(node), ast.Call):
        methods.insert(0, node)
        node = inner
    if not methods or not _last_name(node):
        return None
    for table, column in _candidates(node, tables_with(_last_name(node), tables), origin, target):
        left, appended, notes = list(methods), Values(), list[str]()
        for id, spelling in table.spellings(column).items():
            if left and (read := _method(left[0], spelling, column, tables)) is not None:
                appended |= {id: ast.Constant(True), **read[0]}
                notes += read[1]
                del left[0]
        if not left and column != target and target in table.api:
            result = _translate(node, table, column, target, tables, appended)
            return result._replace(notes=notes + result.notes)
    return None


def _initializer_call(
    node: ast.expr, origin: Column | None, target: Column, tables: Folder
) -> Translation | None:
    """Translate MindSpore's `initializer(init, shape)` as the initializer that it runs."""
    if _last_name(node) != "initializer" or target == "mindspore":
        return None
    for table, column in _candidates(node, tables_with("initializer", tables), origin, target):
        given = bind(node, table, column)
        inner = _as_call(given["init"], tables)
        found = _candidates(inner, tables_with(_last_name(inner), tables), column, target)
        if not found or "shape" not in given:
            raise ValueError("initializer needs a shape, and an initializer that is written out")
        shape, dtype = given["shape"], given.get("dtype")
        result = _best(inner, found, target, tables, {"shape": shape})
        kind = dtype and dtype_name(ast.unparse(dtype))
        typed = [ast.keyword("dtype", dtype_in(kind, target) if kind else dtype)] if dtype else []
        new, notes = parse(result.call), result.notes
        if target == "jax":
            new = ast.Call(new, [ast.Name("key"), substitute("listed(s)", {"s": shape})], typed)
            if isinstance(shape, ast.Name | ast.Attribute):
                new.args[1] = shape
            notes = ["Supply key: A JAX key.", *notes]
        elif isinstance(new, ast.Call):
            maker = new.args[0] if target == "torch" else new
            getattr(maker, "keywords", []).extend(typed)
        if "int" in (kind or "") and _last_name(inner) not in ("Constant", "One", "Zero"):
            notes = ["Differs: MindSpore truncates these draws to integers.", *notes]
            result = result._replace(exact=False)
        return result._replace(call=ast.unparse(new), notes=notes)
    return None


def _as_call(init: ast.expr, tables: Folder) -> ast.expr:
    """An initializer's call, from its name or a number."""
    if isinstance(init, ast.Constant) and isinstance(init.value, str):
        for table in tables_with(name := init.value.lower(), tables):
            if "mindspore" in table.api and name in table.api["mindspore"].strings:
                return parse(f"{table.api['mindspore'].name}()")
    elif isinstance(getattr(init, "operand", init), ast.Constant):
        return ast.Call(parse("mindspore.common.initializer.Constant"), [init], [])
    return init


def _method(
    call: ast.Call, spelling: Spelling, column: Column, tables: Folder
) -> tuple[Values, list[str]] | None:
    """Match a method call to a spelling's `chain`: its values by id, and notes on dropped ones."""
    name = _last_name(call)
    models = [n for n in ast.walk(parse(spelling.chain or "None")) if isinstance(n, ast.Call)]
    if not models or _last_name(models[0]) != name:
        return None
    for table, _ in _candidates(call, tables_with(name, tables), column, column):
        model = bind(ast.Call(call.func, models[0].args, models[0].keywords), table, column)
        given = bind(call, table, column)
        minor = {row.id for row in table.parameters if row.minor}
        values, notes = Values(), []
        for id, inner in table.spellings(column).items():
            if inner.name in given and inner.name not in model and id not in minor:
                return None
            slot = model.get(inner.name or "")
            if isinstance(slot, ast.Name) and inner.position != 0:
                values[slot.id] = given.get(inner.name or "") or parse(inner.default or "None")
            elif inner.name in given and id in minor:
                notes.append(f"Left out: {inner.name}={ast.unparse(given[inner.name])}.")
        return values, notes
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
    known = dict(appended or {})
    written = ast.unparse(given["dtype"]) if "dtype" in given else ""
    if (kind := dtype_name(written)) and written != table.spellings(origin)["dtype"].default:
        known["dtype"] = dtype_in(kind, target)
    done = convert(table, origin, target, given, known)
    meanings = {row.id: row.meaning for row in table.parameters}
    notes = [
        *done.losses,
        *done.remarks,
        *(f"Supply {id}: {meanings[id]}" for id in done.supplied),
        *filter(None, [table.api[target].note]),
        *(f"Beware: {case.summary} {case.safe}" for case in hazards(table, origin, target)),
        *(note for result in inner if result for note in result.notes),
    ]
    text = ".".join([ast.unparse(build(table, target, done.arguments)), *done.methods])
    exact = not done.losses and all(result.exact for result in inner if result)
    return Translation(text, exact, notes, table.concept)


def _nested(
    given: Values, name: str, origin: Column, target: Column, tables: Folder
) -> Translation | None:
    """Translate an argument that is itself a call of the source framework, such as a sampler."""
    node = given[name]
    if not isinstance(node, ast.Call) or not _last_name(node):
        return None
    found = _candidates(node, tables_with(_last_name(node), tables), origin, target)
    if not found:
        return None
    try:
        result = _chain(node, origin, target, tables) or _best(node, found, target, tables)
    except ValueError as error:
        return Translation("", False, [f"Not translated: {ast.unparse(node)}. {error}"], "")
    given[name] = parse(result.call)
    return result
