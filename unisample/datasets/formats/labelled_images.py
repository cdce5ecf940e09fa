"""What MNIST and CIFAR share: finding the standard files, and holding them as arrays."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from unisample.arguments import Ints, show
from unisample.datasets.base import View
from unisample.datasets.classes import Labelling
from unisample.datasets.image_rows import with_transform
from unisample.datasets.selection import Selection
from unisample.datasets.sources.gather import Columns
from unisample.trees import Array

Root = str | os.PathLike[str]


class ImageView(View):
    """A dataset that is built with a `transform`."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("transform", "target_transform"):  # torchvision's can be set
            raise AttributeError(
                f"{name} cannot be set, as views of this dataset would not follow; make a view "
                "with dataset.map(transform), or with random_map"
            )
        super().__setattr__(name, value)


class LabelledImages(ImageView):
    """Rows `{"image", "label"}` from arrays in memory."""

    def __init__(self, images: Array, labels: Ints, classes: Iterable[str], transform: Any) -> None:
        images.flags.writeable = labels.flags.writeable = False
        self.images, self.labels, self.classes = images, labels, list(classes)
        self._labelling = Labelling(self.classes, labels.view)
        source = Columns({"image": images, "label": labels})
        super().__init__(with_transform(source, transform), Selection(source.size))


def root_path(root: Root) -> Path:
    if not isinstance(root, str | os.PathLike):
        raise TypeError(f"root must be a path, got {show(root)}")
    return Path(root).expanduser()


def not_found(root: Path, what: str, places: Iterable[str]) -> FileNotFoundError:
    return FileNotFoundError(
        f"root must hold {what}, itself or in {' or '.join(filter(None, places))}, but "
        f"{root.absolute()} does not. Nothing is downloaded: put the files there"
    )


def checked_labels(values: Any, rows: int, classes: int) -> Ints:
    labels = np.asarray(values)
    if labels.shape != (rows,) or (rows and labels.dtype.kind not in "iu"):
        raise ValueError(
            f"it must have an integer label for each of {rows} images, got {labels.dtype} of "
            f"shape {labels.shape}"
        )
    if (wrong := np.flatnonzero((labels < 0) | (labels >= classes))).size:
        raise ValueError(
            f"labels must lie from 0 to {classes - 1}, but row {wrong[0]} has {labels[wrong[0]]}; "
            "the file is damaged, or of another dataset"
        )
    return labels.astype(np.int64)
