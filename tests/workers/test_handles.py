"""Open files, databases and mapped memory give the right rows in workers, or a clear error."""

import mmap
import multiprocessing
import os
import socket
import tarfile
import zipfile

import h5py
import lmdb
import numpy as np
import psutil
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import unisample as us
from tests.processes import run_script
from tests.reading import flat, items

NUMBERS = list(range(64))
UNLOCKED = {"readonly": True, "lock": False}


def read(function, kind, size=64):
    with us.Loader(us.wrap(range(size)).map(function), 4, num_workers=2, workers=kind) as loader:
        first = flat(items(loader))
        assert flat(items(loader)) == first
    return first


@pytest.mark.parametrize("mode", ["rb", "r+b", "r"])
def test_workers_do_not_share_a_files_offset(kind, mode, tmp_path):
    (tmp_path / "rows").write_text("".join(f"{n:20000}" for n in NUMBERS))
    with open(tmp_path / "rows", mode) as file:
        file.seek(7)

        def row(index):
            file.seek(index * 20000)
            os.sched_yield()
            return int(file.read(20000))

        assert read(row, kind) == NUMBERS
        assert os.lseek(file.fileno(), 0, os.SEEK_CUR) == 7


@pytest.mark.parametrize("newline", [None, ""])
def test_a_text_file_keeps_its_position_encoding_and_line_ends(kind, newline, tmp_path):
    (tmp_path / "text").write_bytes("skip\r\né\r\n".encode("cp1252"))
    with open(tmp_path / "text", encoding="cp1252", newline=newline) as file:
        file.readline()
        assert read(lambda _: file.readline(), kind, 1) == ["é\n" if newline is None else "é\r\n"]


