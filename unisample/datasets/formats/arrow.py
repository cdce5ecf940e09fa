"""`ParquetReader` and `ArrowReader`, through pyarrow."""

import functools
import math
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from unisample.backends import needs_extra
from unisample.datasets.columns import decoded, read_columns
from unisample.datasets.formats.base import FileReader, Survey
from unisample.files.paths import File, Paths
from unisample.trees import ColumnError, Tree

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_CODECS = ("gzip", "gz", "snappy", "zstd", "zst", "brotli", "lz4")
_STREAM_END = b"\xff\xff\xff\xff\0\0\0\0"


class _TableReader(FileReader):
    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        *,
        fill_null: Mapping[str, Any] | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        _pyarrow()
        self._types: dict[str, Any] = {}
        super().__init__(paths, columns, storage_options=storage_options)
        self._fill = dict(fill_null or {})
        if self.columns and (unknown := self._fill.keys() - set(self.columns)):
            raise ValueError(
                f"fill_null names {min(unknown)!r}, but the columns are {self.columns}"
            )
        # A partition key is a number only if every folder spells it as Python would: not "007".
        self._text_keys = {
            key
            for file in self._files
            for key, value in file.partition.items()
            if not re.fullmatch(f"0|-?[1-9][0-9]{{0,17}}|{_NO_VALUE}", value)
        }

    @abstractmethod
    def _outline(self, file: File) -> tuple[Any, list[int], Any]:
        """The Arrow schema, the chunks' sizes, and their places."""

    @abstractmethod
    def _table(self, file: File, part: int, places: Any) -> Any: ...

    def _survey(self, file: File) -> Survey:
        schema, sizes, places = self._outline(file)
        if len(set(schema.names)) < len(schema.names):
            raise ValueError(f"two of its columns have one name: {schema.names}")
        types = {field.name: _logical(field.type) for field in schema}
        self._types.update({f.name: f.type for f in schema if types[f.name] and any(sizes)})
        for name in schema.names:  # the index that pandas stores when it is not 0, 1, 2, ...
            if re.fullmatch(r"__index_level_\d+__", name) and name not in self._asked:
                del types[name]
        keys = {key: None for key in file.partition if key not in types}
        return Survey(types | keys, sizes, places)

    def _read(self, file: File, part: int, places: Any) -> Tree:
        table = self._table(file, part, places)
        stored = set(table.column_names)
        named = {
            name: table[name] if name in stored else self._key(file, name, len(table))
            for name in self.columns
        }
        for name, column in named.items():
            if _pyarrow().types.is_null(column.type) and name in self._types:
                named[name] = _pyarrow().nulls(len(column), self._types[name])
            if name in self._fill:
                named[name] = _filled(name, named[name], self._fill[name])
        try:
            return read_columns(named)
        except ColumnError as error:
            if error.path and named[error.path[0]].null_count:
                raise ValueError(
                    f"{error}, as with fill_null={{{error.path[0]!r}: value}}"
                ) from None
            raise

    def _key(self, file: File, name: str, rows: int) -> Any:
        arrow, value = _pyarrow(), file.partition[name]
        kind = arrow.string() if name in self._text_keys else arrow.int64()
        return arrow.repeat(
            arrow.scalar(None if value == _NO_VALUE else value, arrow.string()).cast(kind), rows
        )


class ParquetReader(_TableReader):
    """Each row group of each Parquet file is a chunk of named columns.

    `fill_null` gives a value for the nulls of a column; nulls among numbers are otherwise an error.
    """

    _suffixes = (".parquet", ".parq", ".pq", *(f".parquet.{codec}" for codec in _CODECS))

    def _outline(self, file: File) -> tuple[Any, list[int], Any]:
        with _open(file) as source:
            opened = _pyarrow().parquet.ParquetFile(source)
            sizes = [opened.metadata.row_group(n).num_rows for n in range(opened.num_row_groups)]
            return opened.schema_arrow, sizes, _Token()

    def _table(self, file: File, part: int, places: Any) -> Any:
        with _open(file) as source:
            footer = _footer(file.system, file.path, places)
            opened = _pyarrow().parquet.ParquetFile(source, metadata=footer)
            return opened.read_row_group(part, self.columns)


