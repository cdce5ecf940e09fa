"""The disk cache of remote files."""

import os
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import unisample as us
from tests.datasets.formats.test_tar import by_key, unbatched, write
from tests.files.test_opening import whole
from unisample.files.blocks import BLOCK
from unisample.files.identity import Stamp
from unisample.files.opening import read_spans
from unisample.files.paths import find

CONTENT = random.Random(0).randbytes(10 * BLOCK + 5)
VARIABLE = "UNISAMPLE_REMOTE_CACHE_SIZE"


@pytest.fixture(autouse=True)
def cached(tmp_path, monkeypatch):
    """A function that lists the blocks."""
    monkeypatch.setenv("UNISAMPLE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv(VARIABLE, "10MB")
    (tmp_path / "a").write_bytes(CONTENT)
    return lambda: list((tmp_path / "cache/remote").glob("*/*"))


def total(paths):
    return sum(path.stat().st_size for path in paths)


def opened(url):
    (file,) = find(url, (), {})
    return file, Stamp.of(file)


def test_streams_and_spans_share_what_was_fetched(server):
    file = opened(f"{server.url}/a")
    assert read_spans(*file, [(5, BLOCK)]) == [CONTENT[5 : BLOCK + 5]]
    assert whole(f"{server.url}/a") == whole(f"{server.url}/a") == CONTENT
    assert read_spans(*file, [(0, 0), (10 * BLOCK, 5)]) == [b"", CONTENT[-5:]]
    assert sum(server.sent) == len(CONTENT)


@pytest.mark.slow
@pytest.mark.parametrize("size", ["0", "500kB", "1.5 MiB"])
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, len(CONTENT)), st.integers(0, 2 * BLOCK)), max_size=5))
def test_any_spans(server, monkeypatch, size, spans):
    monkeypatch.setenv(VARIABLE, size)
    spans = sorted((start, min(length, len(CONTENT) - start)) for start, length in spans)
    expected = [CONTENT[start : start + length] for start, length in spans]
    assert read_spans(*opened(f"{server.url}/a"), spans) == expected


def test_a_full_cache_keeps_what_is_in_use_and_drops_the_rest(
    server, tmp_path, monkeypatch, cached
):
    monkeypatch.setenv(VARIABLE, "600kB")
    (tmp_path / "b").write_bytes(CONTENT[::-1])
    for name in "ab":
        file, spans = opened(f"{server.url}/{name}"), [(n * BLOCK, 9) for n in range(10)]
        for _ in range(2):
            server.sent.clear()
            for span in spans:
                read_spans(*file, [span])
        assert server.sent == [9] * 6
        assert total(cached()) <= 600_000


def test_another_version_or_query_is_another_file(server, tmp_path):
    assert whole(f"{server.url}/a") == CONTENT
    (tmp_path / "a").write_bytes(CONTENT[::-1])
    assert whole(f"{server.url}/a") == CONTENT[::-1]
    server.etags, server.extra_headers = False, {"Last-Modified": "one day"}
    assert whole(f"{server.url}/a?id=1") == CONTENT[::-1]
    (tmp_path / "a").write_bytes(CONTENT)
    assert whole(f"{server.url}/a?id=2") == CONTENT


def test_a_file_with_no_version_is_not_kept(server, cached):
    server.etags = False
    assert (whole(f"{server.url}/a"), cached()) == (CONTENT, [])


def test_damaged_blocks_are_fetched_again(server, cached):
    whole(f"{server.url}/a")
    first, second, third, *_ = cached()
    first.write_bytes(second.read_bytes())
    os.truncate(second, 100)
    third.unlink()
    assert read_spans(*opened(f"{server.url}/a"), [(0, len(CONTENT))]) == [CONTENT]
    server.sent.clear()
    assert (whole(f"{server.url}/a"), server.sent) == (CONTENT, [])


def test_bad_settings(server, tmp_path, monkeypatch):
    monkeypatch.setenv("UNISAMPLE_CACHE", str(tmp_path / "a/cache"))
    with pytest.warns(UserWarning, match="set UNISAMPLE_CACHE"):
        assert whole(f"{server.url}/a") == CONTENT
    for name in (VARIABLE, "UNISAMPLE_RETRIES"):
        monkeypatch.setenv(name, "-1")
        with pytest.raises(ValueError, match=f"{name} must be .* got '-1'"):
            whole(f"{server.url}/a")


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["threads", "fork", "spawn"])
@pytest.mark.parametrize("size", [700_000, 2_000_000])
def test_workers_share_one_limit(server, tmp_path, monkeypatch, cached, workers, size):
    rows = [{"key": f"{n:02}", "bin": CONTENT[n * 30_000 :][:30_000]} for n in range(40)]
    write(tmp_path / "a.tar", [(f"{row['key']}.bin", row["bin"]) for row in rows])
    monkeypatch.setenv(VARIABLE, "0")
    data = us.TarDataset(f"{server.url}/a.tar")
    monkeypatch.setenv(VARIABLE, str(size))
    loader = us.Loader(data, 2, shuffle=True, num_workers=3, workers=workers)
    for _ in range(2):
        server.sent.clear()
        assert by_key(unbatched(loader)) == rows
    assert 500_000 < total(cached()) <= size
    assert bool(server.sent) == (size < 1_200_000)
