"""Ten times the rows take ten times the work, and what streams takes no more memory."""

import cProfile
import gzip
import tracemalloc
from collections import deque
from contextlib import chdir
from pathlib import Path

import pytest

import unisample as us
from tests.bad_rows import Flaky
from tests.stress.formats import tar_of
from unisample.datasets.formats.stored import staging
from unisample.files import line_index, unpacking


def drain(data, **options):
    deque(us.Loader(data, 64, **options), 0)


def opening(dataset, name, content):
    Path(name).write_bytes(content)
    return lambda: dataset(name)[-1]


def stream(rows):
    tokens = us.StreamDataset(lambda: ([n] * 5 for n in range(rows))).filter(any).shuffle(50)
    return us.StreamDataset.mix([tokens, tokens]).windows(16)


def resumed(rows):
    loader = us.Loader(stream(rows), 8)
    deque(loader.steps(rows // 20), 0)
    loader.load_state_dict(loader.state_dict())
    return loader.peek


LINE, OBJECT = b"some words on a line\n", b'{"text": "some words", "ids": [1, 2.5]}\n'
STREAMING = {
    "text": lambda n: opening(us.TextDataset, "a.txt", LINE * n),
    "packed": lambda n: opening(us.TextDataset, "a.txt.gz", gzip.compress(LINE * n * 20)),
    "jsonl": lambda n: opening(us.JsonlDataset, "a.jsonl", OBJECT * n),
    "csv": lambda n: opening(us.CsvDataset, "a.csv", b"n,text\n" + b'1,"some\nwords"\n' * n),
    "stream": lambda n: lambda: drain(stream(n)),
    "resume": resumed,
}
JOBS = STREAMING | {
    "tar": lambda n: opening(us.TarDataset, "a.tar", tar_of({f"{k}.x": b"" for k in range(n)})),
    "write": lambda n: lambda: us.write(({"n": k, "text": "words"} for k in range(n)), "out"),
    "skips": lambda n: lambda: drain(us.wrap(range(n)).map(Flaky(range(0, n, 100))), skip_errors=n),
}


def cost(job, rows, folder):
    """The number of calls, and the peak of memory."""
    folder.mkdir()
    with chdir(folder):
        run = JOBS[job](rows)
        tracemalloc.start()
        with cProfile.Profile() as profile:
            run()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return sum(entry.callcount for entry in profile.getstats()), peak


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS)
def test_ten_times_the_rows(job, tmp_path, monkeypatch):
    # Small data then takes the ways of large.
    monkeypatch.setattr(staging, "PART_BYTES", 1 << 14)
    monkeypatch.setattr(line_index, "_HELD", 0)
    for module in line_index, unpacking:
        monkeypatch.setattr(module, "_PIECE", 1 << 12)
    _, (calls, peak), (more_calls, higher) = (
        cost(job, rows, tmp_path / str(rows)) for rows in (100, 600, 6000)
    )
    assert more_calls < 11 * calls
    assert higher < (1.5 if job in STREAMING else 11) * peak
