"""Each command, from the start of Python to its exit."""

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
    script = ROOT / "examples/port_me.py"
    with tempfile.TemporaryDirectory() as folder:
        for work, *arguments in (
            ("`lookup`", "lookup", "RandomSampler"),
            ("`translate`", "translate", "torch.nn.init.normal_(w)", "--to", "jax"),
            ("`reference`", "reference", folder),
            ("`port` on one file", "port", script, "--to", "jax"),
            ("`compare` on two torch scripts", "compare", *[f"{script}:loader"] * 2),
        ):
            yield Result(work, f"{_seconds(*arguments):.2f} s", "", "", "")
    yield Result("`conform`", f"{_seconds('conform', repeats=1):.0f} s", "", "", "")
    yield _tree()


def _seconds(*arguments: object, repeats: int = 3) -> float:
    command = [sys.executable, "-m", "unisample", *map(str, arguments)]

    def run() -> None:
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.stdout, done.stderr  # its status may be 1, for a call that needs a person

    return best(run, repeats=repeats)[0]


def _tree() -> Result:
    """Every file has something to port."""
    programs = cycle(sorted((ROOT / "tests/porting").glob("*/*.py")))
    filling = cycle(sorted((ROOT / "unisample/datasets").glob("[a-z]*.py")))
    with tempfile.TemporaryDirectory() as folder:
        lines = 0
        for number in range(FILES):
            text = "".join(next(paths).read_text() for paths in (programs, filling, filling))
            lines += text.count("\n")
            Path(folder, f"module_{number}.py").write_text(text)
        seconds = _seconds("port", folder, "--to", "jax", repeats=2)
    work = f"`port` on {FILES:,} files of {lines // FILES} lines"
    return Result(work, f"{seconds:.1f} s", "", "", "", f"{LIMIT} s", seconds < LIMIT)
