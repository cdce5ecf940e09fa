"""`download=True`, from a server on 127.0.0.1."""

import io
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.dialects.torchvision import files
from unisample.dialects.torchvision.on_numpy import datasets


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        mirror, name = self.path.split("/")[1:]
        if mirror == "gone":
            self.send_error(404)
            return
        content = self.server.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"good": content, "cut": content[:-5], "wrong": content[::-1]}[mirror])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.files = [], files.gzipped(files.idx_files())
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def digits(server, *names):
    class MNIST(datasets.MNIST):
        mirrors = tuple(f"{server.address}/{name}/" for name in names)
        resources = tuple((name, files.md5(content)) for name, content in server.files.items())

    return MNIST


def cifar(server):
    contents, kind = files.cifar_files(datasets.CIFAR10)
    server.files = {kind.filename: (archive := files.tarred(contents))}
    kind.url, kind.tgz_md5 = f"{server.address}/good/{kind.filename}", files.md5(archive)
    return kind


def visible(folder):
    return sorted(
        path.name for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"
    )


def test_the_first_sound_mirror_is_used_and_only_once(server, tmp_path):
    kind = digits(server, "gone", "cut", "wrong", "good")
    assert len(kind(tmp_path, download=True)) == 24
    assert visible(tmp_path) == sorted([*server.files, *files.idx_files()])
    server.asked.clear()
    assert len(kind(tmp_path, train=False, download=True)) == 24
    assert not server.asked


def test_a_failure_names_each_address_and_leaves_no_file(server, tmp_path):
    with pytest.raises(RuntimeError, match=r"(?s)gone.*404.*cut.*broke off.*wrong.*checksum"):
        digits(server, "gone", "cut", "wrong")(tmp_path, download=True)
    assert not visible(tmp_path)


def test_nothing_is_fetched_unless_asked_for(server, tmp_path):
    with pytest.raises(RuntimeError, match="pass download=True"):
        digits(server, "good")(tmp_path)
    assert not server.asked


def test_ranks_that_start_together_fetch_once(server, tmp_path):
    kind = cifar(server)
    with ThreadPoolExecutor(4) as ranks:
        sizes = ranks.map(lambda _: len(kind(tmp_path / "new", download=True)), range(4))
        assert list(sizes) == [30] * 4
    assert len(server.asked) == 1


def test_a_cut_file_is_refused_or_restored(server, tmp_path):
    kind = cifar(server)
    kind(tmp_path, download=True)
    batch = tmp_path / kind.base_folder / "data_batch_2"
    batch.write_bytes(batch.read_bytes()[:-99])
    with pytest.raises(ValueError, match="data_batch_2"):
        kind(tmp_path)
    assert len(kind(tmp_path, download=True)) == 30
    assert len(server.asked) == 1


def test_other_cifar_files_are_used_with_a_warning(server, tmp_path):
    kind = cifar(server)
    files.write(tmp_path, files.cifar_files(datasets.CIFAR10)[0])
    kind.test_list = datasets.CIFAR10.test_list
    with pytest.warns(UserWarning, match="test_batch is used, but its checksum"):
        assert len(kind(tmp_path, train=False, download=True)) == 6
    assert not server.asked


def test_emnist_is_a_zip_of_gzipped_files(server, tmp_path):
    contents = files.idx_files("emnist-letters-train", "emnist-letters-test")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.gzipped(contents).items():
            archive.writestr(f"gzip/{name}", content)
    server.files = {"gzip.zip": packed.getvalue()}

    class EMNIST(datasets.EMNIST):
        url, md5 = f"{server.address}/good/gzip.zip", files.md5(packed.getvalue())

    assert len(EMNIST(tmp_path, "letters", download=True)) == 24
    assert visible(tmp_path) == sorted([*contents, "gzip.zip"])


def test_an_archive_stays_inside_its_folder(tmp_path):
    files.write(tmp_path / "inner", {"one.tgz": files.tarred({"../../outside": b""})})
    with pytest.raises(tarfile.FilterError):
        datasets.utils.extract_archive(tmp_path / "inner/one.tgz")
    assert visible(tmp_path) == ["one.tgz"]
