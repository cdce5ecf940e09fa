"""The unified diff of some edits. difflib would search for them, in quadratic time."""

import difflib
import io
from collections.abc import Iterator
from typing import Any

from unisample.port.text import Edit, Text

_SEARCHED = 200  # changed lines in a row, up to which difflib picks out those that stay


def lines_of(text: str) -> list[str]:
    return io.StringIO(text, "").readlines()


def unified(name: str, text: Text, edits: list[Edit]) -> str:
    """
    >>> print(unified("a.py", Text("a\\nb\\n"), [Edit(2, 3, "c")]), end="")
    --- a.py
    +++ a.py
    @@ -1,2 +1,2 @@
     a
    -b
    +c
    """
    old, new = lines_of(text.edited([])), lines_of(text.edited(edits))
    lines = []
    for group in _Known(list(_steps(text, edits, old, new))).get_grouped_opcodes():
        (_, a, _, c, _), (_, _, b, _, d) = group[0], group[-1]
        lines.append(f"@@ -{_range(a, b)} +{_range(c, d)} @@\n")
        for kind, a, b, c, d in group:
            lines += [(" " if kind == "equal" else "-") + line for line in old[a:b]]
            lines += [f"+{line}" for line in new[c:d] if kind != "equal"]
    ended = (
        line if line.endswith(("\n", "\r")) else f"{line}\n\\ No newline at end of file\n"
        for line in lines
    )
    return "".join([f"--- {name}\n+++ {name}\n", *ended]) if old != new else ""


class _Known(difflib.SequenceMatcher[str]):
    def __init__(self, steps: list[list[Any]]) -> None:
        super().__init__()
        self._steps = steps

    def get_opcodes(self) -> Any:
        merged: list[list[Any]] = []
        for kind, a, b, c, d in self._steps:
            if merged and merged[-1][0] == kind == "equal":
                merged[-1][2], merged[-1][4] = b, d
            elif a < b or c < d:
                merged.append([kind, a, b, c, d])
        return merged


def _steps(text: Text, edits: list[Edit], old: list[str], new: list[str]) -> Iterator[list[Any]]:
    """difflib's opcodes: a kind, a range of old lines and a range of new ones."""
    a = c = 0
    for span, inside in _runs(text, edits):
        skipped = text.line(span[0]) - 1 - a
        yield ["equal", a, a + skipped, c, c + skipped]
        a, c = a + skipped, c + skipped
        b, d = a + len(lines_of(text[span])), c + len(lines_of(text.edited(inside, span)))
        if b - a > _SEARCHED:
            yield ["replace", a, b, c, d]
        else:
            for kind, i, j, k, m in difflib.SequenceMatcher(None, old[a:b], new[c:d]).get_opcodes():
                yield [kind, a + i, a + j, c + k, c + m]
        a, c = b, d
    yield ["equal", a, len(old), c, len(new)]


def _runs(text: Text, edits: list[Edit]) -> list[tuple[tuple[int, int], list[Edit]]]:
    """Each stretch of whole lines that edits touch, with those edits."""
    runs: list[tuple[tuple[int, int], list[Edit]]] = []
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        start, stop = text.line_span(edit.start)[0], text.line_span(edit.stop)[1]
        inside: list[Edit] = []
        if runs and start <= runs[-1][0][1]:
            (start, _), inside = runs.pop()
        inside.append(edit)
        runs.append(((start, stop), inside))
    return runs


def _range(start: int, stop: int) -> str:
    return f"{start + (stop > start)},{stop - start}"
