"""Every format over HTTP: what is fetched, failures, signed URLs and changes."""

import gzip
import itertools
import json
import os
import random

import aiohttp
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import unisample as us
from tests.datasets.formats import test_tar
from tests.datasets.formats.test_tar import by_key, shards, unbatched
from tests.datasets.test_readers import dataset, ids_of, write
from tests.files.server import in_turn
from tests.files.test_opening import whole
from unisample.files import retrying
from unisample.files.identity import Stamp
from unisample.files.opening import open_stream
from unisample.files.paths import find

SUFFIXES = ["npy", "npz", "parquet", "arrow", "arrows"]
CONTENT = random.Random(0).randbytes(1_500_000)


def read_all(reader):
    data = us.ChunkDataset(reader, 1000, cross_chunk_shuffle_count=2)
    data.state_dict()
    return sum(len(batch["id"]) for batch in data)


@pytest.mark.slow
@pytest.mark.parametrize("columns", [None, ["id"], ["id", "last"]])
def test_parquet_fetches_its_footer_once_and_the_chosen_columns(server, tmp_path, columns):
    rng, needed = np.random.default_rng(0), 0
    for number in range(20):  # more than there are parsed footers
        table = pa.table({name: rng.random(900) for name in ("id", "between", "last")})
        pq.write_table(table, path := tmp_path / f"{number}.parquet", row_group_size=300)
        footer = pq.read_metadata(path)
        chunks = [footer.row_group(g).column(c) for g in range(3) for c in range(3)]
        chosen = [one for one in chunks if one.path_in_schema in (columns or table.column_names)]
        needed += footer.serialized_size + 8 + sum(one.total_compressed_size for one in chosen)
    assert read_all(us.ParquetReader(f"{server.url}/{{0..19}}.parquet", columns)) == 18_000
    assert sum(server.sent) == needed


@pytest.mark.parametrize(
    ("suffix", "columns"), [("arrow", 1), ("arrow", 2), ("arrows", 2), ("npz", 1), ("npz", 2)]
)
def test_other_formats_fetch_little_more_than_they_need(server, tmp_path, suffix, columns):
    arrays = {"id": np.arange(40_000), "other": np.arange(40_000)}
    path, table = tmp_path / f"a.{suffix}", pa.table(arrays)
    if suffix == "npz":
        np.savez(path, **arrays)
    else:
        with (pa.ipc.new_file if suffix == "arrow" else pa.ipc.new_stream)(path, table.schema) as f:
            f.write_table(table, 10_000)
    reader = us.NumpyReader if suffix == "npz" else us.ArrowReader
    assert read_all(reader(f"{server.url}/a.{suffix}", list(arrays)[:columns])) == 40_000
    assert sum(server.sent) < 1.1 * columns * 320_000


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_other_request_fails(server, tmp_path, suffix):
    write(tmp_path / f"a.{suffix}", 0, 6)
    faults = itertools.cycle([503, None, "reset", None, "cut", None, 429, None])
    server.fault = lambda handler: next(faults)
    assert ids_of(dataset(suffix, f"{server.url}/a.{suffix}")) == list(range(6))


@pytest.mark.parametrize("passed", range(4))
def test_a_listing_that_fails_loses_no_file(server, tmp_path, passed):
    write(tmp_path / "a.npy", 0)
    write(tmp_path / "b.npy", 3)
    server.fault = in_turn(*[None] * passed, 503)
    assert ids_of(dataset("npy", f"{server.url}/*.npy")) == list(range(6))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("fault", "kind", "attempts"),
    [
        (503, aiohttp.ClientResponseError, 3),
        ("cut", aiohttp.ClientPayloadError, 3),
        (403, aiohttp.ClientResponseError, 1),
        (404, FileNotFoundError, 1),
    ],
)
def test_a_lasting_error_keeps_its_type(
    server, tmp_path, monkeypatch, suffix, fault, kind, attempts
):
    monkeypatch.setenv("UNISAMPLE_RETRIES", "2")
    write(tmp_path / f"a.{suffix}", 0, 2)
    data = dataset(suffix, f"{server.url}/a.{suffix}?sig=secret")
    server.fault, server.requests = lambda handler: fault, []
    with pytest.raises(kind) as caught:
        list(data)
    assert len(server.requests) == attempts
    told = f"{caught.value!r} {caught.value} {caught.value.__notes__}"
    assert f"a.{suffix}" in told
    assert "secret" not in told


