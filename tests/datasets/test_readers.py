"""Files as NumPy, pandas, Polars, pyarrow and Hugging Face write them."""

import datetime
import pickle
import shutil
from pathlib import Path

import datasets
import fsspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import unisample as us
from tests.reading import flat, items, saved


def rows_of(reader, **options):
    batches = us.ChunkDataset(reader, 4, shuffle=False, batchify=list, **options)
    return [row for batch in items(batches) for row in batch]


def rows(start, stop):
    return [
        {
            "id": n,
            "text": None if n == 1 else f"é{n}",
            "tokens": list(range(n % 3)),
            "vector": [n * 1.0, 0.5],
            "kind": f"k{n % 2 + start}",
            "time": datetime.datetime(2024, 1, 1 + n),
            "meta": {"flag": n > 2},
        }
        for n in range(start, stop)
    ]


def in_pandas(some):
    frame = pd.DataFrame(some, index=range(len(some), 0, -1))
    return frame.astype({"kind": "category"}).iloc[list(range(len(some)))] if some else frame


def in_polars(some):
    return pl.DataFrame(some).cast({"kind": pl.Categorical}) if some else pl.DataFrame({"id": []})


def in_hugging_face(some):
    return datasets.Dataset.from_list(some)


WRITERS = {
    "pandas.parquet": lambda some, path: in_pandas(some).to_parquet(
        path, row_group_size=2, index=True
    ),
    "polars.parquet": lambda some, path: in_polars(some).write_parquet(path, row_group_size=2),
    "hf.parquet": lambda some, path: in_hugging_face(some).to_parquet(path, batch_size=2),
    "pandas.feather": lambda some, path: in_pandas(some).to_feather(path, chunksize=2),
    "polars.ipc": lambda some, path: in_polars(some).write_ipc(path),
    "polars.arrows": lambda some, path: in_polars(some).write_ipc_stream(path),
}


def reader_for(name):
    if name.endswith(("npy", "npz")):
        return us.NumpyReader
    return us.ParquetReader if name.endswith("parquet") else us.ArrowReader


@pytest.mark.parametrize("writer", WRITERS)
def test_each_writer(writer, tmp_path):
    for number, some in {2: rows(0, 5), 9: [], 10: rows(5, 8)}.items():
        WRITERS[writer](some, tmp_path / f"part-{number}-{writer}")
    for marker in ("_SUCCESS", f".part-2-{writer}", "README.md"):
        (tmp_path / marker).touch()
    reader = reader_for(writer)(tmp_path)
    assert rows_of(reader) == rows_of(pickle.loads(pickle.dumps(reader))) == rows(0, 5) + rows(5, 8)
    assert sum(reader.chunk_sizes()) == 8
    (batch,) = us.Loader(
        us.ChunkDataset(reader_for(writer)(tmp_path, ["vector", "id"]), 8), backend="torch"
    )
    assert [(name, tuple(column.shape)) for name, column in batch.items()] == [
        ("vector", (8, 2)),
        ("id", (8,)),
    ]


def test_files_of_different_writers_go_together(tmp_path):
    names = [name for name in WRITERS if name.endswith("parquet")]
    for number, name in enumerate(names):
        WRITERS[name](rows(0, 3), tmp_path / f"{number}{name}")
    assert rows_of(us.ParquetReader(tmp_path), cross_chunk_shuffle_count=3) == rows(0, 3) * 3


def test_a_hugging_face_folder(tmp_path):
    data = in_hugging_face(rows(0, 9))
    datasets.DatasetDict(train=data, test=data.select([0])).save_to_disk(
        tmp_path, num_shards={"train": 3, "test": 1}
    )
    datasets.load_from_disk(tmp_path / "train").map(lambda row: {"id": -1})
    assert list((tmp_path / "train").glob("cache-*.arrow"))
    assert rows_of(us.ArrowReader(tmp_path / "train")) == rows(0, 9)
    with pytest.raises(ValueError, match="subfolder 'test', which may be another split"):
        us.ArrowReader(tmp_path)


