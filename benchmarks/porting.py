"""`unisample port` on a tree in which every file has something to port."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.timing import Result, best

ROOT = Path(__file__).parents[1]
FILES, LIMIT = 1000, 30


def cases() -> Iterator[Result]:
    programs = cycle(sorted((ROOT / "tests/porting").glob("*/*.py")))
    filling = cycle(sorted((ROOT / "unisample/datasets").glob("[a-z]*.py")))
    with tempfile.TemporaryDirectory() as folder:
        lines = 0
        for number in range(FILES):
            text = "".join(next(paths).read_text() for paths in (programs, filling, filling))
            lines += text.count("\n")
            Path(folder, f"module_{number}.py").write_text(text)
        command = [sys.executable, "-m", "unisample", "port", folder, "--to", "jax"]
        (seconds,) = best(lambda: subprocess.run(command, capture_output=True), repeats=2)
    work = f"`port` on {FILES:,} files of {lines // FILES} lines"
    yield Result(work, f"{seconds:.1f} s", "", "", "", f"{LIMIT} s", seconds < LIMIT)
