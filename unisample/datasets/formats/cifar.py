"""`CIFAR10` and `CIFAR100`, from the Python or the binary version, unpacked or not."""

import posixpath
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import Ints, flag
from unisample.datasets.formats import cifar_classes
from unisample.datasets.formats.labelled_images import (
    LabelledImages,
    Root,
    checked_labels,
    not_found,
    root_path,
)
from unisample.datasets.formats.plain_pickle import load_plain_dict, text
from unisample.datasets.formats.tar.members import members
from unisample.files.opening import naming, unpacked
from unisample.trees import Array

_PLANES, _PIXELS = (3, 32, 32), 3 * 32 * 32


class _Label(NamedTuple):
    key: str
    """In a pickled batch."""
    names_key: str
    """In the pickle of names."""
    names_file: str
    """In the binary version."""
    classes: tuple[str, ...]
    """For a copy that lacks its file of names."""


class Layout(NamedTuple):
    folders: tuple[str, ...]
    archives: tuple[str, ...]
    train: tuple[str, ...]
    test: tuple[str, ...]
    meta: str
    labels: tuple[_Label, ...]
    """In the order of a binary record's first bytes."""


CIFAR10_LAYOUT = Layout(
    ("cifar-10-batches-py", "cifar-10-batches-bin"),
    ("cifar-10-python.tar.gz", "cifar-10-binary.tar.gz"),
    tuple(f"data_batch_{number}" for number in range(1, 6)),
    ("test_batch",),
    "batches.meta",
    (_Label("labels", "label_names", "batches.meta.txt", cifar_classes.TEN),),
)
CIFAR100_LAYOUT = Layout(
    ("cifar-100-python", "cifar-100-binary"),
    ("cifar-100-python.tar.gz", "cifar-100-binary.tar.gz"),
    ("train",),
    ("test",),
    "meta",
    (
        _Label(
            "coarse_labels", "coarse_label_names", "coarse_label_names.txt", cifar_classes.COARSE
        ),
        _Label("fine_labels", "fine_label_names", "fine_label_names.txt", cifar_classes.FINE),
    ),
)


class CIFAR10(LabelledImages):
    """Rows `{"image": uint8 (32, 32, 3), "label": int}`, with `.images`, `.labels` and `.classes`.

    `root` is the downloaded `.tar.gz`, the folder unpacked from it, or the folder that holds
    either. `transform` is applied to each image. Nothing is downloaded.
    """

    def __init__(self, root: Root, train: bool = True, transform: Any = None) -> None:
        images, (labels,), (classes,) = _load(CIFAR10_LAYOUT, root, train)
        super().__init__(images, labels, classes, transform)


class CIFAR100(LabelledImages):
    """As `CIFAR10`, with the 20 superclasses in `.coarse_labels` and `.coarse_classes`.

    With `coarse=True` those are the rows' labels too.
    """

    def __init__(
        self, root: Root, train: bool = True, transform: Any = None, *, coarse: bool = False
    ) -> None:
        chosen = 0 if flag("coarse", coarse) else 1
        images, labels, classes = _load(CIFAR100_LAYOUT, root, train)
        self.coarse_labels, self.coarse_classes = labels[0], classes[0]
        self.coarse_labels.flags.writeable = False
        super().__init__(images, labels[chosen], classes[chosen], transform)


class _Copy(NamedTuple):
    """A folder or an archive."""

    path: Path
    files: dict[str, Callable[[], bytes]]


def _load(layout: Layout, root: Root, train: bool) -> tuple[Array, list[Ints], list[list[str]]]:
    """The images, and the labels and class names of each kind."""
    copy, names = _find(layout, root_path(root), flag("train", train))
    is_binary = names[0].endswith(".bin")
    planes, labels = [], []
    for name in names:
        with naming(copy.path / name):
            pixels, values = (read_binary if is_binary else _pickled)(copy.files[name](), layout)
            planes.append(pixels.reshape(-1, *_PLANES))
            labels.append(
                [
                    checked_labels(column, len(pixels), len(label.classes))
                    for column, label in zip(values, layout.labels, strict=True)
                ]
            )
    images = np.empty((sum(map(len, planes)), 32, 32, 3), np.uint8)
    for channel in range(3):  # several times as fast as a transpose
        np.concatenate([batch[:, channel] for batch in planes], out=images[..., channel])
    classes = [_classes(copy, layout, label, is_binary) for label in layout.labels]
    return images, [np.concatenate(parts) for parts in zip(*labels, strict=True)], classes


def _find(layout: Layout, root: Path, train: bool) -> tuple[_Copy, list[str]]:
    """The first copy that has any of the batches, and their names in it."""
    batches, places = layout.train if train else layout.test, (*layout.folders, *layout.archives)
    for path in filter(Path.exists, [root, *(root / place for place in places)]):
        copy = _Copy(path, _in_folder(path) if path.is_dir() else _in_archive(path))
        for names in [*batches], [f"{name}.bin" for name in batches]:
            if not (missing := [name for name in names if name not in copy.files]):
                return copy, names
            if missing != names:
                raise FileNotFoundError(f"{path} lacks {missing[0]}; unpack or copy it again")
    raise not_found(root, f"{batches[0]} or {batches[0]}.bin", places)


def _in_folder(folder: Path) -> dict[str, Callable[[], bytes]]:
    return {path.name: path.read_bytes for path in folder.iterdir() if path.is_file()}


def _in_archive(archive: Path) -> dict[str, Callable[[], bytes]]:
    files: dict[str, Callable[[], bytes]] = {}
    with naming(archive), unpacked(archive) as stream:
        for member in members(stream):
            if (name := posixpath.basename(member.name)) in files:
                raise ValueError(f"it holds two files named {name}; use the original archive")
            if member.content is not None:
                files[name] = member.content.__bytes__
    return files


def read_binary(content: bytes, layout: Layout) -> tuple[Array, list[Any]]:
    width = len(layout.labels) + _PIXELS
    if not content or len(content) % width:
        raise ValueError(
            f"it must hold whole records of {width} bytes, but has {len(content)} bytes; "
            "copy it again"
        )
    records = np.frombuffer(content, np.uint8).reshape(-1, width)
    return records[:, -_PIXELS:], list(records[:, :-_PIXELS].T)


def _pickled(content: bytes, layout: Layout) -> tuple[Array, list[Any]]:
    pixels, *labels = _values(content, ["data", *(label.key for label in layout.labels)])
    if not isinstance(pixels, np.ndarray) or (pixels.dtype, pixels.shape[1:]) != ("u1", (_PIXELS,)):
        raise ValueError(f"its data must be a uint8 array with {_PIXELS} values in each row")
    return pixels, labels


def _values(content: bytes, keys: list[str]) -> list[Any]:
    loaded = load_plain_dict(content)
    if not loaded.keys() >= set(keys):
        raise ValueError(f"it must have {keys}, but has {list(loaded)}; it is of another dataset")
    return [loaded[key] for key in keys]


def _classes(copy: _Copy, layout: Layout, label: _Label, is_binary: bool) -> list[str]:
    if (name := label.names_file if is_binary else layout.meta) not in copy.files:
        return list(label.classes)
    with naming(copy.path / name):
        content = copy.files[name]()
        if is_binary:
            names = [line.strip() for line in content.decode("utf-8-sig").splitlines()]
        else:
            names = list(map(text, *_values(content, [label.names_key])))
        if len(names := list(filter(None, names))) != len(label.classes):
            raise ValueError(f"it must name {len(label.classes)} classes, got {len(names)}")
    return names
