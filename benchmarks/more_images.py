"""Large photos, strong augmentation and CIFAR, by the method of `images`."""

import os
import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torchvision
from torchvision import transforms

import unisample as us
from benchmarks import image_peers as peers
from benchmarks import photos
from benchmarks.images import COUNT, epoch, normalized, training
from benchmarks.timing import Result, race
from unisample import vision

LARGE, CIFAR = 512, 50_000


def cases() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as work:
        small = photos.write_folder(Path(work, "small"), COUNT)
        large = photos.write_folder(Path(work, "large"), LARGE, enlarged=4)
        os.sync()  # or writing them out would take a core from the first runs
        yield from training("Training, 3 megapixels", large, LARGE, (2.7, None, 1.5, None))
        yield from _strong(small)
        yield from _cifar(Path(work))


def _strong(root: Path) -> Iterator[Result]:
    def pipelines(module: Any) -> Iterator[tuple[str, list[Any]]]:
        yield "RandAugment", [*peers.training(module), module.RandAugment()]
        yield "ColorJitter", [*peers.training(module), module.ColorJitter(0.4, 0.4, 0.4, 0.1)]

    for (name, own), (_, steps) in zip(pipelines(vision), pipelines(transforms), strict=True):
        ours = epoch(us.ImageFolder(root, normalized(*own)))
        theirs = peers.torchvision_pil(root, steps)
        yield race(f"Training with {name}", ours, COUNT, "torchvision", theirs, 2, repeats=2)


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
        ours = epoch(us.CIFAR10(work, transform=normalized(*own)), 128)
        theirs = peers.in_dataloader(_UncheckedCIFAR10(work, transform=peers.on_pil(*steps)), 128)
        yield race(name, ours, CIFAR, "torchvision", theirs, target, repeats=2)
