"""STL-10."""

# ruff: noqa: RUF012 (programs change these lists)

from pathlib import Path
from typing import Any

import numpy as np

from unisample.arguments import choice, show
from unisample.dialects.torchvision.datasets.stored import Planes, fetch_from, warn_of_checksums
from unisample.dialects.torchvision.datasets.vision import Function
from unisample.files.opening import naming
from unisample.trees import Array

__all__ = ["STL10"]


class STL10(Planes):
    """Rows of an RGB PIL image of 96 by 96 and a label, which is -1 for an unlabeled one."""

    base_folder = "stl10_binary"
    filename = "stl10_binary.tar.gz"
    url = f"http://ai.stanford.edu/~acoates/stl10/{filename}"
    tgz_md5 = "91f7769df0f17e558f3565bffb0c7dfb"
    class_names_file = "class_names.txt"
    folds_list_file = "fold_indices.txt"
    train_list = [
        ["train_X.bin", "918c2871b30a85fa023e0c44e0bee87f"],
        ["train_y.bin", "5a34089d4802c674881badbb80307741"],
        ["unlabeled_X.bin", "5242ba1fed5e4be9e1e742405eb56ca4"],
    ]
    test_list = [
        ["test_X.bin", "7f263ba9f9e0b06b93213547f721ac82"],
        ["test_y.bin", "36f9794fa4beb8a2c72628de14fa638e"],
    ]
    splits = ("train", "train+unlabeled", "unlabeled", "test")

    def __init__(
        self,
        root: Any,
        split: str = "train",
        folds: int | None = None,
        transform: Function = None,
        target_transform: Function = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        if folds is not None and not (isinstance(folds, int) and 0 <= folds < 10):
            raise ValueError(f"folds must be None or an integer from 0 to 9, got {show(folds)}")
        self.split, self.folds = choice("split", split, self.splits), folds
        self._load(download)

    @property
    def _folder(self) -> Path:
        return Path(self.root).expanduser() / self.base_folder

    def _parts(self) -> list[dict[Path, str]]:
        """For each part of the split, the checksums of its images and then of its labels."""
        train, test = self.train_list, self.test_list
        files = {"train": train[:2], "unlabeled": train[2:], "test": test}
        parts = map(files.__getitem__, self.split.split("+"))
        return [{self._folder / name: md5 for name, md5 in part} for part in parts]

    def _missing(self) -> list[Path]:
        return [path for part in self._parts() for path in part if not path.is_file()]

    def _fetch(self) -> None:
        fetch_from([self.url], self.root, self.filename, self.tgz_md5)

    def _read_files(self) -> None:
        read = [_read_part(*part) for part in self._parts()]
        if self.folds is not None and self.split.startswith("train"):
            line = (self._folder / self.folds_list_file).read_text().splitlines()[self.folds]
            rows = list(map(int, line.split()))
            read[0] = read[0][0][rows], read[0][1][rows]
        self.data, self.labels = (
            map(np.concatenate, zip(*read, strict=True)) if read[1:] else read[0]
        )
        if (names := self._folder / self.class_names_file).is_file():
            self.classes = names.read_text().splitlines()
        warn_of_checksums({path: md5 for part in self._parts() for path, md5 in part.items()})


def _read_part(image_file: Path, label_file: Path | None = None) -> tuple[Array, Array]:
    with naming(image_file):  # it has each plane column by column
        images = np.fromfile(image_file, np.uint8).reshape(-1, 3, 96, 96).swapaxes(2, 3)
        if label_file is None:
            return images, np.full(len(images), -1)
        if len(labels := np.fromfile(label_file, np.uint8) - 1) != len(images):
            raise ValueError(f"it must have {len(labels)} images, got {len(images)}")
    return images, labels
