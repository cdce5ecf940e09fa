"""The cache drops what nothing can use, and past its size what nothing has used for a day."""

import fcntl
import gzip
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import unisample as us
from unisample.files import locks, pruning

DAYS_AGO = (time.time() - 2 * 24 * 3600,) * 2


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNISAMPLE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def opened(tmp_path):
    def opened(name):
        (tmp_path / name).write_bytes(gzip.compress(f"{name}\n".encode()))
        return us.TextDataset(tmp_path / name)

    return opened


def copies(cache):
    paths = (path for path in cache.glob("unpacked-*/*") if not path.suffix)
    return sorted(path.read_bytes().partition(b"\n")[0].decode() for path in paths)


def age(cache):
    pruning._touch.cache_clear()
    for path in cache.glob("*/*"):
        if path.suffix == ".lock":
            os.utime(path, DAYS_AGO)


def test_files_that_come_and_go_leave_nothing_that_grows(tmp_path, cache, opened):
    for number in range(15):
        opened(f"{number}.gz")
        opened("rewritten.gz")
        (tmp_path / f"{number}.gz").unlink()
    assert len(copies(cache)) <= 3
    assert len(list(cache.glob("*/*"))) <= 12


def test_past_its_size_only_idle_entries_go(cache, opened, monkeypatch):
    idle, busy = opened("idle.gz"), opened("busy.gz")
    age(cache)
    opened("a.gz")
    assert copies(cache) == ["a.gz", "busy.gz", "idle.gz"]
    monkeypatch.setenv("UNISAMPLE_CACHE_SIZE", "1")
    busy[0]
    opened("b.gz")
    assert copies(cache) == ["a.gz", "b.gz", "busy.gz"]
    assert idle[0] == {"text": "idle.gz"}


def test_what_is_being_made_or_is_not_this_machines_stays(tmp_path, cache, opened, monkeypatch):
    opened("locked.gz")
    (lock,) = cache.glob("unpacked-*/*.lock")
    (draft := lock.with_suffix(".killed.draft")).write_text("x")
    (foreign := lock.with_name("0" * 32)).write_text("foreign\n")
    foreign.with_suffix(".lock").write_text("{}")
    with monkeypatch.context() as patch:
        patch.setattr("platform.node", lambda: "another")
        opened("elsewhere.gz")
    for name in "locked.gz", "elsewhere.gz":
        (tmp_path / name).unlink()
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        opened("a.gz")
    assert copies(cache) == ["a.gz", "elsewhere.gz", "foreign", "locked.gz"]
    opened("b.gz")
    assert copies(cache) == ["a.gz", "b.gz", "elsewhere.gz", "foreign"]
    assert not draft.exists()


def test_a_lock_that_was_removed_during_the_wait_is_no_lock(tmp_path, monkeypatch):
    def flock(file, how):
        monkeypatch.undo()
        (tmp_path / "a.lock").unlink()

    monkeypatch.setattr(fcntl, "flock", flock)
    with ExitStack() as stack:
        assert not locks.wait_for_others(tmp_path / "a", stack)


def test_ranks_read_right_while_each_prunes(tmp_path, opened):
    def rank(number):
        for turn in range(10):
            assert opened(name := f"{number}-{turn % 2}.gz")[0] == {"text": name}
            assert us.TextDataset(shared.paths)[0] == shared[0] == {"text": "shared.gz"}

    shared = opened("shared.gz")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(rank, range(4)))


def test_a_large_cache_is_not_listed_for_each_entry(opened, monkeypatch):
    looks, is_stale = [], pruning._is_stale
    monkeypatch.setattr(pruning, "_is_stale", lambda *one: looks.append(1) or is_stale(*one))
    for number in range(100):
        opened(f"{number}.gz")
    assert len(looks) < 6 * 200
