"""Nulls, types and times in Parquet and Arrow files keep their values, or are an error."""

import datetime
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import unisample as us
from tests.datasets.test_readers import dataset, ids_of, rows_of, write
from unisample.datasets.formats import parquet

NAN = float("nan")
VECTOR = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)
DENSE = {"type": 1, "size": None, "indices": None, "values": [1.0, 2.0]}
SPARSE = {"type": 0, "size": 2, "indices": [1], "values": [3.0]}


@pytest.fixture
def stored(tmp_path):
    """A function from the column `c` of each file to a function that makes a reader."""

    def store(*columns, **options):
        for number, column in enumerate(columns):
            pq.write_table(pa.table({"c": column}), tmp_path / f"{number}.parquet", **options)
        return lambda **arguments: us.ParquetReader(tmp_path, **arguments)

    return store


def values(reader):
    return [row["c"] for row in rows_of(reader)]


@pytest.mark.parametrize("group", [1, 3])
def test_sparks_vectors(stored, group):
    reader = stored(pa.array([DENSE, SPARSE, DENSE], VECTOR), row_group_size=group)
    assert values(reader()) == [DENSE, SPARSE, DENSE]
    assert values(reader(fill_null={"c": 0}))[0] == DENSE | {"size": 0, "indices": []}
    assert values(reader(fill_null={"c": {"size": 2}}))[:2] == [DENSE | {"size": 2}, SPARSE]
    with pytest.raises(ValueError, match="names 'sise', but 'c' has"):
        values(reader(fill_null={"c": {"sise": 2}}))


def test_a_fields_numbers_keep_their_type_beside_nulls(stored):
    field = stored(pa.array([DENSE, SPARSE], VECTOR))().read_chunk(0)["c"]
    assert (field["size"][1].dtype, field["indices"][1].dtype) == (np.int32, np.int32)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([[1], None, None], pa.list_(pa.int16())), [[1], [], []]),
        (pa.array([[1, None], [None], None]), [[1, 0], [0], []]),
        (pa.array([[[1], None], None, None]), [[[1], []], [], []]),
        (
            pa.array([{"n": 1, "s": "a"}, None, None]),
            [{"n": 1, "s": "a"}, *[{"n": 0, "s": None}] * 2],
        ),
        (pa.array([True, None, None]), [True, False, False]),
    ],
)
def test_the_advice_for_nulls_works(stored, column, expected):
    reader = stored(column, row_group_size=1)
    with pytest.raises(ValueError, match=r"nulls among them.*fill_null=\{'c': 0\}"):
        reader().read_chunk(2)
    assert values(reader(fill_null={"c": 0})) == values(reader(fill_null=0)) == expected


def test_null_lists_of_a_fixed_size(tmp_path):
    column = pa.array([[1, 2], None], pa.list_(pa.float32(), 2))
    with pa.ipc.new_file(tmp_path / "a.arrow", (table := pa.table({"c": column})).schema) as file:
        file.write_table(table)
    for fill, row in ((7, [7, 7]), ([3, 4], [3, 4])):
        chunk = us.ArrowReader(tmp_path, fill_null={"c": fill}).read_chunk(0)["c"]
        assert (chunk.dtype, chunk.tolist()) == (np.float32, [[1, 2], row])


def test_missing_lists_of_text_are_none(stored):
    assert values(stored([["a"], None, None, None], row_group_size=2)()) == [
        ["a"],
        None,
        None,
        None,
    ]


@pytest.mark.parametrize("fill", [NAN, {"c": NAN}])
@pytest.mark.parametrize("last", [[0.5, None], [3, None]])
def test_nan_for_nulls(tmp_path, fill, last):
    for number, column in enumerate([[1, 2], last]):
        table = pa.table({"c": column, "id": [0, 1], "text": ["a", None]})
        pq.write_table(table, tmp_path / f"{number}.parquet")
    first, second = map(us.ParquetReader(tmp_path, fill_null=fill).read_chunk, (0, 1))
    assert (first["c"].dtype, first["id"].dtype, first["text"][1]) == (np.float64, np.int64, None)
    assert second["c"][0] == last[0]
    assert math.isnan(second["c"][1])


@pytest.mark.parametrize("suffix", ["npy", "npz", "parquet", "arrow", "arrows"])
def test_integers_in_one_file_and_doubles_in_the_next(tmp_path, suffix):
    write(tmp_path / f"0.{suffix}", 0)
    write(tmp_path / f"1.{suffix}", 3, dtype="float64")
    assert [(one, type(one)) for one in ids_of(dataset(suffix, tmp_path))] == [
        (n, float) for n in range(6)
    ]
    write(tmp_path / f"0.{suffix}", 2**53 + 1)
    with pytest.raises(ValueError, match=rf"0\.{suffix}.*does not hold all"):
        list(dataset(suffix, tmp_path))


