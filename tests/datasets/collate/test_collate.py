"""Rows become columns, and no value changes on the way."""

import datetime
from collections import OrderedDict, defaultdict, namedtuple
from decimal import Decimal

import jax.numpy as jnp
import mindspore
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import unisample as us
from tests.reading import plain

Point = namedtuple("Point", "x y")


def collated(rows, **options):
    return next(iter(us.Loader(rows, len(rows), **options)))


@pytest.mark.parametrize(
    ("rows", "dtype"),
    [
        ([1, 2], "int64"),
        ([True, False], "bool"),
        ([1, 2.5], "float64"),
        ([True, 2], "int64"),
        ([1, 2**63], "uint64"),
        ([2**60, 0.5], "float64"),
        ([1, 2j], "complex128"),
        ([np.float32(0.5), np.float32(1)], "float32"),
        ([np.float32(0.5), 0.1], "float64"),
        ([np.uint8(200), np.int8(-1)], "int16"),
        ([np.uint8(1), 1000], "int64"),
        ([np.uint64(2**63 - 1), np.int64(-1)], "int64"),
        ([np.array([1], "i4"), np.array([2.5], "f4")], "float64"),
        ([np.array([2**62 + 1], "u8"), np.array([-1])], "int64"),
        ([np.array([1], ">i4"), np.array([2], ">i4")], "int32"),
        ([np.array(1), 2.5], "float64"),
        ([[1, 2], [3, 4.5]], "float64"),
        ([[1, 2], np.array([3, 4])], "int64"),
        ([[], []], "float64"),
        ([torch.tensor([1]), torch.tensor([2.5])], "float64"),
        ([torch.tensor([1.0], requires_grad=True)] * 2, "float32"),
        ([torch.tensor([2**24 + 1]), torch.tensor([0.5], dtype=torch.float16)], "float64"),
        ([jnp.array([1]), jnp.array([2])], "int32"),
        ([mindspore.Tensor(np.array([1.5], "f4"))] * 2, "float32"),
    ],
)
def test_numbers_keep_their_values(rows, dtype):
    batch = collated(rows)
    assert (batch.dtype, batch.tolist()) == (np.dtype(dtype), plain(rows))


@given(
    st.lists(st.integers(-(2**65), 2**65) | st.floats(allow_nan=False) | st.booleans(), min_size=1),
    st.booleans(),
)
def test_any_numbers_come_back_equal_or_are_refused(values, nested):
    rows = [[value] for value in values] if nested else values
    try:
        batch = collated(rows)
    except OverflowError:
        assert any(isinstance(value, int) and abs(value) > 2**53 for value in values)
    else:
        assert batch.tolist() == rows


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ([1, "a"], TypeError, r"1 \(int\) and 'a' \(str\)"),
        (["a", 1.5], TypeError, "'a'.*1.5"),
        ([1, None], TypeError, "missing values"),
        ([[1], None], TypeError, "missing values"),
        ([[1, 2], [3, "4"]], TypeError, "'4'"),
        ([[1, 2], [3, None]], TypeError, "None"),
        ([np.array([1]), np.array(["a"])], TypeError, "one type"),
        ([2**53 + 1, 0.5], OverflowError, "9007199254740993"),
        ([np.array([2**53 + 1]), np.array([0.5])], OverflowError, "9007199254740993"),
        ([-1, 2**63], OverflowError, "no 64-bit"),
        ([2**64, 1], OverflowError, "no 64-bit"),
        ([np.zeros(2), np.zeros(3)], ValueError, r"\(2,\) and \(3,\)"),
        ([torch.zeros(2), torch.zeros(3)], ValueError, r"\(2,\) and \(3,\)"),
        ([[1], [1, 2]], ValueError, r"\(1,\) and \(2,\)"),
        ([(1, 2), (1, 2, 3)], ValueError, "2 and 3 fields"),
        ([{"a": 1}, (1,)], TypeError, "dict.*tuple"),
        ([Point(1, 2), namedtuple("Swapped", "y x")(1, 2)], TypeError, "Swapped"),
        ([np.ma.array([1], mask=[True])] * 2, ValueError, "masked"),
    ],
)
def test_what_would_change_is_refused_by_column(values, error, message):
    with pytest.raises(error, match=rf"column 'outer\.1': .*{message}"):
        collated([{"outer": (0, value)} for value in values])


