"""`text`, beside MindSpore's."""

import inspect
import random
import sys
import unicodedata
from enum import Enum

import mindspore.dataset.text as theirs
import numpy as np
import pytest

from tests.dialects.mindspore_operators import OURS, THEIRS, assert_same
from unisample.dialects.mindspore import text as ours

SIDES = (ours, OURS), (theirs, THEIRS)
WORDS = ["a", "b", "##b", "c", "é", "##é", "中", ",", "[SEP]"]


def built(code, text=ours, side=OURS):
    vocab = text.Vocab.from_list(WORDS, ["[UNK]"], False)
    return eval(code, {**vars(text), **vars(side), "np": np, "vocab": vocab})


def both(code):
    return [built(code, *side) for side in SIDES]


@pytest.mark.parametrize("name", ours.__all__)
def test_signatures(name):
    def described(value):
        if isinstance(value, type) and issubclass(value, Enum):
            return dict(value.__members__)
        parameters = inspect.signature(value).parameters.values()
        return [(one.name, one.name == "data_type" or one.default) for one in parameters]

    assert described(getattr(ours, name)) == described(getattr(theirs, name))


@pytest.mark.parametrize(
    "code",
    [
        *("Lookup(vocab)('a')", "Lookup(vocab, '[UNK]', dtype.float32)([['c'], ['z']])"),
        *("AddToken('<s>')(['a', 'b'])", "AddToken('x', False)([['a'], ['b']])"),
        *("Truncate(2)([[1, 2, 3]])", "Truncate(5)(['a'])", "SlidingWindow(4)([1, 2, 3])"),
        *("SlidingWindow(2)([1, 2, 3])", "SlidingWindow(2, -1)(['a', 'bc', 'd'])"),
        "[TruncateSequencePair(n)(np.arange(m), [7, 8, 9]) for n in range(9) for m in (1, 3, 5)]",
        *("ToNumber(dtype.int32)(['1.9', ' -3x'])", "ToNumber(dtype.uint8)('255')"),
        *("ToNumber(dtype.float32)([['0x10', '0.1']])", "ToNumber(dtype.float64)('0.1x')"),
        *("ToNumber(dtype.float16)('0.1')", "ToNumber(dtype.int64)('9007199254740993')"),
        *("Ngram(2)(['a', 'b', 'c'])", "Ngram([1, 3], ('<', 1), ('>', 5), '-')(['a', 'b'])"),
        *("Ngram([4, 1])(['a', 'b'])", "PythonTokenizer(str.split)(np.array(['a b', 'c d']))"),
        *("PythonTokenizer(str.split)(np.array(b'a bc'))", "to_str(to_bytes(np.array(['é'])))"),
        "WordpieceTokenizer(vocab, with_offsets=True)(['abb', 'z', 'céb', ''])",
        "WordpieceTokenizer(vocab, '##', 3, '')(['abb', 'aéb', 'az'])",
        "BertTokenizer(vocab, with_offsets=True)('éb,  中abé z')",
        "BasicTokenizer(True)('Héllo [unused1] X [CLS]')",
    ],
)
def test_operators(code):
    assert_same(*both(code))


@pytest.mark.parametrize(
    "code",
    [
        *("UnicodeCharTokenizer(True)", "WhitespaceTokenizer(True)", "CaseFold()"),
        *(f"NormalizeUTF8(NormalizeForm.{form.name})" for form in ours.NormalizeForm),
        *("BasicTokenizer()", "BasicTokenizer(True, True, preserve_unused_token=False)"),
        "BasicTokenizer(False, True, NormalizeForm.NFKD, with_offsets=True)",
        *(
            "BertTokenizer(vocab)",
            "BertTokenizer(vocab, '##', 4, '?', True, False, NormalizeForm.NFC, False)",
        ),
    ],
)
def test_random_text(code):
    pieces = [*"aabbcéÉß中,!$¿ \t\n\x1c\x85\xa0\xad\u0301\u200b\u2003Ⅷǅ😀", "[SEP]", "[unused7]"]
    pick, (mine, other) = random.Random(0), both(code)
    for _ in range(100):
        sentence = "".join(pick.choices(pieces, k=pick.randrange(12)))
        assert_same(mine(sentence), other(sentence))


