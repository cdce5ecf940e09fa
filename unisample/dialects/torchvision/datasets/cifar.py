"""CIFAR. `data` is a uint8 array of (rows, 32, 32, 3), and `targets` a list."""

# ruff: noqa: RUF012 (programs change these lists)

from pathlib import Path
from typing import Any

import numpy as np

from unisample.datasets.formats.plain_pickle import load_plain_dict, text
from unisample.dialects.torchvision.datasets.stored import Stored, fetch_from, warn_of_checksums
from unisample.files.opening import naming
from unisample.vision.resampling import interleaved

__all__ = ["CIFAR10", "CIFAR100"]


class CIFAR10(Stored):
    """Rows of an RGB PIL image and a label, from the Python version in `root/base_folder`."""

    base_folder = "cifar-10-batches-py"
    filename = "cifar-10-python.tar.gz"
    url = f"https://www.cs.toronto.edu/~kriz/{filename}"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"
    train_list = [
        ["data_batch_1", "c99cafc152244af753f735de768cd75f"],
        ["data_batch_2", "d4bba439e000b95fd0a9bffe97cbabec"],
        ["data_batch_3", "54ebc095f3ab1f0389bbae665268c751"],
        ["data_batch_4", "634d18415352ddfa80567beed471001a"],
        ["data_batch_5", "482c414d41f54cd18b22e5b47cb7c3cb"],
    ]
    test_list = [["test_batch", "40351d587109b95175f43aff81a1287e"]]
    meta = {
        "filename": "batches.meta",
        "key": "label_names",
        "md5": "5ff9c542aee3614f3951f8cda6e48888",
    }

    def _checksums(self) -> dict[Path, str | None]:
        """Of this split's batches, and last of the file with the classes' names."""
        folder = Path(self.root).expanduser() / self.base_folder
        files = [
            *(self.train_list if self.train else self.test_list),
            [self.meta["filename"], self.meta["md5"]],
        ]
        return {folder / name: md5 for name, md5 in files}

    def _missing(self) -> list[Path]:
        return [path for path in self._checksums() if not path.is_file()]

    def _fetch(self) -> None:
        fetch_from([self.url], self.root, self.filename, self.tgz_md5)

    def _read_files(self) -> None:
        checksums = self._checksums()
        *batches, names = checksums
        planes, self.targets = [], []
        for path in batches:
            with naming(path):
                batch = load_plain_dict(path.read_bytes())
                planes.append(np.reshape(batch["data"], (-1, 3, 32, 32)))
                self.targets += np.asarray(batch.get("labels", batch.get("fine_labels"))).tolist()
        self.data = interleaved(np.concatenate(planes).transpose(0, 2, 3, 1))
        with naming(names):
            self.classes = list(map(text, load_plain_dict(names.read_bytes())[self.meta["key"]]))
        self.class_to_idx = {name: label for label, name in enumerate(self.classes)}
        warn_of_checksums(checksums)

    def _stored_row(self, index: Any, may_wait: bool) -> tuple[Any, Any]:
        return self._from_pixels(np.asarray(self.data[index]), may_wait), self.targets[index]


class CIFAR100(CIFAR10):
    """As `CIFAR10`, with the 100 fine classes."""

    base_folder = "cifar-100-python"
    filename = "cifar-100-python.tar.gz"
    url = f"https://www.cs.toronto.edu/~kriz/{filename}"
    tgz_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    train_list = [["train", "16019d7e3df5f24257cddd939b257f8d"]]
    test_list = [["test", "f0ef6b0ae62326f3e7ffdfab6717acfc"]]
    meta = {
        "filename": "meta",
        "key": "fine_label_names",
        "md5": "7973b15100ade9c7d40fb424638fde48",
    }
