"""Collecting the replacements in one module, and writing them out.

A replacement is a syntax tree of full names and of `verbatim` parts of the old code. Those parts
are written as they stood, with any replacement inside them made.
"""

import ast
import bisect
import copy
from collections.abc import Iterator
from typing import NamedTuple

from unisample.port.formatting import formatted_like
from unisample.port.imports import Imports
from unisample.port.names import Binding, Names
from unisample.port.text import Edit, Span, Text, lost_comments
from unisample.tables.expressions import dotted

_PACKAGES = ("torch", "mindspore", "jax", "unisample", "functools")
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant, ast.List, ast.Dict)
_ENCLOSING = (ast.Call, ast.keyword, ast.Tuple, ast.List)  # a child of these needs no parentheses


class _Replacement(NamedTuple):
    old: ast.AST
    new: ast.expr
    sources: list[Binding]


def verbatim(node: ast.expr) -> ast.expr:
    """A part of the old code. The tables see its literals, signs and lists, and nothing else."""
    if isinstance(node, ast.Tuple | ast.List):
        return type(node)([verbatim(element) for element in node.elts])
    if isinstance(node, ast.Starred):
        return ast.Starred(verbatim(node.value))
    if isinstance(node, ast.UnaryOp):
        return ast.UnaryOp(node.op, verbatim(node.operand))
    part: ast.expr = (
        ast.Constant(node.value) if isinstance(node, ast.Constant) else ast.Name(ast.unparse(node))
    )
    vars(part)["origin"] = node
    return part


def origin(part: ast.AST | None) -> ast.expr | None:
    """The node of the old code that a `verbatim` part stands for."""
    return getattr(part, "origin", None)


