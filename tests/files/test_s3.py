"""s3fs against moto on 127.0.0.1, with made-up credentials."""

import os
import threading

import pytest
import s3fs
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

import unisample as us
from tests.datasets.formats.test_tar import by_key, shards, unbatched
from tests.datasets.test_readers import ids_of, reader_for, write
from tests.files.test_opening import whole
from unisample.files import retrying

pytestmark = pytest.mark.slow


class Store:
    """moto's S3, which notes each request and can fail some."""

    def __init__(self):
        self._app = DomainDispatcherApplication(lambda _: create_backend_app("s3"))
        self.methods, self.faults = [], []

    def __call__(self, request, begin):
        self.methods.append(request["REQUEST_METHOD"])
        if (fault := self.faults.pop() if self.faults else None) == 503:
            begin("503 Service Unavailable", [("Content-Length", "0")])
            return []
        body = b"".join(self._app(request, begin))
        return [body[: len(body) // 2] if fault == "cut" else body]


@pytest.fixture(scope="module")
def running():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setattr(retrying, "_FIRST_PAUSE", 0.001)
        server = make_server("127.0.0.1", 0, store := Store(), threaded=True)
        store.options = {
            "key": "made-up",
            "secret": "made-up",
            "endpoint_url": f"http://127.0.0.1:{server.port}",
            "client_kwargs": {"region_name": "eu-west-1"},
            "config_kwargs": {"retries": {"total_max_attempts": 1}},  # so that ours are tested
        }
        thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
        thread.start()
        store.system = s3fs.S3FileSystem(**store.options, skip_instance_cache=True)
        store.system.makedirs("bucket", exist_ok=True)  # moto keeps one store for the process
        yield store
        server.shutdown()
        thread.join()


@pytest.fixture
def store(running, tmp_path):
    running.url, running.faults = f"s3://bucket/{tmp_path.name}", []
    running.upload = lambda: [
        running.system.pipe(f"{running.url}/{path.name}", path.read_bytes())
        for path in tmp_path.iterdir()
    ]
    return running


@pytest.mark.parametrize("suffix", ["npy", "npz", "parquet", "arrow", "arrows"])
def test_readers_retry_resume_and_see_changes(store, tmp_path, suffix):
    def dataset():
        reader = reader_for(suffix)(store.url, storage_options=store.options)
        return us.ChunkDataset(reader, 2, shuffle=False)

    write(tmp_path / f"0.{suffix}", 0)
    store.upload()
    assert ids_of(dataset()) == [0, 1, 2]
    write(tmp_path / f"1.{suffix}", 3)
    store.upload()
    store.faults = [503, None, None, None, 503, None, 503]
    next(iter(first := dataset()))
    (resumed := dataset()).load_state_dict(state := first.state_dict())
    store.faults = [503, None, "cut"]
    assert ids_of(resumed) == [2, 3, 4, 5]
    write(tmp_path / f"1.{suffix}", 4)
    store.upload()
    with pytest.raises(ValueError, match=rf"1\.{suffix}: it has changed"):
        list(resumed)
    with pytest.raises(ValueError, match=rf"1\.{suffix} has changed"):
        dataset().load_state_dict(state)


@pytest.mark.parametrize("workers", ["threads", "fork", "spawn"])
def test_tar_shards_in_workers(store, tmp_path, workers):
    rows = shards(tmp_path)
    store.upload()
    data = us.TarDataset(f"{store.url}/*.tar", storage_options=store.options)
    store.methods, store.faults = [], [503, None, "cut"]
    loader = us.Loader(data, 4, shuffle=True, num_workers=2, workers=workers)
    assert by_key(unbatched(loader)) == rows
    assert set(store.methods) == {"GET"}


def test_streams_and_the_disk_cache(store, tmp_path, monkeypatch):
    monkeypatch.setenv("UNISAMPLE_REMOTE_CACHE_SIZE", "1MB")
    rows = shards(tmp_path, 1, 40, suffix=".tar.gz")
    store.upload()
    reader = us.TarDataset(store.url, index=False, storage_options=store.options)
    store.faults = ["cut", 503, "cut"]
    assert unbatched(us.ChunkDataset(reader, 4, shuffle=False)) == rows
    store.methods = []
    assert (unbatched(us.ChunkDataset(reader, 4, shuffle=False)), store.methods) == (rows, [])


def test_lasting_errors_keep_their_types(store, tmp_path):
    with pytest.raises(FileNotFoundError):
        whole(f"{store.url}/a", **store.options)
    store.faults = [503] * 99
    with pytest.raises(OSError, match="Service Unavailable"):
        us.ParquetReader(store.url, storage_options=store.options)
    assert len(store.faults) == 99 - 7


def test_a_delta_table_is_refused(store, tmp_path):
    write(tmp_path / "a.parquet", 0)
    store.upload()
    store.system.pipe(f"{store.url}/_delta_log/0.json", b"{}")
    with pytest.raises(ValueError, match="Delta"):
        us.ParquetReader(f"{store.url}/*.parquet", storage_options=store.options)
