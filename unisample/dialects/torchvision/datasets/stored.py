"""Datasets that come as a few standard files, which can be downloaded."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from http.client import HTTPException
from pathlib import Path
from typing import Any

import numpy as np

from unisample.dialects.torchvision.datasets import utils
from unisample.dialects.torchvision.datasets.vision import Function, Pairs, VisionDataset


class Downloadable(VisionDataset[Any]):
    """A subclass says which files are missing, and how to fetch and to read them."""

    def _load(self, download: bool) -> None:
        if download:
            self.download()
        if missing := self._missing():
            raise RuntimeError(f"Dataset not found: there is no {missing[0]}; pass download=True")
        try:
            self._read_files()
        except ValueError:
            if not download:
                raise
            with self._alone():
                self._fetch()  # the checksum decides whether the archive is fetched again
            self._read_files()

    def download(self) -> None:
        """Fetch and unpack the files, unless they are there."""
        if self._missing():
            with self._alone():
                if self._missing():
                    self._fetch()

    def _alone(self) -> AbstractContextManager[None]:
        return utils.one_at_a_time(Path(self.root).expanduser() / type(self).__name__)

    def _missing(self) -> list[Path]:
        raise NotImplementedError

    def _fetch(self) -> None:
        raise NotImplementedError

    def _read_files(self) -> None:
        raise NotImplementedError


class Stored(Pairs, Downloadable):
    """`data` and `targets` are read at each row, so a program may change or replace them."""

    data: Any
    targets: Any

    def __init__(
        self,
        root: Any,
        train: bool = True,
        transform: Function = None,
        target_transform: Function = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.train = train
        self._load(download)

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"

    def __len__(self) -> int:
        return len(self.data)


class Planes(Pairs, Downloadable):
    """`data` is a uint8 array of (rows, 3, height, width), and `labels` an array."""

    split: str
    data: Any
    labels: Any

    def extra_repr(self) -> str:
        return f"Split: {self.split}"

    def __len__(self) -> int:
        return len(self.data)

    def _stored_row(self, index: Any, may_wait: bool) -> tuple[Any, Any]:
        image = self._from_pixels(np.transpose(self.data[index], (1, 2, 0)), may_wait)
        return image, None if self.labels is None else int(self.labels[index])


def warn_of_checksums(checksums: Mapping[Path, str | None]) -> None:
    """For files that have been read without fault."""
    if others := [path for path, md5 in checksums.items() if not utils.check_integrity(path, md5)]:
        warnings.warn(
            f"{others[0]} is used, but its checksum is not the published one; to download it "
            "again, delete it and pass download=True",
            stacklevel=5,
        )


def fetch_from(urls: Sequence[str], folder: Any, filename: str, md5: str | None) -> None:
    """Download an archive from the first address that has it, and unpack it."""
    failures = []
    for url in urls:
        try:
            utils.download_url(url, folder, filename, md5)
        except (OSError, HTTPException, RuntimeError) as error:
            failures.append(f"\n{url}: {error}")
        else:
            utils.extract_archive(Path(folder).expanduser() / filename)
            return
    raise RuntimeError(f"cannot download {filename}; put it into {folder}.{''.join(failures)}")
