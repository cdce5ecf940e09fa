"""Putting values into an expression, and working out what its literals decide."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from unisample.tables.expressions.syntax import dotted, equal, is_none, number, parse

Functions = Mapping[str, Callable[..., ast.expr]]
"""By name, those that are applied to their arguments' syntax."""

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
}


def folded(node: ast.expr, values: Mapping[str, ast.expr], functions: Functions) -> ast.expr:
    """A simplified copy, with these values for its names."""
    result: ast.expr = _ConstantFolder(values, functions).visit(_copy(node))
    return result


def arithmetic(left: ast.expr, operation: ast.operator, right: ast.expr) -> ast.expr:
    """One operation, worked out as far as its operands allow."""
    node = ast.BinOp(ast.Name("left"), operation, ast.Name("right"))
    return folded(node, {"left": left, "right": right}, {})


def _copy(node: Any) -> Any:
    """`copy.deepcopy` for syntax, several times faster. What else a node holds is shared."""
    if type(node) is list:
        return [_copy(child) for child in node]
    if not isinstance(node, ast.expr | ast.keyword | ast.comprehension):
        return node
    new = type(node).__new__(type(node))
    vars(new).update(vars(node), **{key: _copy(value) for key, value in ast.iter_fields(node)})
    return new


def _literal(value: float) -> ast.expr:
    return parse(repr(float(f"{value:.12g}") + 0.0 if isinstance(value, float) else value))


def _cancels(outer: ast.BinOp, inner: ast.BinOp) -> bool:
    """As in `x / s * s`, and in `(x ** 2) ** 0.5` for the scales that tables convert."""
    kinds = {type(outer.op), type(inner.op)}
    if kinds == {ast.Pow}:
        return {number(outer.right), number(inner.right)} == {2, 0.5}
    return kinds == {ast.Mult, ast.Div} and equal(outer.right, inner.right)


def _branch_outcomes(choice: ast.expr, other: ast.expr) -> ast.expr | None:
    """`('a' if test else 'b') == 'a'` is `test`, and it never equals `'c'`."""
    match choice, other:
        case ast.IfExp(test, ast.Constant(first), ast.Constant(second)), ast.Constant(wanted):
            if wanted != second:
                return test if wanted == first else ast.Constant(False)
    return None


class _ConstantFolder(ast.NodeTransformer):
    def __init__(self, values: Mapping[str, ast.expr], functions: Functions) -> None:
        self._values, self._functions = values, functions

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _copy(self._values[node.id]) if node.id in self._values else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        left, right = number(node.left), number(node.right)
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
        if isinstance(op, ast.Gt) and None not in (number(left), number(right)):
            return ast.Constant(number(left) > number(right))
        if isinstance(op, ast.Eq) and (outcomes := _branch_outcomes(left, right)):
            return outcomes
        literals = all(
            isinstance(side, ast.Constant) or number(side) is not None for side in (left, right)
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
        helper = self._functions.get(dotted(node.func) or "")
        if helper is None:
            return node
        if len(node.args) != helper.__code__.co_argcount:
            raise ValueError(f"a table calls {dotted(node.func)} with the wrong arguments")
        return helper(*node.args)
