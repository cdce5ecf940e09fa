"""`torchvision.datasets.utils`: checksums, downloads and archives.

A file appears whole or not at all, so ranks that start together are safe.
"""

import bz2
import gzip
import hashlib
import lzma
import os
import shutil
import tarfile
import tempfile
import urllib.request
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tqdm import tqdm

from unisample.arguments import choice, show
from unisample.files.locks import wait_for_others

__all__ = [
    "calculate_md5",
    "check_integrity",
    "check_md5",
    "download_and_extract_archive",
    "download_file_from_google_drive",
    "download_url",
    "extract_archive",
    "iterable_to_str",
    "list_dir",
    "list_files",
    "verify_str_arg",
]

_BLOCK, _TIMEOUT = 1 << 20, 60
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_TARS = (".tar", ".tgz", ".tbz", ".tbz2", ".tar.gz", ".tar.bz2", ".tar.xz")


def calculate_md5(fpath: Any, chunk_size: int = _BLOCK) -> str:
    with open(fpath, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def check_md5(fpath: Any, md5: str, **kwargs: Any) -> bool:
    return calculate_md5(fpath, **kwargs) == md5


def check_integrity(fpath: Any, md5: str | None = None) -> bool:
    """Whether the file is there, with that checksum if one is given."""
    return os.path.isfile(fpath) and (md5 is None or check_md5(fpath, md5))


def download_url(
    url: str, root: Any, filename: Any = None, md5: str | None = None, max_redirect_hops: int = 3
) -> None:
    """Into the folder `root`, unless the file is there with the right checksum."""
    path = Path(root).expanduser() / (filename or os.path.basename(url))
    _download(partial(_fetch, url), url, path, md5)


def download_file_from_google_drive(
    file_id: str, root: Any, filename: Any = None, md5: str | None = None
) -> None:
    """As `download_url`. It needs the package gdown, as torchvision's does."""

    def fetch(path: Path) -> None:
        if not find_spec("gdown"):
            raise RuntimeError(
                f"Google Drive needs gdown; install it, or put {path.name} in {root}"
            )
        import_module("gdown").download(id=file_id, output=str(path), quiet=False)

    _download(fetch, file_id, Path(root).expanduser() / (filename or file_id), md5)


def extract_archive(from_path: Any, to_path: Any = None, remove_finished: bool = False) -> Any:
    """Unpack a tar, a zip or one compressed file into a folder: by default, its own.

    It returns that folder, or the path of the one file.
    """
    archive = Path(from_path)
    target = archive.parent if to_path is None else Path(to_path)
    single = not archive.name.endswith(_TARS) and archive.suffix in _DECOMPRESSORS
    with _staging(target) as folder:
        if single:
            with (
                _DECOMPRESSORS[archive.suffix](archive) as packed,
                open(folder / archive.stem, "wb") as file,
            ):
                shutil.copyfileobj(packed, file, _BLOCK)
        elif archive.name.endswith(_TARS):
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
        elif archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
        else:
            known = ", ".join([".zip", *_TARS, *_DECOMPRESSORS])
            raise RuntimeError(f"from_path must end in one of {known}, got {archive}")
        _move_contents(folder, target)
    if remove_finished:
        archive.unlink(missing_ok=True)
    result = target / archive.stem if single else target
    return str(result) if isinstance(from_path, str) else result


def download_and_extract_archive(
    url: str,
    download_root: Any,
    extract_root: Any = None,
    filename: Any = None,
    md5: str | None = None,
    remove_finished: bool = False,
) -> None:
    archive = Path(download_root).expanduser() / (filename or os.path.basename(url))
    download_url(url, download_root, filename, md5)
    extract_archive(archive, extract_root or Path(download_root).expanduser(), remove_finished)


def list_dir(root: Any, prefix: bool = False) -> list[str]:
    """The subfolders' names, or with `prefix` their paths."""
    with os.scandir(os.path.expanduser(root)) as entries:
        return [entry.path if prefix else entry.name for entry in entries if entry.is_dir()]


def list_files(root: Any, suffix: Any, prefix: bool = False) -> list[str]:
    """The names that end in `suffix`, or with `prefix` their paths."""
    with os.scandir(os.path.expanduser(root)) as entries:
        files = [entry for entry in entries if entry.is_file() and entry.name.endswith(suffix)]
    return [entry.path if prefix else entry.name for entry in files]


def iterable_to_str(iterable: Iterable[Any]) -> str:
    return ", ".join(f"'{item}'" for item in iterable) or "''"


def verify_str_arg(
    value: Any,
    arg: str | None = None,
    valid_values: Iterable[str] | None = None,
    custom_msg: str | None = None,
) -> Any:
    """`value`, if it is text and one of `valid_values`."""
    if not isinstance(value, str):
        raise ValueError(f"{arg or 'the argument'} must be text, got {show(value)}")
    if valid_values is None or value in (allowed := tuple(valid_values)):
        return value
    if custom_msg is not None:
        raise ValueError(custom_msg)
    return choice(arg or "the argument", value, allowed)


@contextmanager
def one_at_a_time(path: Path) -> Iterator[None]:
    """Lets one rank make `path`, while the others wait."""
    with ExitStack() as stack:
        wait_for_others(path.with_name(f".{path.name}.lock"), stack)
        yield


def _download(fetch: Callable[[Path], None], source: str, path: Path, md5: str | None) -> None:
    if check_integrity(path, md5):
        return
    with one_at_a_time(path), _staging(path.parent) as folder:
        if check_integrity(path, md5):
            return
        fetch(part := folder / path.name)
        if md5 is not None and (found := calculate_md5(part)) != md5:
            raise RuntimeError(f"{source} must have the MD5 checksum {md5}, got {found}; try again")
        part.replace(path)


def _fetch(url: str, path: Path) -> None:
    request = urllib.request.Request(url, headers={"User-Agent": "unisample"})
    with urllib.request.urlopen(request, timeout=_TIMEOUT) as response, open(path, "wb") as file:
        length = response.headers.get("Content-Length")
        size = None if length is None else int(length)
        with tqdm(
            desc=path.name, total=size, unit="B", unit_scale=True, disable=None, delay=1
        ) as bar:
            while block := response.read(_BLOCK):
                bar.update(file.write(block))
        if size is not None and file.tell() != size:
            raise RuntimeError(
                f"{url} broke off after {file.tell():,} of {size:,} bytes; try again"
            )


@contextmanager
def _staging(parent: Path) -> Iterator[Path]:
    """A folder from which files can be renamed into `parent`."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=parent) as folder:
        yield Path(folder)


def _move_contents(source: Path, target: Path) -> None:
    for entry in list(source.iterdir()):
        if entry.is_dir() and not entry.is_symlink():
            (target / entry.name).mkdir(exist_ok=True)
            _move_contents(entry, target / entry.name)
        else:
            entry.replace(target / entry.name)
