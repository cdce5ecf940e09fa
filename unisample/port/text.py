"""A module's text, and edits to it. What no edit touches stays byte for byte."""

import ast
import bisect
import io
import re
import tokenize
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

Span = tuple[int, int]
Place = tuple[int, int]
"""A line and a column."""


class Edit(NamedTuple):
    start: int
    stop: int
    new: str


class Text:
    """Offsets count UTF-8 bytes, as the parser's do."""

    def __init__(self, text: str) -> None:
        self.data = text.encode()
        self._starts = [0, *accumulate(map(len, self.data.splitlines(keepends=True)))]
        first = re.search(r"\r\n?|\n", text)
        self.newline = first[0] if first else "\n"

    def __getitem__(self, span: Span) -> str:
        return self.data[span[0] : span[1]].decode(errors="replace")

    def span(self, node: ast.AST) -> Span:
        (first, start), (last, stop) = start_of(node), end_of(node)
        return self._starts[first - 1] + start, self._starts[last - 1] + stop

    def line(self, offset: int) -> int:
        return bisect.bisect(self._starts, offset)

    def line_span(self, offset: int) -> Span:
        """The line that holds an offset, with its line end."""
        line = min(self.line(offset), len(self._starts) - 1)
        return self._starts[line - 1], self._starts[line]

    def before(self, offset: int) -> str:
        """The text from the start of the line up to an offset."""
        return self[self.line_span(offset)[0], offset]

    def edited(self, edits: Iterable[Edit], span: Span | None = None) -> str:
        """A span's text with edits made, which do not overlap."""
        position, stop = span or (0, len(self.data))
        pieces = []
        for edit in sorted(edits, key=lambda edit: edit[:2]):
            pieces += [self[position, edit.start], edit.new]
            position = edit.stop
        return "".join([*pieces, self[position, stop]])


def start_of(node: Any) -> Place:
    return node.lineno, node.col_offset


def end_of(node: Any) -> Place:
    return node.end_lineno, node.end_col_offset


def lost_comments(old: str, new: str) -> list[str]:
    """The comments of one piece of code that are not in the piece which takes its place."""
    lost = _comments(old)
    for comment in _comments(new) if lost else ():
        if comment in lost:
            lost.remove(comment)
    return lost


def _comments(code: str) -> list[str]:
    if "#" not in code:
        return []
    tokens = tokenize.generate_tokens(io.StringIO(f"({code}\n)", None).readline)
    return [token.string for token in tokens if token.type == tokenize.COMMENT]
