"""From a string to its tokens. Offsets count the bytes of UTF-8, after any normalizing."""

import re
import string as ascii_classes
import sys
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np

from unisample.arguments import flag, integer
from unisample.dialects.mindspore.text.strings import (
    NormalizeForm,
    check_axes,
    folded,
    normalized,
    string,
    strings_in,
    to_str,
)
from unisample.dialects.mindspore.text.vocab import Vocab, ids_of
from unisample.dialects.mindspore.transforms.operator import Operator, function_of, member
from unisample.trees import Array

Token = tuple[str, int, int]
"""Its text, and the offsets of its start and its end."""

_SPECIAL = r"\[(?:CLS|SEP|UNK|PAD|MASK)\]"
_IDEOGRAPHS = (
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
    "\U00020000-\U0002a6df\U0002a700-\U0002ceaf\U0002f800-\U0002fa1f"
)


class _Tokenizer(Operator):
    """As in MindSpore, no tokens come out as one empty string."""

    _axes: tuple[int, ...] = (0,)
    _pattern: re.Pattern[str]

    def __init__(self, with_offsets: bool = False) -> None:
        self.with_offsets = flag("with_offsets", with_offsets)

    def apply(self, array: Array) -> Any:
        texts = strings_in(self, check_axes(self, array, *self._axes))
        found = [token for text in texts for token in self.tokens(text)] or [("", 0, 0)]
        words, *offsets = zip(*found, strict=True)
        if self.with_offsets:
            return np.array(words), *np.array(offsets, np.uint32)
        return np.array(words)

    def tokens(self, text: str) -> Iterator[Token]:
        offsets = _offsets(text)
        for match in self._pattern.finditer(text):
            yield match[0], offsets[match.start()], offsets[match.end()]


def _offsets(text: str) -> range | list[int]:
    if text.isascii():
        return range(len(text) + 1)
    return list(accumulate(map(len, map(str.encode, text)), initial=0))


class UnicodeCharTokenizer(_Tokenizer):
    _pattern = re.compile(".", re.DOTALL)


class WhitespaceTokenizer(_Tokenizer):
    _pattern = re.compile(r"[\S\x1c-\x1f]+")  # these four are spaces to Python alone


class BasicTokenizer(_Tokenizer):
    """BERT's: words, and each punctuation mark and ideograph. `lower_case` also drops accents."""

    def __init__(
        self,
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.lower_case = flag("lower_case", lower_case)
        self.normalization_form = member("normalization_form", normalization_form, NormalizeForm)
        self.preserve_unused_token = flag("preserve_unused_token", preserve_unused_token)
        classes = _classes()
        single = f"{re.escape(ascii_classes.punctuation)}{classes['P']}{_IDEOGRAPHS}"
        kinds = [_SPECIAL, r"\[unused\d+\]"] * preserve_unused_token
        kinds += [r"\s+"] * flag("keep_whitespace", keep_whitespace)
        self._pattern = re.compile("|".join([*kinds, f"[^\\s{single}]+", r"\S"]))
        self._accents = re.compile(f"[{classes['Mn']}]")
        self._controls = re.compile(f"[{classes['Cc']}{classes['Cf']}]")

    def tokens(self, text: str) -> Iterator[Token]:
        if self.lower_case:
            parts = re.split(f"({_SPECIAL})", text) if self.preserve_unused_token else [text]
            parts[::2] = map(folded, parts[::2])
            text = self._accents.sub("", normalized(NormalizeForm.NFD, "".join(parts)))
        else:
            text = normalized(self.normalization_form, text)
        return super().tokens(self._controls.sub(" ", text))


@cache
def _classes() -> dict[str, str]:
    """Unicode's general categories as ranges for `re`, with all punctuation under "P"."""
    classes: dict[str, str] = {}
    start = 0
    for name, run in groupby(map(unicodedata.category, map(chr, range(sys.maxunicode + 1)))):
        name, stop = "P" if name[0] == "P" else name, start + len(list(run))
        classes[name] = classes.get(name, "") + f"\\U{start:08x}-\\U{stop - 1:08x}"
        start = stop
    return classes


class WordpieceTokenizer(_Tokenizer):
    """Cuts each word into the longest pieces that the vocab has, from the left."""

    _axes: tuple[int, ...] = (0, 1)

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.vocab, self._ids = vocab, ids_of(vocab)
        self.suffix_indicator = string("suffix_indicator", suffix_indicator)
        self.max_bytes_per_token = integer("max_bytes_per_token", max_bytes_per_token)
        self.unknown_token = string("unknown_token", unknown_token)

    def tokens(self, text: str) -> Iterator[Token]:
        offsets, cuts = _offsets(text), [0]
        while cuts[-1] < len(text) and offsets[-1] <= self.max_bytes_per_token:
            for stop in range(len(text), cuts[-1], -1):
                if self._piece(text, cuts[-1], stop) in self._ids:
                    cuts.append(stop)
                    break
            else:
                break
        if cuts[-1] < len(text):
            yield self.unknown_token or text, 0, offsets[-1]
        else:
            for start, stop in pairwise(cuts):
                yield self._piece(text, start, stop), offsets[start], offsets[stop]

    def _piece(self, word: str, start: int, stop: int) -> str:
        return self.suffix_indicator + word[start:stop] if start else word[:stop]


class BertTokenizer(WordpieceTokenizer):
    """`BasicTokenizer`, then `WordpieceTokenizer`."""

    _axes = (0,)

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(vocab, suffix_indicator, max_bytes_per_token, unknown_token, with_offsets)
        self._words = BasicTokenizer(
            lower_case, keep_whitespace, normalization_form, preserve_unused_token
        )

    def tokens(self, text: str) -> Iterator[Token]:
        for word, offset, _ in self._words.tokens(text):
            for piece, start, stop in super().tokens(word):
                yield piece, offset + start, offset + stop


class PythonTokenizer:
    """Your function from a string to a list of them, for each string of an array."""

    def __init__(self, tokenizer: Callable[[str], list[str]]) -> None:
        self.pyfunc = function_of("tokenizer", tokenizer)

    def __call__(self, in_array: Array) -> Array:
        array = np.asarray(in_array)
        texts = strings_in(self, to_str(array) if array.dtype.kind == "S" else array)
        tokens = np.array(list(map(self.pyfunc, texts)), str)
        return tokens.reshape(array.shape + tokens.shape[1:])
