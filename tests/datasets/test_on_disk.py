"""HDF5 and Zarr arrays as columns."""

import tracemalloc

import h5py
import numpy as np
import pytest

import unisample as us

X = np.arange(600, dtype=">f4").reshape(100, 2, 3)
NAMES = [f"é{n}" for n in range(100)]


@pytest.fixture(params=["hdf5", pytest.param("zarr", marks=pytest.mark.slow)])
def arrays(request, tmp_path):
    """Numbers, text, and a 4 GB array that takes no room."""
    huge = {"shape": (100, 10**7), "dtype": "f4", "chunks": (1, 10**6)}
    if request.param == "zarr":
        import zarr

        names = zarr.create_array(tmp_path / "names", shape=(100,), dtype=str)
        names[:] = NAMES
        numbers = zarr.create_array(tmp_path / "x", data=X, chunks=(7, 2, 3))
        yield numbers, names, zarr.create_array(tmp_path / "huge", **huge)
        return
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=X, chunks=(7, 2, 3), compression="gzip")
        file.create_dataset("huge", **huge)
        file["names"] = NAMES
    with h5py.File(tmp_path / "a.h5") as file:
        yield file["x"], file["names"], file["huge"]


@pytest.mark.parametrize("workers", [None, "fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_batches_equal_those_from_memory(arrays, workers):
    sampler = us.RandomSampler(100, replacement=True)
    options = {"num_workers": 2, "workers": workers} if workers else {}
    on_disk = us.ArrayDataset(x=arrays[0], more={"name": arrays[1]}, id=range(100))
    in_memory = us.ArrayDataset(x=X, more={"name": NAMES}, id=range(100))
    with us.Loader(on_disk, 32, sampler=sampler, **options) as loader:
        np.testing.assert_equal(list(loader), list(us.Loader(in_memory, 32, sampler=sampler)))
    assert on_disk[3]["more"] == {"name": "é3"}
    np.testing.assert_equal(list(us.Loader(us.ArrayDataset(arrays[0]), 100)), [(X,)])


def test_they_are_not_read_whole(arrays):
    tracemalloc.start()
    assert us.ArrayDataset(arrays[2], range(100))[5][0].shape == (10**7,)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


def test_a_whole_file_with_records_and_ragged_rows(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["point"] = np.array([(1, 0.5), (2, 1.5)], [("n", "i4"), ("w", "f8")])
        tokens = file.create_dataset("group/tokens", (2,), h5py.vlen_dtype("i2"))
        tokens[0], tokens[1] = [1, 2], [3]
        batch = us.Loader(us.ArrayDataset(file), 2, batchify={"group": {"tokens": "pad"}}).peek()
    assert batch["point"]["n"].tolist() == [1, 2]
    assert batch["group"]["tokens"].tolist() == [[1, 2], [3, 0]]


def test_an_array_by_itself_is_a_dataset(arrays):
    assert np.array_equal(next(iter(us.Loader(arrays[0], 100))), X)
    assert us.wrap(arrays[1])[-1] == NAMES[-1]


def test_a_whole_hdf5_file_is_told_from_an_array(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = X
        with pytest.raises(TypeError, match=r"got the keys \['x'\]"):
            us.Loader(file, 2)
