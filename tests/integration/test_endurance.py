"""Long runs and killed workers leave nothing behind, and reading ahead is bounded."""

import gc
import os
import signal
import tempfile
import threading
from concurrent.futures import BrokenExecutor
from pathlib import Path

import numpy as np
import pytest

import unisample as us
from tests.chunks import SizedNumbers
from tests.processes import children
from tests.reading import flat, items

pytestmark = pytest.mark.slow


@pytest.fixture
def held(tmp_path, monkeypatch):
    """A function that counts threads, processes, temporary files and file handles."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def count():
        gc.collect()
        return {
            "threads": threading.active_count(),
            "processes": len(children()),
            "files": len(list(tmp_path.rglob("*"))),
            "handles": len(list(Path("/dev/fd").iterdir())),
        }

    gc.freeze()  # or each count would walk all that the frameworks hold
    yield count
    gc.unfreeze()


def chunked():
    return us.ChunkDataset(SizedNumbers([3, 3]), 3, preloader_count=2).map(abs)


WIDE = np.zeros((6, 2000))  # wide enough for batches to travel through files
LOADERS = {
    "plain": lambda: us.Loader(WIDE, 3, shuffle=True),
    "planned": lambda: us.Loader(WIDE, batch_sampler=us.TokenBudgetSampler(range(6), 10)),
    "threads": lambda: us.Loader(WIDE, 3, shuffle=True, num_workers=2, workers="threads"),
    "processes": lambda: us.Loader(WIDE, 3, shuffle=True, num_workers=1, workers="processes"),
    "chunks": lambda: us.Loader(chunked()),
    "chunks on threads": lambda: us.Loader(chunked(), num_workers=2, workers="threads"),
}


def grown(before, after):
    return {what: count - before[what] for what, count in after.items() if count > before[what]}


@pytest.mark.parametrize("name", LOADERS)
def test_a_thousand_epochs(name, held):
    before, marks = held(), []
    with LOADERS[name]() as loader:
        for epochs in (50, 950):
            for epoch in range(epochs):
                assert sum(map(len, loader)) == 6
                if not epoch % 10 and name != "processes":
                    next(iter(loader))
                    loader.load_state_dict(loader.state_dict())
                    loader.set_epoch(loader.epoch)
                    items(loader)
            marks.append((held(), len(gc.get_objects())))
    assert set(grown(marks[0][0], marks[1][0]).values()) <= {1}  # threads start on demand
    assert marks[1][1] - marks[0][1] < 500  # fewer objects than one per epoch
    assert not grown(before, held())


@pytest.mark.parametrize("chunks", [False, True])
def test_a_worker_that_is_killed_loses_no_row(chunks, held):
    before, others = held(), children()
    data = us.ChunkDataset(SizedNumbers([50] * 4), 2) if chunks else us.wrap(range(200))
    with us.Loader(data.map(abs), 2, num_workers=2) as loader:
        batches = iter(loader)
        seen = items(batches, 3)
        worker = (children() - others).pop()
        os.kill(worker.pid, signal.SIGKILL)
        with pytest.raises(BrokenExecutor):
            seen.extend(batch.tolist() for batch in batches)
        assert sorted(flat(seen + items(loader))) == list(range(200))
    assert not grown(before, held())


def test_a_full_queue_waits_and_counts_for_nothing():
    reads = threading.Semaphore(0)
    data = us.wrap(range(100)).map(lambda row: (reads.release(), row)[1])
    with us.Loader(data, 1, num_workers=2, workers="threads", prefetch=5) as loader:
        batches = iter(loader)
        next(batches)
        assert all(reads.acquire(timeout=30) for _ in range(6))
        assert loader.state_dict()["position"] == 1
    assert not reads.acquire(blocking=False)
