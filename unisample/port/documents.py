"""A file as Python code to port: a module, or a notebook's code cells laid end to end."""

import ast
import difflib
import io
import json
import re
import tokenize
from bisect import bisect
from itertools import accumulate

import msgspec

from unisample.port.text import Edit, Text

_MAGIC = re.compile(r"([ \t]*+)((?:[\w, ]++=\s*+)?[%!?](?:.*\\\r?\n)*.*|.*\?)(?<!\r)")
_MAX_MAGICS = 200  # in one cell, which is parsed again for each
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun)")


class Script:
    def __init__(self, data: bytes) -> None:
        self._encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        self.code = data.decode(self._encoding)
        self.also_used: frozenset[str] = frozenset()
        self.unparsed: list[tuple[int, SyntaxError]] = []
        """The cells that do not parse."""

    def place(self, line: int) -> tuple[int | None, int]:
        """The cell, counted from 1, and the line in it."""
        return None, line

    def edited(self, name: str, edits: list[Edit]) -> tuple[bytes, str]:
        """The new file, and the diff."""
        new = Text(self.code).edited(edits)
        return new.encode(self._encoding), _diff(name, self.code, new)


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class Notebook(Script):
    def __init__(self, data: bytes) -> None:
        self._text = data.decode("utf-8")
        try:
            self._json = json.loads(self._text.removeprefix("\ufeff"))
            cells = msgspec.convert(self._json["cells"], list[_Cell])
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not JSON: {error}") from None
        except (msgspec.ValidationError, TypeError, KeyError) as error:
            raise ValueError(f"it is not a notebook of format 4: {error}") from None
        self._sources = {
            number: source
            for number, cell in enumerate(cells, 1)
            if cell.cell_type == "code" and (source := "".join(cell.source)).strip()
        }
        self._numbers = list(self._sources)
        self.unparsed = []
        blocks = [self._as_python(*cell) + "\n" for cell in self._sources.items()]
        self.code = "".join(blocks)
        self._starts = [0, *accumulate(len(block.encode()) for block in blocks)]
        self._first_lines = [0, *accumulate(len(_lines(block)) for block in blocks)]
        self.also_used = frozenset(
            word
            for source, python in zip(self._sources.values(), blocks, strict=True)
            if not _OTHER_LANGUAGE.match(source)
            for line in {*source.splitlines()} - {*python.splitlines()}
            if not line.lstrip().startswith(("!", "%pip", "%conda"))
            for word in re.findall(r"\w+", line)
        )

    def place(self, line: int) -> tuple[int | None, int]:
        index = bisect(self._first_lines, line - 1) - 1
        return self._numbers[index], line - self._first_lines[index]

    def edited(self, name: str, edits: list[Edit]) -> tuple[bytes, str]:
        diff: list[str] = []
        edits = sorted(edits, key=lambda edit: edit[:2])
        for (number, source), start in zip(self._sources.items(), self._starts, strict=False):
            text = Text(source + "\n")
            low, high = (bisect(edits, (offset,)) for offset in (start, start + len(text.data)))
            if inside := edits[low:high]:
                new = text.edited(Edit(a - start, b - start, code) for a, b, code in inside)
                diff.append(_diff(f"{name}, cell {number}", source + "\n", new))
                cell, new = self._json["cells"][number - 1], new.removesuffix("\n")
                cell["source"] = new if isinstance(cell["source"], str) else _lines(new)
        return self._serialized().encode(), "".join(diff)

    def _serialized(self) -> str:
        """The notebook in its original indentation, since Jupyter's and Colab's differ."""
        start, end = self._text.index("{"), self._text.rindex("}") + 1
        newline = Text(self._text).newline
        indent = re.compile(r"\{\r?\n([ \t]*)").match(self._text, start)
        ascii_only = self._text.isascii()
        body = json.dumps(self._json, indent=indent and indent[1], ensure_ascii=ascii_only)
        return self._text[:start] + body.replace("\n", newline) + self._text[end:]

    def _as_python(self, number: int, source: str) -> str:
        """The cell with IPython's own lines blanked, byte for byte, so that offsets hold."""
        if _OTHER_LANGUAGE.match(source):
            return _blank(source)
        code, magics = source, 0
        while True:
            try:
                ast.parse(code)
                return code
            except SyntaxError as error:
                if magics == _MAX_MAGICS:
                    error.msg = f"it has more than {_MAX_MAGICS} lines of IPython's own"
                start = len("".join(_lines(code)[: (error.lineno or 1) - 1]))
                if magics == _MAX_MAGICS or (magic := _MAGIC.match(code, start)) is None:
                    self.unparsed.append((number, error))
                    return _blank(source)
            # The 0 keeps a block that held only this line from being empty.
            code = f"{code[: magic.start(2)]}0{_blank(magic[2])[1:]}{code[magic.end() :]}"
            magics += 1


def _diff(name: str, old: str, new: str) -> str:
    return "".join(
        line if line.endswith(("\n", "\r")) else f"{line}\n\\ No newline at end of file\n"
        for line in difflib.unified_diff(_lines(old), _lines(new), name, name)
    )


def _lines(text: str) -> list[str]:
    """Split as Python's parser does. `splitlines` also splits at form feeds and U+2028."""
    return io.StringIO(text, newline="").readlines()


def _blank(text: str) -> str:
    return re.sub(rb"[^\r\n]", b" ", text.encode()).decode()
