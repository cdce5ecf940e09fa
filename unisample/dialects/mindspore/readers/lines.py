"""Finding and reading the rows of text files, as MindSpore cuts them."""

import codecs
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.formats.text.base import RowError, open_index
from unisample.dialects.mindspore.rows import Block
from unisample.files.line_scan import Scanned, Scanner
from unisample.files.lines import undecodable
from unisample.files.paths import File


def has_mark(path: str) -> bool:
    """Whether it starts with a byte order mark. MindSpore takes that for text, and scans do not."""
    with open(path, "rb") as file:
        return file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8


class LineRows(ABC):
    """The rows of some files, numbered through, and read a column at a time."""

    names: list[str]

    def __init__(self, paths: list[str], scanner: Callable[[File], Scanner]) -> None:
        import fsspec  # imported here, as it is slow to import

        system = fsspec.filesystem("file")
        files = [File(system, os.path.abspath(path), {}) for path in paths]
        self._index = open_index(files, scanner, None, None)
        self.sizes = [file.summary.rows for file in self._index.files]
        if not self._index.size:
            raise ValueError(f"dataset_files must hold a row, but there is none in {paths}")
        self._marked = np.array(list(map(has_mark, paths)))
        self._firsts = np.cumsum([0, *self.sizes])

    @abstractmethod
    def _columns(self, texts: list[bytes], marked: list[int]) -> Block:
        """`marked` has the places of the rows that are the first in a file with a mark."""

    @abstractmethod
    def _fault(self, text: bytes) -> str:
        """What is wrong with a bad row that is UTF-8."""

    def __call__(self, indices: Ints, key: int) -> Block:
        texts, files, bad = self._index.read(indices)
        marked = np.flatnonzero(self._marked[files] & (indices == self._firsts[files])).tolist()
        try:
            for place in bad.tolist():
                if undecodable(texts[place], [texts[place]]):
                    raise RowError(place, "it is not UTF-8; save the file in that encoding")
                raise RowError(place, self._fault(texts[place]))
            return self._columns(texts, marked)
        except RowError as error:
            where = self._index.where(int(indices[error.place]))
            raise ValueError(f"cannot read {where}: {error.reason}") from None


class TextRows(LineRows):
    """Each line that is not empty. Only LF ends one, so the CR of a CRLF stays in it."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__(paths, _TextScanner)
        self.names = ["text"]

    def _columns(self, texts: list[bytes], marked: list[int]) -> Block:
        lines = [text.removesuffix(b"\n").decode() for text in texts]
        for place in marked:
            lines[place] = "\ufeff" + lines[place]
        return (np.array(lines),)

    def _fault(self, text: bytes) -> str:
        raise AssertionError("every line of UTF-8 is a row")


class _TextScanner(Scanner):
    key = "mindspore text 1"

    def __init__(self, file: File) -> None:
        self._path = file.path

    def scan(self, blocks: Iterator[bytes]) -> Iterator[Scanned]:
        start = int(has_mark(self._path))  # a line with only the mark is not empty
        for block in ending_in_lf(blocks):
            lines = io.BytesIO(block).readlines()
            empty = [place for place, line in enumerate(lines[start:], start) if line == b"\n"]
            yield Scanned(lines, empty, undecodable(block, lines))
            start = 0


def ending_in_lf(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The same bytes. A block that ends in a lone CR is joined to the next."""
    waiting = []
    for block in blocks:
        waiting.append(block)
        if block.endswith(b"\n"):
            yield b"".join(waiting)
            waiting = []
    if waiting:
        yield b"".join(waiting)
