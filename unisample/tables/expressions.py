"""Working with Python expressions as syntax. Nothing here runs the code that it is given."""

import ast
import functools
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from unisample.tables import axes, paths

_MAX_LENGTH = 10_000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
}


def parse(source: str) -> ast.expr:
    if len(source) > _MAX_LENGTH:
        raise ValueError(f"a call may have at most {_MAX_LENGTH} characters, got {len(source)}")
    try:
        return ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, MemoryError) as error:
        raise ValueError(f"{source!r} is not one Python expression: {error}") from None


def substitute(template: str, values: Mapping[str, ast.expr]) -> ast.expr:
    """The template with its names replaced, and its arithmetic on literals worked out."""
    result: ast.expr = _ConstantFolder(values).visit(_copy(_template(template)))
    return result


def is_none(node: ast.expr | None) -> bool:
    return node is None or (isinstance(node, ast.Constant) and node.value is None)


def equal(first: ast.expr, second: ast.expr) -> bool:
    """Whether they are the same literal, up to rounding, or the same text."""
    a, b = _number(first), _number(second)
    if a is not None and b is not None:
        return math.isclose(a, b, rel_tol=1e-9)
    if isinstance(first, ast.List | ast.Tuple) and type(first) is type(second):
        others = getattr(second, "elts", [])
        return len(first.elts) == len(others) and all(map(equal, first.elts, others))
    return ast.unparse(first) == ast.unparse(second)


def dotted(node: ast.expr) -> str | None:
    """`a.b.c` as text, if that is all the node is."""
    if isinstance(node, ast.Attribute):
        return (base := dotted(node.value)) and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


_template = functools.lru_cache(maxsize=4096)(parse)


def _copy(node: Any) -> Any:
    """`copy.deepcopy` for syntax, several times faster. What else a node holds is shared."""
    if type(node) is list:
        return [_copy(child) for child in node]
    if not isinstance(node, ast.expr | ast.keyword | ast.comprehension):
        return node
    new = type(node).__new__(type(node))
    vars(new).update(vars(node), **{key: _copy(value) for key, value in ast.iter_fields(node)})
    return new


def _number(node: ast.expr) -> Any:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return None if (value := _number(node.operand)) is None else -value
    value = node.value if isinstance(node, ast.Constant) else None
    return value if isinstance(value, int | float) and abs(value) < 1e300 else None


def _literal(value: float) -> ast.expr:
    return parse(repr(float(f"{value:.12g}") + 0.0 if isinstance(value, float) else value))


def _cancels(outer: ast.BinOp, inner: ast.BinOp) -> bool:
    """As in `x / s * s`, and in `(x ** 2) ** 0.5` for the scales that tables convert."""
    kinds = {type(outer.op), type(inner.op)}
    if kinds == {ast.Pow}:
        return {_number(outer.right), _number(inner.right)} == {2, 0.5}
    return kinds == {ast.Mult, ast.Div} and equal(outer.right, inner.right)


def _branch_outcomes(choice: ast.expr, other: ast.expr) -> ast.expr | None:
    """`('a' if test else 'b') == 'a'` is `test`, and it never equals `'c'`."""
    match choice, other:
        case ast.IfExp(test, ast.Constant(first), ast.Constant(second)), ast.Constant(wanted):
            if wanted != second:
                return test if wanted == first else ast.Constant(False)
    return None


