"""Datasets that come as a few standard files, which can be downloaded."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from http.client import HTTPException
from pathlib import Path
from typing import Any

from unisample.dialects.torchvision.datasets import utils
from unisample.dialects.torchvision.datasets.vision import Function, Pairs


class Stored(Pairs):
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

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"

    def __len__(self) -> int:
        return len(self.data)

    def _alone(self) -> AbstractContextManager[None]:
        return utils.one_at_a_time(Path(self.root).expanduser() / type(self).__name__)

    def _missing(self) -> list[Path]:
        raise NotImplementedError

    def _fetch(self) -> None:
        raise NotImplementedError

    def _read_files(self) -> None:
        raise NotImplementedError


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
