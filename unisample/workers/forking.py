"""What a fork must not share with its parent: file offsets, connections and thread pools."""

import ctypes
import errno
import fcntl
import functools
import multiprocessing
import os
import socket
import stat
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from threadpoolctl import ThreadpoolController

from unisample import backends, program
from unisample.generators import generators_among
from unisample.reachable import of_types, reachable
from unisample.workers.base import WorkerPayload
from unisample.workers.codec import Codec
from unisample.workers.handles import arguments_of, holds_process_locks

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# glibc would hand a decoded image's memory back to the system, and fault it in for the next.
_MALLOC = {"MALLOC_TRIM_THRESHOLD_": (-1, 2**27), "MALLOC_MMAP_THRESHOLD_": (-3, 2**25)}
_CUT_OFF = (errno.EBADF, errno.ENOTCONN, errno.EINVAL, errno.EPIPE)


def worker_environment() -> dict[str, str]:
    """Each worker is one core's worth of work, and must not claim the accelerator's memory."""
    malloc = {name: str(value) for name, (_, value) in _MALLOC.items()}
    return dict.fromkeys(_THREAD_COUNTS, "1") | malloc | dict(os.environ) | {"JAX_PLATFORMS": "cpu"}


class ForkedPayload:
    """A payload and what it holds. The parent looks, as a fork would copy the pages it read."""

    def __init__(self, payload: WorkerPayload) -> None:
        self.payload = payload
        groups = list(reachable(payload))
        self.generators = generators_among(groups)
        self.needs_reopening = any(map(holds_process_locks, groups))
        """Whether it holds a handle that works only in the process that opened it."""
        classes, self._shared = {}, set()
        self._executors = [one for group in groups for one in of_types(group, {ThreadPoolExecutor})]
        for group in groups:
            kinds = set(map(type, group))
            for kind in of_types(group, {kind for kind in kinds if issubclass(kind, type)}):
                if program.is_own(kind.__module__) or "<locals>" in kind.__qualname__:
                    classes[id(kind)] = kind
            # The pipes of multiprocessing's queues are made to be shared.
            pipes = of_types(group, kinds & {Connection})
            self._shared |= {pipe.fileno() for pipe in pipes if not pipe.closed}
        self.codec = Codec(classes)
        self._thread_pools = _thread_pools(len(sys.modules))
        self._frameworks = backends.loaded_frameworks()

    def separate_from_parent(self, own_descriptors: Iterable[int]) -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        _make_handles_private({0, parent.sentinel, *own_descriptors, *self._shared})
        for name, (option, value) in _MALLOC.items():
            if name not in os.environ and hasattr(libc := ctypes.CDLL(None), "mallopt"):
                libc.mallopt(option, value)
        for executor in self._executors:  # it would wait for threads that are gone
            executor.__init__(*arguments_of(executor))
        # OpenMP's threads are gone, and a pool that waited for them would hang.
        self._thread_pools.limit(limits=1, user_api="openmp")
        if "OMP_NUM_THREADS" not in os.environ:
            self._thread_pools.limit(limits=1, user_api="blas")
            # That call starts OpenBLAS's threads again, which would spin for a tenth of a second.
            for pool in self._thread_pools.select(internal_api="openblas").lib_controllers:
                if hasattr(pool.dynlib, "blas_thread_shutdown_"):
                    pool.dynlib.blas_thread_shutdown_()
        os.environ.update(worker_environment())
        for framework in self._frameworks:
            framework.after_fork()

    def __call__(self, task: Any) -> Any:
        try:
            return self.payload.function(task)
        except OSError as error:
            if error.errno in _CUT_OFF:
                error.add_note(
                    "A forked worker cannot use a socket or read a pipe that its parent opened, "
                    "nor write to a file that its parent opened for update: the workers would get "
                    "each other's data. Open it in the worker, or pass workers='threads'."
                )
            raise


@functools.lru_cache(maxsize=1)
def _thread_pools(loaded_modules: int) -> ThreadpoolController:
    """The search is slow, and only an import can bring a new pool."""
    return ThreadpoolController()


def _make_handles_private(shared: set[int]) -> None:
    """Give every readable file an offset of its own, and cut off what cannot have one.

    This works on descriptors, so it also covers those that compiled libraries hold.
    """
    if not os.path.isdir("/proc/self/fd"):
        raise OSError("workers='fork' needs Linux; pass workers='spawn' or workers='threads'")
    outputs = _standard_outputs()
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - shared:
        try:
            status, flags = os.fstat(descriptor), fcntl.fcntl(descriptor, fcntl.F_GETFL)
        except OSError:  # the listing's own descriptor
            continue
        if flags & os.O_ACCMODE == os.O_WRONLY or flags & os.O_PATH:
            continue  # sharing the offset keeps the lines of a log apart
        if any(os.path.samestat(status, output) for output in outputs):
            continue
        mode = status.st_mode
        if stat.S_ISREG(mode):
            _reopen(descriptor, flags)
        elif stat.S_ISFIFO(mode) or (stat.S_ISSOCK(mode) and _is_stream(descriptor)):
            _cut_off(descriptor)


def _standard_outputs() -> list[os.stat_result]:
    """Where `print` writes. A test runner opens those files for reading too."""
    found = []
    for output in (1, 2, sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError, ValueError):  # it is closed, or is no file
            found.append(os.fstat(output if isinstance(output, int) else output.fileno()))
    return found


def _reopen(descriptor: int, flags: int) -> None:
    if not flags & os.O_APPEND:  # workers that wrote at offsets of their own would lose data
        flags = flags & ~os.O_ACCMODE | os.O_RDONLY
    kept = flags & (os.O_ACCMODE | os.O_APPEND | os.O_DIRECT | os.O_NONBLOCK)
    try:
        private = os.open(f"/proc/self/fd/{descriptor}", kept)
    except OSError:  # such as a file that only the process that opened it may read
        _cut_off(descriptor)
        return
    with suppress(OSError):  # some of the kernel's own files have no offset
        os.lseek(private, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
    os.dup2(private, descriptor, inheritable=False)
    os.close(private)


def _is_stream(descriptor: int) -> bool:
    with socket.socket(fileno=os.dup(descriptor)) as copy:
        return copy.type == socket.SOCK_STREAM


def _cut_off(descriptor: int) -> None:
    """Every read and write then fails, and a connection pool sees that it must connect again."""
    with socket.socket(socket.AF_UNIX) as unconnected:
        os.dup2(unconnected.fileno(), descriptor, inheritable=False)
