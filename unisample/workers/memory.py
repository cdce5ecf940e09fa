"""Sending arrays to fresh interpreters as memory to map, and not as bytes in a pickle.

Memory that a file backs is mapped from that file. The rest is written once, however many views
overlap in it, and all workers map the same pages.
"""

import functools
import mmap
import os
import pickle
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from unisample.trees import Array
from unisample.workers.shared_files import LARGE, FileReference, path_of_descriptor

_MAPS = "/proc/self/maps"
_HAS_MAPS = os.path.exists(_MAPS)
_ALIGN = 64


class Place(NamedTuple):
    """Where a buffer lies: in a file of the user's, or for None in the payload's own."""

    file: FileReference | None
    writable: bool
    offset: int
    length: int


class _Mapping(NamedTuple):
    start: int
    stop: int
    offset: int
    writable: bool
    path: str
    inode: int = 0


class MemorySender:
    """Collects a pickler's out-of-band buffers."""

    def __init__(self, *, same_machine: bool) -> None:
        self.same_machine = same_machine
        self._buffers: list[memoryview] = []
        self._memmaps: list[_Mapping] = []
        self._file_of = functools.cache(_file_of)

    def collect(self, buffer: pickle.PickleBuffer) -> bool:
        """The pickler's `buffer_callback`."""
        self._buffers.append(buffer.raw())
        return False

    def reduce_array(self, array: Array) -> tuple[Any, ...]:
        """An array as a view on the bytes between its first and last element."""
        if not array.size or (array.base is None and array.nbytes < LARGE):
            return _small_array, (array.tobytes(), array.shape, array.dtype)
        if not _HAS_MAPS:
            self._note_memmap(array)
        reach = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
        before = -sum(min(distance, 0) for distance in reach)
        interface = {
            "data": (array.ctypes.data - before, not array.flags.writeable),
            "shape": (sum(map(abs, reach)) + array.itemsize,),
            "typestr": "u1",
        }
        span = np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
        layout = array.shape, array.dtype, pickle.PickleBuffer(span.data), before, array.strides
        return np.ndarray, layout

    def reduce_mmap(self, pages: mmap.mmap) -> tuple[Any, ...]:
        place = self._in_a_file(_address_of(pages), len(pages))
        if place is None:
            raise pickle.PicklingError("it maps no file that another process can open")
        return _map_again, (place, pages.tell())

    def write(self, file: BinaryIO) -> list[Place]:
        """Append what no file backs. Each buffer's place, in the order of the pickle."""
        addresses = list(map(_address_of, self._buffers))
        places: dict[int, Place] = {}
        shift = written_to = 0  # from addresses to offsets; the address that writing has reached
        for number in sorted(range(len(addresses)), key=addresses.__getitem__):
            buffer, address = self._buffers[number], addresses[number]
            place = self._in_a_file(address, len(buffer))
            if place is None:
                if address > written_to:  # it overlaps no earlier buffer
                    shift = file.seek((address - file.tell()) % _ALIGN, os.SEEK_CUR) - address
                    written_to = address
                written_to += file.write(buffer[written_to - address :])
                place = Place(None, True, address + shift, len(buffer))
            places[number] = place
        return [places[number] for number in range(len(addresses))]

    def _in_a_file(self, address: int, length: int) -> Place | None:
        if not self.same_machine:
            return None
        mappings = self._mappings if _HAS_MAPS else sorted(self._memmaps)
        found = bisect_right(mappings, address, key=lambda mapping: mapping.start)
        if not found or address + length > (mapping := mappings[found - 1]).stop:
            return None
        file = self._file_of(mapping)
        offset = mapping.offset + address - mapping.start
        return None if file is None else Place(file, mapping.writable, offset, length)

    @functools.cached_property
    def _mappings(self) -> list[_Mapping]:
        """The kernel's list of the files whose present contents this process sees in its memory."""
        mappings = []
        with open(_MAPS, "rb") as maps:
            for line in maps:
                span, access, offset, _, inode, *path = line.rstrip(b"\n").split(maxsplit=5)
                writable, private = b"w" in access, b"p" in access
                if path and inode != b"0" and not (writable and private):
                    start, stop = (int(end, 16) for end in span.split(b"-"))
                    place = int(offset, 16), writable, os.fsdecode(path[0]), int(inode)
                    mappings.append(_Mapping(start, stop, *place))
        return mappings

    def _note_memmap(self, array: Any) -> None:
        """Where the kernel has no such list, NumPy's own record must do."""
        while not isinstance(base := getattr(array, "base", None), mmap.mmap | None):
            array = base
        if isinstance(array, np.memmap) and array.filename and array.mode != "c":
            start, path = array.ctypes.data, os.fspath(array.filename)
            mapping = _Mapping(start, start + array.nbytes, array.offset, array.mode != "r", path)
            self._memmaps.append(mapping)


def _file_of(mapping: _Mapping) -> FileReference | None:
    """A file that was replaced or deleted can still be opened, if this process holds it open."""
    paths = [mapping.path]
    if mapping.path.endswith(" (deleted)"):
        paths = [path_of_descriptor(int(name)) for name in os.listdir("/proc/self/fd")]
    for path in paths:
        with suppress(OSError):  # not that one; with none, the memory is copied
            file = FileReference.to(path)
            same_inode = os.stat(path).st_ino == mapping.inode
            if path == mapping.path or (same_inode and os.readlink(path) == mapping.path):
                return file
    return None


def _address_of(buffer: Any) -> int:
    return int(np.frombuffer(buffer, np.uint8).ctypes.data)


def map_places(own: BinaryIO, places: Sequence[Place]) -> list[memoryview]:
    """In a worker: the buffers. An edit to one that no file backs stays in this process."""

    @functools.cache
    def pages_of(file: FileReference | None, writable: bool) -> memoryview:
        if file is None:
            return memoryview(mmap.mmap(own.fileno(), 0, access=mmap.ACCESS_COPY))
        return memoryview(_map_again(Place(file, writable, 0, 0)))

    return [pages_of(file, writable)[offset:][:length] for file, writable, offset, length in places]


def _map_again(place: Place, position: int = 0) -> mmap.mmap:
    assert place.file is not None
    access = mmap.ACCESS_WRITE if place.writable else mmap.ACCESS_READ
    with place.file.open("r+b" if place.writable else "rb") as file:
        pages = mmap.mmap(file.fileno(), place.length, access=access, offset=place.offset)
    pages.seek(position)
    return pages


def _small_array(data: bytes, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    return np.ndarray(shape, dtype, bytearray(data))
