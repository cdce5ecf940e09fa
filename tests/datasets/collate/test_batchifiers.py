import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import unisample as us
from tests.reading import plain

TOKENS = [[1, 2, 3], [4], [5, 6]]


def batch(rows, rule, **options):
    return next(iter(us.Loader(rows, len(rows), batchify=rule, **options)))


@pytest.mark.parametrize(
    "holder",
    [
        list,
        pa.array,
        pd.Series,
        lambda r: list(map(np.array, r)),
        lambda r: list(map(torch.tensor, r)),
    ],
)
def test_pad_with_lengths(holder, backend):
    data = us.ArrayDataset(tokens=holder(TOKENS), label=[7, 8, 9])
    got = batch(data, {"tokens": us.Pad(-1, lengths=True)}, backend=backend)
    assert plain(got["tokens"].values) == [[1, 2, 3], [4, -1, -1], [5, 6, -1]]
    assert plain([got["tokens"].lengths, got["label"]]) == [[3, 1, 2], [7, 8, 9]]
    assert type(got["tokens"].lengths).__module__.startswith(backend)


def test_pad_with_a_mask_and_a_multiple():
    values, mask = batch([[1], [], [2, 3, 4]], us.Pad(multiple=4, mask=True))
    assert values.tolist() == [[1, 0, 0, 0], [0, 0, 0, 0], [2, 3, 4, 0]]
    assert np.array_equal(mask, values > 0)


@pytest.mark.parametrize(("rule", "width"), [(us.Pad(axis=1), 5), (us.Pad(axis=-1, length=13), 13)])
def test_pad_on_another_axis(rule, width):
    rows = [(np.random.default_rng(n).random((10, n), "f4"), n) for n in range(1, 6)]
    values, labels = batch(rows, (rule, None))
    assert (values.shape, values.dtype, values.flags.c_contiguous) == ((5, 10, width), "f4", True)
    for padded, (row, n) in zip(values, rows, strict=True):
        assert np.array_equal(padded[:, :n], row)
        assert not padded[:, n:].any()
    assert labels.tolist() == [1, 2, 3, 4, 5]


IMAGES = [np.full((3, 2, 5), 1, "u1"), np.full((3, 4, 1), 2, "u1")]


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"axis": (1, 2)}, (4, 5)),
        ({"axis": [-1, -2], "multiple": 4}, (4, 8)),
        ({"axis": (1, 2), "length": 6}, (6, 6)),
        ({"axis": (2, 1), "length": ([4, 7, 9], None)}, (4, 7)),
        ({"axis": (1, 2), "length": (3, 4), "truncate": True}, (3, 4)),
    ],
)
def test_pad_on_several_axes(options, size):
    values, mask = batch(IMAGES, us.Pad(9, mask=True, **options))
    assert (values.shape, values.dtype) == ((2, 3, *size), np.uint8)
    for padded, real, image in zip(values, mask, IMAGES, strict=True):
        expected = np.pad(image, [(0, 0), (0, 8), (0, 8)], constant_values=9)
        assert np.array_equal(padded, expected[:, : size[0], : size[1]])
        assert np.array_equal(real, padded[0] != 9)


def test_pad_on_several_axes_gives_lengths_and_changes_no_value(backend):
    rows = [{"image": np.ones((1, 2), "i2"), "n": 0}, {"image": np.full((2, 1), 0.5, "f4"), "n": 1}]
    got = batch(rows, us.Pad(axis=(1, 0), lengths=True), backend=backend)
    padded = [[[1, 1], [0, 0]], [[0.5, 0], [0.5, 0]]]
    assert plain(got) == {"image": [padded, [[2, 1], [1, 2]]], "n": [0, 1]}


def test_one_pad_for_all_columns_passes_over_scalars_and_text():
    rows = [{"t": tokens, "n": 1, "s": "a"} for tokens in TOKENS]
    expected = {"t": [[1, 2, 3], [4, 0, 0], [5, 6, 0]], "n": [1] * 3, "s": ["a"] * 3}
    assert plain(batch(rows, "pad")) == expected
    assert TOKENS == [[1, 2, 3], [4], [5, 6]]


