"""Decoding lines of JSON, and the pass over a file that finds its columns and its bad lines."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from unisample.arguments import MAX_DEPTH
from unisample.datasets.formats.text.json_known import KnownRows
from unisample.datasets.formats.text.json_types import JsonType
from unisample.files.line_scan import Scanned, Scanner
from unisample.files.lines import decoded, is_blank, split_lines
from unisample.files.paths import File

_MAX_COLUMNS = 100_000
_decode = msgspec.json.Decoder(dict).decode


def decode_rows(lines: list[bytes]) -> list[dict[str, Any]]:
    try:
        return list(map(_decode, lines))
    except (ValueError, RecursionError):
        return list(map(decode_row, lines))


def decode_row(line: bytes) -> dict[str, Any]:
    try:
        return _decode(line)
    except (ValueError, RecursionError):
        pass
    # Python's json writes NaN, Infinity and halves of surrogate pairs, which only it reads back.
    try:
        row = json.loads(decoded(line).lstrip("\ufeff").rstrip("\r\n"), parse_float=_finite)
    except json.JSONDecodeError as error:
        reason = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise ValueError(f"it is not JSON ({reason}); mend it, or pass skip_errors=") from None
    except RecursionError:
        raise _too_deep() from None
    if type(row) is not dict:
        raise ValueError(f'a row must be a JSON object such as {{"value": ...}}, got {row!r:.60}')
    return row


def checked_row(line: bytes) -> dict[str, Any]:
    """`decode_row`, which also refuses what is too deep to be given a type."""
    try:
        JsonType().add_fields([row := decode_row(line)])
    except RecursionError:
        raise _too_deep() from None
    return row


def _too_deep() -> ValueError:
    return ValueError(f"it is nested past the limit of {MAX_DEPTH} levels; flatten it")


def _finite(digits: str) -> float:
    if math.isinf(number := float(digits)):
        raise ValueError(f"no float holds its number {digits:.60}; write that as a string")
    return number


class JsonScanner(Scanner):
    key = "jsonl 1"

    def __init__(self, file: File) -> None:
        self._rows = JsonType()
        self._known: KnownRows | None = None
        self._misses = 0

    def scan(self, blocks: Iterator[bytes]) -> Iterator[Scanned]:
        first = last = b""
        for block in blocks:
            yield self._scan(split_lines(block))
            if not is_blank(block):
                first, last = first or block, block
        _refuse_document(first.lstrip(), last.rstrip())

    def findings(self) -> JsonType:
        return self._rows

    def _scan(self, lines: list[bytes]) -> Scanned:
        if self._misses:
            self._known = self._known or KnownRows(self._rows)
            if self._known.take_in(lines):
                return Scanned(lines)
        self._misses += 1
        if self._misses.bit_count() == 1:  # ever more rarely, as some files keep adding keys
            self._known = None
        return self._survey(lines)

    def _survey(self, lines: list[bytes]) -> Scanned:
        blank, bad = list[int](), list[int]()
        try:
            rows = list(map(_decode, lines))
        except (ValueError, RecursionError):
            blank = [place for place, line in enumerate(lines) if is_blank(line)]
            rows, bad = _sift(lines, decode_row)
        found = JsonType()
        try:
            found.add_fields(rows)
        except RecursionError:
            rows, bad = _sift(lines, checked_row)
            (found := JsonType()).add_fields(rows)
        if rows:
            self._rows.merge(found)
        if len(self._rows.fields) > _MAX_COLUMNS:
            raise ValueError(
                f"its rows have more than the limit of {_MAX_COLUMNS:,} different keys; put keys "
                'that vary into one column, as in {"counts": {...}}'
            )
        return Scanned(lines, blank, bad)


def _sift(lines: list[bytes], decode: Callable[[bytes], Any]) -> tuple[list[Any], list[int]]:
    """The rows, and the places of the lines that give none."""
    rows, failed = [], []
    for place, line in enumerate(lines):
        try:
            rows.append(decode(line))
        except ValueError:
            failed.append(place)
    return rows, failed


def _refuse_document(start: bytes, end: bytes) -> None:
    """Some lines of an array or of indented objects may pass for rows, but not all its rows do."""
    is_array = start.startswith(b"[") and end.endswith(b"]")
    if is_array or (end.endswith(b"}") and start.splitlines()[0].strip() == b"{"):
        raise ValueError(
            f"it holds {'JSON arrays' if is_array else 'JSON that is spread over lines'}, but JSON "
            "Lines has one whole object on each line; convert it, as with "
            f"jq -c '{'.[]' if is_array else '.'}'"
        )
