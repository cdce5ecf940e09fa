"""Running a driver's function on two processes."""

import pickle
import sys
import tempfile
from pathlib import Path

from tests.integration.test_launchers import BIN, HOST, PROGRAMS, free_port, launch, torchrun


def on_two(function, job):
    """What `function(job)` returns on each rank."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "call").write_bytes(pickle.dumps((function, job)))
        return torchrun(folder, "call.py")


def joined(ranks):
    """Each step's batches, in rank order."""
    return [first + second for first, second in zip(*ranks, strict=True)]


def under_msrun(folder):
    cluster = "--worker_num=2", "--local_worker_num=2", f"--master_addr={HOST}", "--join=True"
    program = PROGRAMS / "mindspore_ranks.py"
    return launch(
        folder, [BIN / "msrun", *cluster, f"--master_port={free_port()}", program, folder]
    )


def under_keras(backend, folder):
    (folder / "backend").write_text(backend)
    if backend == "torch":
        return torchrun(folder, "keras_ranks.py")
    command = [sys.executable, PROGRAMS / "keras_ranks.py", folder, f"{HOST}:{free_port()}"]
    return launch(folder, [*command, 0], [*command, 1])


class OneLaunch:
    """For a program that trains and then evaluates: starting it costs more than both."""

    def __init__(self, start):
        self._start = start

    def train(self, job):
        (job.folder / "call").write_bytes(pickle.dumps(job))
        trained, self._evaluated = zip(*self._start(job.folder), strict=True)
        return joined(trained)

    def evaluate(self, job):
        return [row for rank in self._evaluated for row in rank]
