"""Cutting UTF-8 text into lines. As for Python's `open`, a line ends in LF, CRLF or CR."""

import io
from collections.abc import Iterable, Iterator, Sequence

MAX_ROW = 1 << 27
"""The most bytes in a row."""


def whole_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    r"""The same bytes, in blocks that end where a line does.

    >>> list(whole_lines([b"a\nb", b"c\r", b"\nd"]))
    [b'a\n', b'bc\r\n', b'd']
    """
    waiting: list[bytes | memoryview] = []
    size = 0
    for piece in pieces:
        # A CR at the very end may be half of a CRLF.
        cut = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
        if cut:
            yield b"".join([*waiting, memoryview(piece)[:cut]])
            waiting, size = [], 0
        waiting.append(piece[cut:])
        if (size := size + len(piece) - cut) > MAX_ROW:
            raise ValueError(
                f"it has a line past the limit of {MAX_ROW >> 20} MiB; write a row on each line"
            )
    if size:
        yield b"".join(waiting)


def split_lines(block: bytes) -> list[bytes]:
    """The lines, with their ends."""
    # `readlines` is several times as fast, but knows only LF.
    return block.splitlines(keepends=True) if b"\r" in block else io.BytesIO(block).readlines()


def is_blank(line: bytes) -> bool:
    """Whether it has only spaces, or the Ctrl-Z with which DOS programs end a file."""
    return not line.strip(b" \t\r\n\x1a")


def decoded(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError as error:
        raise ValueError(
            f"its byte {line[error.start]:#04x} is not UTF-8; if the file was saved in another "
            "encoding, name that, as with encoding='cp1252'"
        ) from None


def undecodable(block: bytes, lines: Sequence[bytes]) -> list[int]:
    """The places of those among a block's lines that are not UTF-8."""
    if _is_utf8(block):
        return []
    return [place for place, line in enumerate(lines) if not _is_utf8(line)]


def _is_utf8(text: bytes) -> bool:
    try:
        return text.isascii() or bool(text.decode())
    except UnicodeDecodeError:
        return False
