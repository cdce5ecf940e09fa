"""`skip_errors` is for bad rows, and hides neither an outage nor a changed file."""

import io
import tarfile

import aiohttp
import numpy as np
import pytest

import unisample as us


def tar(count):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for number in range(count):
            (member := tarfile.TarInfo(f"{number}.txt")).size = 1
            archive.addfile(member, io.BytesIO(b"x"))
    return packed.getvalue()


FORMATS = {
    "jsonl": (us.JsonlDataset, lambda count: b'{"n": 1}\n' * count),
    "csv": (us.CsvDataset, lambda count: b"a,b\n" + b"1,2\n" * count),
    "tar": (us.TarDataset, tar),
    "bin": (
        lambda path: us.TokenDataset(path, 2, dtype="u2"),
        lambda count: np.arange(count, dtype="u2").tobytes(),
    ),
}


class Wrapper:
    """A user's dataset, in whose `__getitem__` any error looks like a row's."""

    def __init__(self, dataset):
        self.dataset = dataset

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        return self.dataset[index]


USES = {
    "mapped": lambda data: data.map(dict),
    "wrapped": Wrapper,
    "streamed": lambda data: us.StreamDataset(data).filter(bool),
}
FAULTS = {
    "outage": (aiohttp.ClientResponseError, "could not fetch"),
    "changed there": (ValueError, "has changed"),
    "changed here": (ValueError, "has changed"),
    "removed here": (FileNotFoundError, "No such file"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_whole_files_failure_is_raised(server, tmp_path, monkeypatch, suffix, use, fault):
    monkeypatch.setenv("UNISAMPLE_RETRIES", "0")
    (dataset, content), (kind, message) = FORMATS[suffix], FAULTS[fault]
    (path := tmp_path / f"a.{suffix}").write_bytes(content(20))
    data = dataset(path if fault.endswith(" here") else f"{server.url}/{path.name}")
    loader = us.Loader(use(data), 4, skip_errors=1000)
    if fault == "outage":
        server.fault = lambda handler: 503
    elif fault == "removed here":
        path.unlink()
    else:
        path.write_bytes(content(40))
    with pytest.raises(kind, match=message):
        list(loader)
    assert not loader.skipped
