"""Calling tests/programs/with_keras.py in one process per backend: an import fixes Keras's."""

import atexit
import pickle
import subprocess
import sys
from functools import cache
from importlib.util import find_spec

from tests.processes import ROOT, environment


@cache
def process_for(backend):
    for name in ("keras", backend):
        if find_spec(name) is None:
            raise ModuleNotFoundError(f"{name} is not installed")
    process = subprocess.Popen(
        [sys.executable, ROOT / "tests/programs/with_keras.py"],
        env=environment(KERAS_BACKEND=backend),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    atexit.register(lambda: (process.kill(), process.communicate()))
    return process


def call(backend, function, *arguments, **options):
    """The function's result. Its error is raised here."""
    process = process_for(backend)
    pickle.dump((function, arguments, options), process.stdin)
    process.stdin.flush()
    result, error = pickle.load(process.stdout)
    if error is not None:
        raise error
    return result