def test_pauses_grow_and_heed_the_server(monkeypatch):
    pauses, state = [], random.getstate()
    monkeypatch.setattr(retrying.time, "sleep", pauses.append)

    def fail():
        error = ConnectionResetError()
        error.headers = {"Retry-After": "30" if len(pauses) == 5 else "soon"}
        raise error

    with pytest.raises(ConnectionResetError):
        retrying.retrying(fail, "a")
    assert [2**n / 8 <= pause <= 2**n / 4 for n, pause in enumerate(pauses[:5])] == [True] * 5
    assert (pauses[5:], random.getstate()) == ([30], state)


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("etags", [True, False])
def test_a_stream_goes_on_where_it_broke(server, tmp_path, ranges, etags):
    (tmp_path / "a.gz").write_bytes(packed := gzip.compress(CONTENT, 1))
    server.ranges, server.etags = ranges, etags
    server.fault = in_turn(None, "cut", 503, "cut", "reset")
    assert whole(f"{server.url}/a.gz") == CONTENT
    if ranges and etags:  # the client may drop much of what had arrived with the failure
        assert server.sent[-1] < len(packed)


@pytest.mark.parametrize("etags", [True, False])
def test_a_stream_never_joins_two_versions(server, tmp_path, etags):
    (tmp_path / "a").write_bytes(CONTENT * 4)
    server.etags, server.fault = etags, in_turn(None, "cut")
    (file,) = find(f"{server.url}/a", (), {})
    with open_stream(file, Stamp.of(file)) as stream:
        stream.read(10)
        (tmp_path / "a").write_bytes(CONTENT[::-1] * 4)
        with pytest.raises(ValueError, match="it has changed"):
            stream.read()


def test_only_silence_times_out(server, tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(b"one")
    timeouts, request = [], aiohttp.ClientSession.request

    def noting(self, *arguments, **options):
        timeouts.append(options.get("timeout", self.timeout))
        return request(self, *arguments, **options)

    monkeypatch.setattr(aiohttp.ClientSession, "request", noting)
    assert whole(f"{server.url}/a") == b"one"
    assert {(one.total, one.sock_read) for one in timeouts} == {(None, 60)}
    whole(f"{server.url}/a", client_kwargs={"timeout": aiohttp.ClientTimeout(7)})
    assert timeouts[-1].total == 7


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_a_file_that_is_served_with_a_content_encoding(server, tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"words"))
    server.extra_headers = {"Content-Encoding": "gzip"}
    assert whole(f"{server.url}/{name}") == b"words"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_signed_urls(server, tmp_path, suffix):
    def signed(signature):
        wanted = f"?sig={signature}%2F%3D&scope=a/b"
        server.fault = lambda h: None if h.command == "GET" and h.path.endswith(wanted) else 403
        return dataset(suffix, f"{server.url}/{{0,1}}.{suffix}{wanted}", shuffle=True)

    write(tmp_path / f"0.{suffix}", 0)
    write(tmp_path / f"1.{suffix}", 3)
    batches = iter(first := signed("secret"))
    next(batches)
    state, rest = first.state_dict(), ids_of(batches)
    assert "secret" not in f"{json.dumps(state)} {first.reader.describe(0)} {first.reader.paths}"
    (resumed := signed("another")).load_state_dict(state)
    assert ids_of(resumed) == rest


def test_storage_options_reach_each_request(server, tmp_path):
    write(tmp_path / "a.parquet", 0)
    server.fault = lambda handler: None if handler.headers["Authorization"] == "made up" else 401
    options = {"headers": {"Authorization": "made up"}}
    assert read_all(us.ParquetReader(f"{server.url}/a.parquet", storage_options=options)) == 3


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("etags", [True, False])
def test_a_change_is_refused(server, tmp_path, suffix, etags):
    server.etags, url = etags, f"{server.url}/a.{suffix}"
    write(tmp_path / f"a.{suffix}", 1)
    state, opened = dataset(suffix, url).state_dict(), dataset(suffix, url)
    write(tmp_path / f"a.{suffix}", 2)
    with pytest.raises(ValueError, match=rf"a\.{suffix} has changed"):
        dataset(suffix, url).load_state_dict(state)
    if etags or suffix in ("parquet", "npz"):
        with pytest.raises(ValueError, match="it has changed"):
            list(opened)


