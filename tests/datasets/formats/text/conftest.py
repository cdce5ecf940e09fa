import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("UNISAMPLE_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
    return folder


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request, monkeypatch):
    """Small files, read as large ones are: in many blocks, with the index left in the cache."""
    if request.param == "many blocks":
        monkeypatch.setattr("unisample.files.line_index._PIECE", 7)
        monkeypatch.setattr("unisample.files.line_index._HELD", 0)
        monkeypatch.setattr("unisample.datasets.formats.text.csv_scan._HEAD_LINES", 6)
