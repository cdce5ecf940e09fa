"""ArrayDataset over everything that users hold columns in."""

import jax.numpy as jnp
import mindspore
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

import unisample as us
from tests.reading import items, plain
from unisample.backends import to_numpy

MATRIX = np.arange(12, dtype=np.float32).reshape(4, 3)
ORDER = [3, 0, 2]


def read(column, **options):
    return next(iter(us.Loader(us.ArrayDataset(c=column), 3, sampler=ORDER, **options)))["c"]


def mapped(folder):
    np.save(folder / "x.npy", MATRIX)
    return np.load(folder / "x.npy", mmap_mode="r")


HOLDERS = {
    "array": lambda _: MATRIX.copy(),
    "fortran": lambda _: np.asfortranarray(MATRIX),
    "strided": lambda _: MATRIX[::-1].repeat(2, 1)[::-1, ::2],
    "big_endian": lambda _: MATRIX.astype(">f4"),
    "memmap": mapped,
    "list_of_arrays": lambda _: list(MATRIX),
    "tuple_of_arrays": lambda _: tuple(MATRIX),
    "torch": lambda _: torch.tensor(MATRIX),
    "torch_parameter": lambda _: torch.nn.Parameter(torch.tensor(MATRIX)),
    "mindspore": lambda _: mindspore.Tensor(MATRIX),
    "jax": lambda _: jnp.array(MATRIX),
    "frame": lambda _: pd.DataFrame(MATRIX, index=[9, 7, 8, 1]),
    "series_of_arrays": lambda _: pd.Series(list(MATRIX)),
    "arrow_lists": lambda _: pa.array(list(MATRIX)),
    "arrow_sliced": lambda _: pa.array([MATRIX[0], *MATRIX])[1:],
    "arrow_chunked": lambda _: pa.chunked_array([list(MATRIX[:1]), list(MATRIX[1:])]),
    "arrow_fixed": lambda _: pa.FixedSizeListArray.from_arrays(MATRIX.ravel(), 3),
    "arrow_tensor": lambda _: pa.FixedShapeTensorArray.from_numpy_ndarray(MATRIX),
    "polars_array": lambda _: pl.Series(MATRIX),
    "polars_list": lambda _: pl.Series(MATRIX.tolist(), dtype=pl.List(pl.Float32)),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_column_keeps_its_values_and_type_and_is_never_edited(holder, backend, tmp_path):
    column = HOLDERS[holder](tmp_path)
    batch = read(column, backend=backend)
    assert type(batch).__module__.startswith(backend)
    array = to_numpy(batch)
    assert (array.dtype, array.tolist()) == (np.float32, MATRIX[ORDER].tolist())
    assert array.flags.c_contiguous
    if backend != "jax":
        array[:] = -1
        assert plain(read(column)) == MATRIX[ORDER].tolist()


@pytest.mark.parametrize(
    "column",
    [
        [0, 1, 2**60 + 1, 3],
        pd.Series([0, 1, 2**60 + 1, 3], index=[3, 2, 1, 0]),
        pd.Series([0, 1, 2**60 + 1, 3], dtype="Int64"),
        pd.Series([0, 1, 2**60 + 1, 3], dtype="int64[pyarrow]"),
        pd.Series([0, 1, 2**60 + 1, 3], dtype="category"),
        pd.Index([0, 1, 2**60 + 1, 3]),
        pa.array([0, 1, 2**60 + 1, 3]).dictionary_encode(),
        pl.Series([0, 1, 2**60 + 1, 3]),
    ],
)
def test_integers_are_read_by_position(column):
    assert read(column).tolist() == [3, 0, 2**60 + 1]


@pytest.mark.parametrize(
    "holder", [list, pd.Series, pd.Categorical, pa.array, pl.Series, lambda v: np.array(v, object)]
)
def test_text_with_gaps(holder, backend):
    assert read(holder(["a", "b", None, "é"]), backend=backend) == ["é", "a", None]


def test_numpy_text_and_dates(backend):
    assert list(read(np.array(list("abcd")), backend=backend)) == ["d", "a", "c"]
    days = np.arange(4).astype("M8[D]")
    assert np.array_equal(read(days, backend=backend), days[ORDER])


@pytest.mark.parametrize(
    "column",
    [
        [1, None],
        pd.Series([1, None], dtype="Int64"),
        pd.Series([True, None], dtype="boolean"),
        pd.Series([1, None], dtype="category"),
        pa.array([1, None]),
        pa.array([[1], None]),
        pa.array([[1, None], [2, 3]]),
        pl.Series([1.5, None]),
        np.ma.array([1, 2], mask=[0, 1]),
    ],
)
def test_a_gap_never_becomes_a_number(column):
    with pytest.raises(ValueError, match=r"column 'c': .*(missing|masked)"):
        us.ArrayDataset(c=column)


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table, pl.DataFrame, dict])
def test_a_whole_table(table):
    data = table({"n": [1, 2], "s": ["a", "b"]})
    assert items(us.Loader(us.ArrayDataset(data), 2)) == [{"n": [1, 2], "s": ["a", "b"]}]
    if table is not dict:
        assert items(us.Loader(data, 2)) == [{"n": [1, 2], "s": ["a", "b"]}]


