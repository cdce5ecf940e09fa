"""`NumpyReader`."""

import math
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from unisample.datasets.collate.records import element_type
from unisample.datasets.columns import read_column, read_columns
from unisample.datasets.formats.base import FileReader, Survey
from unisample.files.paths import File
from unisample.trees import Tree

_BARE = ""  # the name of a plain .npy file's one column


class NumpyReader(FileReader):
    """Each `.npy` or `.npz` file is a chunk. Nothing is ever unpickled.

    An `.npz` file, or an `.npy` file of records, gives named columns; a plain one, one array.
    """

    _suffixes = (".npy", ".npz")

    def _survey(self, file: File) -> Survey:
        with file.system.open(file.path) as stream:
            if file.path.lower().endswith(".npz"):
                headers = _members(zipfile.ZipFile(stream))
            else:
                shape, dtype = _header(stream, file.system.size(file.path))
                fields = {name: dtype[name] for name in dtype.names or ()} or {_BARE: dtype}
                headers = {name: (shape + kind.shape, kind.base) for name, kind in fields.items()}
        types = {
            name: f"{element_type(dtype)} of shape {shape[1:]}"
            for name, (shape, dtype) in headers.items()
        }
        lengths = {name: shape[:1] for name, (shape, _) in headers.items()}
        chosen = {
            name: lengths[name] for name in self._asked or lengths if name in lengths
        } or lengths
        for name in chosen:
            if headers[name][1].hasobject:
                raise ValueError(
                    "it holds pickled objects, which could run code; save plain arrays"
                )
        if len(set(chosen.values())) > 1 or () in chosen.values():
            raise ValueError(
                f"its arrays must have one entry per row, but their lengths are {chosen}; "
                "choose those that do with columns="
            )
        return Survey(dict(types), list(next(iter(chosen.values()), ())))

    def _read(self, file: File, part: int, places: Any) -> Tree:
        with file.system.open(file.path) as stream:
            data = np.load(stream, allow_pickle=False)
            if self.columns == [_BARE]:
                return read_column(data)
            return read_columns({name: data[name] for name in self.columns})


Header = tuple[tuple[int, ...], np.dtype[Any]]


def _members(archive: zipfile.ZipFile) -> dict[str, Header]:
    headers = {}
    for member in archive.infolist():
        with archive.open(member) as stream:
            headers[member.filename.removesuffix(".npy")] = _header(stream, member.file_size)
    return headers


def _header(stream: IO[bytes], size: int) -> Header:
    version = npy.read_magic(stream)[0]
    shape, _, dtype = (npy.read_array_header_2_0 if version > 1 else npy.read_array_header_1_0)(
        stream
    )
    if version > 2 and dtype.names:  # version 3 differs only in having UTF-8 names
        dtype.names = tuple(name.encode("latin1").decode() for name in dtype.names)
    needed = stream.tell() + math.prod(shape) * dtype.itemsize
    if size < needed and not dtype.hasobject:
        raise ValueError(f"it is truncated: {size} of {needed} bytes")
    return shape, dtype