class _ConstantFolder(ast.NodeTransformer):
    def __init__(self, values: Mapping[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _copy(self._values[node.id]) if node.id in self._values else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        left, right = _number(node.left), _number(node.right)
        if isinstance(inner := node.left, ast.BinOp) and _cancels(node, inner):
            return inner.left
        match node:
            case ast.BinOp(whole, ast.Sub(), ast.BinOp(same, ast.Sub(), part)) if equal(
                whole, same
            ):
                return part
            case ast.BinOp(kept, ast.Add() | ast.Sub(), _) if right == 0 and left is None:
                return kept
        if left is None or right is None or type(node.op) not in _OPERATORS:
            return node
        try:
            value = _OPERATORS[type(node.op)](left, right)
        except (ArithmeticError, ValueError):
            return node
        return _literal(value) if abs(value) < 1e300 else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        inner = node.operand
        if isinstance(node.op, ast.Not) and isinstance(inner, ast.Constant):
            return ast.Constant(not inner.value)
        match node:
            case ast.UnaryOp(ast.USub(), ast.UnaryOp(ast.USub(), operand)):
                return operand
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        left, op, right = node.left, node.ops[0], node.comparators[0]
        if isinstance(op, ast.Is) and is_none(right):  # what a caller has written out is not None
            return ast.Constant(is_none(left))
        if isinstance(op, ast.Gt) and None not in (_number(left), _number(right)):
            return ast.Constant(_number(left) > _number(right))
        if isinstance(op, ast.Eq) and (outcomes := _branch_outcomes(left, right)):
            return outcomes
        literals = all(
            isinstance(side, ast.Constant) or _number(side) is not None for side in (left, right)
        )
        return ast.Constant(equal(left, right)) if literals and isinstance(op, ast.Eq) else node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        test = self.visit(node.test)
        if isinstance(test, ast.Constant):
            taken: ast.expr = self.visit(node.body if test.value else node.orelse)
            return taken
        return ast.IfExp(test, self.visit(node.body), self.visit(node.orelse))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        held, index = node.value, node.slice
        if isinstance(held, ast.Dict):
            for key, value in zip(held.keys, held.values, strict=True):
                if key is not None and equal(key, index):
                    return value
        if not isinstance(held, ast.List | ast.Tuple) or ast.Starred in map(type, held.elts):
            return node
        parts = {str(place): item for place, item in enumerate(held.elts)}
        parts |= {"-1": held.elts[-1], "1:": type(held)(held.elts[1:])} if held.elts else {}
        return parts.get(ast.unparse(index), node)

    def visit_Starred(self, node: ast.Starred) -> Any:
        self.generic_visit(node)
        return node.value.elts if isinstance(node.value, ast.List | ast.Tuple) else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function = node.func
        self.generic_visit(node)
        if isinstance(function, ast.Name):  # a function may share its name with a parameter
            node.func = function
        helper = _HELPERS.get(dotted(node.func) or "")
        if helper is None:
            return node
        if len(node.args) != helper.__code__.co_argcount:
            raise ValueError(f"a table calls {dotted(node.func)} with the wrong arguments")
        return helper(*node.args)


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
    is_count = counted or _number(node) is not None or isinstance(node, ast.BinOp)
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
        case ast.Tuple([size]) if _number(size) is None and not isinstance(size, ast.Starred):
            return size
    return node


def _each(node: ast.expr, operation: str, factor: ast.expr) -> ast.expr:
    """One operation on a number, or on each number of a sequence."""
    if isinstance(node, ast.List | ast.Tuple) and ast.Starred not in map(type, node.elts):
        return type(node)([_each_one(item, operation, factor) for item in node.elts])
    if _number(node) is not None:
        return _each_one(node, operation, factor)
    item: ast.expr = ast.Name("value")
    match node:
        case ast.ListComp(element, [ast.comprehension(ast.Name("value"), source, [])]):
            item, node = element, source
    if equal(item := _each_one(item, operation, factor), ast.Name("value")):
        return node
    return ast.ListComp(item, [ast.comprehension(ast.Name("value"), node, [], 0)])


def _each_one(node: ast.expr, operation: str, factor: ast.expr) -> ast.expr:
    return substitute(f"x {operation} factor", {"x": node, "factor": factor})


def _folded(left: ast.expr, operator: ast.operator, right: ast.expr) -> ast.expr:
    operation = ast.BinOp(ast.Name("left"), operator, ast.Name("right"))
    return _ConstantFolder({"left": left, "right": right}).visit_BinOp(operation)


_HELPERS: dict[str, Callable[..., ast.expr]] = {  # docs/tables.md says what each does
    "by_axis": lambda node: axes.by_axis(node, _folded),
    "divided": lambda node, factor: _each(node, "/", factor),
    "flat": axes.flat,
    "inside": paths.inside,
    "is_literal": lambda node, literal: ast.Constant(equal(node, literal)),
    "length": _length,
    "listed": lambda node: node if isinstance(node, ast.List | ast.Tuple) else ast.List([node]),
    "multiplied": lambda node, factor: _each(node, "*", factor),
    "not_negative": axes.not_negative,
    "option": _option,
    "outside": paths.outside,
    "padding": _padding,
    "paired": axes.paired,
    "per_axis": axes.per_axis,
    "plain_call": _plain_call,
    "product": lambda node: axes.product(node, _folded),
    "rank": axes.rank,
    "reduced": lambda node, amount: _each(node, "-", amount),
    "side": axes.side,
    "sides": axes.sides,
    "sizes": _sizes,
    "stop": _stop,
    "unwrap": _unwrap,
}
