"""A state knows its files, and one that 0.1.0 stored still does."""

import json
import os
import shutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import unisample as us
from tests.datasets.test_readers import dataset, ids_of, write

STORED = Path(__file__).parents[2] / "data/file_states_v1.json"


def shards(folder, large):
    """A hole past its rows makes a file large at no cost."""
    for number in range(3):
        np.save(folder / f"{number}.npy", np.arange(5, dtype="<i8") + 5 * number)
    if large:
        os.truncate(folder / "1.npy", (1 << 30) + 1)
    return lambda: us.ChunkDataset(us.NumpyReader(folder), 2, seed=3, cross_chunk_shuffle_count=2)


@pytest.mark.parametrize("size", ["small", pytest.param("large", marks=pytest.mark.slow)])
def test_a_state_from_the_first_release(tmp_path, size):
    stored, make = json.loads(STORED.read_text())[size], shards(tmp_path, size == "large")
    (resumed := make()).load_state_dict(stored["state"])
    assert [ids_of(resumed), ids_of(resumed)] == stored["next_passes"]
    with pytest.raises(ValueError, match="damaged or was edited"):
        make().load_state_dict(stored["state"] | {"position": 1})
    np.save(tmp_path / "2.npy", np.arange(5))
    with pytest.raises(ValueError, match=r"2\.npy has changed"):
        make().load_state_dict(stored["state"])


def several_arrays(folder):
    for number in range(3):
        with open(folder / f"{number}.npy", "wb") as file:
            for start in (0, 100):
                np.save(file, np.arange(5, dtype="<i8") + 5 * number + start)
    return lambda: us.Loader(us.ChunkDataset(us.NumpyReader(folder), 2, seed=3))


def test_a_first_release_run_over_files_of_several_arrays_keeps_its_rows(tmp_path):
    stored, make = json.loads(STORED.read_text())["several"], several_arrays(tmp_path)
    state = stored["state"]
    for _ in range(2):  # and so does a state that the resumed run saves
        with pytest.warns(UserWarning, match="read only the first"):
            (resumed := make()).load_state_dict(state)
        state = resumed.state_dict()
        assert [ids_of(resumed), ids_of(resumed)] == stored["next_passes"]
    with pytest.raises(ValueError, match="damaged or was edited"):
        (refused := make()).load_state_dict(stored["state"] | {"position": 1})
    with pytest.raises(ValueError, match="several were saved"):
        list(refused)


def test_a_first_release_run_keeps_its_nanoseconds(tmp_path):
    table = pa.table({"time": pa.array([1, None], pa.timestamp("us"))})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(table, tmp_path / "a.parquet", **options)
    (reader := us.ParquetReader(tmp_path, fill_null={"time": 0})).follow_first_release()
    assert reader.read_chunk(0)["time"].astype(int).tolist() == [1000, 0]


@pytest.mark.slow
def test_one_byte_in_a_set_above_a_gibibyte(tmp_path):
    make = shards(tmp_path, large=True)
    state = make().state_dict()
    with open(tmp_path / "1.npy", "r+b") as file:
        file.seek(12_345_678)
        file.write(b"x")
    with pytest.raises(ValueError, match=r"1\.npy has changed"):
        make().load_state_dict(state)


@pytest.mark.parametrize("suffix", ["npy", "npz", "parquet", "arrow", "arrows"])
def test_a_change_before_the_first_save(tmp_path, suffix):
    write(tmp_path / f"a.{suffix}", 1)
    first = dataset(suffix, tmp_path)
    write(tmp_path / f"a.{suffix}", 2)
    with pytest.raises(ValueError, match=rf"a\.{suffix} has changed"):
        dataset(suffix, tmp_path).load_state_dict(first.state_dict())


def test_a_large_file_that_changes_before_the_first_save(tmp_path):
    values = np.zeros(400_000)
    np.save(tmp_path / "a.npy", values)
    os.utime(tmp_path / "a.npy", (1, 1))
    first = dataset("npy", tmp_path)
    values[123_456] = 1
    np.save(tmp_path / "a.npy", values)
    for use in (first.state_dict, lambda: list(first)):
        with pytest.raises(ValueError, match=r"a\.npy: it has changed"):
            use()


def test_a_large_parquet_file_is_known_by_its_footer_and_its_bytes(tmp_path):
    def written(ids):
        pq.write_table(pa.table({"id": ids}), tmp_path / "a.parquet", compression="none")
        return dataset("parquet", tmp_path)

    state = written(np.arange(200_000)).state_dict()
    written(np.arange(200_000)).load_state_dict(state)
    with pytest.raises(ValueError, match=r"a\.parquet has changed"):
        written(np.arange(200_000) + 1).load_state_dict(state)


def test_rows_that_change_places_under_the_same_parquet_footer(tmp_path):
    def written(ids):
        pq.write_table(pa.table({"id": ids}), path, compression="none", use_dictionary=False)
        return pq.read_metadata(path).to_dict(), dataset("parquet", tmp_path)

    path, ids = tmp_path / "a.parquet", np.arange(200_000)
    footer, data = written(ids)
    state, part_state = data.state_dict(), data.random_split([1, 1])[0].state_dict()
    ids[[5, 6]] = 6, 5
    same_footer, edited = written(ids)
    assert footer == same_footer
    with pytest.raises(ValueError, match=r"a\.parquet has changed"):
        edited.load_state_dict(state)
    with pytest.raises(ValueError, match=r"a\.parquet has changed"):
        edited.random_split([1, 1])[0].load_state_dict(part_state)


def write_large(path, ids):
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"id": ids}), path, compression="none", use_dictionary=False)
    elif path.suffix == ".npz":
        np.savez(path, id=ids)
    elif path.suffix == ".npy":
        np.save(path, ids)
    else:
        ids.tofile(path)


@pytest.mark.parametrize("suffix", ["parquet", "npy", "npz", "bin"])
def test_files_too_large_to_hash_are_not_read_and_show_any_edit(tmp_path, suffix, monkeypatch):
    def loader(folder):
        if suffix == "bin":
            return us.Loader(us.TokenDataset(tmp_path / folder, 8, dtype="i8"), 2)
        return dataset(suffix, tmp_path / folder)

    monkeypatch.setenv("UNISAMPLE_HASH_LIMIT", "1MB")
    monkeypatch.delattr("unisample.files.digests.open_stream")
    (tmp_path / "a").mkdir()
    write_large(path := tmp_path / f"a/0.{suffix}", ids := np.arange(200_000))
    os.utime(path, (1, 1))
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    # An .npz file has checksums of its own.
    with nullcontext() if suffix == "npz" else pytest.warns(UserWarning, match="cp -p"):
        loader("copy").load_state_dict(state := loader("a").state_dict())
        ids[[100_005, 100_006]] = ids[[100_006, 100_005]]
        write_large(path, ids)
        with pytest.raises(ValueError, match=r"has changed|same files"):
            loader("a").load_state_dict(state)