def test_records_become_nested_columns():
    rows = [{"a": n, "b": f"s{n}"} for n in range(4)]
    structured = np.array([tuple(row.values()) for row in rows], [("a", "i8"), ("b", "U2")])
    for column in (rows, pa.array(rows), structured):
        assert plain(read(column)) == {"a": ORDER, "b": ["s3", "s0", "s2"]}


@pytest.mark.parametrize("backend", ["torch", "mindspore", "jax"])
@pytest.mark.parametrize(
    "column",
    [
        torch.tensor(MATRIX).bfloat16(),
        jnp.array(MATRIX, jnp.bfloat16),
        mindspore.Tensor(MATRIX.astype(ml_dtypes.bfloat16)),
    ],
    ids=["torch", "jax", "mindspore"],
)
def test_bfloat16(column, backend):
    batch = read(column, backend=backend)
    assert "bfloat16" in str(batch.dtype).lower()
    assert plain(batch) == MATRIX[ORDER].tolist()


@pytest.mark.parametrize("backend", ["torch", "mindspore", "jax"])
def test_a_type_that_the_backend_lacks(backend):
    with pytest.raises(TypeError, match=r"column 'c': .* no type for float128"):
        read(MATRIX.astype(np.longdouble), backend=backend)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: us.ArrayDataset(), "at least one column"),
        (lambda: us.ArrayDataset(x=[1, 2], y=[1]), "'x' has 2 rows and 'y' has 1"),
        (lambda: us.ArrayDataset([1], y=[1]), "all positional or all named"),
        (lambda: us.ArrayDataset(x=3), "column 'x': must be an array"),
        (lambda: us.ArrayDataset(x="abc"), "column 'x': must be an array"),
        (lambda: us.ArrayDataset(x={1, 2}), "column 'x': must be an array"),
        (lambda: us.ArrayDataset(x=np.float32(3)), "column 'x': must have one entry per row"),
        (lambda: us.ArrayDataset([1], ["a", 1]), "column '1': rows hold both"),
        (lambda: us.ArrayDataset(x=pd.DataFrame({"s": ["a"]})), "'s' is not numeric"),
        (lambda: us.ArrayDataset(pd.DataFrame([[1, 2]], columns=["a", "a"])), "two columns named"),
    ],
)
def test_bad_columns(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_rows_are_copies():
    data = us.ArrayDataset(MATRIX.copy(), [[1], [2, 3], [], [4]])
    x, tokens = data[-3]
    x[:] = -1
    tokens.clear()
    assert plain(data[1]) == [MATRIX[1].tolist(), [2, 3]]
    assert len(list(data)) == 4
    with pytest.raises(IndexError, match="4 rows, got 4"):
        data[4]


def test_wide_ranges_and_rare_arrow_types():
    for numbers in (range(0, 3 * 10**17 + 1, 10**17), range(2**63 - 1, 2**63 + 1)):
        assert items(us.Loader(us.ArrayDataset(numbers), 9)) == [[list(numbers)]]
    with pytest.raises(ValueError, match="missing"):
        us.ArrayDataset(pa.array([[1, None]], pa.list_view(pa.int64())))


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table, pl.DataFrame])
def test_tables_that_users_functions_return_keep_names_values_and_gaps(table):
    exact = {"id": [2**53 + 1, 5], "y": [0.5, 1.5]}
    assert items(us.Loader(us.wrap(range(2)).map_batch(lambda _: table(exact)), 2)) == [exact]
    with pytest.raises(ValueError, match="missing"):
        items(us.Loader(us.wrap(range(2)).map_batch(lambda _: {"n": pa.array([1, None])}), 2))
