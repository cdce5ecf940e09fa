"""`ParquetReader`, through pyarrow."""

import base64
import functools
import inspect
import io
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Any, Literal

import numpy as np

from unisample.arguments import show
from unisample.datasets.formats.arrow_types import is_nan, pyarrow
from unisample.datasets.formats.base import Survey
from unisample.datasets.formats.parquet_sizes import declared_size, dictionary_size, span_of
from unisample.datasets.formats.table_reader import TableReader
from unisample.files.digests import digest
from unisample.files.identity import Stamp
from unisample.files.opening import open_random
from unisample.files.paths import File, Paths

_CODECS = ("gzip", "gz", "snappy", "zstd", "zst", "brotli", "lz4")
_TRAILER = 8  # the footer's length, and the format's mark
_RUN = 1 << 22  # about this many bytes of a row group are in Arrow's hands at a time
_AT_ONCE = 1 << 26  # bytes; a larger row group is fetched as it is decoded
_BUFFER, _GROWTH = 1 << 22, 16
_THREADED = 1 << 18  # bytes; less is decoded sooner than threads wake


@dataclass(frozen=True, eq=False, slots=True)
class _Places:
    footer: bytes | None
    """Compressed. It is kept for a remote file, which would else send it for each row group."""
    int96_unit: str | None
    """If it has such timestamps."""
    groups: int


