"""Rewriting one call or import with libcst, so that its line breaks and comments stay."""

from collections.abc import Collection
from typing import Any

import libcst as cst


def laid_out_like(old: str, new: str, newline: str) -> str:
    """The new call, broken into lines where the old one was.

    >>> print(laid_out_like("f(\\n    a,  # first\\n    b,\\n)", "g(a, x=b)", "\\n"))
    g(
        a,  # first
        x=b,
    )
    """
    config = cst.PartialParserConfig(default_newline=newline)
    model, call = (cst.parse_expression(f"({code})", config) for code in (old, new))
    if not (
        isinstance(model, cst.Call) and isinstance(call, cst.Call) and model.args and call.args
    ):
        return new
    *gaps, end = model.args
    arguments = list(call.args[:-1])
    for number, gap in enumerate(gaps[: len(arguments)]):
        arguments[number] = arguments[number].with_changes(comma=gap.comma)
    last = call.args[-1].with_changes(
        comma=end.comma, whitespace_after_arg=end.whitespace_after_arg
    )
    call = call.with_changes(
        args=[*arguments, last],
        whitespace_before_args=model.whitespace_before_args,
        lpar=(),
        rpar=(),
    )
    return cst.Module([], default_newline=newline).code_for_node(call)


def import_of(code: str, kept: Collection[int], module: str | None, newline: str) -> str:
    """An import statement with only the names at these places, and perhaps from another module."""
    parsed = cst.parse_module(code, cst.PartialParserConfig(default_newline=newline))
    statement: Any = cst.ensure_type(parsed.body[0], cst.SimpleStatementLine).body[0]
    names = [name for place, name in enumerate(statement.names) if place in kept]
    end = statement.names[-1].comma
    if len(statement.names) - 1 not in kept:
        names[-1] = names[-1].with_changes(comma=end)
    statement = statement.with_changes(names=names)
    if module is not None:
        statement = statement.with_changes(module=cst.parse_expression(module))
    return parsed.code_for_node(statement)
