"""The type of a JSON column over all of its rows, at every depth."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain, repeat
from typing import Any

import msgspec

from unisample.arguments import MAX_DEPTH

_MAX_FIELDS = 1000  # an object with more keys than this is a lookup table, and no record
_FEW = 32  # with up to so many keys, a pass over the rows for each key is fastest
_NAMES = {type(None): "None"} | {
    kind: kind.__name__ for kind in (bool, int, float, str, list, dict)
}


class JsonType(msgspec.Struct, omit_defaults=True):
    """What the values at one place have been.

    >>> seen = JsonType()
    >>> seen.add([[1, 2], [0.5], None])
    >>> str(seen), seen.settler()([1, 2])
    ('list of float or None', [1.0, 2.0])
    """

    kinds: set[str] = set()
    negative: bool = False
    bits: int = 0
    """Of the largest integer."""
    items: "JsonType | None" = None
    """Of the items of lists."""
    fields: "dict[bytes, JsonType]" = {}
    """Keys are encoded, as JSON allows half of a surrogate pair in one and msgspec does not."""
    entries: "JsonType | None" = None
    """Of all values of objects, once those have had too many keys for `fields`."""

    def add(self, values: list[Any], depth: int = 1) -> None:
        if values and depth > MAX_DEPTH:
            raise RecursionError
        types = set(map(type, values))
        self.kinds.update(map(_NAMES.__getitem__, types))
        for kind in types & {int, list, dict}:
            own: Any = values if len(types) == 1 else [one for one in values if type(one) is kind]
            if kind is int:
                self.negative |= min(own) < 0
                self.bits = max(self.bits, max(own).bit_length())
            elif kind is list:
                self.items = self.items or JsonType()
                self.items.add(list(chain.from_iterable(own)), depth + 1)
            elif self.entries is not None:
                self.entries.add(list(chain.from_iterable(map(dict.values, own))), depth + 1)
            else:
                self.add_fields(own, depth)
                self._fold()

    def add_fields(self, records: list[dict[str, Any]], depth: int = 0) -> None:
        """A field that a record lacks counts as None."""
        had_records = "record" in self.kinds
        self.kinds.add("record")
        lacking = set(self.fields)
        for name, values in _by_key(records):
            lacking.discard(key := name.encode(errors="surrogatepass"))
            if key not in self.fields:
                self.fields[key] = JsonType({"None"} if had_records else set())
            self.fields[key].add(values, depth + 1)
        for key in lacking:
            self.fields[key].kinds.add("None")

    def merge(self, other: "JsonType") -> None:
        """Take in another file's, which must not be used afterwards."""
        if "record" in self.kinds & other.kinds:
            for key in self.fields.keys() ^ other.fields.keys():
                (self.fields.get(key) or other.fields[key]).kinds.add("None")
        self.kinds |= other.kinds
        self.negative, self.bits = self.negative or other.negative, max(self.bits, other.bits)
        self.items, self.entries = (
            _both(self.items, other.items),
            _both(self.entries, other.entries),
        )
        for key, field in other.fields.items():
            self.fields.setdefault(key, JsonType()).merge_field(field)

    def merge_field(self, other: "JsonType") -> None:
        """`merge` below the rows themselves, where too many keys make a lookup table."""
        self.merge(other)
        self._fold()

    def named_fields(self) -> "dict[str, JsonType]":
        return {key.decode(errors="surrogatepass"): field for key, field in self.fields.items()}

    @property
    def settled(self) -> list[str]:
        """The types that its values come as, besides None."""
        hidden = {"None", "int" if "float" in self.kinds else ""}
        return [kind for kind in _NAMES.values() if kind in self.kinds - hidden]

    @property
    def is_unsigned(self) -> bool:
        """Whether it is integers that uint64 holds, and int64 does not."""
        return self.kinds == {"int"} and self.bits == 64 and not self.negative

    def settler(self) -> Callable[[Any], Any] | None:
        """What makes floats of a value's ints that stand beside floats; None if none does."""
        widens = self.kinds >= {"int", "float"}
        item, entry = self.items and self.items.settler(), self.entries and self.entries.settler()
        fields = {name: f for name, one in self.named_fields().items() if (f := one.settler())}
        return _Settler(widens, item, entry, fields) if widens or item or entry or fields else None

    def __str__(self) -> str:
        items = self.items.settled if self.items else []
        inner = f"list of {'/'.join(items)}" if items else "list"
        names = [inner if kind == "list" else kind for kind in self.settled]
        return " or ".join(names + ["None"] * ("None" in self.kinds))

    def _fold(self) -> None:
        if self.entries is not None or len(self.fields) > _MAX_FIELDS:
            self.entries = self.entries or JsonType()
            while self.fields:
                self.entries.merge(self.fields.popitem()[1])


class _Settler(msgspec.Struct):
    widens: bool
    item: Any
    entry: Any
    fields: dict[str, Any]

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        if kind is int:  # one that no float equals is left as it is
            exact = self.widens and value.bit_length() < 1024 and float(value) == value
            return float(value) if exact else value
        if kind is list and self.item:
            return [one if type(one) is float else self.item(one) for one in value]
        if kind is dict:
            for name, field in value.items():
                if settle := self.fields.get(name, self.entry):
                    value[name] = settle(field)
        return value


def _both(first: JsonType | None, second: JsonType | None) -> JsonType | None:
    if first and second:
        first.merge_field(second)
    return first or second


def _by_key(records: list[dict[str, Any]]) -> Iterable[tuple[str, list[Any]]]:
    """Each key's values, with a None if some record lacks it."""
    names = dict.fromkeys(chain.from_iterable(records))
    if len(names) <= _FEW:
        return ((name, list(map(dict.get, records, repeat(name)))) for name in names)
    found = defaultdict(list)
    for name, value in chain.from_iterable(map(dict.items, records)):
        found[name].append(value)
    return ((name, own + [None] * (len(own) < len(records))) for name, own in found.items())
