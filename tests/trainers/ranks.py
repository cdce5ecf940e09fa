"""Running a driver's function on two processes."""

import pickle
import tempfile
from pathlib import Path

from tests.integration.test_launchers import torchrun


def on_two(function, job):
    """What `function(job)` returns on each rank."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "call").write_bytes(pickle.dumps((function, job)))
        return torchrun(folder, "call.py")


def joined(ranks):
    """Each step's batches, in rank order."""
    return [first + second for first, second in zip(*ranks, strict=True)]
