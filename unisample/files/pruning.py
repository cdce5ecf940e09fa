"""Keeping the cache of indexes and copies from growing without end.

An entry's lock file says which file the entry is of, and its time when the entry was last used. A
reader makes a missing entry again, so to remove the wrong one costs only time.
"""

import functools
import glob
import json
import os
import platform
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from unisample.files.identity import Stamp
from unisample.files.locks import is_free, lock_of
from unisample.files.paths import File
from unisample.files.sizes import size_setting

_HOUR = 3600
_IN_USE = 24 * _HOUR
_LEAST = 1 << 13  # what an entry and its lock take on a disk
_CREDIT_BYTES, _LOOKS_PER_CREDIT = 1 << 20, 4
_MARK = "unisample entry"


class _Kept(NamedTuple):
    used_at: float
    size: int
    entry: Path
    files: list[Path]
    """The entry, and any drafts that killed processes have left."""
    is_stale: bool


def register(entry: Path, file: File, stamp: Stamp) -> None:
    """A URL may be a secret, and is not looked up, so only a local file is named."""
    source = [platform.node(), file.path, stamp] if file.is_local else None
    with suppress(OSError):  # a cache that cannot be written does not grow
        lock_of(entry).write_text(json.dumps({_MARK: source}))


def note_use(entry: str | Path) -> None:
    _touch(str(entry), int(time.time()) // _HOUR)


@functools.lru_cache(1 << 16)
def _touch(entry: str, hour: int) -> None:
    with suppress(OSError):
        os.utime(lock_of(Path(entry)))


def note_growth(folder: Path, size: int) -> None:
    """Prune after a new entry: each time in a small cache, and in a large one once that pays.

    The credit until then is a file's size, which all processes can change with no lock.
    """
    limit, credit = size_setting("UNISAMPLE_CACHE_SIZE", "20GB"), folder / "pruning-credit"
    with suppress(OSError), ExitStack() as stack:
        credit.touch()
        if (left := credit.stat().st_size - 1 - size // _CREDIT_BYTES) >= 0:
            os.truncate(credit, left)
        elif is_free(credit, stack):
            os.truncate(credit, _prune(folder, limit) // _LOOKS_PER_CREDIT)


def _prune(folder: Path, limit: int) -> int:
    """Returns how many entries there were to look at."""
    kept = sorted(_listed(folder))
    excess = sum(one.size for one in kept if not one.is_stale) - limit
    for one in kept:
        if one.is_stale:
            _remove(one)
        elif excess > 0 and one.used_at < time.time() - _IN_USE:
            _remove(one)
            excess -= one.size
    return len(kept)


def _remove(kept: _Kept) -> None:
    """Unless it is being made, or is another user's."""
    with suppress(OSError), ExitStack() as stack:
        if is_free(kept.entry, stack):
            for path in [*kept.files, lock_of(kept.entry)]:
                path.unlink(missing_ok=True)


def _listed(folder: Path) -> Iterator[_Kept]:
    """Only what `register` has marked, as the user may keep other things in the folder."""
    entries: dict[Path, list[Path]] = defaultdict(list)
    for name in glob.iglob("*/" + "[0-9a-f]" * 32 + "*", root_dir=folder):
        path = folder / name
        entries[path.with_name(path.name.partition(".")[0])].append(path)
    for entry, paths in entries.items():
        # Another process may be removing it, or writing its mark.
        with suppress(OSError, ValueError, LookupError, TypeError):
            source = json.loads(lock_of(entry).read_bytes())[_MARK]
            yield _Kept(
                lock_of(entry).stat().st_mtime,
                max(sum(path.stat().st_size for path in paths), _LEAST),
                entry,
                [path for path in paths if path != lock_of(entry)],
                source is not None and _is_stale(*source),
            )


def _is_stale(machine: str, path: str, stamp: list[int]) -> bool:
    """Whether its file has changed or gone. Another machine's may just be out of sight."""
    if machine != platform.node():
        return False
    try:
        return Stamp.of_local(os.stat(path)) != tuple(stamp)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
