"""`translate`, and the forms of text that it takes."""

import ast
import re

from unisample.tables.calls import bind
from unisample.tables.dtypes import dtype_in, dtype_name
from unisample.tables.entries import Kind
from unisample.tables.expressions import dotted, parse, substitute
from unisample.tables.files import Folder, Shelf, shelf_of
from unisample.tables.naming import matches_api
from unisample.tables.schema import (
    PYTHON_COLUMNS,
    Column,
    column_named,
    family_of,
)
from unisample.tables.search import search
from unisample.tables.translating.candidates import (
    as_initializer_call,
    candidates,
    last_name,
    origin_of_steps,
)
from unisample.tables.translating.counterparts import Translation, chained, nearest

_ASSIGNMENT = re.compile(r"\s*([\w.]+\s*=(?!=)|return\b)\s*")
_IN_PLACE = {
    "normal_": "torch.nn.init.normal_",
    "uniform_": "torch.nn.init.uniform_",
    "zero_": "torch.nn.init.zeros_",
    "fill_": "torch.nn.init.constant_",
}
"""The methods of torch's tensors that do what an initializer does."""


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
    shelf = shelf_of(tables)
    # A line is often pasted whole: with what it assigns to, or with a list's comma.
    start = assigned[0] if (assigned := _ASSIGNMENT.match(call)) else ""
    try:
        result = _whole(parse(call.removeprefix(start).rstrip().rstrip(",")), origin, target, shelf)
        return result._replace(call=start.lstrip() + result.call)
    except RecursionError:
        raise ValueError("the call is nested too deeply") from None


def _whole(node: ast.expr, origin: Column | None, target: Column, shelf: Shelf) -> Translation:
    match node:
        case ast.Call(ast.Call() as operator, [image], []):
            result = _whole(operator, origin, target, shelf)
            return result._replace(call=ast.unparse(_called(parse(result.call), image)))
        case ast.List() | ast.BinOp(ast.List()) if origin := origin or origin_of_steps(
            node, shelf, target
        ):
            node = ast.Call(ast.Name("Compose"), [node], [])  # as MindSpore's `map` takes it
        case ast.Call(ast.Attribute(weight, "set_data"), [value], []) if (
            last_name(value) == "initializer" and target == "torch"
        ):
            result = _whole(value, "mindspore", target, shelf)
            if isinstance(new := parse(result.call), ast.Call):
                new.args[0] = weight  # in place of a new tensor
            return result._replace(call=ast.unparse(new))
        case ast.Call(ast.Attribute(tensor, method), arguments, keywords) if (
            method in _IN_PLACE and not candidates(node, shelf, origin, target)
        ):
            node = ast.Call(parse(_IN_PLACE[method]), [tensor, *arguments], keywords)
    if not (last := last_name(node)):
        raise ValueError(f"expected one call, such as torch.randperm(5), got {ast.unparse(node)!r}")
    if last in ("Compose", "RandomApply", "RandomChoice", "RandomOrder"):  # which all have
        origin = origin or origin_of_steps(node, shelf, target)
    if whole := chained(node, origin, target, shelf) or _initializer_call(
        node, origin, target, shelf
    ):
        return whole
    if not (found := candidates(node, shelf, origin, target)):
        named = dotted(node.func if isinstance(node, ast.Call) else node) or last
        near = search(named, shelf, origin, target)
        if near.uncovered or not near.hits or near.is_by_words:
            raise ValueError(near.explanation())
        table, entry, *_ = near.hits[0]
        if (
            entry.column
            and entry.kind == Kind.FUNCTION
            and matches_api(entry.name, table.api[entry.column])
        ):
            raise ValueError(f"{named} is no known name; if it is {entry.name}, write that")
        raise ValueError(f"cannot translate {named}; see `unisample lookup {table.concept}`")
    # What the classic API lacks, MindSpore may have in a torch-like module.
    offered = [c for c in family_of(target) for table, own in found if c in table.api and c != own]
    is_foreign = found[0][1] not in family_of(target)
    return nearest(node, found, offered[0] if offered and is_foreign else target, shelf)


def _called(function: ast.expr, argument: ast.expr) -> ast.expr:
    if isinstance(function, ast.Lambda):
        return substitute(ast.unparse(function.body), {function.args.args[0].arg: argument})
    return ast.Call(function, [argument], [])


def _initializer_call(
    node: ast.expr, origin: Column | None, target: Column, shelf: Shelf
) -> Translation | None:
    """Translate MindSpore's `initializer(init, shape)` as the initializer that it runs."""
    if last_name(node) != "initializer" or target == "mindspore":
        return None
    for table, column in candidates(node, shelf, origin, target):
        given = bind(node, table, column)
        inner = as_initializer_call(given["init"], shelf)
        found = candidates(inner, shelf, column, target)
        if not found or "shape" not in given:
            raise ValueError("initializer needs a shape, and an initializer that is written out")
        shape, dtype = given["shape"], given.get("dtype")
        result = nearest(inner, found, target, shelf, {"shape": shape})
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
        if "int" in (kind or "") and last_name(inner) not in ("Constant", "One", "Zero"):
            notes = ["Differs: MindSpore truncates these draws to integers.", *notes]
            result = result._replace(exact=False)
        return result._replace(call=ast.unparse(new), notes=notes)
    return None
