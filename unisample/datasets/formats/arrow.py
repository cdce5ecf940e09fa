"""`ArrowReader`, through pyarrow."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any, NamedTuple

from unisample.datasets.formats.arrow_types import pyarrow
from unisample.datasets.formats.base import Survey
from unisample.datasets.formats.ipc_layout import FILE_MARK, file_layout, stream_layout
from unisample.datasets.formats.table_reader import TableReader
from unisample.files.identity import Stamp
from unisample.files.opening import Span, open_random
from unisample.files.paths import File


class _FilePlaces(NamedTuple):
    batches: list[Span]
    names: list[str]
    footer: dict[int, bytes]
    """By its start. It is kept for a remote file, which would else send it for each batch."""


class _StreamPlaces(NamedTuple):
    batches: list[Span]
    schema: bytes
    dictionaries: list[Span]


class ArrowReader(TableReader):
    """Each record batch of each Arrow IPC file (Feather) or stream is a chunk of named columns.

    Its arguments are as for a `ParquetReader`.
    """

    _suffixes = (".arrow", ".arrows", ".feather", ".ipc")

    def _survey(self, file: File, source: IO[bytes], size: int) -> Survey:
        arrow = pyarrow()
        places: _FilePlaces | _StreamPlaces
        if source.read(len(FILE_MARK)) == FILE_MARK:
            footer, batches = file_layout(source, size)
            schema = arrow.ipc.open_file(FILE_MARK + bytes(2) + footer).schema
            kept = {} if file.is_local else {size - len(footer): footer}
            places = _FilePlaces([batch.span for batch in batches], schema.names, kept)
        else:
            first, *rest = stream_layout(source, size)
            batches = [message for message in rest if message.rows is not None]
            dictionaries = [message.span for message in rest if message.rows is None]
            source.seek(0)
            head = source.read(first.span[1])
            schema = arrow.ipc.open_stream(head).schema
            places = _StreamPlaces([batch.span for batch in batches], head, dictionaries)
        sizes = [batch.rows or 0 for batch in batches] if schema.names else []
        return Survey(self._types(file, schema), sizes, places)

    def _tables(self, file: File, stamp: Stamp, part: int, places: Any) -> Iterator[Any]:
        arrow, batch = pyarrow(), places.batches[part]
        if isinstance(places, _StreamPlaces):
            spans = [*(span for span in places.dictionaries if span < batch), batch]
            with open_random(file, stamp, spans) as source:
                messages = [places.schema]
                for start, size in spans:
                    source.seek(start)
                    messages.append(source.read(size))
            yield _checked(arrow.ipc.open_stream(b"".join(messages)).read_next_batch())
            return
        chosen = [n for n, name in enumerate(places.names) if name in self.columns] or [0]
        is_all = len(chosen) == len(places.names)
        options = arrow.ipc.IpcReadOptions(included_fields=None if is_all else chosen)
        with ExitStack() as stack:
            if file.is_local:
                source = stack.enter_context(arrow.OSFile(file.path))
            else:
                remote = open_random(file, stamp, [batch] * is_all, places.footer)
                source = arrow.PythonFile(stack.enter_context(remote), "r")
            yield _checked(arrow.ipc.open_file(source, options=options).get_batch(part))


def _checked(batch: Any) -> Any:
    """pyarrow trusts a file's sizes and offsets, and with damaged ones reads any memory."""
    batch.validate()
    types = pyarrow().types
    for column in batch.columns:
        if not (types.is_primitive(column.type) or types.is_decimal(column.type)):
            column.validate(full=True)
    return batch
