import datetime
import os
import signal
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import unisample as us
from unisample.datasets.formats.stored import staging


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(staging, "PART_BYTES", 20_000)


def document(number):
    return {"id": number, "tokens": np.arange(number % 7, dtype=np.uint16) + number}


def assert_same(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for one, other in zip(got, expected, strict=True):
            assert_same(one, other)
    else:
        np.testing.assert_array_equal(got, expected, strict=True)


ROWS = {
    "numbers": lambda n: n,
    "text": lambda n: f"é {n}",
    "lists": lambda n: list(range(n % 4)),
    "pairs": lambda n: (np.full((n % 3, 4), n, np.float32), np.int8(n % 5)),
    "plain": lambda n: {"a": n / 2, "b": n % 2 == 0, "c": b"\xff" * (n % 3), "d": None},
    "gaps": lambda n: {"late": None if n < 1500 else n, "v": np.ones(2) if n % 9 else None},
    "nested": lambda n: {
        "box": {"at": (n, [0.5]), "all": [np.ones(n % 2, bool), np.ones(1, bool)]}
    },
    "records": lambda n: {"turns": [{"role": "user", "text": str(n)}] * (n // 700)},
    "times": lambda n: {"at": datetime.datetime(2020, 1, 1 + n % 9), "t": np.datetime64(n, "ns")},
}


@pytest.mark.parametrize("kind", ROWS)
def test_rows_come_back_as_they_were(kind, tmp_path):
    rows = list(map(ROWS[kind], range(2000)))
    stored = us.write(rows, tmp_path)
    assert len(stored) == 2000
    assert_same([stored[n] for n in range(0, 2000, 37)], rows[::37])
    seen = []
    list(us.Loader(us.read(tmp_path).map(lambda row: seen.append(row) or 0), 500))
    assert_same(seen, rows)


def test_batches_equal_those_of_the_rows(tmp_path):
    rows = [document(n) | {"list": [n] * (n % 3 + 1), "text": str(n)} for n in range(3000)]
    stored = us.write(rows, tmp_path)
    ours, theirs = (us.Loader(one, 64, shuffle=True, batchify="pad") for one in (stored, rows))
    assert_same(list(ours), list(theirs))
    assert (
        us.Loader(stored.map(type, columns="list"), 2, batchify="pad").peek()["list"] == [list] * 2
    )


def test_other_tools_read_the_files(tmp_path):
    import polars

    us.write([{"id": n if n < 2500 else n + 0.5, "text": "ab"} for n in range(3000)], tmp_path)
    files = sorted(tmp_path.glob("*.arrow"))
    assert len(files) > 1
    assert pa.concat_tables(pa.ipc.open_file(file).read_all() for file in files).num_rows == 3000
    assert polars.read_ipc(files[0])["id"].dtype == polars.Float64
    assert sum(len(batch["id"]) for batch in us.ChunkDataset(us.ArrowReader(tmp_path), 99)) == 3000


def test_lengths_windows_and_packing(tmp_path):
    rows = list(map(document, range(3000)))
    stored = us.write(rows, tmp_path)
    assert stored.lengths().tolist() == [len(row["tokens"]) for row in rows]
    tokens, windows = np.concatenate([row["tokens"] for row in rows]), stored.windows(16, "tokens")
    batch = windows[list(range(len(windows)))]
    np.testing.assert_array_equal(
        batch["targets"].ravel(), tokens[1:][: (len(tokens) - 1) // 16 * 16]
    )
    sampler = us.PackingSampler(stored.lengths(), 32)
    packs = us.Loader(stored, batch_sampler=sampler, batchify={"tokens": us.Pack(32)})
    assert sum((batch["tokens"].segment_ids > 0).sum() for batch in packs) == len(tokens)
    with pytest.raises(ValueError, match=r"\['tokens'\], got 'id'"):
        stored.lengths("id")


def noisy(row, rng):
    return row | {"noise": rng.random()}


@pytest.mark.parametrize(
    "options",
    [
        {"num_workers": 2, "workers": "fork"},
        {"executor": ThreadPoolExecutor(2)},
        pytest.param({"num_workers": 1, "workers": "spawn"}, marks=pytest.mark.slow),
    ],
    ids=["forks", "executor", "spawn"],
)
def test_workers_write_and_read_the_same(options, tmp_path):
    data = us.wrap(range(1500)).map(document).random_map(noisy)
    here, there = us.write(data, tmp_path / "here"), us.write(data, tmp_path / "there", **options)
    with us.Loader(there, 500, batchify="pad", **options) as loader:
        loader.load_state_dict(us.Loader(here, 500).state_dict())
        assert_same(list(loader), list(us.Loader(here, 500, batchify="pad")))


def failing(at, seen, number):
    if number == at:
        raise KeyboardInterrupt
    seen.append(number)
    return document(number)


@pytest.mark.parametrize("stop", [0, 300, 1100, 2999])
@pytest.mark.parametrize(
    "source", [lambda fn: us.wrap(range(3000)).map(fn), lambda fn: map(fn, range(3000))]
)
def test_an_interrupted_write_goes_on(source, stop, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        us.write(source(partial(failing, stop, [])), tmp_path)
    with pytest.raises(ValueError, match="not finished"):
        us.read(tmp_path)
    assert not list(tmp_path.rglob("*.arrow"))
    rows = source(partial(failing, None, seen := []))
    assert_same(list(us.write(rows, tmp_path)), list(map(document, range(3000))))
    assert isinstance(rows, map) or seen[0] > stop - 128


@pytest.mark.parametrize("other", [range(1, 3001), range(2000)])
def test_an_unfinished_write_of_other_rows_is_not_taken_up(other, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        us.write(us.wrap(range(3000)).map(partial(failing, 1000, [])), tmp_path)
    with pytest.raises(ValueError, match="overwrite=True"):
        us.write(us.wrap(other).map(document), tmp_path)
    assert us.write(other, tmp_path, overwrite=True)[0] == other[0]


def test_rows_that_differ_each_time_go_on_if_asked(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        us.write(us.wrap(range(200)).map(lambda n: failing(150, [], n)["id"]), tmp_path)
    stored = us.write(range(1000, 1200), tmp_path, verify=False)
    assert list(stored) == [*range(128), *range(1128, 1200)]


class Stop(BaseException):
    pass


def test_a_stop_at_any_step_on_the_disk_loses_nothing(tmp_path, monkeypatch):
    rows, left = list(map(document, range(2000))), [0]

    def stopping(original, *arguments, **options):
        left[0] -= 1
        if not left[0]:
            raise Stop
        return original(*arguments, **options)

    monkeypatch.setattr(os, "fsync", lambda handle: None)
    for name in "replace", "rename", "unlink", "rmdir":
        monkeypatch.setattr(os, name, partial(stopping, getattr(os, name)))
    for steps in range(1, 100):
        left[0] = 0
        us.write(range(9000), folder := tmp_path / str(steps))
        left[0] = steps
        try:
            us.write(rows, folder, overwrite=True)
            break
        except Stop:
            if (folder / "_unfinished").exists():
                us.write(rows, folder)
        stored = us.read(folder)
        assert stored[list(range(0, 2000, 7))]["id"].tolist() == list(range(0, 2000, 7))
        assert sum(pa.ipc.open_file(f).read_all().num_rows for f in folder.glob("*.arrow")) == 2000
    assert 12 < steps < 99


KILLED = """
import os, sys, unisample as us
def row(number):
    if number == 1000:
        os.kill(os.getpid(), 9)
    return number
us.write(us.wrap(range(2000)).map(row), sys.argv[1])
"""


@pytest.mark.slow
def test_a_killed_write_with_a_torn_journal(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", KILLED, tmp_path], cwd=Path(us.__file__).parents[1]
    )
    assert done.returncode == -signal.SIGKILL
    (journal,) = tmp_path.rglob("*.journal")
    journal.write_bytes(journal.read_bytes()[:-9])
    assert us.write(range(2000), tmp_path)[list(range(2000))].tolist() == list(range(2000))


def test_nothing_is_overwritten_unasked(tmp_path):
    stored = us.write([1, 2], tmp_path / "data")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        us.write([3], tmp_path / "data")
    with pytest.raises(FileExistsError, match="new or empty"):
        us.write([3], tmp_path)
    unopened = us.read(tmp_path / "data")
    assert list(us.write(stored.map(str), tmp_path / "data", overwrite=True)) == ["1", "2"]
    with pytest.raises(ValueError, match="has been replaced"):
        unopened[0]


def test_a_state_of_other_rows_is_refused(tmp_path):
    state = us.Loader(us.write([1, 2], tmp_path / "a"), 1).state_dict()
    with pytest.raises(ValueError, match="same files"):
        us.Loader(us.write([1, 3], tmp_path / "b"), 1).load_state_dict(state)


def test_damage_is_named(tmp_path):
    us.write(range(9000), tmp_path)
    first, second, *_ = sorted(tmp_path.glob("*.arrow"))
    first.write_bytes(first.read_bytes()[:-100])
    with pytest.raises(ValueError, match=first.name):
        us.read(tmp_path)[0]
    second.unlink()
    with pytest.raises(FileNotFoundError, match=second.name):
        us.read(tmp_path)


@pytest.mark.parametrize("apart", [1, 300])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (1, "a"),
        ("a", b"a"),
        (True, 2),
        (0.5, 2**60 + 1),
        (1, 2**64),
        ([1], np.ones(1)),
        ({"a": 1}, {"b": 1}),
    ],
    ids=str,
)
def test_no_value_changes_to_fit_its_column(first, second, apart, tmp_path):
    with pytest.raises((TypeError, ValueError)):
        us.write([{"x": first}] * min(apart, 256) + [{"x": second}], tmp_path)


def test_no_rows_and_skipped_rows(tmp_path):
    assert len(us.write([], tmp_path / "none")) == 0
    with pytest.warns(UserWarning, match="left out 1 rows that failed, such as row 1: ValueError"):
        assert list(us.write(us.wrap(["1", "x"]).map(int), tmp_path / "some", skip_errors=1)) == [1]


def test_a_generator_that_reuses_its_buffer(tmp_path):
    def rows(buffer):
        for buffer[0] in range(3):
            yield buffer

    assert us.write(rows(np.zeros(1)), tmp_path)[[0, 1, 2]].tolist() == [[0], [1], [2]]


@pytest.mark.slow
def test_the_frameworks_datasets(tmp_path):
    import datasets
    import mindspore.dataset as ds
    import torch

    table = {"x": np.arange(6, dtype=np.float32).reshape(3, 2), "name": ["a", "b", "c"]}
    pairs = [(x, np.array(name)) for x, name in zip(*table.values(), strict=True)]
    pipeline = ds.GeneratorDataset(pairs, list(table), shuffle=False)
    hugging = datasets.Dataset.from_dict(table)
    for number, source in enumerate([pipeline, hugging, hugging.to_iterable_dataset()]):
        batch = us.write(source, tmp_path / str(number))[[0, 1, 2]]
        assert (batch["x"].tolist(), batch["name"]) == (table["x"].tolist(), table["name"])
    tensors = torch.utils.data.TensorDataset(torch.tensor(table["x"]), torch.arange(3))
    assert_same(us.write(tensors, tmp_path / "torch")[1], (table["x"][1], np.int64(1)))


def test_streams_and_chunks(tmp_path):
    stream = us.StreamDataset(range(900)).filter(lambda n: n % 3).shuffle(100)
    with pytest.raises(KeyboardInterrupt):
        us.write(stream.map(partial(failing, 700, [])), tmp_path / "a")
    stored = us.write(stream.map(document), tmp_path / "a", num_workers=2, workers="threads")
    assert_same(list(stored), list(stream.map(document)))
    reader = us.ArrowReader(tmp_path / "a", ["id"])
    for name, rows in {"b": reader, "c": us.ChunkDataset(reader, 7, shuffle=False)}.items():
        assert [row["id"] for row in us.write(rows, tmp_path / name)] == list(stream)


def test_views_of_views_have_their_own_lengths_and_windows(tmp_path):
    stored = us.write(map(document, range(3000)), tmp_path / "a")
    other = us.write(map(document, range(5)), tmp_path / "b")
    train, _ = stored.filter(lambda row: row["id"] % 3).random_split([1, 1])
    for view in train, train[::-1] + other:
        rows = [row["tokens"] for row in view]
        assert view.lengths().tolist() == list(map(len, rows))
        for length in 1, 4, 50:
            windows = view.windows(length)
            batch, tokens = us.Loader(windows, len(windows)).peek(), np.concatenate(rows)
            size = (len(tokens) - 1) // length * length
            assert batch["tokens"].ravel().tolist() == tokens[:size].tolist()
            assert batch["targets"].ravel().tolist() == tokens[1 : size + 1].tolist()
    assert stored[7:].where(0).endswith(".arrow, row 7")
    assert stored[:0].lengths().tolist() == []
    with pytest.raises(TypeError, match="no map after that"):
        stored.map(dict).lengths()
    state = us.Loader(stored[:70].windows(4), 2).state_dict()
    with pytest.raises(ValueError, match="split"):
        us.Loader(stored[70:140].windows(4), 2).load_state_dict(state)


def test_bytes_in_an_array_keep_the_zeros_at_their_end(tmp_path):
    values = [b"a\0\0", b"", b"\0b"]
    us.write([{"data": np.array(value)} for value in values], tmp_path / "rows")
    assert [row["data"] for row in us.read(tmp_path / "rows")] == values


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("{}")])
def test_overwriting_leaves_no_part_of_a_damaged_folder(harm, tmp_path):
    us.write(range(9000), tmp_path)
    harm(tmp_path / "_unisample.json")
    (others := tmp_path / "part-0-of-1.arrow").write_bytes(b"of another program")
    assert list(us.write([7], tmp_path, overwrite=True)) == [7]
    assert set(tmp_path.glob("*.arrow")) == {others, tmp_path / "part-00000-of-00001.arrow"}


def test_an_iterable_that_goes_on_must_repeat_all_its_stored_rows(tmp_path):
    def rows(first, fails=False):
        yield from [first, *range(1, 200)]
        if fails:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        us.write(rows(0, fails=True), tmp_path)
    with pytest.raises(ValueError, match="unfinished write of other rows"):
        us.write(rows(-1), tmp_path)
    assert list(us.write(rows(0), tmp_path)) == list(range(200))


def test_a_tokenizers_ids_are_the_default_column(tmp_path):
    us.write([{"attention_mask": [1, 1, 1], "input_ids": [7, 8, 9]}], tmp_path / "rows")
    rows = us.read(tmp_path / "rows")
    assert rows.lengths().tolist() == [3]
    for view in rows, rows[:1]:
        assert view.windows(2)[0]["targets"].tolist() == [8, 9]


def test_durations_are_stored(tmp_path):
    waits = np.array([1, 90], "timedelta64[s]")
    stored = us.write(us.ArrayDataset(wait=waits), tmp_path / "out")
    assert [row["wait"] for row in stored] == list(waits)
    assert us.Loader(stored, 2).peek()["wait"].dtype == waits.dtype


def test_what_a_stream_takes_as_its_source_is_stored(tmp_path):
    def rows():
        yield from ({"key": key, "txt": b"x"} for key in "ab")

    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as shard:
        (tmp_path / "member").write_bytes(b"x")
        for key in "ab":
            shard.add(tmp_path / "member", f"{key}.txt")
    shards = us.TarDataset(tmp_path / "a.tar.gz", index=False)
    assert list(us.write(rows, tmp_path / "function")) == list(rows())
    assert list(us.write(shards, tmp_path / "shards")) == list(rows())