class ArrowReader(_TableReader):
    """Each record batch of each Arrow IPC file (Feather) or stream is a chunk of named columns.

    `fill_null` gives a value for the nulls of a column; nulls among numbers are otherwise an error.
    """

    _suffixes = (".arrow", ".arrows", ".feather", ".ipc")

    def _outline(self, file: File) -> tuple[Any, list[int], Any]:
        ipc = _pyarrow().ipc
        with _open(file, mapped=True) as source:
            is_file = source.read(6) == b"ARROW1"
            source.seek(0)
            if not is_file:
                return _outline_stream(source)
            if not (schema := ipc.open_file(source).schema).names:
                return schema, [], None
            # Counting rows unpacks a batch, so ask for one column only.
            narrow = ipc.open_file(source, options=ipc.IpcReadOptions(included_fields=[0]))
            sizes = [narrow.get_batch(n).num_rows for n in range(narrow.num_record_batches)]
            return schema, sizes, None

    def _table(self, file: File, part: int, places: Any) -> Any:
        ipc = _pyarrow().ipc
        with _open(file) as source:
            if places is None:
                return ipc.open_file(source).get_batch(part)
            headers, batches = places
            spans = [span for span in headers if span < batches[part]] + [batches[part]]
            messages = b"".join(source.read_at(stop - start, start) for start, stop in spans)
            return ipc.open_stream(messages).read_next_batch()


def _filled(name: str, column: Any, value: Any) -> Any:
    arrow = _pyarrow()
    column = decoded(column.combine_chunks() if isinstance(column, arrow.ChunkedArray) else column)
    if arrow.types.is_null(column.type):
        return arrow.repeat(value, len(column))
    stored = arrow.scalar(value, column.type)
    changed = arrow.types.is_integer(column.type) and stored.as_py() != value
    if changed or (
        arrow.types.is_floating(column.type) and math.isinf(stored.as_py()) != math.isinf(value)
    ):
        raise ValueError(f"fill_null's {value!r} does not fit {name!r}, which is {column.type}")
    return column.fill_null(stored)


def _outline_stream(source: Any) -> tuple[Any, list[int], Any]:
    """A stream has no index, so note where its batches lie, and its schema and dictionaries."""
    ipc = _pyarrow().ipc
    reader = ipc.open_stream(source)
    sizes = [batch.num_rows for batch in reader]
    source.seek(0)
    headers: list[tuple[int, int]] = []
    batches: list[tuple[int, int]] = []
    start = 0
    for message in ipc.MessageReader.open_stream(source):
        (batches if message.type == "record batch" else headers).append((start, source.tell()))
        start = source.tell()
    if source.read_at(8, start) != _STREAM_END or start + 8 != source.size():
        raise ValueError("it is truncated, or has data after its end-of-stream mark")
    return reader.schema, sizes, (headers, batches)


class _Token:
    """Keeps one reader's cached footers from another's."""


@functools.lru_cache(maxsize=16)
def _footer(system: Any, path: str, token: _Token) -> Any:
    """A footer lists every row group, so parsing it for each would take quadratic time."""
    with _open(File(system, path, {})) as source:
        return _pyarrow().parquet.read_metadata(source)


def _open(file: File, *, mapped: bool = False) -> Any:
    arrow = _pyarrow()
    if not file.is_local:
        return arrow.PythonFile(file.system.open(file.path), "r")
    return arrow.memory_map(file.path) if mapped else arrow.OSFile(file.path)


def _logical(kind: Any) -> str | None:
    """A type, less what differs between writers of the same data. None: all values are null."""
    types = _pyarrow().types
    if types.is_null(kind):
        return None
    if types.is_dictionary(kind):
        return _logical(kind.value_type)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        inner = _logical(kind.value_type)
        return inner and f"list of {inner}"
    if types.is_struct(kind):
        fields = {field.name: _logical(field.type) for field in kind}
        return str(fields) if all(fields.values()) else None
    return str(kind).removeprefix("large_").removesuffix("_view")


def _pyarrow() -> Any:
    with needs_extra("pyarrow", "arrow"):
        import pyarrow
        import pyarrow.parquet
    return pyarrow