@pytest.mark.parametrize(
    "rows",
    [
        [{"a": 1, "b": 2}, {"a": 1}],
        [{"a": 1}, {"a": 1, "b": 2}],
        [{"a": 1, "b": 2}, {"a": 1, "c": 2}],
        [{"a": 1, "b": 2}, defaultdict(int, a=1, c=2)],
    ],
)
def test_a_missing_key_is_refused(rows):
    with pytest.raises(ValueError, match="column 'b': some rows lack this key"):
        collated(rows)


def test_structure_is_kept(backend):
    rows = [
        {"z": Point(i, [i, 0.5]), "a": (f"s{i}\0", {"raw": b"\0"}), "pair": [np.ones(2), i]}
        for i in range(2)
    ]
    rows[1] = OrderedDict(reversed(rows[1].items()))
    batch = collated(rows, backend=backend)
    assert list(batch) == ["z", "a", "pair"]
    assert type(batch["z"]) is Point
    assert plain(batch) == {
        "z": [[0, 1], [[0, 0.5], [1, 0.5]]],
        "a": [["s0\0", "s1\0"], {"raw": [b"\0", b"\0"]}],
        "pair": [[[1, 1], [1, 1]], [0, 1]],
    }


@pytest.mark.parametrize(
    "rows",
    [
        ["a", None],
        [["a", "b"], ["c"]],
        [[{"box": 1}], []],
        [Decimal("0.1"), Decimal(2)],
        [datetime.date(2020, 1, 1)] * 2,
    ],
)
def test_other_values_stay_a_list(rows, backend):
    assert collated(rows, backend=backend) == rows


def test_images_become_arrays():
    assert collated([Image.new("RGB", (3, 2))] * 4).shape == (4, 2, 3, 3)


@pytest.mark.parametrize(
    "shape",
    [
        lambda b: b,
        lambda b: (b[:], 0),
        lambda b: OrderedDict(x=b),
        lambda b: {"x": torch.from_numpy(b)},
    ],
)
def test_a_dataset_that_reuses_one_buffer(shape):
    buffer = np.zeros(1)

    class Reusing:
        def __len__(self):
            return 4

        def __getitem__(self, index):
            buffer[0] = index
            return shape(buffer)

    assert "[[0.0], [1.0], [2.0], [3.0]]" in str(plain(collated(Reusing())))


def test_rare_mixtures_keep_their_values():
    assert collated([np.uint64(2**40 + 1), 0]).dtype == np.int64
    assert collated([np.ones(1, ml_dtypes.float8_e4m3fn), np.int8([101])]).tolist() == [[1], [101]]
    with pytest.raises(OverflowError, match="3000-01-01"):
        collated([np.datetime64("3000-01-01"), np.datetime64(1, "ns")])


def test_a_list_of_like_arrays_is_a_record_only_as_the_whole_row():
    pair = [np.zeros(3), np.ones(3)]
    assert [column.shape for column in collated([pair] * 4)] == [(4, 3), (4, 3)]
    assert collated([{"frames": pair}] * 4)["frames"].shape == (4, 2, 3)


class Ring:
    """From row `start` on, it fills `count` buffers in turn."""

    def __init__(self, count, start=0, view=lambda buffer: buffer):
        self.buffers, self.start, self.view, self.calls = np.zeros((count, 3)), start, view, 0

    def __len__(self):
        return 240

    def __getitem__(self, index):
        self.calls += 1
        reused = self.buffers[self.calls % len(self.buffers)]
        row = reused if index >= self.start else np.empty(3)
        row[:] = index
        return {"x": self.view(row)}


