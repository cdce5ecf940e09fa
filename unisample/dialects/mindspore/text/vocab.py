"""`Vocab`, and looking tokens up in one."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from unisample.arguments import flag, integer, show
from unisample.dialects.mindspore import dtype
from unisample.dialects.mindspore.settings import INT32_MAX
from unisample.dialects.mindspore.text.strings import string, strings_in
from unisample.dialects.mindspore.transforms.arrays import dtype_of
from unisample.dialects.mindspore.transforms.operator import Operator
from unisample.files.opening import naming
from unisample.trees import Array


class Vocab:
    """Tokens and their ids. Make one with a `from_` method."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}
        self._tokens: dict[int, str] = {}

    @classmethod
    def from_dict(cls, word_dict: Mapping[str, int]) -> Self:
        if not isinstance(word_dict, Mapping):
            raise TypeError(f"word_dict must be a dict from tokens to ids, got {show(word_dict)}")
        vocab = cls()
        for word, number in word_dict.items():
            vocab._ids[string("each token", word)] = integer("each id", number, 0, INT32_MAX)
        vocab._tokens = {number: word for word, number in vocab._ids.items()}
        return vocab

    @classmethod
    def from_list(
        cls, word_list: Any, special_tokens: Any = None, special_first: bool = True
    ) -> Self:
        words = _listed("word_list", word_list)
        special = _listed("special_tokens", [] if special_tokens is None else special_tokens)
        words = special + words if flag("special_first", special_first) else words + special
        if repeated := [word for word, count in Counter(words).items() if count > 1]:
            raise ValueError(
                f"each token, special or not, must come once, but {show(repeated)} come again"
            )
        return cls.from_dict({word: number for number, word in enumerate(words)})

    @classmethod
    def from_file(
        cls,
        file_path: Any,
        delimiter: str = "",
        vocab_size: int | None = None,
        special_tokens: Any = None,
        special_first: bool = True,
    ) -> Self:
        """A token for each line, up to the first of any of `delimiter`'s characters."""
        most = None if vocab_size is None else integer("vocab_size", vocab_size, 1)
        with naming(os.fspath(file_path)):
            lines = re.findall("(?!\\Z)(.*)\n?", Path(file_path).read_bytes().decode())[:most]
            if string("delimiter", delimiter):
                lines = [re.split(f"[{re.escape(delimiter)}]", line)[0] for line in lines]
            return cls.from_list(lines, special_tokens, special_first)

    @classmethod
    def from_dataset(
        cls,
        dataset: Any,
        columns: Any = None,
        freq_range: Any = None,
        top_k: int | None = None,
        special_tokens: Any = None,
        special_first: bool = True,
    ) -> Self:
        """The tokens in some columns, the commonest first. `freq_range` includes both its ends."""
        low, high = (None, None) if freq_range is None else freq_range
        low = 0 if low is None else integer("freq_range", low)
        high = np.inf if high is None else integer("freq_range", high, low)
        most = None if top_k is None else integer("top_k", top_k, 1)
        counts: Counter[str] = Counter()
        for row in dataset.create_tuple_iterator(columns, num_epochs=1, output_numpy=True):
            for array in row:
                counts.update(strings_in(cls(), array))
        ranked = sorted((-count, word) for word, count in counts.items() if low <= count <= high)
        return cls.from_list([word for _, word in ranked[:most]], special_tokens, special_first)

    def vocab(self) -> dict[str, int]:
        return dict(self._ids)

    def tokens_to_ids(self, tokens: Any) -> int | list[int]:
        """-1 for an unknown token. As in MindSpore, a list of one gives no list."""
        ids = [self._ids.get(string("each token", one), -1) for one in _several(tokens)]
        return ids[0] if len(ids) == 1 else ids

    def ids_to_tokens(self, ids: Any) -> str | list[str]:
        """An empty string for an unknown id. A list of one gives no list."""
        tokens = [self._tokens.get(integer("each id", one), "") for one in _several(ids)]
        return tokens[0] if len(tokens) == 1 else tokens


def _listed(argument: str, given: Any) -> list[str]:
    if not isinstance(given, list | tuple):
        raise TypeError(f"{argument} must be a list of strings, got {show(given)}")
    return list(given)


def _several(given: Any) -> list[Any]:
    values = given.tolist() if isinstance(given, np.ndarray) else given
    return list(values) if isinstance(values, list | tuple) else [values]


def ids_of(vocab: Any) -> dict[str, int]:
    """Those of a `Vocab`, the dialect's or MindSpore's."""
    if not callable(getattr(vocab, "vocab", None)):
        raise TypeError(f"vocab must be a Vocab, got {show(vocab)}; use Vocab.from_dict")
    ids: dict[str, int] = vocab.vocab()
    return ids


class Lookup(Operator):
    def __init__(
        self, vocab: Vocab, unknown_token: str | None = None, data_type: Any = dtype.int32
    ) -> None:
        self.vocab, self._ids, self.unknown_token = vocab, ids_of(vocab), unknown_token
        self.data_type = dtype_of("data_type", data_type)
        if self.data_type.kind in "US":
            raise TypeError(f"data_type must be a type of numbers, got {show(data_type)}")
        if unknown_token is not None and unknown_token not in self._ids:
            raise ValueError(
                f"unknown_token must be in the vocab, got {show(unknown_token)}; add it to "
                "special_tokens"
            )
        self._unknown = None if unknown_token is None else self._ids[unknown_token]

    def apply(self, array: Array) -> Array:
        tokens = strings_in(self, array)
        ids = [self._ids.get(token, self._unknown) for token in tokens]
        if self._unknown is None and None in ids:
            raise ValueError(
                f"each token must be in the vocab, got {tokens[ids.index(None)]!r}; pass "
                "unknown_token"
            )
        return np.array(ids, self.data_type).reshape(array.shape)