def test_types_agree_inside_lists_and_structs(stored):
    reader = stored([{"a": [1], "b": None}], [{"a": [0.5], "b": "x"}], [{"a": [], "b": "y"}])()
    assert {reader.read_chunk(n)["c"]["a"].dtype for n in range(3)} == {np.dtype(float)}
    assert [row["b"] for row in values(reader)] == [None, "x", "y"]


@pytest.mark.parametrize("unit", ["datetime64[ns]", "timedelta64[ns]"])
def test_polars_nanoseconds_beside_a_null(unit):
    times = np.array([1_000_000_001, "NaT"], unit)
    series = pl.Series(times)
    assert series.null_count() == 1
    found = us.ArrayDataset(c=series)[[0, 1]]["c"]
    assert (found.dtype, found.tobytes()) == (times.dtype, times.tobytes())


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([None, None], dtype=pl.Int32),
        pd.Series([None, None], dtype="Int32"),
        pa.nulls(2, pa.list_(pa.int32())),
        pl.Series([1, 2]).cast(pl.Time),
    ],
)
def test_what_an_array_cannot_hold(column):
    with pytest.raises(ValueError, match=r"missing values|nanoseconds"):
        us.ArrayDataset(c=column)


def test_int96_timestamps(stored):
    old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    days = [datetime.datetime(9999, 12, 31), None, datetime.datetime(1, 1, 1, 0, 0, 0, 1)]
    assert values(stored(days, **old)()) == days
    with pytest.raises(ValueError, match=r"'c' has years outside.*int96_unit='us'"):
        values(stored(days, **old)(int96_unit="ns"))
    fine = np.array([[-1, 1_000_000_001]], "M8[ns]")
    column = pa.array(list(fine))
    with pytest.raises(ValueError, match=r"has nanoseconds.*int96_unit='ns'"):
        values(stored(column, **old)())
    assert (stored(column, **old)(int96_unit="ns").read_chunk(0)["c"] == fine).all()
    assert (stored(column, **old | {"store_schema": True})().read_chunk(0)["c"] == fine).all()


def test_a_page_with_a_wrong_checksum(stored, tmp_path):
    reader = stored(["some words"], write_page_checksum=True, compression="none")
    path = tmp_path / "0.parquet"
    path.write_bytes(path.read_bytes().replace(b"some words", b"same words", 1))
    with pytest.raises(ValueError, match=r"0\.parquet.*checksum"):
        values(reader())


def test_a_stream_needs_no_end_mark_but_whole_messages(tmp_path):
    write(path := tmp_path / "a.arrows", 0)
    whole = path.read_bytes()
    path.write_bytes(whole[:-8])
    assert ids_of(dataset("arrows", path)) == [0, 1, 2]
    for damaged in (whole[:-4], whole[:-7], whole[:-12], whole + b"more", b"<html>" * 9):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"truncated|after its end"):
            us.ArrowReader(path)


def test_a_column_with_a_dot_in_its_name(tmp_path):
    pq.write_table(pa.table({"a": [{"b": 1}], "a.b": [2]}), tmp_path / "a.parquet")
    assert rows_of(us.ParquetReader(tmp_path, ["a.b"])) == [{"a.b": 2}]


_PEAK = """
import sys, unisample as us
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
data = us.ChunkDataset(us.ParquetReader(sys.argv[1]), 10, shuffle=False)
before, count = peak(), 0
for batch in data:
    for number, frames in zip(batch["id"], batch["frames"]):
        assert number == count and frames == [bytes([number % 7]) * 50_000] * 2
        count += 1
print(count, peak() - before)
"""


@pytest.mark.slow
def test_a_large_row_group_is_held_about_once(tmp_path):
    frames = pa.array([[bytes([n]) * 50_000] * 2 for n in range(7)])
    table = pa.table({"id": range(4200), "frames": pa.chunked_array([frames] * 600)})
    pq.write_table(table, tmp_path / "a.parquet")
    count, peak = map(int, subprocess.check_output([sys.executable, "-c", _PEAK, tmp_path]).split())
    assert count == 4200
    assert peak < 1.5 * 420e6


def test_a_row_group_that_is_read_in_runs_gives_the_same_rows(stored, monkeypatch):
    rows = [
        {"text": f"w{n}" * (n % 5), "tokens": [n] * (n // 40), "gap": None if n < 50 else n}
        for n in range(100)
    ]
    monkeypatch.setattr(parquet, "_RUN", 300)
    assert values(stored(rows)()) == rows