def test_a_stream_whose_dictionaries_change(tmp_path):
    parts = [
        pa.record_batch({"s": pa.array(words).dictionary_encode()})
        for words in (["a", "b"], ["c"], ["b"])
    ]
    with pa.ipc.new_stream(tmp_path / "s.arrows", parts[0].schema) as stream:
        for part in parts:
            stream.write(part)
    reader = us.ArrowReader(tmp_path)
    assert [list(reader.read_chunk(n)["s"]) for n in (2, 0, 1)] == [["b"], ["a", "b"], ["c"]]


def test_partition_folders_become_columns(tmp_path):
    frame = pd.DataFrame({"id": [0, 1, 2], "year": [9, 9, 10], "code": ["007", "a b/c", "7"]})
    frame.to_parquet(tmp_path / "lr=1", partition_cols=["year", "code"])
    assert rows_of(us.ParquetReader(tmp_path / "lr=1")) == frame.to_dict("records")


def write(path, start, stop=None, dtype="int64"):
    ids = np.arange(start, start + 3 if stop is None else stop).astype(dtype)
    with fsspec.open(str(path), "wb") as file:
        suffix = Path(str(path)).suffix
        if suffix == ".npy":
            np.save(file, ids)
        elif suffix == ".npz":
            np.savez_compressed(file, id=ids, other=ids[:, None])
        elif suffix == ".parquet":
            pq.write_table(pa.table({"id": ids}), file, row_group_size=2)
        else:
            table = pa.table({"id": ids})
            with (pa.ipc.new_file if suffix == ".arrow" else pa.ipc.new_stream)(
                file, table.schema
            ) as out:
                out.write_table(table, 2)


def ids_of(batches):
    return flat([batch["id"] if isinstance(batch, dict) else batch for batch in items(batches)])


@pytest.fixture(params=["npy", "npz", "parquet", "arrow", "arrows"])
def suffix(request):
    return request.param


def dataset(suffix, paths, **options):
    return us.ChunkDataset(reader_for(suffix)(paths), 2, **{"shuffle": False} | options)


@pytest.fixture
def shards(suffix, tmp_path):
    paths = [tmp_path / "data [1]" / f"part-{number}.{suffix}" for number in (1, 2, 10)]
    for number, path in enumerate(paths):
        write(path, number * 3)
    return paths


def test_every_way_to_name_the_files(suffix, shards):
    folder, everything = shards[0].parent, list(range(9))
    for paths in (
        folder,
        f"{folder}/",
        shards[::-1],
        f"file://{folder}",
        f"{folder.parent}/**/*.{suffix}",
        f"{folder.parent}/d*",
    ):
        assert ids_of(dataset(suffix, paths)) == everything
    assert ids_of(dataset(suffix, shards[1])) == [3, 4, 5]
    for paths, error in [
        (folder / "none*", FileNotFoundError),
        ([], TypeError),
        (3, TypeError),
        ([folder, shards[0]], ValueError),
    ]:
        with pytest.raises(error):
            dataset(suffix, paths)


def test_the_memory_file_system_with_many_preloaders(suffix, tmp_path):
    root = f"memory://{tmp_path.name}"
    for number in range(4):
        write(f"{root}/{number}.{suffix}", number * 60, number * 60 + 60)
    for paths in (root, f"{root}/*.{suffix}"):
        assert ids_of(dataset(suffix, paths, preloader_count=4)) == list(range(240))


@pytest.mark.parametrize("keep", [0, 0.5, -9])
def test_a_truncated_file_is_named_early_or_late_and_a_resume_retries_it(suffix, shards, keep):
    loader, got, whole = us.Loader(dataset(suffix, shards)), [], shards[1].read_bytes()
    shards[1].write_bytes(whole[: keep if keep < 0 else int(keep * len(whole))])
    with pytest.raises(ValueError, match=rf"part-2\.{suffix}"):
        dataset(suffix, shards)
    with pytest.raises(ValueError, match=rf"part-2\.{suffix}"):
        got.extend(loader)
    shards[1].write_bytes(whole)
    loader.load_state_dict(saved(loader))
    assert ids_of(got) + ids_of(loader) == list(range(9))