class Rewrite:
    def __init__(self, text: Text, names: Names) -> None:
        self._text, self._names = text, names
        self.imports = Imports(text, names)
        self._replacements: dict[Span, _Replacement] = {}
        self._comments: dict[ast.stmt, dict[str, None]] = {}
        self._removals: list[Edit] = []
        self._decorators: dict[ast.FunctionDef, tuple[str, list[Binding]]] = {}
        self._order: list[Span] = []
        self._replaced: list[Span] = []
        self._copied: list[Span] = []

    def replace(self, old: ast.AST, new: ast.expr, sources: list[Binding]) -> None:
        """What the new code needs is imported beside `sources`."""
        self._replacements[self._text.span(old)] = _Replacement(old, new, sources)

    def drops(self, node: ast.AST) -> bool:
        """Whether a replacement so far leaves a node out of the new code."""
        inside = [node]
        for around in (node, *self._names.ancestors(node)):
            span = self._text.span(around) if isinstance(around, ast.expr) else None
            if span in self._replacements:
                parts = ast.walk(self._replacements[span].new)
                return all(origin(part) not in inside for part in parts)
            inside.append(around)
        return False

    def remove(self, statement: ast.stmt) -> None:
        """Take out a statement that is not the first of its block."""
        start, stop = self._text.span(statement)
        end = self._text.line_span(stop - 1)[1]
        if self._text.before(start).strip() or self._text[stop, end].strip():
            self._removals.append(Edit(start, stop, "pass"))  # it shares its line
        else:
            self._removals.append(Edit(self._text.line_span(start)[0], end, ""))

    def decorate(self, function: ast.FunctionDef, full: str, sources: list[Binding]) -> None:
        """Give a function an innermost decorator."""
        self._decorators[function] = full, sources

    def comment(self, node: ast.AST, comment: str) -> None:
        """Put a comment on a line of its own above the node's statement, unless it is there."""
        statement = self._names.statement(node)
        while self._text.before(start := self._text.span(statement)[0]).strip():
            block, parent = self._names.blocks[statement], self._names.parents[statement]
            top = self._text.line_span(start)[0]
            first = block[bisect.bisect(block, top, key=lambda other: self._text.span(other)[1])]
            if first is statement and parent is self._names.tree:
                break
            statement = self._names.statement(parent) if first is statement else first
        self._comments.setdefault(statement, {})[comment] = None

    def edits(self, also_used: set[str], needless: list[Binding]) -> list[Edit]:
        """`needless` has imports that go if none of them is used any more."""
        self._order = sorted(self._replacements, key=lambda span: (span[0], -span[1]))
        edits = sorted([*self._within((0, len(self._text.data))), *self._removals])
        self._replaced = [edit[:2] for edit in edits]
        self._copied.sort()
        edits += self._decorator_edits()
        if edits or needless or self.imports.moved:
            edits += self.imports.edits(self.is_live, also_used, needless)
        return [*self._comment_edits(), *edits]

    def is_live(self, node: ast.AST) -> bool:
        """After `edits`: whether a node of the old code starts where the old text still stands."""
        return self.keeps(self._text.span(node)[0])

    def keeps(self, offset: int) -> bool:
        return not _covers(self._replaced, offset) or _covers(self._copied, offset)

    def _within(self, span: Span) -> Iterator[Edit]:
        """The outermost replacements inside a span."""
        position = span[0]
        low, high = (bisect.bisect_left(self._order, (end,)) for end in span)
        for start, stop in self._order[low:high]:
            if position <= start and stop <= span[1]:
                yield Edit(start, stop, self._render(self._replacements[start, stop]))
                position = stop

    def _copy(self, node: ast.expr) -> str:
        span = self._text.span(node)
        edits = list(self._within(span))
        ends = [span[0], *(offset for edit in edits for offset in edit[:2]), span[1]]
        self._copied += [(a, b) for a, b in zip(ends[::2], ends[1::2], strict=True) if a < b]
        return self._text.edited(edits, span)

    def _render(self, replacement: _Replacement) -> str:
        strings = [
            n for n in self._names.ancestors(replacement.old) if isinstance(n, ast.JoinedStr)
        ]
        quote = "'" if strings and self._text[self._text.span(strings[-1])][-1] == '"' else '"'

        def write(node: ast.AST, parent: ast.AST | None) -> ast.AST:
            if (old := origin(node)) is not None:
                code = self._copy(old)
                binds_loosely = isinstance(old, ast.NamedExpr | ast.Yield)
                enclosed = isinstance(parent, _ENCLOSING) and not binds_loosely
                bare = enclosed or (isinstance(old, _ATOMS) and "\n" not in code)
                return ast.Name(code if bare else f"({code})")
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                return ast.Name(f"{quote}{node.value}{quote}")
            if isinstance(node, ast.expr) and _is_full_name(node):
                return ast.Name(self.imports.spell(str(dotted(node)), replacement.sources))
            new = copy.copy(node)
            for key, value in ast.iter_fields(node):
                if isinstance(value, list):
                    setattr(new, key, [write(child, node) for child in value])
                elif isinstance(value, ast.expr):
                    setattr(new, key, write(value, None if key == "func" else node))
            return new

        old = self._text[self._text.span(replacement.old)]
        value, assigned = write(replacement.new, None), ""
        if isinstance(value, ast.NamedExpr):  # stands for a statement that binds a name again
            assigned, value = f"{ast.unparse(value.target)} = ", value.value
        new = ast.unparse(value)
        if len(old.splitlines()) > 1:
            new = formatted_like(old, new)
        parent = self._names.parents[replacement.old]
        if isinstance(value, ast.BinOp) and not isinstance(parent, (*_ENCLOSING, ast.stmt)):
            new = f"({new})"
        for comment in lost_comments(old, new):
            self.comment(replacement.old, comment)
        return assigned + new

    def _decorator_edits(self) -> Iterator[Edit]:
        text = self._text
        for function, (full, sources) in self._decorators.items():
            start, name = text.span(function)[0], self.imports.spell(full, sources)
            yield Edit(start, start, f"@{name}{text.newline}{text.before(start)}")

    def _comment_edits(self) -> Iterator[Edit]:
        text = self._text
        for statement, comments in self._comments.items():
            start = text.span(statement)[0]
            indent, top = text.before(start), text.line_span(start)[0]
            above, place = set(), top
            while place and (line := text[text.line_span(place - 1)].strip()).startswith("#"):
                above.add(line)
                place = text.line_span(place - 1)[0]
            if lines := [f"{indent}{new}{text.newline}" for new in comments if new not in above]:
                yield Edit(top, top, "".join(lines))


def _covers(spans: list[Span], offset: int) -> bool:
    """Whether a span holds the offset. The spans are sorted, and equal or disjoint."""
    place = bisect.bisect(spans, (offset + 1,))
    return bool(place) and offset < spans[place - 1][1]


def _is_full_name(node: ast.expr) -> bool:
    root: ast.expr = node
    while isinstance(root, ast.Attribute):
        root = root.value
    return root is not node and origin(root) is None and getattr(root, "id", "") in _PACKAGES
