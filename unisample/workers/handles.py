"""Sending an open handle to a fresh interpreter, as the way to open it again."""

import _thread
import gc
import io
import os
import pickle
import struct
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from unisample.reachable import of_types
from unisample.workers.shared_files import FileReference

_FILES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.FileIO)
_LOCKS = {_thread.LockType: threading.Lock, _thread.RLock: threading.RLock}
_lmdb_environments: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


class ClosedHandle(Exception):
    """There is nothing to send, and nothing that the dataset could have done with it."""


def reduce_handle(value: Any) -> tuple[Any, ...] | None:
    """How to pickle a file, a lock, a thread pool, or an HDF5 or LMDB object. Else None."""
    kind = type(value)
    if kind in _LOCKS:
        return _new_lock, (kind is _thread.RLock,)
    if kind is threading.local:  # what it holds belongs to the threads of this process
        return threading.local, ()
    if kind is ThreadPoolExecutor:
        return ThreadPoolExecutor, arguments_of(value)
    if kind is struct.Struct:
        return struct.Struct, (value.format,)
    if kind in _FILES:
        return _reduce_file(value)
    if kind is tempfile._TemporaryFileWrapper:  # the file alone, without what deletes it
        return _reduce_file(value.file)
    if (h5py := sys.modules.get("h5py")) and kind in (h5py.File, h5py.Group, h5py.Dataset):
        return _reduce_hdf5(value, is_file=kind is h5py.File)
    if (lmdb := sys.modules.get("lmdb")) and kind is lmdb.Environment:
        flags, info = value.flags(), value.info()
        options = {name: flags[name] for name in ("subdir", "readonly", "lock", "readahead")}
        options |= {name: info[name] for name in ("map_size", "max_readers")}
        path = os.path.join(value.path(), "data.mdb") if flags["subdir"] else value.path()
        return _open_lmdb, (FileReference.to(path), options)
    if lmdb and kind is lmdb.Transaction:
        raise pickle.PicklingError("keep the LMDB environment, and begin a transaction per read")
    if kind.__module__ == "multiprocessing.heap":
        raise pickle.PicklingError("only a fork can share multiprocessing's memory")
    return None


def arguments_of(executor: Any) -> tuple[Any, ...]:
    """What makes a ThreadPoolExecutor like this one, with no threads yet."""
    names = "_max_workers", "_thread_name_prefix", "_initializer", "_initargs"
    return tuple(getattr(executor, name) for name in names if hasattr(executor, name))


def _new_lock(reentrant: bool) -> Any:
    """As after a fork, a lock guards only the threads of one process."""
    return threading.RLock() if reentrant else threading.Lock()


def _reduce_file(file: Any) -> tuple[Any, ...]:
    for name in ("stdout", "stderr"):
        if file is getattr(sys, name) or file is getattr(sys, f"__{name}__"):
            return getattr, (sys, name)
    if file.closed:
        raise ClosedHandle
    appends = "a" in file.mode
    if not (appends or file.readable()) or not isinstance(file.name, str | os.PathLike):
        raise pickle.PicklingError("only a file with a name, open to read or append, is reopened")
    file.flush()
    options: dict[str, Any] = {"buffering": 0} if type(file) is io.FileIO else {}
    if type(file) is io.TextIOWrapper:
        options = {"encoding": file.encoding, "errors": file.errors, "newline": _newline_of(file)}
    mode = file.mode if appends else "rb" if "b" in file.mode else "r"
    reference = FileReference.to(os.fspath(file.name), file.fileno())
    return _open_file, (reference, mode, options, file.tell())


def _newline_of(file: io.TextIOWrapper) -> str | None:
    """The `newline` that it was opened with. Python keeps it as a referent, with no name."""
    held = [value for value in gc.get_referents(file) if type(value) is str]
    return next((value for value in held if value in ("", "\n", "\r", "\r\n")), None)


def _open_file(reference: FileReference, mode: str, options: dict[str, Any], position: int) -> Any:
    if "a" in mode:  # a worker may be ended without warning, so it holds back no line
        options["buffering"] = 0 if "b" in mode else 1
    file = open(reference.path, mode, **options)  # noqa: SIM115
    reference.verify(file.fileno())
    file.seek(position)
    return file


def _reduce_hdf5(value: Any, is_file: bool) -> tuple[Any, ...]:
    if not value:
        raise ClosedHandle
    file = value.file
    if file.driver not in ("sec2", "windows") or value.name is None:
        raise pickle.PicklingError("only an HDF5 object with a name, in a local file, is reopened")
    options = {"swmr": file.swmr_mode}
    if file.mode != "r":  # this process holds the file's lock
        file.flush()
        options["locking"] = False
    reference = FileReference.to(file.filename, file.id.get_vfd_handle())
    return _open_hdf5, (reference, options, None if is_file else value.name)


def _open_hdf5(reference: FileReference, options: dict[str, Any], name: str | None) -> Any:
    import h5py

    reference.verify()
    file = h5py.File(reference.path, "r", **options)
    return file if name is None else file[name]


def holds_process_locks(values: list[Any]) -> bool:
    """A fork uses up the reader slots of an LMDB environment that was opened with `lock=True`."""
    if not (lmdb := sys.modules.get("lmdb")):
        return False
    for environment in of_types(values, {lmdb.Environment}):
        with suppress(lmdb.Error):  # it is closed
            if environment.flags()["lock"]:
                return True
    return False


def note_open_handles(values: Iterable[Any]) -> None:
    """LMDB refuses to open an environment twice, so note those that an import has opened."""
    if lmdb := sys.modules.get("lmdb"):
        for value in values:
            if type(value) is lmdb.Environment:
                _lmdb_environments.setdefault(os.path.abspath(value.path()), value)


def _open_lmdb(reference: FileReference, options: dict[str, Any]) -> Any:
    import lmdb

    reference.verify()
    path = os.path.dirname(reference.path) if options["subdir"] else reference.path
    if (environment := _lmdb_environments.get(path)) is None:
        environment = _lmdb_environments[path] = lmdb.open(path, max_dbs=128, **options)
    return environment
