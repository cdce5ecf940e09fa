"""Each command, from the start of Python to its exit, and `compare` beside just reading."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

import unisample as us
from benchmarks.timing import Result, best, epochs_of, race

ROOT = Path(__file__).parents[1]
FILES, LIMIT = 1000, 30
READ_SCRIPT = """
import runpy, sys
sys.argv.pop(0)
loader = runpy.run_path(sys.argv[0])["loader"]
[list(loader) for epoch in range(2)]
"""


def cases() -> Iterator[Result]:
    script = ROOT / "examples/port_me.py"
    with tempfile.TemporaryDirectory() as folder:
        for work, *arguments in (
            ("`lookup`", "lookup", "RandomSampler"),
            ("`translate`", "translate", "torch.nn.init.normal_(w)", "--to", "jax"),
            ("`reference`", "reference", folder),
            ("`port` on one file", "port", script, "--to", "jax"),
        ):
            yield Result(work, f"{_seconds(*arguments):.2f} s", "", "", "")
    yield _compare_command(script)
    yield from _compare_function()
    yield Result("`conform`", f"{_seconds('conform', repeats=1):.0f} s", "", "", "")
    yield _tree()


def _seconds(*arguments: object, repeats: int = 3) -> float:
    command = [sys.executable, "-m", "unisample", *map(str, arguments)]

    def run() -> None:
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.stdout, done.stderr  # its status may be 1, for a call that needs a person

    return best(run, repeats=repeats)[0]


def _compare_command(script: Path) -> Result:
    ours = [sys.executable, "-m", "unisample", "compare", *[f"{script}:loader"] * 2]
    reading = [sys.executable, "-c", READ_SCRIPT, str(script)]

    def run(*commands: list[str]) -> None:
        for command in commands:
            subprocess.run(command, capture_output=True, check=True)

    first, second = best(lambda: run(ours), lambda: run(reading, reading), repeats=3)
    figures = f"{first:.2f} s", "Only reading both", f"{second:.2f} s", f"{second / first:.2f}x"
    return Result("`compare` on two torch scripts", *figures)


def _compare_function() -> Iterator[Result]:
    """Rows in memory are the worst case: reading them is one copy."""
    rng, count = np.random.default_rng(0), 100_000
    pixels = rng.integers(0, 256, (count // 2, 32, 32, 3), np.uint8)
    datasets = {
        "32 floats": us.ArrayDataset(rng.random((count * 10, 32), np.float32)),
        "Python dicts": us.wrap([{"text": f"row {n}" * 5, "label": n} for n in range(count)]),
        "32 x 32 images": us.ArrayDataset(pixels),
    }
    for name, dataset in datasets.items():
        a, b = (us.Loader(dataset, 128, shuffle=True, seed=0) for _ in "ab")
        work, rows = f"`us.compare` on rows of {name}, in memory", 4 * len(dataset)
        yield race(
            work, partial(us.compare, a, b), rows, "Only reading", epochs_of(a, 4), repeats=3
        )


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
