"""`NumpyReader`."""

import warnings
import zipfile
from functools import cached_property
from itertools import pairwise
from typing import IO, Any, NamedTuple

import numpy as np

from unisample.datasets.collate.records import element_type
from unisample.datasets.columns import read_column, read_columns
from unisample.datasets.formats.base import FileReader, Survey, widest
from unisample.datasets.formats.npy_header import has_second_array, read_header
from unisample.files.digests import digest
from unisample.files.identity import Stamp
from unisample.files.opening import Span, open_random
from unisample.files.paths import File
from unisample.trees import Array, Tree

_BARE = ""  # the name of a plain .npy file's one column
_NUMPYS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class _Places(NamedTuple):
    members: dict[str, Span] | None
    """Of an `.npz` file."""
    has_more: bool = False
    """Whether another array follows the first of an `.npy` file."""


class NumpyReader(FileReader):
    """Each `.npy` or `.npz` file is a chunk. Nothing is ever unpickled.

    An `.npz` file, or an `.npy` file of records, gives named columns; a plain one, one array.
    `max_unpacked` is as for a `ParquetReader`.
    """

    _suffixes = (".npy", ".npz")
    _needed_whole = _has_checksums = True

    def reset(self) -> None:
        self._refuse_several()
        super().reset()

    def follow_first_release(self) -> None:
        if self._several and not self.as_first_release:
            warnings.warn(
                f"{self._several} holds several arrays. The run that saved this state read only "
                "the first, and so does this one; for a new run, save one array in each file",
                stacklevel=1,
            )
        super().follow_first_release()

    @cached_property
    def _several(self) -> str | None:
        """The first file that several arrays were saved into."""
        pairs = zip(self.paths, self._places, strict=True)
        return next((path for path, places in pairs if places.has_more), None)

    def _refuse_several(self) -> None:
        """Not at construction, after which a state from 0.1.0 may still be loaded."""
        if self._several and not self.as_first_release:
            raise ValueError(
                f"{self._several} has another array after its first, so several were saved into "
                "it; save one array in each file"
            )

    def _survey(self, file: File, source: IO[bytes], size: int) -> Survey:
        footer = None
        if file.plain_path.lower().endswith(".npz"):
            archive = zipfile.ZipFile(source)
            # Other methods unpack all that they are given, even for a look at the header.
            unbounded = (one for one in archive.infolist() if one.compress_type not in _NUMPYS)
            self._check_unpacked(sum(member.file_size for member in unbounded), size)
            headers, places = _members(archive), _Places(_spans(archive))
            checks = [(member.filename, member.CRC) for member in archive.infolist()]
            footer = digest(size, repr(checks).encode())
        else:
            shape, dtype, *_ = header = read_header(source, size)
            places = _Places(None, has_second_array(source, size, header))
            fields = {name: dtype[name] for name in dtype.names or ()} or {_BARE: dtype}
            headers = {name: (shape + kind.shape, kind.base) for name, kind in fields.items()}
        types = {name: (element_type(dtype), shape[1:]) for name, (shape, dtype) in headers.items()}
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
        return Survey(types, list(next(iter(chosen.values()), ())), places, footer)

    def _read(self, file: File, stamp: Stamp, part: int, places: Any) -> Tree:
        self._refuse_several()
        members = places.members
        spans = [(0, stamp.size or 0)] if members is None else [members[n] for n in self.columns]
        with open_random(file, stamp, spans, needed_whole=True) as stream:
            data = np.load(stream, allow_pickle=False)
            if members is not None:  # zipfile gives no more than a member declares
                stored = {one.filename.removesuffix(".npy"): one for one in data.zip.infolist()}
                self._check_unpacked(sum(stored[n].file_size for n in self.columns), stamp.size)
            if self.columns == [_BARE]:
                return read_column(self._widened(_BARE, data))
            return read_columns({name: self._widened(name, data[name]) for name in self.columns})

    def _common(self, kinds: list[Any]) -> Any:
        dtypes, shapes = zip(*kinds, strict=True)
        if len(kinds) == 1:
            return kinds[0]
        place = widest(list(map(np.dtype, dtypes))) if len(set(shapes)) == 1 else None
        return None if place is None else kinds[place]

    def _spell(self, kind: Any) -> str:
        return "{} of shape {}".format(*kind)

    def _widened(self, name: str, array: Array) -> Array:
        dtype = self._column_types[name][0]
        if isinstance(dtype, str) or element_type(array.dtype) == dtype:
            return array
        wide = array.astype(dtype)
        with np.errstate(invalid="ignore"):
            if array.dtype.kind in "iu" and not np.array_equal(wide.astype(array.dtype), array):
                raise ValueError(
                    f"other files make {name or 'the array'} {dtype}, which does not hold all its "
                    "integers; write all files with one schema"
                )
        return wide


def _members(archive: zipfile.ZipFile) -> dict[str, tuple[tuple[int, ...], np.dtype[Any]]]:
    headers = {}
    for member in archive.infolist():
        with archive.open(member) as stream:
            header = read_header(stream, member.file_size)
        if header.stop < member.file_size and not header.dtype.hasobject:
            raise ValueError(f"{member.filename} goes on after its array; save it with numpy.savez")
        headers[member.filename.removesuffix(".npy")] = header[:2]
    return headers


def _spans(archive: zipfile.ZipFile) -> dict[str, Span]:
    starts = sorted((member.header_offset, member.filename) for member in archive.infolist())
    return {
        name.removesuffix(".npy"): (start, stop - start)
        for (start, name), (stop, _) in pairwise([*starts, (archive.start_dir, "")])
    }
