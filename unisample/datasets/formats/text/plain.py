"""`TextDataset`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from unisample.arguments import flag
from unisample.datasets.collate.records import FreshRows
from unisample.datasets.formats.base import asked_columns
from unisample.datasets.formats.text.base import LineDataset, LineSource, find_text, open_index
from unisample.datasets.formats.text.options import require_known
from unisample.files.line_index import LineIndex, Lines
from unisample.files.line_scan import Scanned, Scanner
from unisample.files.lines import decoded, is_blank, split_lines, undecodable
from unisample.files.paths import File, Paths

_COLUMN = "text"


class TextDataset(LineDataset):
    """Text files, read at random. Each line is a row `{"text": str}`, without its line end.

    Args:
        paths: A file, a folder, a glob, a brace range, an fsspec URL, or a list of those.
        columns: There is only `"text"`.
        skip_blank: Leave out lines with nothing but spaces. By default they are rows, so that
            files which belong together line by line stay aligned.
        encoding: For files with no byte order mark; by default UTF-8.
        max_unpacked: The most bytes that a compressed file may unpack to. By default 200 times
            its size, and at least 256 MiB.
        storage_options: Passed on to fsspec.
    """

    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        *,
        skip_blank: bool = False,
        encoding: str | None = None,
        max_unpacked: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        require_known("columns", asked_columns(columns), [_COLUMN])
        scanner = partial(_TextScanner, flag("skip_blank", skip_blank))
        files = find_text(paths, (".txt", ".text"), storage_options)
        super().__init__(_TextSource(open_index(files, scanner, encoding, max_unpacked)))


class _TextScanner(Scanner):
    def __init__(self, skip_blank: bool, file: File) -> None:
        self._skip_blank, self.key = skip_blank, f"text 1 {skip_blank}"

    def scan(self, blocks: Iterator[bytes]) -> Iterator[Scanned]:
        for block in blocks:
            lines = split_lines(block)
            blank = (
                [n for n, line in enumerate(lines) if is_blank(line)] if self._skip_blank else []
            )
            yield Scanned(lines, blank, undecodable(block, lines))


class _TextSource(LineSource):
    def __init__(self, index: LineIndex) -> None:
        super().__init__(index)
        self.types = {_COLUMN: "str"}

    def _columns(self, lines: Lines) -> dict[str, Any]:
        return {_COLUMN: FreshRows([text.rstrip(b"\r\n").decode() for text in lines.texts])}

    def _refuse(self, text: bytes, file: int) -> None:
        decoded(text)