@pytest.mark.parametrize(
    ("count", "start"), [(2, 0), (5, 0), (64, 0), (1, 1), (1, 100), (1, 158), (2, 90), (8, 80)]
)
def test_a_ring_of_buffers_or_reuse_that_starts_later(count, start):
    rows = np.concatenate([batch["x"] for batch in us.Loader(Ring(count, start), 80)])
    assert rows[:, 0].tolist() == list(range(240))


def test_a_transform_with_a_ring_of_buffers():
    (batch,) = us.Loader(us.wrap(range(240)).map(Ring(7).__getitem__), 240)
    assert batch["x"][:, 0].tolist() == list(range(240))


def test_crops_of_one_buffer():
    buffer = np.zeros(8)
    data = us.wrap(range(4)).map(lambda row: np.add(0.0, row, out=buffer)[row : row + 4])
    assert next(iter(us.Loader(data, 4)))[:, 0].tolist() == [0, 1, 2, 3]


def test_windows_on_a_series_are_read_once():
    series, reads = np.arange(10_000), []

    class Windows:
        def __len__(self):
            return 200

        def __getitem__(self, index):
            reads.append(index)
            return series[index : index + 8]

    assert [batch[0, 0] for batch in us.Loader(Windows(), 100)] == [0, 100]
    assert reads == list(range(200))


def test_rows_that_are_series_keep_their_labels():
    rows = [pd.Series({"a": 1, "b": 2}), pd.Series({"b": 3, "a": 4})]
    assert plain(collated(rows)) == {"a": [1, 4], "b": [2, 3]}
    frame = pd.DataFrame({"x": [0.5, 1.5], "name": ["p", "q"]})
    assert plain(collated([frame.iloc[0], frame.iloc[1]])) == {"x": [0.5, 1.5], "name": ["p", "q"]}
    assert collated([frame["x"][:1], frame["x"][1:]]).tolist() == [[0.5], [1.5]]
    with pytest.raises(ValueError, match="some rows lack this key"):
        collated([pd.Series({"a": 1}), pd.Series({"b": 1})])


def test_rows_that_are_tables_must_agree_on_their_columns():
    frame = pd.DataFrame({"a": [1], "b": [2]})
    assert collated([frame, frame]).tolist() == [[[1, 2]]] * 2
    with pytest.raises(ValueError, match="the same labels"):
        collated([frame, frame[["b", "a"]]])


@pytest.mark.parametrize("rule", [None, "pad"])
@pytest.mark.parametrize("nest", [lambda a: [a], lambda a: [[a, a]]])
def test_masked_arrays_inside_lists(nest, rule):
    with pytest.raises(ValueError, match="column 'x': masked values"):
        list(us.Loader([{"x": nest(np.ma.array([1, 2], mask=[0, 1]))}], 1, batchify=rule))


@pytest.mark.parametrize("odd", [{"b": (2.5, "x")}, {"b": (np.float32(2.5), "x")}])
def test_a_nested_row_that_is_unlike_the_first(odd):
    def row(index):
        return {"a": odd if index == 2 else {"b": (index, "x")}, "c": [np.full(1, index), index]}

    assert plain(collated(us.wrap(range(4)).map(row))) == {
        "a": {"b": [[0, 1, 2.5, 3], ["x"] * 4]},
        "c": [[[0], [1], [2], [3]], [0, 1, 2, 3]],
    }


@pytest.mark.parametrize(
    "rows", [[[1, 2], [3]], [[], [[1, 2]]], [[1], [0.5, 2]], [[], []], [[[1, 2]], [[3, 4], [5, 6]]]]
)
def test_tensors_are_padded_as_their_arrays_are(rows):
    tensors = list(map(torch.tensor, rows))
    ours, expected = (us.Pad(lengths=True)(one) for one in (tensors, [t.numpy() for t in tensors]))
    assert (plain(ours), ours.values.dtype) == (plain(expected), expected.values.dtype)