def test_pad_changes_no_value_or_type():
    assert batch([np.array([]), np.int16([1, 2])], "pad").dtype == np.int16
    assert batch([np.array([1]), np.array([0.5, 2])], "pad").tolist() == [[1, 0], [0.5, 2]]
    assert batch(us.ArrayDataset([[1], [2]]), us.Pad(length=2))[0].tolist() == [[1, 0], [2, 0]]


def test_list(backend):
    rows = [{"boxes": np.ones((n, 2), "f4"), "id": n} for n in (1, 2)]
    got = batch(rows, "list", backend=backend)
    assert [tuple(boxes.shape) for boxes in got["boxes"]] == [(1, 2), (2, 2)]
    assert type(got["boxes"][0]).__module__.startswith(backend)
    assert got["id"] == [1, 2]
    batch(rows, {"boxes": "list"})["boxes"][0][:] = 0
    assert rows[0]["boxes"].all()


def test_a_users_function_per_column_or_for_whole_rows(backend):
    rows = [{"t": np.array(tokens), "n": 1} for tokens in TOKENS]
    assert plain(batch(rows, {"t": np.concatenate, "n": "stack"}, backend=backend)) == {
        "t": [1, 2, 3, 4, 5, 6],
        "n": [1, 1, 1],
    }
    whole = batch([(1, 2.0), (3, 4.0)], torch.utils.data.default_collate, backend=backend)
    assert plain(whole) == [[1, 3], [2, 4]]
    assert type(whole[0]).__module__.startswith(backend)


@pytest.mark.parametrize(
    ("values", "rule", "message"),
    [
        (TOKENS, lambda: None, r"column 't': rows have shapes \(3,\) and \(1,\)"),
        (TOKENS, lambda: {"t": us.Pad(length=2)}, "column 't': a row has length 3"),
        (TOKENS, lambda: {"t": us.Pad(axis=1)}, "column 't': .*axis=1"),
        (TOKENS, lambda: {"t": us.Pad(0.5)}, "column 't': .*0.5 does not fit int64"),
        ([np.uint8([1]), np.uint8([1, 2])], lambda: us.Pad(-1), "-1 does not fit uint8"),
        ([np.ones((1, 2)), np.ones((2, 3))], lambda: "pad", r"\(1, 2\) and \(2, 3\)"),
        ([[1], None], lambda: "pad", "column 't'"),
        (TOKENS, lambda: {"token": "pad"}, "names the column 'token'"),
        (IMAGES, lambda: us.Pad(axis=(0, 1)), r"\(3, 2, 5\) and \(3, 4, 1\)"),
        (IMAGES, lambda: us.Pad(axis=(2, -1)), "distinct axes"),
        (IMAGES, lambda: us.Pad(axis=(1, 3)), "distinct axes"),
        (IMAGES, lambda: us.Pad(axis=(1, 2), length=4), "length 5 on axis 2"),
        (IMAGES, lambda: us.Pad(axis=(1, 2), length=(4, 5, 6)), "an entry for each"),
        (IMAGES, lambda: us.Pad(axis=()), "at least one axis"),
        (TOKENS, lambda: us.Pad("x"), "value must be a number"),
        (TOKENS, lambda: us.Pad(multiple=0), "multiple"),
        (TOKENS, lambda: us.Pad(length=5, multiple=4), "multiple"),
        (TOKENS, lambda: us.Pad(mask=True, lengths=True), "not both"),
    ],
)
def test_errors(values, rule, message):
    with pytest.raises((ValueError, TypeError), match=message):
        batch([{"t": value} for value in values], rule())


def test_a_rule_treats_a_column_alike_in_every_batch():
    rows = [{"f": [np.ones(3)] * n, "t": {f"k{n}": n}} for n in (2, 2, 1, 2)]
    padded = list(us.Loader(rows, 2, batchify={"f": "pad", "t": "list"}))
    assert [got["f"].shape for got in padded] == [(2, 2, 3)] * 2
    assert padded[1]["t"] == [{"k1": 1}, {"k2": 2}]
