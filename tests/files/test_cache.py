import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from unisample.files.cache import cache_folder, cached_index
from unisample.files.identity import Stamp
from unisample.files.paths import find


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("UNISAMPLE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "data").write_bytes(b"one")
    return tmp_path / "data"


@pytest.fixture
def builds():
    return []


@pytest.fixture
def index(data, builds):
    def build():
        builds.append(data.read_bytes())
        return data.read_bytes().upper()

    (file,) = find(data, (), {})
    return lambda: cached_index("test-1", file, Stamp.of(file), build)


def entries():
    return [path for path in cache_folder().glob("*/*") if path.suffix != ".lock"]


def test_a_file_is_indexed_again_only_when_it_changes(data, index, builds):
    assert [index(), index()] == [b"ONE"] * 2
    before = data.stat()
    while data.stat().st_ctime_ns == before.st_ctime_ns:  # the clock moves in ticks
        data.write_bytes(b"two")
        os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [index(), index()] == [b"TWO"] * 2
    assert (builds, len(entries())) == ([b"one", b"two"], 1)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"x"])
def test_a_damaged_index_is_rebuilt(index, builds, damage):
    index()
    (entry,) = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert ([index(), index()], len(builds)) == ([b"ONE"] * 2, 2)


def test_those_who_start_together_share_the_work(index, builds):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: index(), range(8))) == {b"ONE"}
    assert len(builds) == 1


def test_a_cache_that_cannot_be_written_stops_nothing(data, index, monkeypatch):
    monkeypatch.setenv("UNISAMPLE_CACHE", str(data / "cache"))
    with pytest.warns(UserWarning, match="set UNISAMPLE_CACHE"):
        assert index() == b"ONE"


def test_the_default_is_the_users_cache_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("UNISAMPLE_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder() == tmp_path / "unisample"
