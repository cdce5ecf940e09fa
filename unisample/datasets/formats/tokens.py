"""`TokenDataset`."""

import io
import math
import os
import struct
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from unisample.arguments import Ints
from unisample.datasets.base import View
from unisample.datasets.formats.npy_header import MAGIC, read_header
from unisample.datasets.selection import Selection
from unisample.datasets.sources.windows import Windows, check_token_type, spans_in
from unisample.files.digests import are_worth_hashing, digest, version_mark
from unisample.files.identity import Stamp
from unisample.files.opening import codec_of, naming, read_spans
from unisample.files.paths import File, Paths, find
from unisample.files.progress import each_file
from unisample.files.stand_ins import refuse_stand_in
from unisample.trees import Array

_SUFFIXES = (".bin", ".npy", ".tokens")
_CONTAINERS = (
    ".npz",
    ".pt",
    ".pth",
    ".pkl",
    ".idx",
    ".txt",
    ".json",
    ".jsonl",
    ".arrow",
    ".parquet",
)
_HEAD = 1 << 14  # so much is read on opening
_MAX_MAPPED = 128  # each holds a file descriptor
# llm.c's files begin with 256 int32: one of these, a version, and the number of tokens.
_LLMC_TYPES, _LLMC_HEADER = {20240520: "<u2", 20240801: "<u4"}, 1024


class TokenDataset(View):
    """Windows over files of token ids. Rows are `{"tokens", "targets"}`: int64, shifted by one.

    The files are joined in order and cut into windows that do not overlap, so every token but the
    first is a target once. Fewer than `length` at the very end are left out.

    Args:
        paths: `.npy` or raw files: one, a folder, a glob, a URL, or a list of those.
        length: The tokens in a window.
        dtype: The type of a raw file's tokens, such as "uint16".
        storage_options: Passed on to fsspec.
    """

    def __init__(
        self,
        paths: Paths,
        length: int,
        *,
        dtype: DTypeLike | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        given, maps = None if dtype is None else np.dtype(dtype), _Maps()
        found = find(paths, _SUFFIXES, storage_options or {})
        files = each_file(lambda file: _TokenFile(file, given, maps), found, "Opening")
        source = Windows(files, length, partial(_identity, files))
        self.length, self.token_count = length, sum(file.token_count for file in files)
        super().__init__(source, Selection(source.size))


class _Maps(dict[str, Array]):
    """The files that are mapped in this process."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Maps, ()


class _TokenFile:
    def __init__(self, file: File, dtype: np.dtype[Any] | None, maps: _Maps) -> None:
        self.file, self.name, self._maps = file, file.plain_path, maps
        self._is_local = file.is_local
        with naming(self.name):
            if codec_of(file) or self.name.lower().endswith(_CONTAINERS):
                raise ValueError("it must be a .npy file or raw tokens, and not be compressed")
            self.stamp = Stamp.of(file)
            if (size := self.stamp.size) is None:
                raise ValueError("its server does not tell its size")
            (head,) = read_spans(file, self.stamp, [(0, min(size, _HEAD))]) if size else (b"",)
            refuse_stand_in(file, head)
            self._offset, self._dtype, self.token_count = _outline(head, size, dtype)
            check_token_type(self._dtype)

    def mark(self, hashed: bool) -> str:
        """What tells it from other files."""
        with naming(self.name):
            if self._is_local:
                self.stamp.confirm(Stamp.of(self.file))
            return self._dtype.str + version_mark(self.file, self.stamp, hashed=hashed)

    def spans(self, starts: Ints, width: int) -> Array:
        with naming(self.name):
            if not self._is_local:
                return self._fetched(starts, width)
            # Reading the map of a file that has been cut would kill the process.
            self.stamp.confirm(Stamp.of_local(os.stat(self.file.path)))
            return spans_in(self._mapped(), starts, width)

    def _mapped(self) -> Array:
        if (tokens := self._maps.get(self.name)) is None:
            if len(self._maps) >= _MAX_MAPPED:
                self._maps.clear()
            tokens = np.memmap(self.file.path, self._dtype, "r", self._offset, self.token_count)
            self._maps[self.name] = tokens
        return tokens

    def _fetched(self, starts: Ints, width: int) -> Array:
        ascending, places = np.unique(starts, return_inverse=True)
        step = self._dtype.itemsize
        wanted = [(self._offset + start * step, width * step) for start in ascending.tolist()]
        data = b"".join(read_spans(self.file, self.stamp, wanted))
        return np.frombuffer(data, self._dtype).reshape(-1, width).take(places, 0)


def _identity(files: list[_TokenFile]) -> str:
    hashed = are_worth_hashing((one.file, one.stamp) for one in files)
    marks = each_file(lambda one: one.mark(hashed), files, "Identifying")
    return digest(len(files), "".join(marks).encode())


def _outline(head: bytes, size: int, given: np.dtype[Any] | None) -> tuple[int, np.dtype[Any], int]:
    """Where the tokens start, their type, and their number."""
    declared = _declared(head, size)
    if declared is None:
        if given is None:
            raise ValueError("a raw file does not tell its type; pass dtype=, such as 'uint16'")
        if size % given.itemsize:
            raise ValueError(f"its {size:,} bytes are no whole number of {given}; check dtype=")
        return 0, given, size // given.itemsize
    offset, dtype, count = declared
    if given is not None and given != dtype:
        raise ValueError(f"dtype={given} is for raw files, and this one's header says {dtype}")
    if size != offset + count * dtype.itemsize:
        raise ValueError(f"its header tells of {count:,} {dtype}, but it has {size:,} bytes")
    return declared


def _declared(head: bytes, size: int) -> tuple[int, np.dtype[Any], int] | None:
    """What a file's header says, if it has one."""
    if head.startswith(MAGIC):
        shape, dtype, by_column, _ = read_header(stream := io.BytesIO(head), size)
        if by_column and sum(side > 1 for side in shape) > 1:
            raise ValueError("it is stored by column; save numpy.ascontiguousarray of it")
        return stream.tell(), dtype, math.prod(shape)
    if len(head) >= _LLMC_HEADER and not any(head[12:_LLMC_HEADER]):
        magic, _, count = struct.unpack_from("<3i", head)
        if magic in _LLMC_TYPES:
            return _LLMC_HEADER, np.dtype(_LLMC_TYPES[magic]), count
    return None
