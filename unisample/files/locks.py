"""Letting one process at a time make or remove a file."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path


def wait_for_others(entry: Path, stack: ExitStack) -> bool:
    """Let one of several ranks do the work. Without locks each does it, with the same result."""
    with suppress(ImportError, OSError):
        return _take(entry, stack, wait=True)
    return False


def is_free(entry: Path, stack: ExitStack) -> bool:
    """`wait_for_others`, but False at once if another has the lock."""
    with suppress(ImportError, OSError):
        return _take(entry, stack, wait=False)
    return True


def _take(entry: Path, stack: ExitStack, *, wait: bool) -> bool:
    """Until the stack closes. False if another has it, or has removed the lock's file meanwhile."""
    import fcntl

    entry.parent.mkdir(parents=True, exist_ok=True)
    lock = stack.enter_context(lock_of(entry).open("ab"))
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)  # a fork would keep it past the close
        return os.path.samestat(os.fstat(lock.fileno()), lock_of(entry).stat())
    except (BlockingIOError, FileNotFoundError):
        return False


def lock_of(entry: Path) -> Path:
    return entry.with_suffix(".lock")