def test_open_archives(kind, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as z, tarfile.open(tmp_path / "a.tar", "w") as t:
        for n in NUMBERS:
            (tmp_path / "row").write_text(f"{n:9000}")
            z.write(tmp_path / "row", str(n))
            t.add(tmp_path / "row", str(n))
    with zipfile.ZipFile(tmp_path / "a.zip") as z, tarfile.open(tmp_path / "a.tar") as t:
        assert read(lambda n: int(z.read(str(n))), kind) == NUMBERS
        assert read(lambda n: int(t.extractfile(str(n)).read()), kind) == NUMBERS


def test_no_line_of_a_log_is_lost(kind, tmp_path):
    with open(tmp_path / "log", "a") as log:
        read(lambda n: print(f"{n}\n", end="", file=log, flush=True) or n, kind)
    assert sorted(map(int, (tmp_path / "log").read_text().split())) == sorted(NUMBERS * 2)


def test_a_handle_that_cannot_be_private_fails_loudly(kind, tmp_path):
    near, far = socket.socketpair()
    far.sendall(bytes(128))
    with near, far, pytest.raises((OSError, TypeError), match="workers='threads'"):
        read(lambda _: near.recv(1), kind)
    with open(tmp_path / "cache", "w+b", 0) as file, pytest.raises(OSError, match="rit"):
        read(lambda _: file.write(b"row"), kind)


def test_forks_share_what_multiprocessing_made_to_be_shared():
    context = multiprocessing.get_context("fork")
    inbox, outbox, total = context.SimpleQueue(), context.Queue(), context.Value("i")
    for n in range(8):
        inbox.put(n)

    def row(_):
        outbox.put(n := inbox.get())
        with total.get_lock():
            total.value += n
        return n

    loader = us.Loader(us.wrap(range(8)).map(row), 1, num_workers=2, workers="fork")
    assert sorted(flat(items(loader))) == sorted(outbox.get(timeout=20) for _ in range(8))
    assert total.value == 28


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_hdf5_that_was_opened_on_first_use(kind, mode, tmp_path):
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        file.create_dataset("group/x", data=NUMBERS, chunks=(4,), compression="gzip")

    class Lazy:
        file = None

        def __len__(self):
            return 64

        def __getitem__(self, index):
            if self.file is None:
                self.file = h5py.File(tmp_path / "rows.h5", mode)
                self.column = self.file["group"]["x"]
            return self.file["group/x"][index], self.column[index]

    data = Lazy()
    assert data[0] == (0, 0)
    with us.Loader(data, 4, num_workers=2, workers=kind) as loader:
        assert sorted(flat(items(loader))) == sorted(NUMBERS * 2)
        data.file.close()
        h5py.File(tmp_path / "rows.h5", "r+").close()  # no idle worker still locks it


def test_by_default_an_lmdb_with_locks_is_not_inherited(tmp_path):
    code = """
        import lmdb, unisample as us
        env = lmdb.open("db")
        def row(index):
            with env.begin() as transaction:
                return transaction.get(b"key", index)
        print(sum(map(sum, us.Loader(us.wrap(range(500)).map(row), 50, num_workers=2))))
    """
    assert run_script(tmp_path, code) == str(sum(range(500)))


@pytest.mark.parametrize(
    ("kind", "options"), [("spawn", {}), ("spawn", UNLOCKED), ("fork", UNLOCKED)]
)
def test_an_open_lmdb(kind, options, tmp_path, module):
    with lmdb.open(str(tmp_path / "db")) as env, env.begin(write=True) as transaction:
        for n in NUMBERS:
            transaction.put(b"%d" % n, b"%d" % n)
    with lmdb.open(str(tmp_path / "db"), **options) as env:

        def row(index):
            with env.begin() as transaction:
                return int(transaction.get(b"%d" % index))

        assert read(row, kind) == NUMBERS
    code = f"""
        import lmdb
        ENV = lmdb.open({str(tmp_path / "db")!r}, **{options})
        def row(index):
            with ENV.begin() as transaction:
                return int(transaction.get(b"%d" % index))
    """
    assert read(module("opened_on_import", code).row, kind) == NUMBERS


def home_of(array):
    """The file that an array is mapped from, and that mapping's size."""
    for mapping in psutil.Process().memory_maps(grouped=False):
        low, high = (int(end, 16) for end in mapping.addr.split("-"))
        if low <= array.ctypes.data < high:
            return mapping.path, high - low
    return None


def test_windows_on_a_memmap_are_not_copied(kind, tmp_path):
    np.arange(196_000, dtype="i4").tofile(tmp_path / "tokens")
    windows = sliding_window_view(np.memmap(tmp_path / "tokens", "i4", "r", offset=400), 513)[::-1]
    rows = read(lambda n: (windows[n][-1], home_of(windows)[0]), kind, 1)
    assert rows == [195_999, str(tmp_path / "tokens")]


def test_views_of_an_array_in_memory_are_sent_as_one_copy():
    import torch

    series = np.arange(2**20)
    views = sliding_window_view(series, 513), series[::-2], torch.from_numpy(series)[5:]

    def row(_):
        arrays = list(map(np.asarray, views))
        return [int(array[3].flat[0]) for array in arrays], *home_of(arrays[0])

    *values, path, size = read(row, "spawn", 1)
    assert values == [3, 2**20 - 7, 8]
    assert "unisample" in path
    assert size < 1.1 * series.nbytes


def test_a_replaced_file_gives_workers_the_callers_rows(kind, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(9000))
    with open(tmp_path / "x.npy", "rb") as file:
        pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    old = np.load(tmp_path / "x.npy", mmap_mode="r")
    np.save(tmp_path / "new.npy", -np.arange(9000))
    os.replace(tmp_path / "new.npy", tmp_path / "x.npy")
    new = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert read(lambda _: (old[5], pages[-8], new[5]), kind, 1) == [5, 8999 % 256, -5]


def test_a_replaced_open_file_is_an_error_in_fresh_interpreters(tmp_path):
    (tmp_path / "old").write_text("1")
    (tmp_path / "new").write_text("2")
    with open(tmp_path / "old") as file:
        os.replace(tmp_path / "new", tmp_path / "old")
        assert read(lambda _: file.read(), "fork", 1) == ["1"]
        with pytest.raises(TypeError, match="has been replaced"):
            read(lambda _: file.read(), "spawn", 1)


def test_an_edited_copy_on_write_memmap_keeps_its_edits(kind, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(9000, int))
    edited = np.load(tmp_path / "x.npy", mmap_mode="c")
    edited[3] = 7
    assert read(lambda _: edited[3], kind, 1) == [7]


NO_ROOM = """
import resource, signal, sys, numpy as np, unisample as us
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
try:
    list(us.Loader(np.zeros((4, 2**18)), 2, num_workers=1, workers=sys.argv[1]))
except OSError as error:
    print(error)
"""


def test_no_room_for_shared_memory_is_a_named_error(kind, tmp_path):
    assert "through shared memory; make room" in run_script(tmp_path, NO_ROOM, kind)


@pytest.mark.parametrize("folder", ["données 数据", "missing"])
def test_the_temporary_folder_does_not_matter(kind, folder, tmp_path):
    (tmp_path / "données 数据").mkdir()
    code = """
        import sys, numpy as np, unisample as us
        loader = us.Loader(np.ones((4, 9000)), 2, num_workers=1, workers=sys.argv[1])
        print(sum(map(np.sum, loader)))
    """
    assert run_script(tmp_path, code, kind, TMPDIR=str(tmp_path / folder)) == "36000.0"


def test_workers_remove_nothing_that_the_program_owns(kind, tmp_path):
    code = """
        import multiprocessing, os, sys, tempfile, time
        from multiprocessing.shared_memory import SharedMemory
        import unisample as us

        class Scratch:
            def __init__(self, cache):
                os.mkdir("scratch")
                self.file, self.memory = tempfile.NamedTemporaryFile(), SharedMemory(None, True, 8)
                self.cache = cache
            def __len__(self): return 1
            def __getitem__(self, index): return self.cache["key"] + self.memory.buf[0]
            def __del__(self): os.rmdir("scratch")

        manager = multiprocessing.get_context("fork").Manager()
        data = Scratch(manager.dict(key=7))
        with us.Loader(data, 1, num_workers=2, workers=sys.argv[1]) as loader:
            print([batch.item() for _ in range(3) for batch in loader])
        paths = "scratch", data.file.name, f"/dev/shm/{data.memory.name}"
        print(list(map(os.path.exists, paths)))
        data.memory.unlink()
    """
    assert run_script(tmp_path, code, kind) == "[7, 7, 7]\n[True, True, True]"


def test_a_fork_prints_to_a_test_runners_file(capfd):
    assert read(lambda n: print("row") or n, "fork", 1) == [0]
    assert capfd.readouterr().out == "row\nrow\n"
