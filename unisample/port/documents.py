"""A file as Python code to port: a module, or a notebook's code cells laid end to end."""

import ast
import io
import json
import re
import tokenize
from bisect import bisect
from itertools import accumulate, count

from unisample.port.diffs import lines_of, unified
from unisample.port.text import Edit, Text

_MAGIC = re.compile(r"([ \t]*+)((?:[\w, ]++=\s*+)?[%!?](?:.*\\\r?\n)*.*|.*\?)(?<!\r)")
_MAX_MAGICS = 200  # in one cell, which is parsed again for each
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun)")


class Script:
    def __init__(self, data: bytes) -> None:
        self._encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        self.code = data.decode(self._encoding)
        self.also_used: frozenset[str] = frozenset()
        self.unread: list[tuple[int, SyntaxError]] = []
        """The cells that do not parse."""

    def place(self, line: int) -> tuple[int | None, int]:
        """The cell, counted from 1, and the line in it."""
        return None, line

    def edited(self, name: str, edits: list[Edit]) -> tuple[bytes, str]:
        """The new file, and the diff."""
        text = Text(self.code)
        return text.edited(edits).encode(self._encoding), unified(name, text, edits)


class Notebook(Script):
    def __init__(self, data: bytes) -> None:
        import nbformat  # slow to import

        self._text = data.decode("utf-8")
        try:
            self._notebook = nbformat.reader.reads(self._text.removeprefix("\ufeff"))
            self._cells = {
                number: cell
                for number, cell in enumerate(self._notebook.cells, 1)
                if cell.cell_type == "code" and cell.source.strip()
            }
        except (nbformat.ValidationError, AttributeError, TypeError, KeyError) as error:
            raise ValueError(f"it is not a notebook of format 4: {error}") from None
        self._numbers = list(self._cells)
        self.unread = []
        cells = [
            self._as_python(number, cell.source) + "\n" for number, cell in self._cells.items()
        ]
        self.code = "".join(cells)
        self._starts = [0, *accumulate(len(cell.encode()) for cell in cells)]
        self._lines = [0, *accumulate(len(cell.encode().splitlines()) for cell in cells)]
        self.also_used = frozenset(
            word
            for cell, python in zip(self._cells.values(), cells, strict=True)
            if not _OTHER_LANGUAGE.match(cell.source)
            for line in {*cell.source.splitlines()} - {*python.splitlines()}
            if not line.lstrip().startswith(("!", "%pip", "%conda"))
            for word in re.findall(r"\w+", line)
        )

    def place(self, line: int) -> tuple[int | None, int]:
        index = bisect(self._lines, line - 1) - 1
        return self._numbers[index], line - self._lines[index]

    def edited(self, name: str, edits: list[Edit]) -> tuple[bytes, str]:
        diff: list[str] = []
        edits = sorted(edits, key=lambda edit: edit[:2])
        stored = json.loads(self._text.removeprefix("\ufeff"))
        for (number, cell), start in zip(self._cells.items(), self._starts, strict=False):
            text = Text(cell.source + "\n")
            low, high = (bisect(edits, (offset,)) for offset in (start, start + len(text.data)))
            if inside := edits[low:high]:
                inside = [Edit(a - start, b - start, code) for a, b, code in inside]
                new = text.edited(inside)
                diff.append(unified(f"{name}, cell {number}", text, inside))
                held, source = stored["cells"][number - 1], new.removesuffix("\n")
                held["source"] = source if isinstance(held["source"], str) else lines_of(source)
        # nbformat would write every notebook in Jupyter's layout, and Colab has another.
        start, end = self._text.index("{"), self._text.rindex("}") + 1
        newline = Text(self._text).newline
        indent = re.compile(r"\{\r?\n([ \t]*)").match(self._text, start)
        body = json.dumps(stored, indent=indent and indent[1], ensure_ascii=self._text.isascii())
        whole = self._text[:start] + body.replace("\n", newline) + self._text[end:]
        return whole.encode(), "".join(diff)

    def _as_python(self, number: int, source: str) -> str:
        """The cell with IPython's own lines blanked, byte for byte, so that offsets hold."""
        if _OTHER_LANGUAGE.match(source):
            return _blank(source)
        code = source
        for tries in count():
            try:
                ast.parse(code)
            except SyntaxError as error:
                if tries == _MAX_MAGICS:
                    error.msg = f"it has more than {_MAX_MAGICS} lines of IPython's own"
                start = len("".join(lines_of(code)[: (error.lineno or 1) - 1]))
                if tries == _MAX_MAGICS or (magic := _MAGIC.match(code, start)) is None:
                    self.unread.append((number, error))
                    return _blank(source)
                code = f"{code[: magic.start(2)]}0{_blank(magic[2])[1:]}{code[magic.end() :]}"
            else:
                break
        return code


def _blank(text: str) -> str:
    return re.sub(rb"[^\r\n]", b" ", text.encode()).decode()
