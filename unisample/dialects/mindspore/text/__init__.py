"""Stands for `mindspore.dataset.text`. See docs/dialect-mindspore-text.md.

>>> Lookup(Vocab.from_list(["be", "to"]))(WhitespaceTokenizer()("to be"))
array([1, 0], dtype=int32)
"""

from unisample.dialects.mindspore.text.sequences import (
    AddToken,
    Ngram,
    SlidingWindow,
    Truncate,
    TruncateSequencePair,
)
from unisample.dialects.mindspore.text.strings import (
    CaseFold,
    NormalizeForm,
    NormalizeUTF8,
    ToNumber,
    to_bytes,
    to_str,
)
from unisample.dialects.mindspore.text.tokenizers import (
    BasicTokenizer,
    BertTokenizer,
    PythonTokenizer,
    UnicodeCharTokenizer,
    WhitespaceTokenizer,
    WordpieceTokenizer,
)
from unisample.dialects.mindspore.text.vocab import Lookup, Vocab

__all__ = [
    "AddToken",
    "BasicTokenizer",
    "BertTokenizer",
    "CaseFold",
    "Lookup",
    "Ngram",
    "NormalizeForm",
    "NormalizeUTF8",
    "PythonTokenizer",
    "SlidingWindow",
    "ToNumber",
    "Truncate",
    "TruncateSequencePair",
    "UnicodeCharTokenizer",
    "Vocab",
    "WhitespaceTokenizer",
    "WordpieceTokenizer",
    "to_bytes",
    "to_str",
]
