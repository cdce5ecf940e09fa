"""CelebA, aligned and cropped."""

# ruff: noqa: RUF012 (programs change these lists)

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from unisample.arguments import choice
from unisample.dialects.torchvision.datasets import utils
from unisample.dialects.torchvision.datasets.stored import Downloadable, warn_of_checksums
from unisample.dialects.torchvision.datasets.vision import Function, applied
from unisample.dialects.torchvision.host import host_of
from unisample.files.opening import naming
from unisample.trees import Array

__all__ = ["CelebA"]

_SPLITS = ("train", "valid", "test", "all")
_IMAGES = "img_align_celeba"
_TARGETS = {"attr": "attr", "identity": "identity", "bbox": "bbox", "landmarks": "landmarks_align"}


class CelebA(Downloadable):
    """Rows of a PIL image and an int64 tensor, or a tuple of them for several `target_type`s."""

    base_folder = "celeba"
    # fmt: off
    file_list = [
        ("0B7EVK8r0v71pZjFTYXZWM3FlRnM", "00d2c5bc6d35e252742224ab0c1e8fcb", f"{_IMAGES}.zip"),
        ("0B7EVK8r0v71pblRyaVFSWGxPY0U", "75e246fa4810816ffd6ee81facbd244c",
         "list_attr_celeba.txt"),
        ("1_ee_0u7vcNLOfNLegJRHmolfH5ICW-XS", "32bd1bd63d3c78cd57e08160ec5ed1e2",
         "identity_CelebA.txt"),
        ("0B7EVK8r0v71pbThiMVRxWXZ4dU0", "00566efa6fedff7a56946cd1c10f1c16",
         "list_bbox_celeba.txt"),
        ("0B7EVK8r0v71pd0FJY3Blby1HUTQ", "cc24ecafdb5b50baae59b03474781f8c",
         "list_landmarks_align_celeba.txt"),
        ("0B7EVK8r0v71pY0NSMzRuSXJEVkk", "d32c9cbf5e040fd4025c592c306e6668",
         "list_eval_partition.txt"),
    ]
    # fmt: on

    def __init__(
        self,
        root: Any,
        split: str = "train",
        target_type: list[str] | str = "attr",
        transform: Function = None,
        target_transform: Function = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.split, self._part = split, _SPLITS.index(choice("split", str(split).lower(), _SPLITS))
        kinds = target_type if isinstance(target_type, list) else [target_type]
        self.target_type = [choice("target_type", kind, tuple(_TARGETS)) for kind in kinds]
        if not kinds and target_transform is not None:
            raise RuntimeError("target_transform needs a target, and target_type is empty")
        self._load(download)

    def __len__(self) -> int:
        return len(self.attr)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        image = applied(self.transform, Image.open(self._folder / _IMAGES / self.filename[index]))
        targets = tuple(
            getattr(self, _TARGETS[kind])[index, 0 if kind == "identity" else slice(None)]
            for kind in self.target_type
        )
        if not targets:
            return image, None
        return image, applied(self.target_transform, targets if targets[1:] else targets[0])

    def extra_repr(self) -> str:
        return f"Target type: {self.target_type}\nSplit: {self.split}"

    @property
    def _folder(self) -> Path:
        return Path(self.root).expanduser() / self.base_folder

    def _checksums(self) -> dict[Path, str]:
        return {
            self._folder / name: md5 for _, md5, name in self.file_list if name.endswith(".txt")
        }

    def _missing(self) -> list[Path]:
        return [path for path in (*self._checksums(), self._folder / _IMAGES) if not path.exists()]

    def _fetch(self) -> None:
        for file_id, md5, name in self.file_list:
            utils.download_file_from_google_drive(file_id, self._folder, name, md5)
        utils.extract_archive(self._folder / f"{_IMAGES}.zip")

    def _read_files(self) -> None:
        _, names, parts = self._table("list_eval_partition.txt", 0)
        rows = np.flatnonzero((parts[:, 0] == self._part) | (_SPLITS[self._part] == "all"))
        tensor = host_of(self._backend).tensor
        self.filename = [names[row] for row in rows]
        self.identity = tensor(self._table("identity_CelebA.txt", 0)[2][rows])
        self.bbox = tensor(self._table("list_bbox_celeba.txt", 2)[2][rows])
        self.landmarks_align = tensor(self._table("list_landmarks_align_celeba.txt", 2)[2][rows])
        self.attr_names, _, signs = self._table("list_attr_celeba.txt", 2)
        self.attr = tensor((signs[rows] + 1) // 2)
        warn_of_checksums(self._checksums())

    def _table(self, name: str, heading: int) -> tuple[list[str], list[str], Array]:
        """The columns' names, each row's file and its numbers. `heading` lines come before rows."""
        with naming(self._folder / name):
            lines = (self._folder / name).read_text().splitlines()
            pairs = [line.split(maxsplit=1) for line in lines[heading:]]
            numbers = np.loadtxt([rest for _, rest in pairs], np.int64, ndmin=2)
        columns = lines[heading - 1].split(" ") if heading else []
        return columns, [file for file, _ in pairs], numbers