def test_a_schema_that_differs_is_named(suffix, shards):
    write(shards[2], 6, dtype="float32")
    with pytest.raises(ValueError, match=rf"float.* in .*part-10\.{suffix}, but int64"):
        dataset(suffix, shards)


def test_other_or_missing_columns_are_named(tmp_path):
    pq.write_table(pa.table({"a": [1], "b": [2]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"b": [4], "a": [3]}), tmp_path / "2.parquet")
    assert rows_of(us.ParquetReader(tmp_path)) == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]
    pq.write_table(pa.table({"a": [5]}), tmp_path / "3.parquet")
    for columns in (None, ["b"]):
        with pytest.raises(ValueError, match=r"3\.parquet has"):
            us.ParquetReader(tmp_path, columns)
    assert len(rows_of(us.ParquetReader(tmp_path, ["a"]))) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda paths: write(paths[1], 4), "part-2.* has changed"),
        (lambda paths: write(paths[1].with_stem("part-3"), 4), "part-3.* is new"),
        (lambda paths: paths[1].unlink(), "part-2.* is missing"),
    ],
)
def test_files_changed_since_the_checkpoint(suffix, shards, tmp_path, change, message):
    first = dataset(suffix, shards, shuffle=True)
    head, state = ids_of(items(first, 2)), saved(first)
    moved = dataset(suffix, shutil.copytree(shards[0].parent, tmp_path / "moved"), shuffle=True)
    moved.load_state_dict(state)
    assert sorted(head + ids_of(moved)) == list(range(9))
    change(shards)
    with pytest.raises(ValueError, match=message):
        dataset(suffix, shards[0].parent, shuffle=True).load_state_dict(state)


def test_the_state_of_many_files_is_small_and_still_names_one(tmp_path):
    for number in range(200):
        write(tmp_path / f"shard-{number}.npy", number)
    state = saved(dataset("npy", tmp_path))
    assert len(str(state)) < 2200
    (tmp_path / "shard-150.npy").unlink()
    with pytest.raises(ValueError, match=r"the file after shard-149\.npy is missing"):
        dataset("npy", tmp_path).load(state)


@pytest.mark.parametrize("values", [[1, None], [None, 0.5], [True, None], [[1], [None]]])
def test_nulls_never_become_numbers(tmp_path, values):
    pq.write_table(pa.table({"n": values}), tmp_path / "x.parquet")
    with pytest.raises(ValueError, match=r"x\.parquet: column 'n'.*missing"):
        rows_of(us.ParquetReader(tmp_path))


def test_nulls_can_be_filled_and_are_kept_in_text_and_dates(tmp_path):
    day = datetime.datetime(2024, 1, 1)
    pd.DataFrame({"n": [1.5, np.nan], "s": ["a", None], "t": [day, None]}).to_parquet(
        tmp_path / "1.parquet"
    )
    pd.DataFrame({"n": [None], "s": [None], "t": [day]}).to_parquet(tmp_path / "2.parquet")
    assert rows_of(us.ParquetReader(tmp_path, fill_null={"n": -1})) == [
        {"n": 1.5, "s": "a", "t": day},
        {"n": -1, "s": None, "t": None},
        {"n": -1, "s": None, "t": day},
    ]


def test_numpy_text_records_and_extras(tmp_path):
    np.savez(tmp_path / "1.npz", s=["a"], x=np.ones((1, 2), ">f4"), version=3)
    np.save(tmp_path / "2.npy", np.array([("long", [2, 2])], [("s", "U4"), ("x", "f4", 2)]))
    with pytest.raises(ValueError, match=r"1\.npz: .*columns="):
        us.NumpyReader(tmp_path)
    assert rows_of(us.NumpyReader(tmp_path, ["s", "x"])) == [
        {"s": "a", "x": [1, 1]},
        {"s": "long", "x": [2, 2]},
    ]


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_nothing_is_unpickled(tmp_path, save):
    class Marks:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    save(tmp_path / "x", np.array([Marks()]))
    with pytest.raises(ValueError, match=r"x\.np.: it holds pickled objects"):
        us.NumpyReader(tmp_path)
    assert not (tmp_path / "unpickled").exists()


