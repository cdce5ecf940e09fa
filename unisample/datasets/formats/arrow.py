"""`ArrowReader`, through pyarrow."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import accumulate
from typing import IO, Any, NamedTuple

from unisample.datasets.formats.arrow_sizes import buffer_count
from unisample.datasets.formats.arrow_types import pyarrow
from unisample.datasets.formats.base import Survey
from unisample.datasets.formats.ipc_layout import (
    FILE_MARK,
    LENGTH,
    Message,
    buffers_of,
    file_layout,
    stream_layout,
)
from unisample.datasets.formats.table_reader import TableReader
from unisample.files.identity import Stamp
from unisample.files.opening import Span, open_random
from unisample.files.paths import File


class _Places(NamedTuple):
    batches: list[Message]
    dictionaries: list[Message]
    schema: Any
    head: bytes | None
    """A stream's first message."""
    footer: dict[int, bytes]
    """By its start. It is kept for a remote file, which would else send it for each batch."""


class ArrowReader(TableReader):
    """Each record batch of each Arrow IPC file (Feather) or stream is a chunk of named columns.

    Its arguments are as for a `ParquetReader`.
    """

    _suffixes = (".arrow", ".arrows", ".feather", ".ipc")

    def _survey(self, file: File, source: IO[bytes], size: int) -> Survey:
        arrow, head, kept = pyarrow(), None, {}
        if source.read(len(FILE_MARK)) == FILE_MARK:
            footer, messages = file_layout(source, size)
            schema = arrow.ipc.open_file(FILE_MARK + bytes(2) + footer).schema
            kept = {} if file.is_local else {size - len(footer): footer}
        else:
            first, *messages = stream_layout(source, size)
            source.seek(0)
            schema = arrow.ipc.open_stream(head := source.read(first.span[1])).schema
        batches = [message for message in messages if message.rows is not None]
        dictionaries = [message for message in messages if message.rows is None]
        sizes = [batch.rows or 0 for batch in batches] if schema.names else []
        places = _Places(batches, dictionaries, schema, head, kept)
        return Survey(self._types(file, schema), sizes, places)

    def _tables(self, file: File, stamp: Stamp, part: int, places: Any) -> Iterator[Any]:
        arrow, batch, schema = pyarrow(), places.batches[part], places.schema
        chosen = [n for n, name in enumerate(schema.names) if name in self._column_types] or [0]
        is_all = len(chosen) == len(schema.names)
        options = arrow.ipc.IpcReadOptions(included_fields=None if is_all else chosen)
        is_stream = places.head is not None
        dictionaries = [one for one in places.dictionaries if not is_stream or one < batch]
        spans = [one.span for one in dictionaries] + [batch.span] * (is_stream or is_all)
        with ExitStack() as stack:
            source = stack.enter_context(open_random(file, stamp, spans, places.footer))
            lengths = [span for one in dictionaries for span in _lengths(source, one)]
            lengths += _lengths(source, batch, None if is_all else (schema, chosen))
            self._check_unpacked(_unpacked_size(file, source, lengths), stamp.size)
            if is_stream:
                messages = b"".join([places.head, *(_read(source, span) for span in spans)])
                yield _checked(arrow.ipc.open_stream(messages, options=options).read_next_batch())
            else:
                own = arrow.OSFile(file.path) if file.is_local else arrow.PythonFile(source, "r")
                opened = arrow.ipc.open_file(stack.enter_context(own), options=options)
                yield _checked(opened.get_batch(part))


def _lengths(
    source: IO[bytes], message: Message, choice: tuple[Any, list[int]] | None = None
) -> list[Span]:
    """Where its compressed buffers tell their sizes: all, or those of some fields of a schema."""
    if not message.is_packed:
        return []
    buffers, variadic = buffers_of(source, message.span)
    if choice is not None:
        (schema, chosen), left = choice, iter(variadic)
        firsts = [0, *accumulate(buffer_count(kind, left) for kind in schema.types)]
        buffers = [span for n in chosen for span in buffers[firsts[n] : firsts[n + 1]]]
    return [(start, LENGTH.size) for start, size in buffers if size >= LENGTH.size]


def _unpacked_size(file: File, source: Any, lengths: list[Span]) -> int:
    """A buffer that was left as it is says -1."""
    if not file.is_local:
        source.load(lengths)
    return sum(max(LENGTH.unpack(_read(source, span))[0], 0) for span in lengths)


def _read(source: IO[bytes], span: Span) -> bytes:
    source.seek(span[0])
    return source.read(span[1])


def _checked(batch: Any) -> Any:
    """pyarrow trusts a file's sizes and offsets, and with damaged ones reads any memory."""
    batch.validate()
    types = pyarrow().types
    for column in batch.columns:
        if not (types.is_primitive(column.type) or types.is_decimal(column.type)):
            column.validate(full=True)
    return batch
