"""Where the record batches of an Arrow IPC file or stream lie, and how many rows they have.

pyarrow tells neither without reading the batches. Field numbers are those of the format's
Message.fbs and File.fbs.
"""

import io
import struct
from typing import IO, NamedTuple

from unisample.files.opening import Span

FILE_MARK = b"ARROW1"

_CONTINUATION = b"\xff\xff\xff\xff"
_TRAILER = 4 + len(FILE_MARK)
_BLOCK = struct.Struct("<qi4xq")  # a message's start, and the sizes of its metadata and its body
_MESSAGE_KIND, _MESSAGE_HEADER, _MESSAGE_BODY_SIZE = 1, 2, 3
_FOOTER_BATCHES, _BATCH_ROWS, _RECORD_BATCH = 3, 0, 3


class Message(NamedTuple):
    span: Span
    rows: int | None
    """None for a schema or a dictionary."""


def file_layout(source: IO[bytes], size: int) -> tuple[bytes, list[Message]]:
    """The footer to the file's end, and the record batches."""
    source.seek(max(size - _TRAILER, 0))
    trailer = source.read(_TRAILER)
    length = int.from_bytes(trailer[:4], "little")
    if trailer[4:] != FILE_MARK or length + _TRAILER > size:
        raise ValueError("it is truncated: it has no footer")
    source.seek(-length - _TRAILER, io.SEEK_END)
    footer = source.read(length)
    batches = []
    if field := _field(footer, _follow(footer, 0), _FOOTER_BATCHES):
        first = (vector := _follow(footer, field)) + 4
        blocks = footer[first : first + _number(footer, vector, "<I") * _BLOCK.size]
        for start, head, body in _BLOCK.iter_unpack(blocks):
            if min(start, head, body) < 0 or start + head + body > size:
                raise ValueError("it is damaged: its footer puts a batch outside the file")
            source.seek(start)
            metadata = source.read(head)
            prefix = 8 if metadata.startswith(_CONTINUATION) else 4
            batches.append(Message((start, head + body), _describe(metadata[prefix:])[1]))
    return footer + trailer, batches


def stream_layout(source: IO[bytes], size: int) -> list[Message]:
    """All messages. The mark at a stream's end is optional."""
    messages, start = [], 0
    while start < size:
        source.seek(start)
        lead = source.read(8)
        prefix = 8 if lead.startswith(_CONTINUATION) else 4
        length = int.from_bytes(lead[prefix - 4 : prefix], "little")
        if start + prefix + length > size:
            raise ValueError("it is truncated, or is no Arrow file")
        if not length:
            if start + prefix < size:
                raise ValueError("it has data after its end-of-stream mark")
            break
        source.seek(start + prefix)
        body, rows = _describe(source.read(length))
        if body < 0 or (stop := start + prefix + length + body) > size:
            raise ValueError("it is truncated")
        messages.append(Message((start, stop - start), rows))
        start = stop
    if not messages:
        raise ValueError("it has no schema, so it is no Arrow file")
    return messages


def _describe(metadata: bytes) -> tuple[int, int | None]:
    """The size of a message's body, and its rows."""
    message = _follow(metadata, 0)
    body = _scalar(metadata, message, _MESSAGE_BODY_SIZE, "<q")
    if _scalar(metadata, message, _MESSAGE_KIND, "<B") != _RECORD_BATCH:
        return body, None
    batch = _follow(metadata, _field(metadata, message, _MESSAGE_HEADER))
    if (rows := _scalar(metadata, batch, _BATCH_ROWS, "<q")) < 0:
        raise ValueError(f"it is damaged: a batch claims {rows} rows")
    return body, rows


# FlatBuffers


def _number(data: bytes, place: int, form: str) -> int:
    if not 0 <= place <= len(data) - struct.calcsize(form):
        raise ValueError("it is damaged, or is no Arrow file")
    return int(struct.unpack_from(form, data, place)[0])


def _follow(data: bytes, place: int) -> int:
    return place + _number(data, place, "<I")


def _field(data: bytes, table: int, number: int) -> int:
    """Where a table's field lies, or 0 if it is left out."""
    directory, entry = table - _number(data, table, "<i"), 4 + 2 * number
    is_listed = entry < _number(data, directory, "<H")
    offset = _number(data, directory + entry, "<H") if is_listed else 0
    return offset and table + offset


def _scalar(data: bytes, table: int, number: int, form: str) -> int:
    place = _field(data, table, number)
    return place and _number(data, place, form)