@pytest.mark.slow
@pytest.mark.parametrize("code", ["CaseFold()", "BasicTokenizer(True)", "WhitespaceTokenizer()"])
def test_every_character(code):
    letters = map(chr, range(1, sys.maxunicode + 1))
    known = [one for one in letters if unicodedata.category(one) not in ("Cn", "Cs", "Co", "Lo")]
    mine, other = (operator("x".join(known)).tolist() for operator in both(code))
    assert list(mine) == list(other)


@pytest.mark.parametrize(
    "code",
    [
        "[vocab.tokens_to_ids(one) for one in ('a', ['b'], np.array(['a', 'z']), [])]",
        "[vocab.ids_to_tokens(one) for one in (1, [1], np.array([1, 99]), [])]",
        "Vocab.from_list(['a', 'b'], ['<pad>', '<unk>']).vocab()",
        "Vocab.from_dict({'a': 7, 'b': 3}).ids_to_tokens([3, 7])",
    ],
)
def test_vocabs(code):
    mine, other = both(code)
    assert mine == other


@pytest.mark.parametrize("arguments", [(), (",;", 3, ["<s>"]), (",", None, ["<s>"], False)])
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_vocab_from_a_file(tmp_path, arguments, end):
    (path := tmp_path / "vocab.txt").write_bytes(f"a,1\nb;2\r\n\né\u2028 c\nd{end}".encode())
    mine, other = (text.Vocab.from_file(str(path), *arguments).vocab() for text, _ in SIDES)
    assert mine == other


@pytest.mark.parametrize("arguments", [(), (["text"], (2, 3), 2), ("text", (None, 2), None, ["_"])])
def test_from_lines_to_batches_of_ids(tmp_path, arguments):
    (path := tmp_path / "lines.txt").write_text("to be or not to be\nbe é z\nor z Z to to\n")

    def program(text, side):
        lines = side.ds.TextFileDataset(str(path), shuffle=False).map(text.WhitespaceTokenizer())
        vocab = text.Vocab.from_dataset(lines, *arguments)
        lookup = text.Lookup(vocab, vocab.ids_to_tokens(0))
        steps = [text.Truncate(4), text.AddToken("be"), lookup, side.t.PadEnd([5], -1)]
        return list(lines.map(steps, "text").batch(2).create_tuple_iterator(output_numpy=True))

    assert_same(*(program(*side) for side in SIDES))


def test_a_pair_in_a_map():
    data = OURS.ds.NumpySlicesDataset({"a": [[1, 2, 3]], "b": [[4, 5]]})
    ((first, second),) = data.map(ours.TruncateSequencePair(3), ["a", "b"])
    assert (first.tolist(), second.tolist()) == ([1, 2], [4])


def test_what_mindspore_gets_wrong():
    assert built("BasicTokenizer(True)('A [SEP] B')").tolist() == ["a", "[SEP]", "b"]
    found = built("BertTokenizer(vocab, with_offsets=True)('c az c')")
    assert [column.tolist() for column in found] == [["c", "[UNK]", "c"], [0, 2, 5], [1, 4, 6]]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("Lookup(vocab)(['a', 'z'])", "got 'z'; pass unknown_token"),
        ("Lookup(vocab, 'z')", "unknown_token must be in the vocab"),
        ("Lookup(vocab)([b'a'])", "to_str"),
        ("Lookup({'a': 1})", "from_dict"),
        ("Vocab.from_list(['a'], ['a'])", "must come once"),
        ("WhitespaceTokenizer()(['a b'])", "0 axes"),
        ("ToNumber(dtype.uint8)('300')", "fit in uint8"),
        ("ToNumber(dtype.float16)('1e9')", "fit in float16"),
        ("ToNumber(dtype.int64)('x')", "must be an integer"),
        ("TruncateSequencePair(3)([1])", "two values"),
        ("Ngram(2, '_')", "left_pad"),
    ],
)
def test_bad_input_is_named(code, message):
    with pytest.raises((TypeError, ValueError), match=message):
        built(code)