@pytest.mark.parametrize("remote", [True, False])
def test_a_change_that_leaves_the_footer_as_it_was(server, tmp_path, remote):
    def written(ids):
        pq.write_table(pa.table({"id": ids}), tmp_path / "a.parquet", compression="none")
        return dataset("parquet", f"{server.url if remote else tmp_path}/a.parquet")

    first, second = written([0, 1, 2, 9]), written([0, 2, 1, 9])
    assert first.reader.fingerprints() == second.reader.fingerprints()
    with pytest.raises(ValueError, match=r"a\.parquet has changed"):
        second.load_state_dict(first.state_dict())


@pytest.mark.parametrize("suffix", ["parquet", "npz"])
def test_a_state_fits_a_download(server, tmp_path, suffix):
    write(tmp_path / f"a.{suffix}", 0, 6)
    next(iter(remote := dataset(suffix, f"{server.url}/a.{suffix}")))
    (local := dataset(suffix, tmp_path)).load_state_dict(remote.state_dict())
    assert ids_of(local) == [2, 3, 4, 5]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_small_files_need_no_ranges(server, tmp_path, suffix):
    write(tmp_path / f"a.{suffix}", 0)
    server.ranges = False
    assert ids_of(dataset(suffix, f"{server.url}/a.{suffix}")) == [0, 1, 2]


def test_a_tar_sample_costs_one_request(server, tmp_path):
    rows, data = shards(tmp_path), us.TarDataset(f"{server.url}/s-{{000..002}}.tar")
    server.requests.clear()
    assert unbatched([data[[0, 7, 14]]]) == [rows[0], rows[7], rows[14]]
    assert [method for method, _ in server.requests] == ["GET"] * 3


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["threads", "fork", "spawn"])
def test_workers_retry_and_send_back_what_lasts(server, tmp_path, monkeypatch, workers):
    monkeypatch.setenv("UNISAMPLE_RETRIES", "3")
    rows, data = shards(tmp_path), us.TarDataset(f"{server.url}/s-{{000..002}}.tar")
    loader = us.Loader(data, 4, shuffle=True, num_workers=2, workers=workers)
    server.fault = in_turn(503, None, "cut", None, "reset")
    assert by_key(unbatched(loader)) == rows
    server.fault = lambda handler: 403
    with pytest.raises(aiohttp.ClientResponseError) as caught:
        list(loader)
    assert caught.value.status == 403


def test_an_unindexed_shard_is_known_by_more_than_its_start(server, tmp_path):
    def written(last):
        test_tar.write(tmp_path / "a.tar", [("a.bin", bytes(100_000)), last])
        os.utime(tmp_path / "a.tar", (ord(last[0]),) * 2)
        places = tmp_path / "a.tar", f"{server.url}/a.tar"
        return [us.TarDataset(place, index=False).fingerprints() for place in places]

    assert all(one != other for one, other in zip(written("b.bin"), written("c.bin"), strict=True))


def test_a_folder_is_listed_and_no_page_is_taken_for_rows(server, tmp_path):
    (tmp_path / "texts").mkdir()
    for name in "ab":
        (tmp_path / "texts" / f"{name}.txt").write_text(name)
    assert list(us.TextDataset(f"{server.url}/texts/")) == [{"text": "a"}, {"text": "b"}]
    for name in ("preview.bin", "wanted.html"):
        (tmp_path / name).write_text("\n<!DOCTYPE html>\n<p>Sign in</p>")
    with pytest.raises(ValueError, match=r"preview\.bin: its server has sent a web page"):
        us.TextDataset(f"{server.url}/preview.bin")
    with pytest.raises(ValueError, match="a web page"):
        us.TokenDataset(f"{server.url}/preview.bin", 4, dtype="uint8")
    assert len(us.TextDataset(f"{server.url}/wanted.html")) == 3
