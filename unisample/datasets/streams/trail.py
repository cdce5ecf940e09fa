"""A running checksum of what a stage has met, which tells whether a replay meets the same."""

import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np

from unisample.backends import to_numpy
from unisample.datasets.collate.records import is_array_like

Tip = tuple[int, int]
"""How many items a trail has, and their checksum."""

_END = [msgspec.msgpack.Ext(0, b"")]


class ReplayError(ValueError):
    """A stream has given other rows than it did before."""


class Trail:
    """It raises `ReplayError(fault)` unless it passes through the tip that is `expected`."""

    def __init__(self, start: Tip, expected: Tip | None, fault: str) -> None:
        self.count, self._checksum = start
        self._expected, self._fault = expected, fault

    @property
    def tip(self) -> Tip:
        return self.count, self._checksum

    @property
    def confirmed(self) -> bool:
        return self._expected is None

    def add(self, items: list[Any]) -> None:
        if self._expected is not None and (due := self._expected[0] - self.count) <= len(items):
            self._extend(items[:due])
            if self.tip != tuple(self._expected):
                raise ReplayError(self._fault)
            self._expected, items = None, items[due:]
        self._extend(items)

    def end(self) -> None:
        """The end counts as an item, since more rows would change a last window's order."""
        self.add(_END)
        if not self.confirmed:
            raise ReplayError(self._fault)

    def _extend(self, items: list[Any]) -> None:
        self.count += len(items)
        self._checksum = zlib.crc32(_encoded(items), self._checksum)


def _simplified(value: Any, other: Callable[[Any], Any]) -> Any:
    """For what MessagePack lacks: arrays, mappings, text of another class, and `other` objects."""
    if type(array := value) is not np.ndarray:
        if isinstance(value, Mapping):
            return list(value.items())
        if not is_array_like(value):
            return str(value) if isinstance(value, str) else other(value)
        array = np.asarray(to_numpy(value))
    return array.tolist() if array.dtype.hasobject else (array.shape, zlib.crc32(array.tobytes()))


def _class_name(value: Any) -> str:
    return type(value).__name__


def _attributes(value: Any) -> Any:
    """What pickle would store, and what the object holds if it is a container.

    The objects that those refer to in turn count by their class, since a row often points back at
    its source, such as a member at its archive, and that changes as it is read.
    """
    try:
        _, arguments, state, items = (*value.__reduce_ex__(2), None, None)[:4]
    except TypeError:  # pickle refuses it: a function, a lock, an open file
        return _class_name(value)
    return _encoded_in_parts([arguments, state, list(items or ())], _encode_attributes)


def _encoder(other: Callable[[Any], Any]) -> Callable[[Any], bytes]:
    hook = partial(_simplified, other=other)
    return msgspec.msgpack.Encoder(enc_hook=hook, order="deterministic").encode


_encode, _encode_attributes = _encoder(_attributes), _encoder(_class_name)
_UNWRITABLE = (TypeError, ValueError, OverflowError, RuntimeError)


def _encoded(items: list[Any]) -> bytes | memoryview:
    """The items end to end, so that it does not matter where a block ends."""
    with suppress(*_UNWRITABLE):
        header = 1 if len(items) < 2**4 else 3 if len(items) < 2**16 else 5
        return memoryview(_encode(items))[header:]
    return b"".join(map(_encoded_in_parts, items))


def _encoded_in_parts(value: Any, encode: Callable[[Any], bytes] = _encode) -> bytes:
    """Also for keys that are not text, integers past 64 bits, lone surrogates, sparse tensors."""
    with suppress(*_UNWRITABLE):
        return encode(value)
    if isinstance(value, dict | list | tuple):
        parts = value.items() if isinstance(value, dict) else value
        return b"".join(_encoded_in_parts(part, encode) for part in parts)
    return ascii(value if isinstance(value, int | str) else _class_name(value)).encode()
