"""One program on torchvision and torch, and on their dialects. The batches are equal."""

import os
import pickle
import struct
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision.transforms.v2

from benchmarks import photos
from benchmarks.image_peers import MEAN, STD, training
from benchmarks.timing import Result, epochs_of, race
from unisample.dialects import torch as ported_torch
from unisample.dialects import torchvision as ported

PHOTOS, SMALL = 1024, 20_000
OURS, PARTLY = 1.5, 1.0
"""The targets: where the whole Compose is the dialect's, and where it holds a user's code."""

Program = Callable[[Any], Any]
"""From torchvision, or from the dialect, to a dataset."""


def cases() -> Iterator[Result]:
    warnings.filterwarnings("ignore", ".*checksum")
    with tempfile.TemporaryDirectory() as name:
        write_data(root := Path(name), PHOTOS, SMALL)
        os.sync()
        for work, program, batch_size, target in programs(root):
            for workers in (0, 2) if target == OURS else (2,):
                options = {"shuffle": True, "num_workers": workers}
                ours = ported_torch.DataLoader(data := program(ported), batch_size, **options)
                theirs = torch.utils.data.DataLoader(program(torchvision), batch_size, **options)
                runs = epochs_of(ours), len(data), "torchvision", epochs_of(theirs)
                yield race(f"{work}, {workers} workers", *runs, target, repeats=3)


def programs(root: Path) -> Iterator[tuple[str, Program, int, float]]:
    def normalized(T: Any, steps: list[Any]) -> Any:
        return T.Compose([*steps, T.ToTensor(), T.Normalize(MEAN, STD)])

    def folder(steps: Callable[[Any], list[Any]]) -> Program:
        def program(package: Any) -> Any:
            T = package.transforms
            return package.datasets.ImageFolder(root / "photos", normalized(T, steps(T)))

        return program

    def on_tensors(package: Any) -> Any:
        T = package.transforms.v2
        steps = [T.ToImage(), *training(T), T.ToDtype(torch.float32, True), T.Normalize(MEAN, STD)]
        return package.datasets.ImageFolder(root / "photos", T.Compose(steps))

    def cifar(package: Any) -> Any:
        class Unchecked(package.datasets.CIFAR10):
            meta = package.datasets.CIFAR10.meta | {"md5": None}

            def _check_integrity(self) -> bool:
                return True

        T = package.transforms
        steps = [T.RandomCrop(32, padding=4), T.RandomHorizontalFlip()]
        return Unchecked(root, transform=normalized(T, steps))

    def mnist(package: Any) -> Any:
        T = package.transforms
        steps = [T.ToTensor(), T.Normalize((0.1307,), (0.3081,))]
        return package.datasets.MNIST(root, transform=T.Compose(steps))

    yield "ImageFolder, random crop and flip", folder(training), 64, OURS
    yield "The same in v2, on tensors", on_tensors, 64, OURS
    yield (
        "ImageFolder, resize and crop",
        folder(lambda T: [T.Resize(256), T.CenterCrop(224)]),
        64,
        OURS,
    )
    yield "CIFAR-10, padded crop and flip", cifar, 128, OURS
    yield "MNIST, normalised", mnist, 64, OURS
    for work, more, target in [
        ("ColorJitter", lambda T: T.ColorJitter(0.4, 0.4, 0.4, 0.1), OURS),
        ("RandAugment", lambda T: T.RandAugment(), OURS),
        ("a function of its own", lambda T: lambda image: image, PARTLY),
    ]:
        program = folder(lambda T, more=more: [*training(T), more(T)])
        yield f"ImageFolder with {work}", program, 64, target


def write_data(root: Path, photo_count: int, count: int) -> None:
    photos.write_folder(root / "photos", photo_count)
    rng = np.random.default_rng(0)
    (cifar := root / "cifar-10-batches-py").mkdir()
    (cifar / "batches.meta").write_bytes(pickle.dumps({"label_names": list("0123456789")}))
    for number in range(1, 6):
        pixels = rng.integers(0, 256, (count // 5, 3072), np.uint8)
        batch = {"data": pixels, "labels": [number] * len(pixels)}
        (cifar / f"data_batch_{number}").write_bytes(pickle.dumps(batch))
    (raw := root / "MNIST/raw").mkdir(parents=True)
    for split in "train", "t10k":
        images = struct.pack(">4I", 0x803, count, 28, 28) + rng.bytes(count * 784)
        (raw / f"{split}-images-idx3-ubyte").write_bytes(images)
        (raw / f"{split}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I", 0x801, count) + bytes(count)
        )
