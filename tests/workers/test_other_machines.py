"""`executor=` on workers that share no file with the Loader: a Dask cluster on this machine."""

import os
import signal
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

import unisample as us
from tests.processes import wait_until
from tests.reading import flat, items, plain

pytestmark = pytest.mark.slow

# Dask runs this in each worker as it starts, also in one that replaces a killed one.
ANOTHER_MACHINE = """
from unisample.workers.shared_files import FileReference
def missing(self, descriptor=None):
    raise FileNotFoundError(self.path)
FileReference.verify = missing
"""


@pytest.fixture(scope="module")
def client():
    addresses = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    options = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    options |= {"n_workers": 2, "threads_per_worker": 1, "preload": [ANOTHER_MACHINE]}
    with LocalCluster(**addresses, **options) as cluster, Client(cluster) as client:
        yield client


class Counting(Executor):
    """Counts the requests that carry the dataset."""

    def __init__(self, executor):
        self.executor, self.sent = executor, 0

    def submit(self, request):
        self.sent += getattr(request, "data", None) is not None
        return self.executor.submit(request)


def table(folder):
    np.save(folder / "x.npy", np.arange(200_000).reshape(100, -1))
    mapped = us.ArrayDataset(np.load(folder / "x.npy", mmap_mode="r"))
    return mapped.random_map(lambda row, rng: (row[0][0], rng.random()))


def test_the_batches_are_the_same_and_the_dataset_is_sent_once(client, tmp_path):
    data = table(tmp_path)
    for _ in range(3):  # warm workers finish one copy before the next has arrived
        executor = Counting(client.get_executor())
        here, there = (us.Loader(data, 8, shuffle=True, executor=one) for one in (None, executor))
        assert [items(there) for _ in range(4)] == [items(here) for _ in range(4)]
        assert 1 <= executor.sent <= 4  # the scheduler may give one worker both of a round


def test_a_change_between_passes_and_an_error_arrive(client):
    options = {"k": 1}
    data = us.wrap(range(4)).map(lambda n: n // options["k"])
    loader = us.Loader(data, 2, executor=client.get_executor())
    assert flat(items(loader)) == [0, 1, 2, 3]
    options["k"] = 2
    assert flat(items(loader)) == [0, 0, 1, 1]
    options["k"] = 0
    with pytest.raises(ZeroDivisionError):
        items(loader)


def test_a_killed_worker_loses_no_row(client, tmp_path):
    data = table(tmp_path)
    loader = us.Loader(data, 2, shuffle=True, executor=client.get_executor(), timeout=100)
    seen = []
    for batch in loader:
        seen.append(plain(batch))
        if len(seen) == 5:
            before = set(client.run(os.getpid).values())
            os.kill(min(before), signal.SIGKILL)
        if len(seen) == 20:  # its replacement joins without the dataset
            assert wait_until(lambda: len(client.nthreads()) == 2)
    assert seen == items(us.Loader(data, 2, shuffle=True))


def test_an_executor_of_an_unknown_kind_in_this_process_gets_the_dataset_itself():
    read = []
    with ThreadPoolExecutor(2) as threads:
        data = us.wrap(range(4)).map(lambda n: read.append(n) or n)
        assert flat(items(us.Loader(data, 2, executor=Counting(threads)))) == sorted(read)
