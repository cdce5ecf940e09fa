"""The MNIST family and CIFAR, which are held in memory."""

import os
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from unisample.arguments import choice
from unisample.backends import Backend
from unisample.datasets.formats.cifar import CIFAR10_LAYOUT, CIFAR100_LAYOUT, Layout, read_binary
from unisample.datasets.formats.mnist import read_idx
from unisample.dialects.mindspore.mappable import MappableDataset
from unisample.dialects.mindspore.own_samplers import choose
from unisample.dialects.mindspore.readers.paths import folder_of
from unisample.dialects.mindspore.reading import Gather, Stored
from unisample.dialects.mindspore.running import Work, parallel_of
from unisample.dialects.mindspore.source_nodes import Indexed
from unisample.files.opening import naming
from unisample.trees import Array

_IN_CACHE = 100
"""The rows whose channels are interleaved at a time."""


class _Arrays(Stored):
    def __init__(self, images: Array, *labels: Array) -> None:
        self._columns = [images, *(column.astype(np.uint32) for column in labels)]
        self.labels = self._columns[1]

    def reader(self) -> Work:
        return Gather(self._columns)


class _SmallImages(MappableDataset):
    _names: ClassVar = ["image", "label"]

    def __init__(
        self,
        dataset_dir: Any,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Any = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        *,
        backend: str | Backend | None = None,
        device: Any = None,
    ) -> None:
        shard = self._begin(
            num_samples, num_parallel_workers, num_shards, shard_id, backend, device
        )
        parallel_of(num_parallel_workers, False)
        self.dataset_dir = folder_of(dataset_dir)
        self.usage = choice("usage", "all" if usage is None else usage, ("train", "test", "all"))
        arrays = self._load(sorted(os.listdir(self.dataset_dir), key=os.fsencode))
        chosen = choose(arrays, sampler, shuffle, num_samples, shard)
        self._node = Indexed(arrays, self._names, chosen, None)

    def _load(self, names: list[str]) -> _Arrays:
        """The rows of those among the folder's files that `usage` asks for."""
        raise NotImplementedError

    def _lacks(self, what: str) -> FileNotFoundError:
        return FileNotFoundError(
            f"for usage={self.usage!r}, dataset_dir must itself hold {what}, but "
            f"{os.path.abspath(self.dataset_dir)} does not. Nothing is downloaded: put the files "
            "there"
        )


class _IdxImages(_SmallImages):
    def _load(self, names: list[str]) -> _Arrays:
        prefix = {"train": "train", "test": "t10k", "all": ""}[self.usage]
        # A download that lies beside its unpacked copy would give each row twice.
        names = [name for name in names if not (name.endswith(".gz") and name[:-3] in names)]
        image_files = [
            name for name in names if f"{prefix}-images" in name and "idx3-ubyte" in name
        ]
        label_files = [
            name for name in names if f"{prefix}-labels" in name and "idx1-ubyte" in name
        ]
        if not image_files or len(image_files) != len(label_files):
            start = prefix or "train"
            raise self._lacks(f"pairs like {start}-images-idx3-ubyte and {start}-labels-idx1-ubyte")
        images = [self._read(name, (28, 28)) for name in image_files]
        labels = [self._read(name, ()) for name in label_files]
        for pair in zip(image_files, map(len, images), label_files, map(len, labels), strict=True):
            if pair[1] != pair[3]:
                raise ValueError(
                    "each image must have a label, but {} has {} rows and {} has {}; copy them "
                    "again".format(*pair)
                )
        return _Arrays(np.concatenate(images)[..., None], np.concatenate(labels))

    def _read(self, name: str, row_shape: tuple[int, ...]) -> Array:
        with naming(path := Path(self.dataset_dir, name)):
            return read_idx(path, row_shape)


class MnistDataset(_IdxImages):
    """Columns `image`, uint8 (28, 28, 1), and `label`, uint32, from the IDX files in a folder.

    `usage` is "train", "test" or by default "all", in which the test rows come first.
    """


class FashionMnistDataset(_IdxImages):
    """As `MnistDataset`."""


class KMnistDataset(_IdxImages):
    """As `MnistDataset`."""


class _Cifar(_SmallImages):
    _layout: ClassVar[Layout]
    _marks: ClassVar[dict[str, tuple[str, ...]]]
    """For each usage, the words of which a file's name must have one."""

    def _load(self, names: list[str]) -> _Arrays:
        marks, planes, labels = self._marks[self.usage], [], []
        for name in names:
            if name.endswith(".bin") and any(mark in name for mark in marks):
                with naming(path := Path(self.dataset_dir, name)):
                    # Mapped, as fresh memory for a copy would cost more than all the rest.
                    content: Any = np.memmap(path, np.uint8, "r").data
                    pixels, columns = read_binary(content, self._layout)
                most = 50_000 if self._layout is CIFAR100_LAYOUT and "test" not in name else 10_000
                planes.append(pixels[:most].reshape(-1, 3, 32, 32))  # MindSpore reads no more
                labels.append([column[:most] for column in columns])
        if not planes:
            example = (self._layout.test if self.usage == "test" else self._layout.train)[0]
            raise self._lacks(f"the files of the binary version, such as {example}.bin")
        images, filled = np.empty((sum(map(len, planes)), 32, 32, 3), np.uint8), 0
        for batch in planes:
            for block in np.split(batch, range(_IN_CACHE, len(batch), _IN_CACHE)):
                np.stack(list(block.swapaxes(0, 1)), -1, images[filled : filled + len(block)])
                filled += len(block)
        return _Arrays(images, *map(np.concatenate, zip(*labels, strict=True)))


class Cifar10Dataset(_Cifar):
    """Columns `image`, uint8 (32, 32, 3), and `label`, uint32, from the `.bin` files in a folder.

    `usage` is "train", "test" or by default "all".
    """

    _layout = CIFAR10_LAYOUT
    _marks: ClassVar = {"train": ("data_batch",), "test": ("test_batch",), "all": ("batch",)}


class Cifar100Dataset(_Cifar):
    """As `Cifar10Dataset`, with the columns `image`, `coarse_label` and `fine_label`."""

    _layout = CIFAR100_LAYOUT
    _marks: ClassVar = {"train": ("train",), "test": ("test",), "all": ("train", "test")}
    _names: ClassVar = ["image", "coarse_label", "fine_label"]
