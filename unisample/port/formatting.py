"""Keeping the line breaks and comments of a call or an import that is rewritten."""

import ast
import re
from collections.abc import Sequence

from unisample.port.text import Edit, Span, Text

# Between two arguments there can only be these, parentheses and a comma.
_BLANK = rb"(?:[\s\\]|#[^\r\n]*+)*+"
_CLOSING = rb"(?:%s\))*" % _BLANK
_BEFORE_ARGUMENTS = re.compile(rb"%s%s\((%s)" % (_CLOSING, _BLANK, _BLANK))
_AFTER_ITEM = re.compile(rb"%s(%s,?%s)" % (_CLOSING, _BLANK, _BLANK))


def formatted_like(old: str, new: str) -> str:
    """The new call, broken into lines where the old one was.

    >>> print(formatted_like("f(\\n    a,  # first\\n    b,\\n)", "g(a, x=b)"))
    g(
        a,  # first
        x=b,
    )
    """
    old_text, new_text = Text(f"({old})"), Text(f"({new})")
    old_gaps, new_gaps = _argument_gaps(old_text), _argument_gaps(new_text)
    if not old_gaps or not new_gaps:
        return new
    pairs = [*zip(new_gaps[:-1], old_gaps[:-1], strict=False), (new_gaps[-1], old_gaps[-1])]
    return new_text.edited(Edit(*gap, old_text[model]) for gap, model in pairs)[1:-1]


def import_with(code: str, kept: Sequence[int], module: str | None) -> str:
    """An import statement with only the names at these positions, perhaps from another module.

    >>> import_with("from a import (b, c as d, e)", [0, 1], "z")
    'from z import (b, c as d)'
    """
    text, statement = Text(code), ast.parse(code).body[0]
    assert isinstance(statement, ast.Import | ast.ImportFrom)
    names = [text.span(alias) for alias in statement.names]
    head, tail = text[0, names[0][0]], text[names[-1][1], len(text.data)]
    if module is not None:
        head = re.sub(r"(?s)from.*?\bimport\b", f"from {module} import", head, count=1)
    with_commas = [text[names[position][0], names[position + 1][0]] for position in kept[:-1]]
    return "".join([head, *with_commas, text[names[kept[-1]]], tail])


def _argument_gaps(text: Text) -> list[Span]:
    """The blank space before a call's first argument, then the comma and space after each."""
    call = ast.parse(text.data, mode="eval").body
    if not isinstance(call, ast.Call) or not (call.args or call.keywords):
        return []
    closing = text.span(call)[1] - 1
    ends = sorted(text.span(argument)[1] for argument in (*call.args, *call.keywords))
    if ends[-1] > closing:  # a lone generator expression, which owns the parentheses
        return []
    gaps = [_BEFORE_ARGUMENTS.match(text.data, text.span(call.func)[1])]
    gaps += [_AFTER_ITEM.match(text.data, end, closing) for end in ends]
    return [gap.span(1) for gap in gaps if gap]
