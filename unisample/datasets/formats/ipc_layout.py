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
_FOOTER_DICTIONARIES, _FOOTER_BATCHES = 2, 3
_BATCH_ROWS, _BATCH_BUFFERS, _BATCH_COMPRESSION, _BATCH_VARIADIC = 0, 2, 3, 4
_DICTIONARY_BATCH, _RECORD_BATCH, _DICTIONARY_DATA = 2, 3, 1
_BUFFER, LENGTH = struct.Struct("<qq"), struct.Struct("<q")


class Message(NamedTuple):
    span: Span
    rows: int | None
    """None for a schema or a dictionary."""
    is_packed: bool = False


class Buffers(NamedTuple):
    """Of a compressed message. Each that is not empty starts with its unpacked `LENGTH`."""

    spans: list[Span]
    variadic: list[int]
    """For each column of views, how many buffers hold its text."""


def file_layout(source: IO[bytes], size: int) -> tuple[bytes, list[Message]]:
    """The footer to the file's end, and the dictionaries and record batches."""
    source.seek(max(size - _TRAILER, 0))
    trailer = source.read(_TRAILER)
    length = int.from_bytes(trailer[:4], "little")
    if trailer[4:] != FILE_MARK or length + _TRAILER > size:
        raise ValueError("it is truncated: it has no footer")
    source.seek(-length - _TRAILER, io.SEEK_END)
    footer = source.read(length)
    messages, table = [], _follow(footer, 0)
    for field in _FOOTER_DICTIONARIES, _FOOTER_BATCHES:
        for start, head, body in _vector(footer, table, field, _BLOCK):
            if min(start, head, body) < 0 or start + head + body > size:
                raise ValueError("it is damaged: its footer puts a batch outside the file")
            source.seek(start)
            metadata = source.read(head)
            _, rows, is_packed = _describe(metadata[_prefix(metadata) :])
            if (rows is None) != (field == _FOOTER_DICTIONARIES):
                raise ValueError("it is damaged: its footer takes one kind of message for another")
            messages.append(Message((start, head + body), rows, is_packed))
    return footer + trailer, messages


def stream_layout(source: IO[bytes], size: int) -> list[Message]:
    """All messages. The mark at a stream's end is optional."""
    messages, start = [], 0
    while start < size:
        source.seek(start)
        lead = source.read(8)
        prefix = _prefix(lead)
        length = int.from_bytes(lead[prefix - 4 : prefix], "little")
        if start + prefix + length > size:
            raise ValueError("it is truncated, or is no Arrow file")
        if not length:
            if start + prefix < size:
                raise ValueError("it has data after its end-of-stream mark")
            break
        source.seek(start + prefix)
        body, rows, is_packed = _describe(source.read(length))
        if body < 0 or (stop := start + prefix + length + body) > size:
            raise ValueError("it is truncated")
        messages.append(Message((start, stop - start), rows, is_packed))
        start = stop
    if not messages:
        raise ValueError("it has no schema, so it is no Arrow file")
    return messages


def buffers_of(source: IO[bytes], span: Span) -> Buffers:
    start, size = span
    source.seek(start)
    prefix = _prefix(lead := source.read(8))
    source.seek(start + prefix)
    metadata = source.read(min(int.from_bytes(lead[prefix - 4 : prefix], "little"), size))
    body, batch = start + prefix + len(metadata), _batch(metadata)
    spans = [
        (body + at, length) for at, length in _vector(metadata, batch, _BATCH_BUFFERS, _BUFFER)
    ]
    if any(not body <= at <= at + length <= start + size for at, length in spans):
        raise ValueError("it is damaged: a buffer lies outside its batch")
    return Buffers(spans, [count for (count,) in _vector(metadata, batch, _BATCH_VARIADIC, LENGTH)])


def _prefix(message: bytes) -> int:
    """The bytes before its metadata, of which the last four are that's length."""
    return 8 if message.startswith(_CONTINUATION) else 4


def _describe(metadata: bytes) -> tuple[int, int | None, bool]:
    """The size of a message's body, its rows, and whether it is compressed."""
    message, batch = _follow(metadata, 0), _batch(metadata)
    body = _scalar(metadata, message, _MESSAGE_BODY_SIZE, "<q")
    is_packed = bool(batch and _field(metadata, batch, _BATCH_COMPRESSION))
    if _scalar(metadata, message, _MESSAGE_KIND, "<B") != _RECORD_BATCH:
        return body, None, is_packed
    if (rows := _scalar(metadata, batch, _BATCH_ROWS, "<q")) < 0:
        raise ValueError(f"it is damaged: a batch claims {rows} rows")
    return body, rows, is_packed


def _batch(metadata: bytes) -> int:
    """Where the table of a message's record batch lies. A dictionary has one too; a schema, 0."""
    message = _follow(metadata, 0)
    kind = _scalar(metadata, message, _MESSAGE_KIND, "<B")
    if kind not in (_RECORD_BATCH, _DICTIONARY_BATCH):
        return 0
    header = _follow(metadata, _field(metadata, message, _MESSAGE_HEADER))
    is_inside = kind == _DICTIONARY_BATCH
    return _follow(metadata, _field(metadata, header, _DICTIONARY_DATA)) if is_inside else header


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


def _vector(data: bytes, table: int, number: int, item: struct.Struct) -> list[tuple[int, ...]]:
    if not (field := _field(data, table, number)):
        return []
    first = (vector := _follow(data, field)) + 4
    return list(item.iter_unpack(data[first : first + _number(data, vector, "<I") * item.size]))


def _scalar(data: bytes, table: int, number: int, form: str) -> int:
    place = _field(data, table, number)
    return place and _number(data, place, form)