class ParquetReader(TableReader):
    """Each row group of each Parquet file is a chunk of named columns.

    Args:
        paths: A file, a folder, a glob, a brace range, an fsspec URL, or a list of those.
        columns: The columns to read; by default all.
        fill_null: A number for all nulls among numbers, which are otherwise an error, or a dict
            with a value for the nulls of each column that it names.
        int96_unit: The unit of Spark's and Hive's INT96 timestamps. By default `"us"`, unless the
            file says that they were nanoseconds. A value that does not fit is an error.
        max_unpacked: The most bytes that one chunk may take in memory. By default 200 times its
            file's size, and at least 2 GiB.
        storage_options: Passed on to fsspec.
    """

    _suffixes = (".parquet", ".parq", ".pq", *(f".parquet.{codec}" for codec in _CODECS))

    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        *,
        fill_null: Mapping[str, Any] | float | None = None,
        int96_unit: Literal["us", "ns"] | None = None,
        max_unpacked: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        if int96_unit not in (None, "us", "ns"):
            raise ValueError(f"int96_unit must be 'us' or 'ns', got {show(int96_unit)}")
        self._int96_unit = int96_unit
        super().__init__(
            paths,
            columns,
            fill_null=fill_null,
            max_unpacked=max_unpacked,
            storage_options=storage_options,
        )

    def follow_first_release(self) -> None:
        super().follow_first_release()
        if self._int96_unit is None and any(places.int96_unit for places in self._places):
            self._int96_unit = "ns"
            self._survey_all()

    def _survey(self, file: File, source: IO[bytes], size: int) -> Survey:
        footer = _read_footer(source, size)
        opened = _opened(pyarrow().BufferReader(footer))
        metadata, unit = opened.metadata, None
        groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
        if old := [
            path[0]
            for n, path in enumerate(opened.column_paths)
            if metadata.schema.column(n).physical_type == "INT96"
        ]:
            unit = self._int96_unit or _written_unit(metadata, old)
            opened = _opened(pyarrow().BufferReader(footer), metadata, unit)
        with_nulls = _with_nulls(opened, groups) if is_nan(self._fill_all) else set()
        return Survey(
            self._types(file, opened.schema_arrow, with_nulls),
            [group.num_rows for group in groups],
            _Places(None if file.is_local else zlib.compress(footer, 1), unit, len(groups)),
            digest(size, footer),
        )

    def _tables(self, file: File, stamp: Stamp, part: int, places: Any) -> Iterator[Any]:
        arrow = pyarrow()
        with ExitStack() as stack:
            if places.footer is None:
                source = stack.enter_context(arrow.OSFile(file.path))
            else:
                remote = stack.enter_context(open_random(file, stamp))
                source = arrow.PythonFile(remote, "r")
            is_read_once = file.is_local and places.groups == 1
            parsed = None if is_read_once else _metadata(places, file.path)
            opened = _opened(source, parsed, places.int96_unit)
            group = (metadata := opened.metadata).row_group(part)
            leaves = [n for n, path in enumerate(opened.column_paths) if path[0] in self.columns]
            chunks = {n: group.column(n) for n in leaves}
            decoded = (declared_size(chunk, metadata, leaf) for leaf, chunk in chunks.items())
            self._check_unpacked(sum(decoded), stamp.size)
            spans = [] if file.is_local else list(map(span_of, chunks.values()))
            if 0 < sum(size for _, size in spans) <= _AT_ONCE:
                remote.load(spans)
            if places.int96_unit:
                old = [n for n, chunk in chunks.items() if chunk.physical_type == "INT96"]
                _check_int96(source, metadata, part, old, places.int96_unit)
            stored = sum(chunk.total_uncompressed_size for chunk in chunks.values())
            # Arrow's own threads must not call into Python: they would hang at its exit.
            threads = file.is_local and stored > _THREADED
            texts = [chunk for chunk in chunks.values() if chunk.physical_type == "BYTE_ARRAY"]
            if texts and stored * group.num_rows > _RUN:
                # Any value may be as long as its whole dictionary.
                worst = sum(dictionary_size(source, one) * one.num_values for one in texts)
                most = self._limit_in(stamp.size) * group.num_rows // (2 * worst + 1)
                yield from _runs(opened, part, leaves, _RUN // stored, most, threads)
            else:
                yield opened.read_row_group(part, leaves, use_threads=threads)


def _read_footer(source: IO[bytes], size: int) -> bytes:
    source.seek(max(size - _TRAILER, 0))
    trailer = source.read(_TRAILER)
    length = int.from_bytes(trailer[:4], "little")
    if trailer[4:] == b"PARE":
        raise ValueError("it is encrypted; decrypt it first")
    if trailer[4:] != b"PAR1" or length + _TRAILER > size:
        raise ValueError("it has no Parquet footer, so it is cut short or of another format")
    source.seek(-length - _TRAILER, io.SEEK_END)
    return source.read(length) + trailer


def _opened(source: Any, metadata: Any = None, int96_unit: str | None = None) -> Any:
    """What `ParquetFile` wraps. That takes columns by name, and `a.b` for a field of `a` too."""
    reader = pyarrow().parquet.ParquetReader()
    reader.open(
        source,
        metadata=metadata,
        buffer_size=_BUFFER,
        pre_buffer=False,
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
        **_extensions(),
    )
    return reader


@functools.cache
def _extensions() -> dict[str, bool]:
    """`ParquetFile`'s default, where pyarrow has the option: UUID and JSON keep their types."""
    options = inspect.signature(pyarrow().parquet.ParquetFile).parameters
    return {name: options[name].default for name in options.keys() & {"arrow_extensions_enabled"}}


@functools.lru_cache(maxsize=16)
def _metadata(places: _Places, path: str) -> Any:
    """A footer lists every row group, so parsing it for each would take quadratic time."""
    arrow = pyarrow()
    if places.footer is not None:
        return _opened(arrow.BufferReader(zlib.decompress(places.footer))).metadata
    with arrow.OSFile(path) as source:
        return _opened(source).metadata


def _runs(
    opened: Any, part: int, leaves: list[int], rows: int, most: int, threads: bool
) -> Iterator[Any]:
    """A dictionary hides how large the rows are, so ever more are taken as that shows."""
    batches, size = [], 0
    for batch in opened.iter_batches(max(min(rows, most), 1), [part], leaves, use_threads=threads):
        batches.append(batch)
        size += (own := batch.get_total_buffer_size())
        rows = min(len(batch) * _GROWTH, len(batch) * _RUN // (own + 1), most)
        opened.set_batch_size(max(rows, 1))
        if size >= _RUN:
            yield pyarrow().Table.from_batches(batches)
            batches, size = [], 0
            pyarrow().default_memory_pool().release_unused()
    if batches:
        yield pyarrow().Table.from_batches(batches)


def _with_nulls(opened: Any, groups: list[Any]) -> set[str]:
    """The plain columns in which the footer counts nulls. In a list's count, empty ones are too."""
    return {
        path[0]
        for n, path in enumerate(opened.column_paths)
        for group in groups
        if len(path) == 1 and (counts := group.column(n).statistics) and counts.null_count
    }


def _written_unit(metadata: Any, names: list[str]) -> str:
    arrow = pyarrow()
    if not (stored := (metadata.metadata or {}).get(b"ARROW:schema")):
        return "us"
    schema = arrow.ipc.read_schema(arrow.py_buffer(base64.b64decode(stored)))
    kinds = (str(field.type) for field in schema if field.name in names)
    return "ns" if any("timestamp[ns" in kind for kind in kinds) else "us"


def _check_int96(source: Any, metadata: Any, part: int, leaves: list[int], unit: str) -> None:
    """Arrow drops nanoseconds from one unit, and lets far years wrap round in the other."""
    for leaf in leaves:
        micro, nano = (
            _counts(_opened(source, metadata, one).read_row_group(part, [leaf], use_threads=False))
            for one in ("us", "ns")
        )
        if unit == "us" and not np.array_equal(micro * 1000, nano):
            fault, other = "has nanoseconds", "ns"
        elif unit == "ns" and not np.array_equal(micro, nano // 1000):
            fault, other = "has years outside 1678 to 2261", "us"
        else:
            continue
        name = metadata.schema.column(leaf).path
        raise ValueError(f"column {name!r} {fault}; read it with int96_unit={other!r}")


def _counts(table: Any) -> Any:
    """The timestamps in a table of one leaf, as integers."""
    column = table.column(0).combine_chunks()
    while column.type.num_fields:
        column = column.values if hasattr(column, "values") else column.field(0)
    return column.drop_null().cast("int64").to_numpy()
