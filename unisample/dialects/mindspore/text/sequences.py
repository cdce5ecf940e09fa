"""Operators on a row's sequence of tokens or ids."""

from typing import Any

import numpy as np

from unisample.arguments import flag, integer, show
from unisample.dialects.mindspore.text.strings import check_axes, string, strings_in
from unisample.dialects.mindspore.transforms.operator import Operator
from unisample.trees import Array


class AddToken(Operator):
    def __init__(self, token: str, begin: bool = True) -> None:
        self.token, self.begin = string("token", token), flag("begin", begin)

    def apply(self, array: Array) -> Array:
        strings_in(self, check_axes(self, array, 1, 2))
        added = np.full((*array.shape[:-1], 1), self.token)
        return np.concatenate([added, array] if self.begin else [array, added], -1)


class Truncate(Operator):
    def __init__(self, max_seq_len: int) -> None:
        self.max_seq_len = integer("max_seq_len", max_seq_len, 1)

    def apply(self, array: Array) -> Array:
        return check_axes(self, array, 1, 2)[..., : self.max_seq_len]


class TruncateSequencePair(Operator):
    """Shortens the longer of two columns, or at a tie the second, until both fit together."""

    def __init__(self, max_length: int) -> None:
        self.max_length = integer("max_length", max_length)

    def check_count(self, count: int) -> None:
        if count != 2:
            raise TypeError(
                f"TruncateSequencePair takes two values, got {count}; in map, name two columns in "
                "input_columns"
            )

    def apply(self, *arrays: Array) -> tuple[Array, Array]:
        first, second = (check_axes(self, array, 1) for array in arrays)
        second = second[: max(self.max_length // 2, self.max_length - len(first))]
        return first[: self.max_length - len(second)], second


class SlidingWindow(Operator):
    def __init__(self, width: int, axis: int = 0) -> None:
        self.width, self.axis = integer("width", width, 1), integer("axis", axis, -1, 0)

    def apply(self, array: Array) -> Array:
        if len(check_axes(self, array, 1)) < self.width:
            return array[:0]
        return np.lib.stride_tricks.sliding_window_view(array, self.width)


class Ngram(Operator):
    """A pad is a token and a count. As in MindSpore, too few tokens give one empty string."""

    def __init__(
        self, n: Any, left_pad: Any = ("", 0), right_pad: Any = ("", 0), separator: str = " "
    ) -> None:
        self.ngrams = [integer("n", one, 1) for one in (n if isinstance(n, list) else [n])]
        self._left, self._right = _pad("left_pad", left_pad), _pad("right_pad", right_pad)
        self.separator = string("separator", separator)

    def apply(self, array: Array) -> Array:
        tokens, grams = strings_in(self, check_axes(self, array, 1)), []
        for n in self.ngrams:
            padded = self._left[: n - 1] + tokens + self._right[: n - 1]
            starts = range(len(padded) - n + 1)
            grams += [self.separator.join(padded[start : start + n]) for start in starts] or [""]
        return np.array(grams, str)


def _pad(argument: str, given: Any) -> list[str]:
    match given:
        case [str() as token, count]:
            return [token] * integer(f"the count in {argument}", count)
    raise TypeError(f"{argument} must be a token and a count such as ('_', 2), got {show(given)}")
