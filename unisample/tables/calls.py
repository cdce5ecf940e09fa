"""A call as text, to and from its arguments by name."""

import ast
import math

from unisample.tables.expressions import parse
from unisample.tables.schema import Column, Spelling, Table

Values = dict[str, ast.expr]


def bind(node: ast.expr, table: Table, column: Column) -> Values:
    """The call's arguments by their names in that column."""
    api = table.api[column]
    if api.form == "value" and not isinstance(node, ast.Call):
        return {}
    if not isinstance(node, ast.Call):
        raise ValueError(f"{api.name} must be called: add its arguments in parentheses")
    named = {s.name: s for s in table.spellings(column).values() if s.name}
    order = [str(s.name) for s in sorted(named.values(), key=_position) if s.position is not None]
    takes_any_number = bool(order) and order[0].startswith("*")
    if has_star_args(node) and not (takes_any_number and all(k.arg for k in node.keywords)):
        raise ValueError(
            "what * or ** holds is not known without running it; write the arguments out"
        )
    owner = receiver(node) if api.form == "method" else None
    positional = [owner, *node.args] if owner else node.args
    given: Values = {str(keyword.arg): keyword.value for keyword in node.keywords}
    required = [n for n, s in named.items() if s.default is None and not n.startswith("*")]
    only_required = len(positional) == len(set(required) - given.keys()) > 0
    if only_required and order and order[0] not in required:
        order = order[1:]  # torch.randint(high, size): an optional first argument is left out
    if order and order[-1].startswith("*"):
        rest = positional[len(order) - 1 :]
        positional = [*positional[: len(order) - 1], ast.Tuple(rest)]
    if len(positional) > len(order):
        raise ValueError(
            f"{api.name} takes {len(order)} positional arguments, got {len(positional)}"
        )
    if twice := given.keys() & set(order[: len(positional)]):
        raise ValueError(f"{api.name} got two values for {min(twice)}")
    if order == ["*size"] and "size" in given and not node.args:  # torch takes it by keyword too
        positional = [ast.Tuple([given.pop("size")])]
    extra = [name for name in given if name not in named]
    if rest_name := next((name for name in named if name.startswith("**")), None):
        if extra:
            given[rest_name] = ast.Dict(
                [ast.Constant(n) for n in extra], [given.pop(n) for n in extra]
            )
    elif extra:
        raise ValueError(f"{api.name} has no parameter {extra[0]!r}; it has {', '.join(named)}")
    given |= dict(zip(order, positional, strict=False))
    if missing := [name for name in required if name not in given]:
        raise ValueError(f"{api.name} needs the argument {missing[0]}")
    return given


def receiver(call: ast.Call) -> ast.expr | None:
    """What a method is called on."""
    return call.func.value if isinstance(call.func, ast.Attribute) else None


def has_star_args(call: ast.Call) -> bool:
    return ast.Starred in map(type, call.args) or any(k.arg is None for k in call.keywords)


def default_of(spelling: Spelling) -> ast.expr | None:
    """What leaving the argument out amounts to. None: it is required, or has no literal form."""
    text = spelling.unset or spelling.default
    return None if text is None or text.startswith(("<", "...")) else parse(text)


def build(table: Table, column: Column, arguments: Values) -> ast.expr:
    """The first required argument goes by position, and all others by name."""
    api = table.api[column]
    if api.form == "value":
        return parse(api.name)
    spellings = {s.name: s for s in table.spellings(column).values()}
    positional: list[ast.expr] = []
    keywords: list[ast.keyword] = []
    for name in sorted(arguments, key=lambda name: _position(spellings[name])):
        value = arguments[name]
        if name.startswith("**"):
            keywords += _keywords(value)
        elif name.startswith("*"):
            positional += (
                value.elts if isinstance(value, ast.Tuple | ast.List) else [ast.Starred(value)]
            )
        elif spellings[name].position == 0 and spellings[name].default is None:
            positional.append(value)
        else:
            keywords.append(ast.keyword(name, value))
    function = parse(api.name)
    if api.form == "method":
        function = ast.Attribute(positional.pop(0), api.name.rpartition(".")[2])
    return ast.Call(function, positional, keywords)


def _keywords(options: ast.expr) -> list[ast.keyword]:
    """`**options`, with the names written out if it is a dict of them."""
    if isinstance(options, ast.Dict):
        names = [key.value if isinstance(key, ast.Constant) else None for key in options.keys]
        if all(isinstance(name, str) and name.isidentifier() for name in names):
            return list(map(ast.keyword, map(str, names), options.values))
    return [ast.keyword(None, options)]


def _position(spelling: Spelling) -> float:
    """Keyword-only parameters sort last."""
    return math.inf if spelling.position is None else spelling.position
