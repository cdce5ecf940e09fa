"""Street View House Numbers, as cropped digits."""

# ruff: noqa: RUF012 (programs change these lists)

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from unisample.arguments import choice
from unisample.dialects.torchvision.datasets import utils
from unisample.dialects.torchvision.datasets.stored import Planes, warn_of_checksums
from unisample.dialects.torchvision.datasets.vision import Function
from unisample.files.opening import naming

__all__ = ["SVHN"]

_CHECKSUMS = {
    "train": "e26dedcc434d2e4c54c9b2d4a06d8373",
    "test": "eb5a983be6a315427106f1b164d9cef3",
    "extra": "a93ce644f1a588dc4d68dda5feec44a7",
}


class SVHN(Planes):
    """Rows of an RGB PIL image and a digit. It needs SciPy, as torchvision's does."""

    split_list = {
        key: [f"http://ufldl.stanford.edu/housenumbers/{key}_32x32.mat", f"{key}_32x32.mat", md5]
        for key, md5 in _CHECKSUMS.items()
    }

    def __init__(
        self,
        root: Any,
        split: str = "train",
        transform: Function = None,
        target_transform: Function = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.split = choice("split", split, tuple(self.split_list))
        self.url, self.filename, self.file_md5 = self.split_list[split]
        self._load(download)

    @property
    def _path(self) -> Path:
        return Path(self.root).expanduser() / self.filename

    def _missing(self) -> list[Path]:
        return [] if self._path.is_file() else [self._path]

    def _fetch(self) -> None:
        utils.download_url(self.url, self.root, self.filename, self.file_md5)

    def _read_files(self) -> None:
        loadmat = import_module("scipy.io").loadmat
        with naming(self._path):
            arrays = loadmat(self._path)
            self.data = arrays["X"].transpose(3, 2, 0, 1)
            self.labels = arrays["y"].astype(np.int64).ravel() % 10  # the file has 10 for zero
        warn_of_checksums({self._path: self.file_md5})
