"""A chunk of an .npz, Parquet or Arrow file may unpack to only so much."""

import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import unisample as us
from tests.datasets.test_readers import reader_for
from tests.files.server import serving
from unisample.datasets.formats import arrow

ROWS, REFUSED = 1000, r"cannot read .*a\..*unpacks to more than .* max_unpacked="
TEXT = pa.array(["x" * 8000])


def write(path, **columns):
    if path.suffix == ".npz":
        np.savez_compressed(path, **{n: np.stack(c.to_pylist()) for n, c in columns.items()})
    elif path.suffix == ".parquet":
        pq.write_table(pa.table(columns), path, compression="zstd")
    else:
        new = pa.ipc.new_file if path.suffix == ".arrow" else pa.ipc.new_stream
        table, options = pa.table(columns), pa.ipc.IpcWriteOptions(compression="zstd")
        with new(path, table.schema, options=options) as out:
            out.write_table(table)
    return reader_for(path.name)


@pytest.mark.parametrize("suffix", ["npz", "parquet", "arrow", "arrows"])
def test_constant_columns_open_until_they_pass_the_limit(tmp_path, suffix, monkeypatch):
    masks = pa.FixedSizeListArray.from_arrays(np.zeros(ROWS * 500), 500)
    reader = write(path := tmp_path / f"a.{suffix}", mask=masks, id=pa.array(range(ROWS)))
    assert reader(path).read_chunk(0)["mask"].nbytes > 200 * path.stat().st_size
    monkeypatch.setattr("unisample.files.expansion._CHUNK_FLOOR", 1000)
    assert reader(path, max_unpacked=10**7).read_chunk(0)["mask"].shape == (ROWS, 500)
    with serving(tmp_path) as server:
        for place in path, f"{server.url}/{path.name}":
            assert reader(place, ["id"]).read_chunk(0)["id"].tolist() == list(range(ROWS))
            for columns in None, ["mask"]:
                with monkeypatch.context() as patch:
                    patch.delattr(arrow, "_checked")  # it comes before anything is unpacked
                    patch.delattr("unisample.datasets.formats.table_reader.decoded_size")
                    with pytest.raises(ValueError, match=REFUSED):
                        reader(place, columns).read_chunk(0)


SHARED = pa.DictionaryArray.from_arrays(np.zeros(ROWS, np.int8), TEXT)
SHARING = {
    "text.parquet": SHARED.dictionary_decode(),
    "categories.parquet": SHARED,
    "categories.arrow": SHARED,
    "nested.arrows": pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, ROWS], SHARED)], "a"),
    "dictionary.arrow": pa.DictionaryArray.from_arrays([0], ["a", "x" * 10**7]),
    "runs.arrow": pa.RunEndEncodedArray.from_arrays([ROWS], TEXT),
    "views.arrow": pa.concat_arrays([TEXT.cast(pa.string_view())] * ROWS),
    "lists.arrow": pa.ListViewArray.from_arrays([0] * ROWS, [1] * ROWS, TEXT),
    "nulls.arrow": pa.nulls(10**6),
}


@pytest.mark.parametrize("name", SHARING)
def test_values_that_are_stored_once_count_for_each_row(tmp_path, name):
    reader = write(path := tmp_path / f"a.{name}", value=SHARING[name])
    with pytest.raises(ValueError, match=REFUSED):
        reader(path, max_unpacked=10**6).read_chunk(0)
    assert reader(path, max_unpacked=10**8).read_chunk(0).keys() == {"value"}


@pytest.mark.parametrize("suffix", ["arrow", "arrows"])
def test_a_chosen_column_is_found_behind_columns_of_any_type(tmp_path, suffix, monkeypatch):
    one = pa.array([1])
    others = [
        *(TEXT, TEXT.cast(pa.string_view()), SHARED[:1], pa.nulls(1), pa.array([{"a": [True]}])),
        pa.RunEndEncodedArray.from_arrays([1], one),
        pa.ListViewArray.from_arrays([0], [1], one),
        pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [one]),
        pa.UnionArray.from_dense(pa.array([0], pa.int8()), pa.array([0], pa.int32()), [one]),
        pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
        pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 2, 2))),
    ]
    columns = {str(number): column for number, column in enumerate(others)}
    write(path := tmp_path / f"a.{suffix}", **columns, a=one, large=pa.array([bytes(10**6)]), z=one)
    assert us.ArrowReader(path, ["a", "z"], max_unpacked=10**5).read_chunk(0) == {"a": 1, "z": 1}
    monkeypatch.delattr(arrow, "_checked")
    with pytest.raises(ValueError, match=REFUSED):
        us.ArrowReader(path, ["large"], max_unpacked=10**5).read_chunk(0)


def test_long_text_behind_short_is_decoded_a_limit_at_a_time(tmp_path, monkeypatch):
    rows = pa.DictionaryArray.from_arrays(np.repeat([0, 1], [9 * ROWS, ROWS]), ["a", "x" * 50_000])
    pq.write_table(pa.table({"text": rows}), tmp_path / "a.parquet", store_schema=False)
    sizes, reader = [], us.ParquetReader(tmp_path, max_unpacked=10**7)
    check = reader._check_unpacked
    monkeypatch.setattr(reader, "_check_unpacked", lambda *both: sizes.append(both) or check(*both))
    with pytest.raises(ValueError, match=REFUSED):
        reader.read_chunk(0)
    assert 10**7 < max(sizes)[0] < 2 * 10**7


def test_a_member_that_is_unpacked_whole_for_its_header(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_BZIP2) as archive,
        archive.open("x.npy", "w") as member,
    ):
        np.save(member, np.zeros(10**5))
    with pytest.raises(ValueError, match=REFUSED):
        us.NumpyReader(tmp_path, max_unpacked=10**5)
