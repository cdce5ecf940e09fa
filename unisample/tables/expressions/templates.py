"""The expressions in a table, and the functions that they may call."""

import ast
import functools
from collections.abc import Mapping

from unisample.tables.expressions import axes, paths
from unisample.tables.expressions.folding import Functions, arithmetic, folded
from unisample.tables.expressions.syntax import dotted, equal, number, parse

_template = functools.lru_cache(maxsize=4096)(parse)


def substitute(template: str, values: Mapping[str, ast.expr]) -> ast.expr:
    """The template with its names replaced, and its arithmetic on literals worked out."""
    return folded(_template(template), values, _FUNCTIONS)


def _unwrap(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(function, [held, *_]):
            return held if (dotted(function) or "").lower().endswith(("tensor", ".array")) else node
    return node


def _stop(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(ast.Name("slice"), [stop]):
            return stop
    return ast.Name("...")


def _length(node: ast.expr) -> ast.expr:
    counted = isinstance(node, ast.Call) and dotted(node.func) == "len"
    is_count = counted or number(node) is not None or isinstance(node, ast.BinOp)
    return node if is_count else ast.Call(ast.Name("len"), [node], [])


def _plain_call(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Call) and len(node.args) < 2:
        plain = all(keyword.arg == "seed" for keyword in node.keywords)
        return ast.Constant((dotted(node.func) or "").rpartition(".")[2] if plain else "")
    return ast.Constant("")


def _option(options: ast.expr, name: ast.expr, default: ast.expr) -> ast.expr:
    pairs = zip(options.keys, options.values, strict=True) if isinstance(options, ast.Dict) else ()
    return next((value for key, value in pairs if key and equal(key, name)), default)


def _padding(pad_info: ast.expr) -> ast.expr:
    match pad_info:
        case ast.Constant(None) | ast.Dict([], []):
            return parse("(None, 0)")
        case ast.Dict([_], [ast.Tuple([ast.List([size]) | (ast.Constant(None) as size), value])]):
            return ast.Tuple([size, value])
    return ast.Tuple([ast.Name("..."), ast.Name("...")])


def _sizes(node: ast.expr) -> ast.expr:
    match node:
        case ast.Tuple([size]) if number(size) is None and not isinstance(size, ast.Starred):
            return size
    return node


def _layers(node: ast.expr) -> ast.expr:
    """The layers in `*args`, whose only one may be a list of them. A class's instance is not."""
    match node:
        case ast.Tuple([ast.Call(ast.Name(name) | ast.Attribute(_, name))]) if name[0].isupper():
            return node
    return _sizes(node)


def _each(node: ast.expr, operation: ast.operator, factor: ast.expr) -> ast.expr:
    """One operation on a number, or on each number of a sequence."""
    if isinstance(node, ast.List | ast.Tuple) and ast.Starred not in map(type, node.elts):
        return type(node)([arithmetic(item, operation, factor) for item in node.elts])
    if number(node) is not None:
        return arithmetic(node, operation, factor)
    item: ast.expr = ast.Name("value")
    match node:
        case ast.ListComp(element, [ast.comprehension(ast.Name("value"), source, [])]):
            item, node = element, source
    if equal(item := arithmetic(item, operation, factor), ast.Name("value")):
        return node
    return ast.ListComp(item, [ast.comprehension(ast.Name("value"), node, [], 0)])


_FUNCTIONS: Functions = {  # docs/tables.md says what each does
    "by_axis": axes.by_axis,
    "divided": lambda node, factor: _each(node, ast.Div(), factor),
    "flat": axes.flat,
    "inside": paths.inside,
    "is_literal": lambda node, literal: ast.Constant(equal(node, literal)),
    "length": _length,
    "listed": lambda node: node if isinstance(node, ast.List | ast.Tuple) else ast.List([node]),
    "multiplied": lambda node, factor: _each(node, ast.Mult(), factor),
    "not_negative": axes.not_negative,
    "option": _option,
    "outside": paths.outside,
    "padding": _padding,
    "paired": axes.paired,
    "per_axis": axes.per_axis,
    "plain_call": _plain_call,
    "product": axes.product,
    "rank": axes.rank,
    "reduced": lambda node, amount: _each(node, ast.Sub(), amount),
    "side": axes.side,
    "sides": axes.sides,
    "layers": _layers,
    "sizes": _sizes,
    "stop": _stop,
    "unwrap": _unwrap,
}
