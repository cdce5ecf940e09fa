"""Finding the files to port, and replacing one."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

_SUFFIXES = (".py", ".ipynb")
_NOT_SOURCE = ("site-packages", "node_modules", "__pycache__")


def find(paths: Iterable[Path]) -> list[Path]:
    """Each file once. In folders: no links, hidden folders or installed packages."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir() and not path.is_file():
            raise ValueError(f"there is no file or folder {path}")
        for file in _walk(path) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def replace(path: Path, old: bytes, new: bytes) -> None:
    """Replace the file at once, with its permissions, if it still holds `old`."""
    path = path.resolve()
    status = path.stat()
    if not status.st_mode & 0o222:
        raise OSError("it is read-only")
    handle, temporary = tempfile.mkstemp(prefix=".unisample-", dir=path.parent)
    try:
        with open(handle, "wb") as file:
            file.write(new)
            file.flush()
            os.fsync(handle)
        shutil.copymode(path, temporary)
        if os.stat(temporary).st_uid != status.st_uid:  # as when run by root in a container
            os.chown(temporary, status.st_uid, status.st_gid)
        if path.read_bytes() != old:
            raise OSError("it changed while it was being ported")
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.is_symlink() or path.name.startswith(".") or path.name in _NOT_SOURCE:
            continue
        if path.is_dir():
            if not any((path / mark).exists() for mark in ("pyvenv.cfg", "conda-meta")):
                yield from _walk(path)
        elif path.suffix.lower() in _SUFFIXES and path.is_file():
            yield path
