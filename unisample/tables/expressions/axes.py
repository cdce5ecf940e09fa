"""A layer's sizes as syntax: one number for all axes, or a sequence with an item for each.

A variable is taken as one number. These are helpers of the tables' expressions.
"""

import ast
import functools

from unisample.tables.expressions.folding import arithmetic


def items(node: ast.expr) -> list[ast.expr]:
    """Those of a sequence that is written out, and otherwise none."""
    is_sequence = isinstance(node, ast.List | ast.Tuple)
    found: list[ast.expr] = getattr(node, "elts", []) if is_sequence else []
    return [] if ast.Starred in map(type, found) else found


def rank(node: ast.expr) -> ast.expr:
    if items(node) or isinstance(node, ast.Constant):
        return ast.Constant(len(items(node)) or 1)
    return ast.Call(ast.Name("len"), [node], [])


def per_axis(node: ast.expr, count: ast.expr) -> ast.expr:
    return ast.Tuple(_spread(node, _count(count)))


def product(node: ast.expr) -> ast.expr:
    return functools.reduce(lambda a, b: arithmetic(a, ast.Mult(), b), _spread(node, 1))


def by_axis(node: ast.expr) -> ast.expr:
    """Arithmetic done axis by axis, and as one number if all the axes agree."""
    if isinstance(node, ast.BinOp):
        left, right = by_axis(node.left), by_axis(node.right)
        pairs = _zipped(left, right, 1)
        node = ast.Tuple([arithmetic(a, node.op, b) for a, b in pairs])
    sizes = items(node)
    if not sizes:
        return node
    return sizes[0] if _all_same(sizes) and not items(sizes[0]) else ast.Tuple(sizes)


def sides(before: ast.expr, after: ast.expr, count: ast.expr) -> ast.expr:
    """A padding: `before` if `after` is the same, or else a pair for each axis."""
    if _all_same([before, after]):
        return before
    return ast.Tuple([ast.Tuple([*pair]) for pair in _zipped(before, after, _count(count))])


def side(padding: ast.expr, index: ast.expr) -> ast.expr:
    """What a padding puts before (0) or after (1) each axis."""
    axes = [_spread(axis, 2)[-1 if _count(index) else 0] for axis in items(padding)]
    if not axes:
        return padding
    return axes[0] if _all_same(axes) else ast.Tuple(axes)


def flat(padding: ast.expr) -> ast.expr:
    """A padding with an item for each side, as MindSpore takes it."""
    each = [size for axis in items(padding) for size in _spread(axis, 2)]
    return ast.Tuple(each) if each else padding


def paired(padding: ast.expr) -> ast.expr:
    """The reverse of `flat`."""
    each = items(padding)
    pairs: list[ast.expr] = [ast.Tuple(each[at : at + 2]) for at in range(0, len(each), 2)]
    return ast.Tuple(pairs) if pairs else padding


def not_negative(node: ast.expr) -> ast.expr:
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant()):
            return ast.Constant(0)
    return ast.Tuple([*map(not_negative, items(node))]) if items(node) else node


def _spread(node: ast.expr, count: int) -> list[ast.expr]:
    return items(node) or [node] * count


def _zipped(first: ast.expr, second: ast.expr, count: int) -> list[tuple[ast.expr, ast.expr]]:
    count = len(items(first) or items(second)) or count
    firsts, seconds = _spread(first, count), _spread(second, count)
    if len(firsts) != len(seconds):
        raise ValueError(
            f"{ast.unparse(first)} and {ast.unparse(second)} must have an item for each axis"
        )
    return list(zip(firsts, seconds, strict=True))


def _all_same(nodes: list[ast.expr]) -> bool:
    return len(set(map(ast.unparse, nodes))) == 1


def _count(node: ast.expr) -> int:
    if not (isinstance(node, ast.Constant) and isinstance(node.value, int) and 0 <= node.value < 9):
        raise ValueError(f"a table must give a small number of axes, got {ast.unparse(node)}")
    return node.value
