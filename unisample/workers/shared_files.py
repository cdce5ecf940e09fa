"""The files through which processes share memory. On Linux they are in memory, and have no name."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, NamedTuple, Self

LARGE = 1 << 15
"""From this many bytes on, a buffer travels through a file and not inside a pickle."""

_IN_MEMORY = hasattr(os, "memfd_create")


class FileReference(NamedTuple):
    """How another process opens the very file that this one means."""

    path: str
    identity: tuple[int, int] | None
    """Its device and inode. None on another machine, where the path must do."""

    @classmethod
    def to(cls, path: str, descriptor: int | None = None) -> Self:
        """The file at `path`, which must be the one that is open as `descriptor`, if given."""
        status = os.stat(path if descriptor is None else descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(f"{path} is no regular file")
        reference = cls(os.path.abspath(path), (status.st_dev, status.st_ino))
        reference.verify()
        return reference

    def verify(self, descriptor: int | None = None) -> None:
        status = os.stat(self.path if descriptor is None else descriptor)
        if self.identity not in (None, (status.st_dev, status.st_ino)):
            raise OSError(
                f"{self.path} has been replaced since the dataset opened it; open it again"
            )

    def open(self, mode: str = "rb") -> BinaryIO:
        with ExitStack() as on_error:
            file = on_error.enter_context(open(self.path, mode))
            self.verify(file.fileno())
            on_error.pop_all()
        return file  # type: ignore[return-value]


def anonymous_file() -> int:
    """The descriptor of a new file that ends when the last process closes it."""
    if _IN_MEMORY:
        return os.memfd_create("unisample")
    with naming_the_folder(), tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


@contextmanager
def shared_file() -> Iterator[tuple[BinaryIO, FileReference]]:
    """A new file that other processes can open until the block ends."""
    with ExitStack() as cleanup:
        if _IN_MEMORY:
            descriptor = anonymous_file()
            path = path_of_descriptor(descriptor)
        else:
            with naming_the_folder():
                descriptor, path = tempfile.mkstemp(prefix="unisample-")
            cleanup.callback(os.unlink, path)
        yield cleanup.enter_context(open(descriptor, "r+b")), FileReference.to(path)


def path_of_descriptor(descriptor: int) -> str:
    """On Linux: a path by which another process opens that file, even if it has been deleted."""
    return f"/proc/{os.readlink('/proc/self')}/fd/{descriptor}"


@contextmanager
def naming_the_folder() -> Iterator[None]:
    """Around a write to one of these files."""
    try:
        yield
    except OSError as error:
        place = "shared memory" if _IN_MEMORY else "the temporary folder (TMPDIR)"
        raise OSError(
            error.errno,
            f"{error.strerror}: worker processes get the dataset and send batches through "
            f"{place}; make room there, or pass workers='threads'",
        ) from error
