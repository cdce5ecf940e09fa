"""The MNIST family. `data` is a uint8 tensor of (rows, 28, 28), and `targets` an int64 one."""

# ruff: noqa: RUF012 (programs change these lists)

import operator
import os
import shutil
import string
from pathlib import Path
from typing import Any

import numpy as np

from unisample.arguments import choice
from unisample.backends import to_numpy
from unisample.datasets.formats import mnist as idx
from unisample.dialects.torchvision.datasets import utils
from unisample.dialects.torchvision.datasets.stored import Stored, fetch_from
from unisample.dialects.torchvision.host import host_of
from unisample.files.opening import naming

__all__ = ["EMNIST", "KMNIST", "MNIST", "FashionMNIST"]

_FILES = [
    f"{split}-{part}-ubyte.gz"
    for split in ("train", "t10k")
    for part in ("images-idx3", "labels-idx1")
]


def _resources(*checksums: str) -> list[tuple[str, str]]:
    return list(zip(_FILES, checksums, strict=True))


class MNIST(Stored):
    """Rows of a grey PIL image and a digit, from the files in `root/MNIST/raw`."""

    mirrors = [
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "http://yann.lecun.com/exdb/mnist/",
    ]
    resources = _resources(
        "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "d53e105ee54ea40749a09fcbcd1e9432",
        "9fb629c4189551a2d022fa330f9573f3",
        "ec29112dd5afa0611ce80d1b7f02629c",
    )
    classes = list(idx.MNIST._classes)

    train_data = test_data = property(lambda self: self.data)
    train_labels = test_labels = property(lambda self: self.targets)

    @property
    def raw_folder(self) -> str:
        return os.path.join(self.root, type(self).__name__, "raw")

    @property
    def processed_folder(self) -> str:
        return os.path.join(self.root, type(self).__name__, "processed")

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.classes)}

    @property
    def _prefix(self) -> str:
        return "train" if self.train else "t10k"

    def _paths(self) -> list[Path]:
        """Of the images and of the labels."""
        names = f"{self._prefix}-images-idx3-ubyte", f"{self._prefix}-labels-idx1-ubyte"
        return [Path(self.raw_folder).expanduser() / name for name in names]

    def _missing(self) -> list[Path]:
        return [path for path in self._paths() if not path.is_file()]

    def _fetch(self) -> None:
        for name, md5 in self.resources:
            fetch_from([mirror + name for mirror in self.mirrors], self.raw_folder, name, md5)

    def _read_files(self) -> None:
        self.data, self.targets = self._load_data()

    def _load_data(self) -> tuple[Any, Any]:
        (image_file, label_file), tensor = self._paths(), host_of(self._backend).tensor
        with naming(image_file):
            images = idx.read_idx(image_file, (28, 28))
        with naming(label_file):
            labels = idx.read_idx(label_file, ())
            if len(labels) != len(images):
                raise ValueError(f"it must have {len(images)} labels, got {len(labels)}")
        return tensor(images.copy()), tensor(labels.astype(np.int64))

    def _stored_row(self, index: Any, may_wait: bool) -> tuple[Any, Any]:
        row = operator.index(index)
        return self._from_pixels(to_numpy(self.data)[row], may_wait), int(
            to_numpy(self.targets)[row]
        )


class FashionMNIST(MNIST):
    """As `MNIST`, with ten kinds of clothing."""

    mirrors = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]
    resources = _resources(
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "25c81989df183df01b3e8a0aad5dffbe",
        "bef4ecab320f06d8554ea6380940ec79",
        "bb300cfdad3c16e7a12a480ee83cd310",
    )
    classes = list(idx.FashionMNIST._classes)


class KMNIST(MNIST):
    """As `MNIST`, with ten cursive hiragana."""

    mirrors = ["http://codh.rois.ac.jp/kmnist/dataset/kmnist/"]
    resources = _resources(
        "bdb82020997e1d708af4cf47b453dcf7",
        "e144d726b3acfaa3e44228e80efcd344",
        "5c965bf0a639b31b8f53240b1b52f4d7",
        "7320c461ea6c1c855c0b718fb2a4b134",
    )
    classes = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]


class EMNIST(MNIST):
    """As `MNIST`, with digits and letters in one of six `splits`."""

    url = "https://biometrics.nist.gov/cs_links/EMNIST/gzip.zip"
    md5 = "58c8d27c78d21e728a6bc7b3cc06412e"
    classes_split_dict = {
        "byclass": [*string.digits, *string.ascii_uppercase, *string.ascii_lowercase],
        "bymerge": [*string.digits, *string.ascii_uppercase, *"abdefghnqrt"],
        "balanced": [*string.digits, *string.ascii_uppercase, *"abdefghnqrt"],
        "letters": ["N/A", *string.ascii_lowercase],
        "digits": [*string.digits],
        "mnist": [*string.digits],
    }
    splits = tuple(classes_split_dict)

    def __init__(self, root: Any, split: str, **kwargs: Any) -> None:
        self.split = choice("split", split, self.splits)
        self.classes = self.classes_split_dict[split]
        super().__init__(root, **kwargs)

    @property
    def _prefix(self) -> str:
        return f"emnist-{self.split}-{'train' if self.train else 'test'}"

    def _fetch(self) -> None:
        folder = Path(self.raw_folder).expanduser()
        fetch_from([self.url], folder, os.path.basename(self.url), self.md5)
        for packed in (folder / "gzip").glob("*.gz"):
            utils.extract_archive(packed, folder)
        shutil.rmtree(folder / "gzip")
