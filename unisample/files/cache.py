"""The cache of row indexes: an entry per file, in the user's cache folder."""

import errno
import hashlib
import os
import platform
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs

from unisample.files.identity import Stamp
from unisample.files.locks import wait_for_others
from unisample.files.paths import File
from unisample.files.pruning import note_growth, note_use, register

_VARIABLE = "UNISAMPLE_CACHE"
OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
SEAL = hashlib.sha256().digest_size


def cache_folder() -> Path:
    chosen = os.environ.get(_VARIABLE)
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("unisample")


def cached_index(kind: str, file: File, stamp: Stamp, build: Callable[[], bytes]) -> bytes:
    """What `build` gave for the file with this stamp. `kind` names the format and its version."""
    if stamp.version is None:  # a change would go unseen
        return build()
    entry, key = cache_folder() / kind / entry_name(file, stamp), entry_key(file, stamp)
    if (index := _load(entry, key)) is not None:
        note_use(entry)
        return index
    with ExitStack() as stack:
        draft = own_draft(entry, file, stamp, stack)
        if (index := _load(entry, key)) is None:
            index = build()
            _store(entry, draft, seal_of(key, index) + index)
            note_growth(cache_folder(), len(index))
    return index


def entry_name(file: File, stamp: Stamp) -> str:
    """Machines that share the cache may each have a file of their own at one local path."""
    address = os.fsencode(file.system.unstrip_protocol(file.plain_path))
    return hashlib.sha256(address + repr(file.is_local and stamp).encode()).hexdigest()[:32]


def entry_key(file: File, stamp: Stamp) -> bytes:
    """A query may choose the file, so it must match; but it should not add an entry each time."""
    return repr((file.path, *stamp)).encode()


def seal_of(key: bytes, index: bytes) -> bytes:
    return hashlib.sha256(key + index).digest()


def _load(entry: Path, key: bytes) -> bytes | None:
    """None for an entry that is missing, damaged, or of the file as it was before."""
    try:
        stored = entry.read_bytes()
    except OSError:
        return None
    index = stored[SEAL:]
    return index if stored[:SEAL] == seal_of(key, index) else None


def own_draft(entry: Path, file: File, stamp: Stamp, stack: ExitStack) -> Path:
    """Where to write the entry, once others are done with it. It is removed with the stack."""
    # With a fixed name, a draft takes the place of what a killed process has left.
    writer = platform.node() if wait_for_others(entry, stack) else uuid.uuid4().hex
    draft = entry.with_name(f"{entry.name}.{writer}.draft")
    register(entry, file, stamp)

    @stack.callback
    def remove() -> None:
        with suppress(OSError):
            draft.unlink()

    return draft


def _store(entry: Path, draft: Path, content: bytes) -> None:
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(entry)
    except OSError as error:
        warn_of(error)


@contextmanager
def needing_room(folder: Path) -> Iterator[None]:
    """Say which disk is full, as the user has asked only to read."""
    try:
        yield
    except OSError as error:
        if error.errno not in OUT_OF_SPACE:
            raise
        reason = f"{error.strerror}; make room in the cache, or set {_VARIABLE} to another folder"
        raise OSError(error.errno, reason, str(folder)) from None


def warn_of(error: OSError) -> None:
    warnings.warn(
        f"cannot keep indexes in {cache_folder()} ({error.strerror}), so files are indexed "
        f"each time they are opened; set {_VARIABLE} to a folder that can be written",
        stacklevel=1,
    )
