"""Writing and indexing survive a kill at any moment, a full disk, and ranks that start together.

For a longer run, in an empty folder: `python -m tests.stress.interrupting 100 [job ...]`.
"""

import errno
import gzip
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import threading
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

import unisample as us
from tests.reading import flat
from tests.stress.capped import faults_in
from tests.stress.formats import tar_of
from unisample.datasets.formats.stored import staging
from unisample.files import line_index

NUMBERS, RANKS = list(range(400)), 8
FORK = multiprocessing.get_context("fork")
ON_DISK = ("open", "write", "flush", "fsync", "replace", "rename", "unlink", "rmdir", "__exit__")


def make_files():
    lines = "".join(f"{number}\n" for number in NUMBERS)
    Path("a.txt").write_text(lines)
    Path("a.csv").write_text(f"n\n{lines}", "utf-16")
    Path("a.jsonl.gz").write_bytes(gzip.compress(b"".join(b'{"n": %d}\n' % n for n in NUMBERS)))
    for first in NUMBERS[::200]:
        files = {f"{n}.n": b"%d" % n for n in NUMBERS[first : first + 200]}
        Path(f"{first}.tar").write_bytes(tar_of(files))
    us.write(range(2000), "earlier", overwrite=True)


def document(number):
    """The later rows widen a column, so the earlier parts are written twice."""
    return {"n": number, "tokens": np.full(3, number), "score": 0.5 if number > 300 else 1}


def write(rows, overwrite=False, **options):
    if overwrite or Path("out/_unfinished").exists() or not Path("out/_unisample.json").exists():
        us.write(rows, "out", overwrite=overwrite, **options)
    files = Path("out").glob("*.arrow")
    assert sum(pa.ipc.open_file(file).read_all().num_rows for file in files) == len(NUMBERS)
    return us.read("out")


DOCUMENTS = us.wrap(NUMBERS).map(document)
INDEXING = {
    "text": lambda: us.TextDataset("a.txt").map(lambda row: {"n": row["text"]}),
    "recoded": lambda: us.CsvDataset("a.csv"),
    "packed": lambda: us.JsonlDataset("a.jsonl.gz"),
    "tar": lambda: us.TarDataset("*.tar"),
}
JOBS = INDEXING | {
    "write": lambda: write(DOCUMENTS),
    "write on workers": lambda: write(DOCUMENTS, num_workers=2),
    "write a stream": lambda: write(us.StreamDataset(NUMBERS).map(document)),
    "write a generator": lambda: write(map(document, NUMBERS)),
    "overwrite": lambda: write(DOCUMENTS, overwrite=True),
}


def start_cold(job):
    for folder in "cache", "out":
        shutil.rmtree(folder, ignore_errors=True)
    if job == "overwrite":
        shutil.copytree("earlier", "out")


def numbers_in(dataset, **options):
    return [int(n) for batch in us.Loader(dataset, 64, **options) for n in batch["n"]]


def check_recovery(job):
    assert numbers_in(JOBS[job]()) == NUMBERS
    assert not [*Path().rglob("*.draft"), *Path().rglob("_unfinished")]


def started(function, *arguments):
    (process := FORK.Process(target=function, args=arguments)).start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


def run_counting(job, names, last=None):
    """How many built-in functions of these names it calls. It is killed at the `last`."""
    calls, own = 0, os.getpid()

    def count(frame, event, function):
        nonlocal calls
        if event == "c_call" and (not names or function.__name__ in names) and os.getpid() == own:
            calls += 1
            if calls == last:
                os.kill(own, signal.SIGKILL)

    threading.setprofile(count)
    sys.setprofile(count)
    JOBS[job]()
    threading.setprofile(None)
    sys.setprofile(None)
    return calls


def killed(job, rng):
    names = rng.choice([None, ON_DISK, ON_DISK])
    calls = calls_in(job, names)
    start_cold(job)
    for _ in range(rng.randint(1, 3)):
        process = started(run_counting, job, names, rng.randint(1, calls))
        assert exit_code(process) in (0, -signal.SIGKILL)
        if Path("out/_unisample.json").exists() and not Path("out/_unfinished").exists():
            assert len(list(us.read("out"))) in (2000, len(NUMBERS))
    check_recovery(job)


@cache
def calls_in(job, names):
    start_cold(job)
    return run_counting(job, names)


def limit_sizes(rng):
    limit = int(2 ** rng.uniform(0, 14))
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))


def limit_files(rng):
    left = rng.randrange(12)

    def refuse(event, arguments):
        nonlocal left
        creates = event == "os.mkdir" or (event == "open" and arguments[2] & os.O_CREAT)
        path = Path(os.fsdecode(arguments[0])).absolute() if creates else Path()
        is_ours = any(path.is_relative_to(Path.cwd() / folder) for folder in ("cache", "out"))
        if is_ours and not path.exists() and (left := left - 1) < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(refuse)


def out_of_space(job, rng):
    """A limit on files' sizes or number stands in for a full disk, for one process alone."""

    def run():
        rng.choice([limit_sizes, limit_files])(rng)
        try:
            dataset = JOBS[job]()
        except OSError as error:
            is_clear = job not in INDEXING or "UNISAMPLE_CACHE" in str(error)
            sys.exit(not (is_clear and error.errno in (errno.EFBIG, errno.ENOSPC)))
        assert numbers_in(dataset) == NUMBERS

    start_cold(job)
    assert exit_code(started(run)) == 0
    check_recovery(job)


def ranks_together(job, rng):
    """Each row comes once, and each entry is made once. One more process is killed among them."""
    if job not in INDEXING:
        return
    calls, barrier, found = calls_in(job, ON_DISK), FORK.Barrier(RANKS), FORK.SimpleQueue()

    def run(rank):
        made = []
        sys.addaudithook(lambda event, paths: event == "os.rename" and made.append(paths[1]))
        barrier.wait()
        found.put((numbers_in(JOBS[job](), shuffle=True, num_replicas=RANKS, rank=rank), made))

    start_cold(job)
    ranks = [started(run, rank) for rank in range(RANKS)]
    exit_code(started(run_counting, job, ON_DISK, rng.randint(1, calls)))
    assert list(map(exit_code, ranks)) == [0] * RANKS
    rows, made = zip(*(found.get() for _ in ranks), strict=True)
    assert sorted(flat(list(rows))) == NUMBERS
    assert len(flat(list(made))) == len(set(flat(list(made))))
    check_recovery(job)


def attempt(case):
    mishap, job, seed = case
    mishap(job, random.Random(f"{job} {seed}"))


def main(count, *jobs):
    warnings.simplefilter("ignore")
    os.environ["UNISAMPLE_CACHE"] = os.path.abspath("cache")
    tempfile.tempdir = os.getcwd()
    staging.PART_BYTES, line_index._HELD = 6000, 0  # small data then takes the ways of large
    make_files()
    for job in jobs or JOBS:
        JOBS[job]()  # so that the forks import nothing
    counts = {killed: int(count), out_of_space: int(count), ranks_together: -(-int(count) // 4)}
    cases = [(m, job, seed) for m in counts for job in jobs or JOBS for seed in range(counts[m])]
    for (mishap, job, seed), fault in faults_in(attempt, cases).items():
        print(f"{job}, {mishap.__name__}, seed {seed}: {fault!r}")


if __name__ == "__main__":
    main(*sys.argv[1:])
