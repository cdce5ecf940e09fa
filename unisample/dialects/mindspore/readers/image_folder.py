"""`ImageFolderDataset`."""

import os
import stat
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from unisample.arguments import Ints, flag, integer, show
from unisample.backends import Backend
from unisample.datasets.sources.base import each_row
from unisample.dialects.mindspore.mappable import MappableDataset
from unisample.dialects.mindspore.mapping import function_of
from unisample.dialects.mindspore.own_samplers import choose
from unisample.dialects.mindspore.readers.paths import folder_of
from unisample.dialects.mindspore.reading import Stored
from unisample.dialects.mindspore.rows import Block
from unisample.dialects.mindspore.running import Work, parallel_of
from unisample.dialects.mindspore.settings import INT32_MAX
from unisample.dialects.mindspore.source_nodes import Indexed
from unisample.files.names import Names
from unisample.files.opening import naming
from unisample.trees import Array


class ImageFolderDataset(MappableDataset):
    """Columns `image`, a file's bytes or with `decode` its RGB pixels, and `label`, an int32.

    As in MindSpore, each folder in `dataset_dir` is a class and each file directly in it is a row,
    hidden or not. `extensions`, such as `[".jpg"]`, must match in case.
    """

    def __init__(
        self,
        dataset_dir: Any,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Any = None,
        sampler: Any = None,
        extensions: Any = None,
        class_indexing: Any = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        decrypt: Any = None,
        *,
        backend: str | Backend | None = None,
        device: Any = None,
    ) -> None:
        shard = self._begin(
            num_samples, num_parallel_workers, num_shards, shard_id, backend, device
        )
        self.dataset_dir, self.extensions = folder_of(dataset_dir), _extensions(extensions)
        self.class_indexing = _classes(self.dataset_dir, class_indexing)
        self.decode = decode is not None and flag("decode", decode)
        self.decrypt = None if decrypt is None else function_of("decrypt", decrypt)
        decoder = _decoder() if self.decode else None
        files = _Files(
            self.dataset_dir, self.class_indexing, self.extensions, self.decrypt, decoder
        )
        parallel = parallel_of(self._workers(), False)
        chosen = choose(files, sampler, shuffle, num_samples, shard)
        self._node = Indexed(files, ["image", "label"], chosen, parallel if self.decode else None)

    def get_class_indexing(self) -> dict[str, int]:
        return self.class_indexing

    def num_classes(self) -> int:
        return len(self.class_indexing)


class _Files(Stored):
    """The classes' files, in the order of their names' bytes."""

    def __init__(
        self,
        root: str,
        classes: dict[str, int],
        extensions: list[str],
        decrypt: Callable[[str], bytes] | None,
        decode: Callable[[Array], Array] | None,
    ) -> None:
        self._decrypt, self._decode = decrypt, decode
        # The working directory may change, but `decrypt` is given paths as they were written.
        self._root = root if decrypt else os.path.abspath(root)
        self._classes = sorted(classes, key=os.fsencode)
        wanted, names, counts = set(map(os.fsencode, extensions)), bytearray(), []
        for name in self._classes:
            found = os.listdir(os.fsencode(os.path.join(root, name)))
            if wanted:
                found = [file for file in found if _extension(file) in wanted]
            names += b"\0".join([*sorted(found), b""])
            counts.append(len(found))
        if not names:
            rule = f" that ends in one of {extensions}, dot and case included" * bool(extensions)
            raise FileNotFoundError(
                f"dataset_dir must have a folder for each class with the images in it, but no "
                f"folder in {os.path.abspath(root)} holds a file{rule}"
            )
        self._names, self._ends = Names(names), np.cumsum(counts)
        self.labels = np.array([classes[name] for name in self._classes], np.int32).repeat(counts)

    def reader(self) -> Work:
        return self._rows

    def _rows(self, indices: Ints, key: int) -> Block:
        folders = self._ends.searchsorted(indices, "right").tolist()
        paths = [
            f"{self._root}{os.sep}{self._classes[folder]}{os.sep}{name}"
            for folder, name in zip(folders, self._names.take(indices), strict=True)
        ]
        labels, images = self.labels[indices], each_row(self._image, paths, indices)
        return [(image, labels[place, ...]) for place, image in enumerate(images)]

    def _image(self, path: str) -> Array:
        if self._decrypt is None:
            content = _content(path)
        else:
            content = np.frombuffer(bytearray(self._decrypt(path)), np.uint8)
        if self._decode is None:
            return content
        with naming(path):
            return self._decode(content)


def _decoder() -> Callable[[Array], Array]:
    from unisample.dialects.mindspore.vision import Decode  # only now, as it needs an extra

    return Decode().apply


def _content(path: str) -> Array:
    handle = os.open(path, os.O_RDONLY)  # a file object would take a fifth longer
    try:
        if stat.S_ISDIR((status := os.fstat(handle)).st_mode):
            raise IsADirectoryError(
                f"a class's folder must hold only files, but {path} is a folder; name the folder "
                "whose subfolders are the classes, or leave it out with extensions="
            )
        content = np.empty(status.st_size, np.uint8)
        if (size := os.readv(handle, [content.data])) < len(content):  # a read may stop short
            with open(handle, "rb", closefd=False) as file:
                return np.append(content[:size], np.frombuffer(file.read(), np.uint8))
        return content
    finally:
        os.close(handle)


def _extension(name: bytes) -> bytes:
    _, dot, rest = name.rpartition(b".")
    return dot and dot + rest


def _extensions(given: Any) -> list[str]:
    if given is None:
        return []
    if not isinstance(given, list | tuple) or not all(isinstance(one, str) for one in given):
        raise TypeError(f"extensions must be a list such as ['.jpg', '.png'], got {show(given)}")
    return list(given)


def _classes(root: str, given: Any) -> dict[str, int]:
    """The label of each folder that is read."""
    with os.scandir(root) as entries:
        folders = sorted((entry.name for entry in entries if entry.is_dir()), key=os.fsencode)
    if given is not None and not isinstance(given, Mapping):
        raise TypeError(f"class_indexing must be a dict from folders to labels, got {show(given)}")
    if not given:
        return {name: label for label, name in enumerate(folders)}
    if missing := given.keys() - folders:
        raise FileNotFoundError(
            f"class_indexing must name folders in {os.path.abspath(root)}, but "
            f"{show(sorted(missing, key=str))} are not among {show(folders)}"
        )
    return {
        name: integer(f"class_indexing[{name!r}]", label, -INT32_MAX - 1, INT32_MAX)
        for name, label in given.items()
    }
