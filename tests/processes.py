"""Running whole programs, and looking for what they leave behind."""

import os
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]


def environment(**more):
    return os.environ | {"PYTHONPATH": str(ROOT)} | more


def run_script(folder, code, *arguments, python=(sys.executable,), **variables):
    """What it prints. A new process has no framework loaded, so its workers may be forks."""
    (folder / "main.py").write_text(textwrap.dedent(code))
    done = subprocess.run(
        [*python, "main.py", *arguments],
        cwd=folder,
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def children():
    """This process's own, with any that has ended and was not waited for."""
    return set(psutil.Process().children())


def still_running(processes):
    running = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            running += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return running


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
