"""Checking lines against the types that a file has had so far, which msgspec does as it decodes.

Most of a file adds nothing to those, and then its values need no look of ours.
"""

import operator
import re
from functools import reduce
from typing import Annotated, Any

import msgspec

from unisample.arguments import INT64_MAX
from unisample.datasets.formats.text.json_types import JsonType

_MAX_FIELDS = 256  # a struct has a slot for each, also in the rows that lack it
_NO_FIELD_NAME = re.compile('[\\\\"\x00-\x1f\ud800-\udfff]')
_SIMPLE = {"None": type(None), "bool": bool, "float": float, "str": str}


class KnownRows:
    """It updates `rows`, the type of a file's rows."""

    def __init__(self, rows: JsonType) -> None:
        self._unchecked = dict[str, JsonType]()
        hints = [_hint(field) for field in rows.fields.values()] if _fits_struct(rows) else None
        self._decode = None
        if hints is not None:
            self._decode = msgspec.json.Decoder(_struct(rows, hints)).decode
            numbered = enumerate(zip(rows.fields.values(), hints, strict=True))
            self._unchecked = {f"f{n}": field for n, (field, hint) in numbered if hint is Any}

    def take_in(self, lines: list[bytes]) -> bool:
        """False, and nothing is changed, if a line is bad or may hold something new."""
        if self._decode is None:
            return False
        found = {slot: JsonType() for slot in self._unchecked}
        try:
            rows = list(map(self._decode, lines))
            for slot, kind in found.items():
                kind.add(list(map(operator.attrgetter(slot), rows)))
        except (ValueError, RecursionError):
            return False
        for slot, kind in found.items():
            self._unchecked[slot].merge_field(kind)
        return True


def _hint(kind: JsonType) -> Any:
    """What accepts only values that would leave the type as it is; `Any` if nothing does."""
    kinds = kind.kinds
    if "float" in kinds and "int" not in kinds:  # msgspec takes integers for floats
        return Any
    hints: list[Any] = [hint for name, hint in _SIMPLE.items() if name in kinds]
    if "int" in kinds:
        unsigned = Annotated[int, msgspec.Meta(ge=0, le=INT64_MAX)]
        hints.append(int if kind.negative else unsigned if kind.bits < 64 else Any)
    if kind.items is not None:
        item = _hint(kind.items)
        hints.append(Any if item is Any else list[item])  # type: ignore[valid-type]
    if "dict" in kinds:
        fields = list(map(_hint, kind.fields.values())) if _fits_struct(kind) else [Any]
        hints.append(Any if Any in fields else _struct(kind, fields))
    return Any if Any in hints or not hints else reduce(operator.or_, hints)


def _fits_struct(kind: JsonType) -> bool:
    is_record = "record" in kind.kinds and kind.entries is None and len(kind.fields) <= _MAX_FIELDS
    return is_record and not any(map(_NO_FIELD_NAME.search, kind.named_fields()))


def _struct(kind: JsonType, hints: list[Any]) -> Any:
    """With the slots f0, f1 and so on. Only those that have been None may be left out."""
    fields: list[Any] = []
    for (name, field), hint in zip(kind.named_fields().items(), hints, strict=True):
        default = None if "None" in field.kinds else msgspec.NODEFAULT
        fields.append((f"f{len(fields)}", hint, msgspec.field(name=name, default=default)))
    return msgspec.defstruct("Row", fields, kw_only=True, forbid_unknown_fields=True, gc=False)
