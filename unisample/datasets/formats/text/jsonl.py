"""`JsonlDataset`."""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from unisample.datasets.collate.records import FreshRows
from unisample.datasets.formats.base import asked_columns
from unisample.datasets.formats.text.base import LineDataset, LineSource, find_text, open_index
from unisample.datasets.formats.text.json_lines import JsonScanner, checked_row, decode_rows
from unisample.datasets.formats.text.json_types import JsonType
from unisample.datasets.formats.text.options import by_column, filler, require_known
from unisample.files.line_index import LineIndex, Lines
from unisample.files.paths import File, Paths

_SUFFIXES = (".jsonl", ".ndjson", ".jsonlines")
_JSON = re.compile(r"\.json(\.(gz|zstd?|bz2|xz))?$", re.IGNORECASE)
_ABOUT_DATA = re.compile(r"/(dataset_(infos?|dict)|config|state|metadata)\.json$")


class JsonlDataset(LineDataset):
    """JSON Lines files, read at random. Each line's object is a row.

    Every row has every column, with None where its line lacks the key. In a column that holds
    floats anywhere, integers come as floats too.

    Args:
        paths: A file, a folder, a glob, a brace range, an fsspec URL, or a list of those.
        columns: The keys to read; by default all.
        fill_null: For some columns, the value that takes the place of None.
        encoding, max_unpacked, storage_options: As for `TextDataset`.
    """

    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        *,
        fill_null: Mapping[str, Any] | None = None,
        encoding: str | None = None,
        max_unpacked: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        asked = asked_columns(columns)
        index = open_index(_find(paths, storage_options), JsonScanner, encoding, max_unpacked)
        super().__init__(_JsonSource(index, asked, fill_null))


def _find(paths: Paths, options: Mapping[str, Any] | None) -> list[File]:
    """A folder's `.json` files may be rows, or may only tell about them."""
    if isinstance(paths, str | os.PathLike) and not re.search(r"[*?[{]", os.fspath(paths)):
        with suppress(FileNotFoundError):  # the search below reports it
            files = find_text(paths, _SUFFIXES, options)
            if not os.fspath(paths).endswith(posixpath.basename(files[0].path)):  # a folder
                _refuse_json_beside(files[0])
            return files
    return find_text(paths, (*_SUFFIXES, ".json"), options)


def _refuse_json_beside(file: File) -> None:
    for name in file.system.ls(posixpath.dirname(file.path), detail=False):
        is_hidden = posixpath.basename(name).startswith(("_", "."))
        if _JSON.search(name) and not _ABOUT_DATA.search(name) and not is_hidden:
            raise ValueError(
                f"{name} lies beside JSON Lines files, and may or may not hold rows; choose with "
                "a glob, such as *.jsonl for those or *json* for all"
            )


def _refuse_one_document(index: LineIndex, columns: Iterable[JsonType]) -> None:
    """pandas' `to_json` and many downloads put all their rows inside one object, on one line."""
    path = index.files[0].file.plain_path
    if (
        index.size == 1
        and _JSON.search(path)
        and any(one.fields or one.entries or (one.items and one.items.fields) for one in columns)
    ):
        raise ValueError(
            f"{path} holds a single JSON object, whose rows may lie inside it; write a row on each "
            "line, as with pandas' to_json(orient='records', lines=True) or jq -c '.data[]'. If it "
            "is one row, name the file .jsonl"
        )


class _JsonSource(LineSource):
    def __init__(self, index: LineIndex, asked: list[str], fill_null: Any) -> None:
        super().__init__(index)
        rows = JsonType()
        for file in index.files:
            rows.merge(msgspec.msgpack.decode(file.summary.findings, type=JsonType))
        found = rows.named_fields()
        _refuse_one_document(index, found.values())
        require_known("columns", asked, found)
        types = {name: found[name] for name in asked or found}
        self._fill = {}
        for name, value in by_column("fill_null", fill_null, types).items():
            self._fill[name] = deepcopy(filler(name, value, types[name].settled))
            types[name].add([self._fill[name]])
            types[name].kinds.discard("None")
        self.types = {name: str(kind) for name, kind in types.items()}
        self._settlers = {name: kind.settler() for name, kind in types.items()}
        self._unsigned = {name for name, kind in types.items() if kind.is_unsigned}

    def _columns(self, lines: Lines) -> dict[str, Any]:
        rows, columns = decode_rows(lines.texts), dict[str, Any]()
        for name, settle in self._settlers.items():
            values: Any = map(dict.get, rows, repeat(name))
            if name in self._fill:
                values = [deepcopy(self._fill[name]) if one is None else one for one in values]
            if name in self._unsigned and self._may_stack(name):
                columns[name] = np.fromiter(values, np.uint64, len(rows))
            else:
                columns[name] = FreshRows(values if settle is None else map(settle, values))
        return columns

    def _refuse(self, text: bytes, file: int) -> None:
        checked_row(text)
