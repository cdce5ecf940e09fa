"""From image files to float32 torch tensors, on two workers."""

import os
import pickle
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
import torchvision
from torchvision import transforms

import unisample as us
from benchmarks import image_peers as peers
from benchmarks import photos
from benchmarks.timing import Result, drain, epochs_of, race
from unisample import vision

SMALL, LARGE, CIFAR = 2048, 512, 50_000


def cases() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        small = photos.write_folder(work / "small", SMALL)
        large = photos.write_folder(work / "large", LARGE, enlarged=4)
        shards = photos.write_shards(small, work / "shard")
        os.sync()  # or writing them out would take a core from the first runs
        yield from _training(small, large)
        yield from _from_shards(shards)
        yield from _cifar(work)
        yield from _evaluation(small)  # last, as it loads MindSpore


def _ours(dataset: Any, batch_size: int = peers.BATCH) -> peers.Epoch:
    options: Any = {"shuffle": True, "backend": "torch", "num_workers": peers.WORKERS}
    return epochs_of(us.Loader(dataset, batch_size, **options))


def _normalized(*steps: Any) -> vision.Compose:
    return vision.Compose([*steps, vision.Normalize(peers.MEAN, peers.STD)])


def _training(small: Path, large: Path) -> Iterator[Result]:
    for work, root, count, targets in [
        ("Training, about 500 x 375", small, SMALL, (2.5, 2, 1.4, 1.4)),
        ("Training, 3 megapixels", large, LARGE, (2.7, None, 1.5, None)),
    ]:
        ours = _ours(us.ImageFolder(root, _normalized(*peers.training(vision))))
        steps = peers.training(transforms)
        rivals = [
            ("torchvision", peers.torchvision_pil(root, steps), targets[0]),
            ("torchvision v2 on tensors", peers.torchvision_tensors(root), targets[1]),
            ("DALI on the CPU", peers.dali(root, count), targets[2]),
            ("mlx-data", peers.mlx_data(root), targets[3]),
            ("bare decoding", _bare_decoding(root), None),
        ]
        while rivals:
            peer, theirs, target = rivals.pop(0)
            yield race(work, ours, count, peer, theirs, target, repeats=3)

    def strong(module: Any) -> Iterator[tuple[str, list[Any]]]:
        yield "RandAugment", [*peers.training(module), module.RandAugment()]
        yield "ColorJitter", [*peers.training(module), module.ColorJitter(0.4, 0.4, 0.4, 0.1)]

    for (name, own), (_, steps) in zip(strong(vision), strong(transforms), strict=True):
        ours, theirs = _ours(us.ImageFolder(small, _normalized(*own))), peers.torchvision_pil
        yield race(
            f"Training with {name}", ours, SMALL, "torchvision", theirs(small, steps), 2, repeats=2
        )


def _bare_decoding(root: Path) -> peers.Epoch:
    """Whole files that are in memory already, on two threads."""
    files = [file.read_bytes() for file in root.glob("*/*")]

    def decode(first: int) -> None:
        drain(map(simplejpeg.decode_jpeg, files[first :: peers.WORKERS]))

    return lambda: drain(ThreadPoolExecutor(peers.WORKERS).map(decode, range(peers.WORKERS)))


def _evaluation(root: Path) -> Iterator[Result]:
    ours = _ours(us.ImageFolder(root, _normalized(vision.Resize(256), vision.CenterCrop(224))))
    work, steps = (
        "Evaluation: resize 256, crop 224",
        [transforms.Resize(256), transforms.CenterCrop(224)],
    )
    yield race(work, ours, SMALL, "torchvision", peers.torchvision_pil(root, steps), 2, repeats=3)
    yield race(work, ours, SMALL, "MindSpore", peers.mindspore_evaluation(root), 2, repeats=3)


def _from_shards(shards: list[str]) -> Iterator[Result]:
    rows = us.TarDataset(shards).random_map(_normalized(*peers.training(vision)), columns="jpg")
    ours, theirs = _ours(rows.map(int, columns="cls")), peers.webdataset(shards)
    yield race("Training from tar shards", ours, SMALL, "WebDataset", theirs, 2.5, repeats=3)


class _UncheckedCIFAR10(torchvision.datasets.CIFAR10):
    """Made-up files have other checksums."""

    def _check_integrity(self) -> bool:
        return True

    def _load_meta(self) -> None:
        pass


def _cifar(work: Path) -> Iterator[Result]:
    (folder := work / "cifar-10-batches-py").mkdir()
    for number in range(1, 6):
        pixels = np.random.default_rng(number).integers(0, 256, (CIFAR // 5, 3072), np.uint8)
        batch = {"data": pixels, "labels": [number] * len(pixels)}
        (folder / f"data_batch_{number}").write_bytes(pickle.dumps(batch))

    def pipelines(module: Any) -> Iterator[tuple[str, list[Any], float]]:
        usual = [module.RandomCrop(32, padding=4), module.RandomHorizontalFlip()]
        yield "CIFAR-10, padded crop and flip", usual, 20
        yield "The same with RandAugment", [*usual, module.RandAugment()], 2

    for (name, own, target), (_, steps, _) in zip(
        pipelines(vision), pipelines(transforms), strict=True
    ):
        ours = _ours(us.CIFAR10(work, transform=_normalized(*own)), 128)
        theirs = peers.in_dataloader(_UncheckedCIFAR10(work, transform=peers.on_pil(*steps)), 128)
        yield race(name, ours, CIFAR, "torchvision", theirs, target, repeats=2)
