"""Operators on each string of an array, and the checks that all text operators make."""

import re
import unicodedata
from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.datasets.formats.text.base import RowError
from unisample.dialects.mindspore.readers.numbers import numbers_in
from unisample.dialects.mindspore.transforms.arrays import dtype_of
from unisample.dialects.mindspore.transforms.operator import Operator, member
from unisample.trees import Array

_IGNORABLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff]"
)
"""Unicode's Default_Ignorable_Code_Point, which `unicodedata` lacks."""


class NormalizeForm(IntEnum):
    NONE = 0
    NFC = 1
    NFKC = 2
    NFD = 3
    NFKD = 4


def string(argument: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{argument} must be a string, got {show(value)}")
    return value


def check_axes(operator: object, array: Array, *counts: int) -> Array:
    if array.ndim not in counts:
        raise ValueError(
            f"{type(operator).__name__} takes an array with {' or '.join(map(str, counts))} axes, "
            f"got the shape {array.shape}; a tokenizer makes one axis of a string, batch another"
        )
    return array


def strings_in(operator: object, array: Array) -> list[str]:
    if array.dtype.kind != "U":
        raise TypeError(
            f"{type(operator).__name__} takes strings, got {array.dtype}; decode bytes with to_str"
        )
    strings: list[str] = array.ravel().tolist()
    return strings


def normalized(form: NormalizeForm, text: str) -> str:
    return unicodedata.normalize(form.name, text) if form else text  # type: ignore[arg-type]


def folded(text: str) -> str:
    """Unicode's NFKC_Casefold.

    >>> folded("Stra\\xdfe \\u2167")
    'strasse viii'
    """
    if text.isascii():
        return text.lower()
    letters = "".join([unicodedata.normalize("NFKD", letter).casefold() for letter in text])
    return unicodedata.normalize("NFKC", _IGNORABLE.sub("", letters))


def _each(operator: Operator, function: Callable[[str], str], array: Array) -> Array:
    return np.array(list(map(function, strings_in(operator, array))), str).reshape(array.shape)


class CaseFold(Operator):
    def apply(self, array: Array) -> Array:
        return _each(self, folded, array)


class NormalizeUTF8(Operator):
    def __init__(self, normalize_form: NormalizeForm = NormalizeForm.NFKC) -> None:
        self.normalize_form = member("normalize_form", normalize_form, NormalizeForm)

    def apply(self, array: Array) -> Array:
        return _each(self, lambda text: normalized(self.normalize_form, text), array)


class ToNumber(Operator):
    """As in C, a string's number is the longest one at its start."""

    def __init__(self, data_type: Any) -> None:
        self.data_type = dtype_of("data_type", data_type)
        if self.data_type.kind not in "iuf":
            raise TypeError(f"data_type must be of integers or floats, got {self.data_type}")

    def apply(self, array: Array) -> Array:
        try:
            return numbers_in(strings_in(self, array), self.data_type).reshape(array.shape)
        except RowError as error:
            raise ValueError(f"each string for ToNumber {error.reason}") from None


def to_str(array: Array, encoding: str = "utf8") -> Array:
    return np.char.decode(array, encoding)


def to_bytes(array: Array, encoding: str = "utf8") -> Array:
    return np.char.encode(array, encoding)
