import numpy as np
import pyarrow as pa
import pytest

import unisample as us
from tests.reading import plain

TOKENS = [[5, 6, 7], [8, 9], [4]]
PAD, PACK = us.Pad(1).for_transformers(), us.Pack(5, value=1).for_transformers()
CAUSAL = us.Pad(1).for_transformers(causal_lm=True)


def batch(rows, rule, **options):
    return next(iter(us.Loader(rows, len(rows), batchify=rule, **options)))


@pytest.fixture(
    params=[
        TOKENS,
        [np.uint16(row) for row in TOKENS],
        [{"input_ids": row, "attention_mask": [1] * len(row)} for row in TOKENS],
        pa.table({"input_ids": TOKENS}),
    ],
    ids=["lists", "arrays", "dicts", "table"],
)
def rows(request):
    return request.param


def test_padded_text(rows):
    got = batch(rows, CAUSAL)
    assert plain(got) == {
        "input_ids": [[5, 6, 7], [8, 9, 1], [4, 1, 1]],
        "attention_mask": [[1, 1, 1], [1, 1, 0], [1, 0, 0]],
        "labels": [[-100, 6, 7], [-100, 9, -100], [-100, -100, -100]],
    }
    assert {column.dtype.name for column in got.values()} == {"int64"}


def test_packed_text(rows, backend):
    assert plain(batch(rows, PACK, backend=backend)) == {
        "input_ids": [[5, 6, 7, 8, 9], [4, 1, 1, 1, 1]],
        "position_ids": [[0, 1, 2, 0, 1], [0, 0, 0, 0, 0]],
        "labels": [[-100, 6, 7, -100, 9], [-100] * 5],
        "use_cache": False,
    }


def test_a_real_token_that_equals_the_padding_keeps_its_label():
    assert batch([[5, 1], [5]], CAUSAL)["labels"].tolist() == [[-100, 1], [-100, -100]]
    assert batch([[5, 1], []], PACK)["labels"].tolist() == [[-100, 1, -100, -100, -100]]


def test_the_rows_own_labels_are_kept():
    rows = [{"input_ids": [5, 6, 7], "labels": [-100, -100, 7]}, {"input_ids": [8], "labels": [8]}]
    assert batch(rows, PACK)["labels"].tolist() == [[-100, -100, 7, -100, -100]]
    assert batch(rows, CAUSAL)["labels"].tolist() == [[-100, -100, 7], [-100] * 3]


def test_other_columns_are_padded_or_stacked():
    rows = [
        {"input_ids": [5, 6], "token_type_ids": [0, 1], "labels": [3], "y": [0.5], "text": "a"},
        {"input_ids": [7], "token_type_ids": [1], "labels": [2, 3, 4], "y": [1.5], "text": "b"},
    ]
    assert plain(batch(rows, PAD)) == {
        "input_ids": [[5, 6], [7, 1]],
        "attention_mask": [[1, 1], [1, 0]],
        "token_type_ids": [[0, 1], [1, 0]],
        "labels": [[3, -100, -100], [2, 3, 4]],
        "y": [[0.5], [1.5]],
        "text": ["a", "b"],
    }


@pytest.mark.parametrize(
    ("row", "rule", "message"),
    [
        ({"tokens": [1]}, PAD, "'input_ids', got the columns .'tokens'."),
        ("text", PACK, "tokenize"),
        ({"input_ids": [1], "label": 0}, PACK, "'label' must hold one integer for each"),
        ({"input_ids": [1], "labels": [1, 2]}, PACK, "'labels' must hold"),
        ({"input_ids": [1], "labels": [1, 2]}, CAUSAL, "'labels' must hold"),
        ({"input_ids": [1], "labels": 1}, CAUSAL, "'labels' must hold"),
        ({"input_ids": [1, 0], "attention_mask": [1, 0]}, PACK, "padding=False"),
        ({"input_ids": [1], "position_ids": [0]}, PACK, "makes the position_ids"),
    ],
)
def test_errors(row, rule, message):
    with pytest.raises(ValueError, match=message):
        batch([row], rule)


def test_a_pad_with_a_mask_of_its_own_is_refused():
    with pytest.raises(ValueError, match="makes its own attention_mask"):
        us.Pad(mask=True).for_transformers()
