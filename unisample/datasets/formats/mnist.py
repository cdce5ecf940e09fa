"""`MNIST` and `FashionMNIST`, from their IDX files."""

import math
import struct
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from unisample.arguments import flag
from unisample.datasets.formats.labelled_images import (
    LabelledImages,
    Root,
    checked_labels,
    not_found,
    root_path,
)
from unisample.files.opening import naming, read_up_to, unpacked
from unisample.trees import Array

_OF_BYTES = b"\0\0\x08"  # an IDX file's first bytes; the next is its number of axes


class _IdxImages(LabelledImages):
    _folders: ClassVar[tuple[str, ...]]
    _classes: ClassVar[tuple[str, ...]]

    def __init__(self, root: Root, train: bool = True, transform: Any = None) -> None:
        image_file, label_file = self._find(root_path(root), flag("train", train))
        with naming(image_file):
            images = read_idx(image_file, (28, 28))
        with naming(label_file):
            labels = checked_labels(read_idx(label_file, ()), len(images), len(self._classes))
        super().__init__(images, labels, self._classes, transform)

    def _find(self, root: Path, train: bool) -> tuple[Path, Path]:
        split, subfolder = ("train", "train") if train else ("t10k", "test")
        for folder in (*self._folders, ""):
            for place in (root / folder / below for below in ("raw", "", subfolder)):
                images = _spelling(place, f"{split}-images", "idx3-ubyte")
                if images and (labels := _spelling(place, f"{split}-labels", "idx1-ubyte")):
                    return images, labels
        names = f"{split}-images-idx3-ubyte and {split}-labels-idx1-ubyte, gzipped or not"
        raise not_found(root, names, [f"{self._folders[0]}/raw"])


class MNIST(_IdxImages):
    """Rows `{"image": uint8 (28, 28), "label": int}`, with `.images`, `.labels` and `.classes`.

    `root` holds the standard files, gzipped or not, itself or in `MNIST/raw`. `transform` is
    applied to each image. Nothing is downloaded.
    """

    _folders = ("MNIST", "mnist")
    _classes = (
        *("0 - zero", "1 - one", "2 - two", "3 - three", "4 - four"),
        *("5 - five", "6 - six", "7 - seven", "8 - eight", "9 - nine"),
    )


class FashionMNIST(_IdxImages):
    """As `MNIST`, with the files in `root` itself or in `FashionMNIST/raw`."""

    _folders = ("FashionMNIST", "fashion-mnist", "fashion_mnist")
    _classes = (
        *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
        *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    )


def _spelling(folder: Path, name: str, kind: str) -> Path | None:
    paths = (folder / f"{name}{joint}{kind}{suffix}" for suffix in ("", ".gz") for joint in "-.")
    return next(filter(Path.is_file, paths), None)


def read_idx(path: Path, row_shape: tuple[int, ...]) -> Array:
    header = struct.Struct(f">4s{1 + len(row_shape)}I")
    magic = _OF_BYTES + bytes([1 + len(row_shape)])
    with unpacked(path) as stream:
        if len(start := stream.read(header.size)) < header.size or not start.startswith(magic):
            raise ValueError(
                f"it must begin with the IDX mark {magic.hex()} and its sizes, got {start!r}; "
                "copy it again"
            )
        _, *shape = header.unpack(start)
        if tuple(shape[1:]) != row_shape:
            raise ValueError(f"its images must be of shape {row_shape}, got {tuple(shape[1:])}")
        size = math.prod(shape)
        content = read_up_to(stream, size + 1)
    if len(content) != size:
        fault = f"is cut short after {len(content)}" if len(content) < size else "has more"
        raise ValueError(f"its header promises {size} bytes, but it {fault}; copy it again")
    return np.frombuffer(content, np.uint8).reshape(shape)
