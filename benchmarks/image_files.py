"""Opening a folder of a million files beside torchvision, and tar shards beside WebDataset."""

import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import webdataset
from torchvision.datasets import ImageFolder

import unisample as us
from benchmarks.timing import Result, drain, race
from unisample.datasets.formats.class_folders import ClassFolders

FILES, CLASSES = 1_000_000, 1000
SAMPLES, SHARDS, BATCH = 20_000, 20, 256


def cases() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as root:
        yield from folder_cases(root, CLASSES)
    with tempfile.TemporaryDirectory() as root:
        yield from tar_cases(root)


def folder_cases(root: str, classes: int) -> Iterator[Result]:
    for label in range(classes):
        os.mkdir(folder := f"{root}/n{label:08}")
        for number in range(FILES // classes):
            if not number % 1000:  # links are much quicker to make than files
                Path(original := f"{folder}/n{label:08}_{number}.JPEG").touch()
            else:
                os.link(original, f"{folder}/n{label:08}_{number}.JPEG")
    peer = "torchvision's ImageFolder"
    yield race(
        "Opening a folder of 1M files",
        lambda: ClassFolders(root, ["jpeg"]),
        FILES,
        peer,
        lambda: ImageFolder(root),
        2,
        repeats=3,
    )
    ours = _peak("unisample.datasets.formats.class_folders", "ClassFolders", root, ["jpeg"])
    theirs = _peak("torchvision.datasets", "ImageFolder", root)
    figures = f"{ours:.0f} MiB", peer, f"{theirs:.0f} MiB", f"{ours / theirs:.2f}x"
    yield Result("The peak memory that it adds", *figures, "at most 0.25x", ours <= theirs / 4)


_PEAK = """
from {} import {} as Dataset
def memory(name):
    return int(open("/proc/self/status").read().split(name)[1].split()[0])
before = memory("VmRSS:")
Dataset(*{!r})
print(memory("VmHWM:") - before)
"""


def _peak(module: str, name: str, *arguments: object) -> float:
    command = [sys.executable, "-c", _PEAK.format(module, name, arguments)]
    return int(subprocess.check_output(command, cwd=Path(__file__).parents[1])) / 1024


def tar_cases(root: str) -> Iterator[Result]:
    rng, paths = np.random.default_rng(0), [f"{root}/{n:03}.tar" for n in range(SHARDS)]
    with webdataset.ShardWriter(f"{root}/%03d.tar", SAMPLES // SHARDS, verbose=0) as writer:
        for number in range(SAMPLES):
            writer.write({"__key__": f"{number:08}", "jpg": rng.bytes(8000), "cls": number % 1000})

    def index() -> None:
        os.environ["UNISAMPLE_CACHE"] = tempfile.mkdtemp(dir=root)
        us.TarDataset(paths)

    def with_tarfile() -> None:
        for path in paths:
            with tarfile.open(path) as archive:
                archive.getmembers()

    def with_webdataset() -> None:
        rows = webdataset.WebDataset(paths, shardshuffle=SHARDS).shuffle(1000)
        drain(rows.to_tuple("jpg", "cls").batched(BATCH))

    peer = "`tarfile`'s list of members"
    yield race("Indexing tar shards of 8 kB samples", index, SAMPLES, peer, with_tarfile, repeats=3)
    runs = {
        "Opening them again, and a shuffled epoch": lambda: drain(
            us.Loader(us.TarDataset(paths), BATCH, shuffle=True)
        ),
        "The same as chunks, with no index": lambda: drain(
            us.ChunkDataset(us.TarDataset(paths, index=False), BATCH)
        ),
    }
    for work, run in runs.items():
        yield race(work, run, SAMPLES, "WebDataset", with_webdataset, repeats=3)
