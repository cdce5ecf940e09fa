"""The type of a CSV column over all of its rows. It is text unless all of it is something else."""

import enum
import functools
import math
import re
from collections import defaultdict
from decimal import Decimal
from typing import Any

from unisample.datasets.formats.text.csv_records import pyarrow

TRUE, FALSE = ["true", "True", "TRUE"], ["false", "False", "FALSE"]


class Kind(enum.IntFlag):
    """What fields have been seen."""

    NULL = enum.auto()
    BOOL = enum.auto()
    INT = enum.auto()
    LONG = enum.auto()
    """An integer that no float equals."""
    FLOAT = enum.auto()
    WORD = enum.auto()
    """`nan`, `inf` or `1e5`: a float among other numbers, and else a name or a code."""
    COMMA = enum.auto()
    """A number with a decimal comma."""
    TEXT = enum.auto()


_INT = r"0|-?[1-9][0-9]*"
_WORD = r"(?i:[-+]?(?:nan|inf|infinity)|-?[0-9]+e[0-9]+)"
_FLOAT = r"-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_COMMA = r"-?(?:0|[1-9][0-9]{0,2}(?:\.[0-9]{3})+|[1-9][0-9]*),[0-9]+(?:[eE][-+]?[0-9]+)?"
_VALUE = re.compile(rf"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?|{'|'.join(TRUE + FALSE)}")
_KINDS = re.compile(
    rf" *(?:(?P<INT>{_INT})|(?P<WORD>{_WORD})|(?P<FLOAT>{_FLOAT})|(?P<COMMA>{_COMMA})) *"
    rf"|(?P<BOOL>{'|'.join(TRUE + FALSE)})"
)
# Most columns are wholly of one of these, which Arrow finds out with no look at each field.
_USUAL = {
    Kind.INT: r"0|-?[1-9][0-9]{0,14}",
    Kind.FLOAT: r"-?(?:0|[1-9][0-9]{0,14})"
    r"(?:\.[0-9]{1,99}(?:[eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{1,2})?",
    Kind.BOOL: "|".join(TRUE + FALSE),
}
# What cannot change the type of a column that has had this kind.
_HARMLESS = {
    Kind.LONG: r"0|-?[1-9][0-9]{0,17}|-?[1-8][0-9]{18}",
    Kind.FLOAT: rf" *(?:{_USUAL[Kind.FLOAT]}|nan|NaN|-?inf) *",
    Kind.INT: rf" *(?:{_USUAL[Kind.INT]}) *",
    Kind.BOOL: _USUAL[Kind.BOOL],
}


def is_value(field: str) -> bool:
    """Whether it is a number or a boolean, which a column's name seldom is."""
    return _VALUE.fullmatch(field) is not None


def kind_of(field: str) -> Kind:
    """
    >>> [kind_of(field).name for field in ["7", "007", "0.5", "1e5", "1e+999", "9007199254740993"]]
    ['INT', 'TEXT', 'FLOAT', 'WORD', 'TEXT', 'LONG']
    """
    if (found := _KINDS.fullmatch(field)) is None:
        return Kind.TEXT
    kind = Kind[str(found.lastgroup)]
    if kind is Kind.INT:
        if len(field.strip()) > 20 or not -(2**63) <= (whole := int(field)) < 2**63:
            return Kind.TEXT
        return Kind.INT if float(whole) == whole else Kind.LONG
    if kind in (Kind.FLOAT, Kind.WORD) and "n" not in field.lower():
        digits, exponent, _ = field.lower().partition("e")
        number = float(field)
        lost = math.isinf(number) or (not number and digits.strip(" -.0"))
        if lost or re.match(" *-?0[0-9]", digits):
            return Kind.TEXT
        if abs(number) >= 2**53 and not exponent and Decimal(field) != Decimal(number):
            return Kind.TEXT
    return kind


def widened(seen: list[Kind], columns: list[Any], decimal: str) -> list[Kind]:
    """What columns have had, and now have in these chunked arrays of binary fields."""
    groups = defaultdict(list)
    for place, kinds in enumerate(seen):
        groups[_harmless(kinds)].append(place)
    now = [k | Kind.NULL if one.null_count else k for k, one in zip(seen, columns, strict=True)]
    for pattern, places in groups.items():
        if not _all_match([columns[place] for place in places], pattern, decimal):
            for place in places:
                now[place] |= _kinds_in(columns[place], decimal)
    return now


@functools.cache
def _harmless(kinds: Kind) -> str:
    return next((pattern for kind, pattern in _HARMLESS.items() if kind in kinds), "")


def _kinds_in(column: Any, decimal: str) -> Kind:
    """Once there is text, the other kinds do not matter."""
    kinds = Kind(0)
    if column.null_count == len(column):
        return kinds
    for kind, pattern in _USUAL.items():
        if _all_match([column], pattern, decimal):
            return kind
    to_point = bytes.maketrans(b",.", b".,") if decimal == "," else None
    for field in column.drop_null().unique().to_pylist():
        kinds |= kind_of(field.translate(to_point).decode())
        if Kind.TEXT in kinds:
            break
    return kinds


def _all_match(columns: list[Any], pattern: str, decimal: str) -> bool:
    from pyarrow import compute  # slow to import, and not needed once files are indexed

    arrow = pyarrow()
    fields = arrow.concat_arrays([chunk for one in columns for chunk in one.chunks]).drop_null()
    whole = arrow.ListArray.from_arrays([0, len(fields)], fields)
    joined = compute.binary_join(whole, b"\xff")  # a byte that UTF-8 never has
    all_of = rf"\A(?:{pattern})(?:\xff(?:{pattern}))*\z".replace(r"\.", re.escape(decimal))
    return not len(fields) or compute.match_substring_regex(joined, all_of)[0].as_py()


def settled(kinds: Kind) -> type:
    """The type that holds all of a column's values as they are."""
    kinds &= ~Kind.NULL
    if kinds == Kind.BOOL:
        return bool
    if kinds and kinds in Kind.INT | Kind.LONG:
        return int
    if kinds & (Kind.INT | Kind.FLOAT) and kinds in Kind.INT | Kind.FLOAT | Kind.WORD:
        return float
    return str


def may_have_decimal_commas(kinds: Kind) -> bool:
    return Kind.COMMA in kinds and not kinds & (Kind.TEXT | Kind.BOOL)
