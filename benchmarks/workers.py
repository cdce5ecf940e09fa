"""Worker processes against torch's. Nothing here loads JAX, so by default ours are forks."""

import io
import os
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import psutil
from PIL import Image
from sklearn.datasets import load_sample_images
from torch.utils import data

import unisample as us
from benchmarks.timing import Result, drain, epochs_of, race

KINDS = {"processes": "forks", "spawn": "fresh interpreters"}


class Photos:
    """scikit-learn's two 640 x 427 sample photographs, decoded and resized on each read."""

    def __init__(self, size: int) -> None:
        self.size, self.files = size, []
        for name in load_sample_images().filenames:
            with open(name, "rb") as file:
                self.files.append(file.read())

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> tuple:
        image = Image.open(io.BytesIO(self.files[index % 2]))
        return np.array(image.resize((224, 224), Image.Resampling.BILINEAR)), index


class Listed(Photos):
    """The same, with the list of (path, label) pairs that an image folder holds."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.samples = [
            (f"train/{index % 1000}/{index}.jpg", index % 1000) for index in range(size)
        ]

    def __getitem__(self, index: int) -> tuple:
        return super().__getitem__(index)[0], self.samples[index][1]


class Table:
    """Cheap rows of an array in memory, with the id of the process that read them."""

    def __init__(self, size: int) -> None:
        self.x = np.ones((size, 32), np.float32)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: int) -> tuple:
        return self.x[index], os.getpid()


def cases() -> Iterator[Result]:
    photos, table = Photos(1024), Table(100_000)
    jpeg, rows = "JPEG decoding and resizing", "Python rows"
    for work, dataset, size, target in [(jpeg, photos, 32, 1), (rows, table, 256, 2)]:
        theirs = _theirs(dataset, size, persistent_workers=True)
        for kind, name in KINDS.items():
            with _ours(dataset, size, kind) as ours:
                yield race(
                    f"{work}, 2 {name}",
                    epochs_of(ours),
                    len(dataset),
                    "DataLoader, 2 persistent workers",
                    epochs_of(theirs),
                    target,
                )
    alone = epochs_of(us.Loader(photos, 32, shuffle=True, backend="torch"))
    yield race(f"{jpeg}, 2 forks", epochs_of(_ours(photos, 32)), 1024, "no workers", alone, 1.8)

    datasets = {"a 13 MB table": table, "JPEGs": photos, "1.3M listed JPEGs": Listed(1_281_167)}
    for work, dataset in datasets.items():
        for kind, name in KINDS.items():
            with _ours(dataset, 32, kind) as ours:
                yield _first_batch(f"First batch after `break`, {work}, {name}", ours, dataset)
    for work, dataset in [("a 512 MB table", Table(4_000_000)), list(datasets.items())[-1]]:
        for kind, name in KINDS.items():
            with _ours(dataset, 32, kind) as ours:
                own = _memory(ours)
            for method in ["fork", "spawn"] if kind == "spawn" else ["fork"]:
                peer = _memory(_theirs(dataset, 32, multiprocessing_context=method))
                figures = f"{own:.0f} MB", f"DataLoader, {method}", f"{peer:.0f} MB"
                row = f"Memory per worker, {work}, {name}", *figures, f"{own / peer:.2f}x"
                yield Result(*row, "at most 1x", own <= peer)


def _ours(dataset: Any, size: int, kind: Any = "processes") -> us.Loader:
    return us.Loader(dataset, size, shuffle=True, backend="torch", num_workers=2, workers=kind)


def _theirs(dataset: Any, size: int, **options: Any) -> Any:
    return data.DataLoader(dataset, size, shuffle=True, num_workers=2, **options)


def _first_batch(work: str, ours: us.Loader, dataset: Any) -> Result:
    def seconds(loader: Any) -> float:
        start = time.perf_counter()
        for _ in loader:
            break
        return time.perf_counter() - start  # with the time to end the pass

    theirs = _theirs(dataset, 32)
    own, peer = map(min, zip(*[(seconds(ours), seconds(theirs)) for _ in range(7)], strict=True))
    figures = f"{own * 1e3:.0f} ms", "DataLoader", f"{peer * 1e3:.0f} ms", f"{own / peer:.2f}x"
    return Result(work, *figures, "at most 1.5x", own <= 1.5 * peer)


def _memory(loader: Any) -> float:
    """Megabytes that only a worker holds, after 20 batches."""
    before, running = set(psutil.Process().children()), iter(loader)
    drain(running, 20)
    started = set(psutil.Process().children()) - before
    workers = [one for one in started if "resource_tracker" not in " ".join(one.cmdline())]
    return sum(worker.memory_full_info().uss for worker in workers) / len(workers) / 1e6
