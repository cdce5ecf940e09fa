"""From photos to float32 torch tensors, on two workers."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import simplejpeg
from torchvision import transforms

import unisample as us
from benchmarks import image_peers as peers
from benchmarks import photos
from benchmarks.timing import Result, drain, epochs_of, race
from unisample import vision

COUNT = 2048


def cases() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as work:
        root = photos.write_folder(Path(work, "small"), COUNT)
        shards = photos.write_shards(root, Path(work, "shard"))
        os.sync()  # or writing them out would take a core from the first runs
        yield from training("Training, about 500 x 375", root, COUNT, (2.5, 2, 1.4, 1.4))
        yield from _from_shards(shards)
        yield from _evaluation(root)  # last, as it loads MindSpore


def epoch(dataset: Any, batch_size: int = peers.BATCH) -> peers.Epoch:
    options: Any = {"shuffle": True, "backend": "torch", "num_workers": peers.WORKERS}
    return epochs_of(us.Loader(dataset, batch_size, **options))


def normalized(*steps: Any) -> vision.Compose:
    return vision.Compose([*steps, vision.Normalize(peers.MEAN, peers.STD)])


def training(
    work: str, root: Path, count: int, targets: tuple[float | None, ...]
) -> Iterator[Result]:
    ours = epoch(us.ImageFolder(root, normalized(*peers.training(vision))))
    rivals = [
        ("torchvision", peers.torchvision_pil(root, peers.training(transforms)), targets[0]),
        ("torchvision v2 on tensors", peers.torchvision_tensors(root), targets[1]),
        ("DALI on the CPU", peers.dali(root, count), targets[2]),
        ("mlx-data", peers.mlx_data(root), targets[3]),
        ("bare decoding", _bare_decoding(root), None),
    ]
    while rivals:
        peer, theirs, target = rivals.pop(0)
        yield race(work, ours, count, peer, theirs, target, repeats=3)


def _bare_decoding(root: Path) -> peers.Epoch:
    """Whole files that are in memory already, on two threads."""
    files = [file.read_bytes() for file in root.glob("*/*")]

    def decode(first: int) -> None:
        drain(map(simplejpeg.decode_jpeg, files[first :: peers.WORKERS]))

    return lambda: drain(ThreadPoolExecutor(peers.WORKERS).map(decode, range(peers.WORKERS)))


def _evaluation(root: Path) -> Iterator[Result]:
    ours = epoch(us.ImageFolder(root, normalized(vision.Resize(256), vision.CenterCrop(224))))
    work, steps = (
        "Evaluation: resize 256, crop 224",
        [transforms.Resize(256), transforms.CenterCrop(224)],
    )
    yield race(work, ours, COUNT, "torchvision", peers.torchvision_pil(root, steps), 2, repeats=3)
    yield race(work, ours, COUNT, "MindSpore", peers.mindspore_evaluation(root), 2, repeats=3)


def _from_shards(shards: list[str]) -> Iterator[Result]:
    rows = us.TarDataset(shards).random_map(normalized(*peers.training(vision)), columns="jpg")
    ours, theirs = epoch(rows.map(int, columns="cls")), peers.webdataset(shards)
    yield race("Training from tar shards", ours, COUNT, "WebDataset", theirs, 2.5, repeats=3)
