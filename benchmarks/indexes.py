"""What the index of a text file costs, in disk, time and memory, as the file grows."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Result

MANY = 10_000_000

# The seconds to open it, the peak memory after some batches, and a worker's own memory, in MB.
_MEASURE = """
import sys, time, psutil, unisample as us
us.JsonlDataset, us.Loader
start = time.perf_counter()
data = us.JsonlDataset(sys.argv[1])
print(time.perf_counter() - start)
list(map(len, us.Loader(data, 256, shuffle=True).steps(300)))
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1e3)
for workers in sys.argv[2:]:
    with us.Loader(data, 256, shuffle=True, num_workers=1, workers=workers) as loader:
        batches = iter(loader.steps())
        [next(batches)["id"][0] for _ in range(300)]
        print(max(one.memory_full_info().uss for one in psutil.Process().children()) / 1e6)
"""


def _measure(*arguments: str) -> list[float]:
    command = [sys.executable, "-c", _MEASURE, *arguments]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[1])
    return list(map(float, output.split()))


def cases() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as root:
        os.environ["UNISAMPLE_CACHE"] = f"{root}/cache"
        yield from _costs(root)


def _costs(root: str) -> Iterator[Result]:
    block = "".join(f'{{"id": {number}}}\n' for number in range(1000))
    paths = tiny, small, large = [f"{root}/{name}.jsonl" for name in ("tiny", "small", "large")]
    for path, rows in zip(paths, [MANY // 100, MANY // 10, MANY], strict=True):
        Path(path).write_text(block * (rows // 1000))
    building, peak = _measure(large)
    stored = Path(os.environ["UNISAMPLE_CACHE"]).rglob("*")
    size = sum(path.stat().st_size for path in stored if path.is_file()) / MANY
    yield Result("An index, per row", f"{size:.1f} B", "", "", "", "at most 16 B", size <= 16)
    opening, _, *workers = _measure(large, "fork", "spawn")
    figures = f"{opening:.2f} s", "Indexing them", f"{building:.1f} s", ""
    yield Result("Reopening 10M indexed rows", *figures, "under 1 s", opening < 1)
    _, less = _measure(small)
    figures = f"{peak:.0f} MB", "1M rows", f"{less:.0f} MB", f"{peak / less:.2f}x"
    work = "Peak memory, indexing and reading 10M rows"
    yield Result(work, *figures, "at most 1.1x", peak <= 1.1 * less)
    bare = _measure(tiny, "fork", "spawn")[2:]
    for kind, own, base in zip(["fork", "fresh interpreter"], workers, bare, strict=True):
        figures = f"{own:.0f} MB", "100k rows", f"{base:.0f} MB", ""
        work = f"A worker's own memory at 10M rows ({kind})"
        yield Result(work, *figures, "under 20 MB more", own - base < 20)
