"""What the datasets of text files share."""

import codecs
import copy
import hashlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from unisample.arguments import Ints, integer, show
from unisample.datasets.base import View
from unisample.datasets.collate.records import Collect, FreshRows, RowUse, copy_rows, to_rows
from unisample.datasets.describing import count_of, listed
from unisample.datasets.selection import Selection
from unisample.datasets.sources.base import RngContext, Source, note_row
from unisample.files.line_index import LineIndex, Lines, Reading
from unisample.files.line_scan import Scanner
from unisample.files.paths import File, Paths, find
from unisample.trees import Tree

_PACKED = ("", ".gz", ".zst", ".zstd", ".bz2", ".xz")
_BLOCK = 256


def find_text(
    paths: Paths, suffixes: tuple[str, ...], storage_options: Mapping[str, Any] | None
) -> list[File]:
    endings = tuple(suffix + packed for packed in _PACKED for suffix in suffixes)
    return find(paths, endings, storage_options or {})


def open_index(
    files: list[File],
    scanner: Callable[[File], Scanner],
    encoding: str | None,
    max_unpacked: int | None,
) -> LineIndex:
    try:
        encoding = None if encoding is None else codecs.lookup(encoding).name
    except (LookupError, TypeError):
        raise ValueError(
            f"encoding must be the name of one, such as 'cp1252', got {show(encoding)}"
        ) from None
    limit = None if max_unpacked is None else integer("max_unpacked", max_unpacked)
    return LineIndex(files, Reading(scanner, encoding, limit))


class RowError(ValueError):
    """The row at `place` among those that are being read is at fault."""

    def __init__(self, place: int, reason: str) -> None:
        self.place, self.reason = place, reason


class LineSource(Source):
    """Rows of indexed files. A format says how their text becomes columns."""

    types: dict[str, str]
    """Each column, with its type in words."""
    _use = RowUse(whole_rows=True)

    def __init__(self, index: LineIndex) -> None:
        self.index = index
        marks = " ".join(one.summary.mark for one in index.files if one.summary.rows)
        self._identity = f"lines {hashlib.sha256(marks.encode()).hexdigest()[:16]}"

    @abstractmethod
    def _columns(self, lines: Lines) -> dict[str, Any]:
        """The columns of rows that are not bad."""

    @abstractmethod
    def _refuse(self, text: bytes, file: int) -> None:
        """Raise a ValueError that says what is wrong with a bad row."""

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        lines = self.index.read(indices)
        try:
            for place in lines.bad.tolist():
                try:
                    self._refuse(lines.texts[place], lines.files[place])
                except ValueError as error:
                    raise RowError(place, str(error)) from None
            return self._columns(lines) or FreshRows({} for _ in indices)
        except RowError as fault:
            index = int(indices[fault.place])
            named = ValueError(f"cannot read {self.where(index)}: {fault.reason}")
            note_row(named, index, fault.place)
            raise named from None

    def for_pass(self, use: RowUse) -> Source:
        source = copy.copy(self)
        source._use = use
        return source

    def where(self, index: int) -> str:
        return self.index.where(index)

    def split_identity(self) -> list[str]:
        return [self._identity]

    def _may_stack(self, name: str) -> bool:
        """Whether a column may be an array already, as no function of the user's gets its rows."""
        return not self._use.whole_rows and name not in self._use.columns


class LineDataset(View):
    def __init__(self, source: LineSource) -> None:
        self._source = source
        super().__init__(source, Selection(source.index.size))

    @property
    def paths(self) -> list[str]:
        return [one.file.plain_path for one in self._source.index.files]

    @property
    def columns(self) -> list[str]:
        return list(self._source.types)

    @property
    def types(self) -> dict[str, str]:
        """Each column's type over all rows, in words such as `"float or None"`."""
        return dict(self._source.types)

    @property
    def bad_row_count(self) -> int:
        """How many rows the files' format does not allow. Reading one is an error."""
        return sum(one.summary.bad for one in self._source.index.files)

    def _rows_in_order(self) -> Iterator[Any]:
        source, rows = self._parts()  # a subclass may have redefined a row
        for start in range(0, rows.size, _BLOCK):
            block = range(start, min(start + _BLOCK, rows.size))
            try:
                found = to_rows(source.read(rows.locate(np.array(block)), None))
            except ValueError:  # it comes again, after the rows before it
                found = []
            yield from found or map(self.__getitem__, block)

    def __repr__(self) -> str:
        bad = f", {self.bad_row_count:,} of them bad," if self.bad_row_count else ""
        return (
            f"<{type(self).__name__} of {count_of(len(self), 'row')}{bad} in "
            f"{count_of(len(self.paths), 'file')} ({listed(self.types)})>"
        )
