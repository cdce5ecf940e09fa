import gzip

import pytest

import unisample as us
from tests.files.test_s3 import running, store  # noqa: F401

pytestmark = pytest.mark.slow


def test_a_bucket_is_read_through_failures_and_in_workers(store, write):  # noqa: F811
    write("a.csv", "n,text\n" + "".join(f"{n},a\n" for n in range(50)))
    write("b.csv.gz", gzip.compress(b"text,n\nb,50\n"))
    store.upload()
    store.faults = [503]
    data = us.CsvDataset(store.url, storage_options=store.options)
    store.faults = [503]
    assert data[7] == {"n": 7, "text": "a"}
    loader = us.Loader(data, 16, shuffle=True, num_workers=1, workers="spawn")
    assert sorted(n for batch in loader for n in batch["n"]) == list(range(51))
    store.methods.clear()
    us.CsvDataset(f"{store.url}/b.csv.gz", storage_options=store.options)[0]
    assert "GET" not in store.methods