def test_folders_as_they_are_found(tmp_path):
    write(tmp_path / "hub/train-00000-of-00001.parquet", 0)
    write(tmp_path / "hub/test-00000-of-00001.parquet", 3)
    with pytest.raises(ValueError, match=r"splits \['test', 'train'\]"):
        us.ParquetReader(tmp_path / "hub")
    write(tmp_path / "real/a.parquet", 0)
    write(tmp_path / "parts/k=2/b.parquet", 3)
    (tmp_path / "parts/k=2/b.parquet").rename(tmp_path / "parts/k=2/b.parquet.gzip")
    (tmp_path / "parts/k=1").symlink_to(tmp_path / "real")
    assert [tuple(row.values()) for row in rows_of(us.ParquetReader(tmp_path / "parts"))] == [
        (n, 1 + n // 3) for n in range(6)
    ]
    write(tmp_path / "saved/train/data-00000-of-00001.arrow", 0)
    write(tmp_path / "saved/train/cache-0123456789abcdef.arrow", 9)
    assert ids_of(dataset("arrow", f"{tmp_path}/saved/**/*.arrow")) == [0, 1, 2]


def test_fill_null_keeps_the_columns_type_and_its_own_value(tmp_path):
    pq.write_table(pa.table({"n": pa.array([1, None], "int8")}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"n": [None]}), tmp_path / "2.parquet")
    assert us.ParquetReader(tmp_path, fill_null={"n": 0}).read_chunk(1)["n"].dtype == np.int8
    for fill in ({"n": 0.5}, {"n": 300}, None):
        with pytest.raises(ValueError, match=r"2\.parquet"):
            us.ParquetReader(tmp_path, fill_null=fill).read_chunk(1)
    pl.DataFrame({"s": ["a", None]}).write_ipc(tmp_path / "x.ipc")
    assert rows_of(us.ArrowReader(tmp_path, fill_null={"s": ""})) == [{"s": "a"}, {"s": ""}]


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_record_names_outside_latin_1(tmp_path):
    np.save(tmp_path / "x.npy", np.array([(1, 2)], [("é", "i4"), ("名", "i4")]))
    assert rows_of(us.NumpyReader(tmp_path)) == [{"é": 1, "名": 2}]


def test_one_changed_value_in_a_large_file_is_refused(tmp_path):
    values = np.zeros(400_000)
    np.save(tmp_path / "a.npy", values)
    first = us.ChunkDataset(us.NumpyReader(tmp_path), 8)
    state = first.state_dict()
    values[123_456] = 1
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(ValueError, match=r"a\.npy has changed"):
        us.ChunkDataset(us.NumpyReader(tmp_path), 8).load_state_dict(state)
    with pytest.raises(ValueError, match="has changed since"):
        next(iter(first))


def test_a_row_group_whose_lists_of_lists_are_all_empty(tmp_path):
    boxes = pa.array([[], [], [[1, 2]], []], pa.list_(pa.list_(pa.int16())))
    pq.write_table(pa.table({"boxes": boxes}), tmp_path / "a.parquet", row_group_size=2)
    reader = us.ParquetReader(tmp_path)
    empty, filled = us.ChunkDataset(reader, 2, shuffle=False, batchify="pad")
    assert (empty["boxes"].dtype, empty["boxes"].shape) == (np.int16, (2, 0, 0))
    assert filled["boxes"].tolist() == [[[1, 2]], [[0, 0]]]
    (batch,) = us.ChunkDataset(reader, 4, shuffle=False, batchify="pad")
    assert (batch["boxes"].dtype, batch["boxes"].shape) == (np.int16, (4, 1, 2))


def test_arrays_saved_one_after_another_are_refused(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, np.arange(3))
        np.save(file, np.arange(3))
    np.save(tmp_path / "0.npy", np.arange(3))
    data = us.ChunkDataset(us.NumpyReader(tmp_path), 2, shuffle=False)
    data.load_state_dict(data.state_dict())
    for use in (lambda: next(iter(data)), lambda: data.reader.read_chunk(0)):
        with pytest.raises(ValueError, match=r"a\.npy has .*several were saved into it"):
            use()
