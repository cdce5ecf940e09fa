"""What all file readers share: the survey, the schema check, and noticing a changed file."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from unisample.arguments import integer, show
from unisample.datasets.describing import count_of, listed
from unisample.files.identity import fingerprint, relative_names
from unisample.files.opening import naming
from unisample.files.paths import File, Paths, find
from unisample.trees import Tree

_READ_WHOLE = 1 << 30  # up to this many bytes in all, a checkpoint's hashes cover every one


class Survey(NamedTuple):
    """What one file holds."""

    types: dict[str, str | None]
    """Each column's type, in a form that is equal where values go together; None fits any."""
    sizes: list[int]
    """The rows in each chunk."""
    places: Any = None
    """Whatever `_read` needs to find a chunk."""


class FileReader(ABC):
    """A chunk reader over files. It checks all of them at construction, and reads no rows."""

    _suffixes: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        *,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._asked = asked_columns(columns)
        self._files = find(paths, self._suffixes, storage_options or {})
        with ThreadPoolExecutor(8, "unisample") as pool:  # remote files are slow to open
            self._stamps, self._prints, surveys = map(
                list, zip(*pool.map(self._open, self._files), strict=True)
            )
        self._marks: list[str] | None = None
        self._column_types = self._agree(surveys)
        self.columns = list(self._column_types)
        self._places = [survey.places for survey in surveys]
        self._sizes = np.array([size for survey in surveys for size in survey.sizes], np.int64)
        self._firsts = np.cumsum([0, *(len(survey.sizes) for survey in surveys)])

    def __repr__(self) -> str:
        rows, chunks = count_of(int(self._sizes.sum()), "row"), count_of(len(self._sizes), "chunk")
        files, types = count_of(len(self._files), "file"), listed(self._column_types)
        return f"<{type(self).__name__} of {rows} in {chunks} of {files} ({types})>"

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self._files]

    def chunk_count(self) -> int:
        return len(self._sizes)

    def chunk_sizes(self) -> list[int]:
        return list(self._sizes.tolist())

    def read_chunk(self, index: int) -> Tree:
        number, part = self._locate(index)
        file = self._files[number]
        with naming(file.path):
            if (stamp := file.system.ukey(file.path)) != self._stamps[number]:
                marks = self._prints if self._marks is None else self._marks
                if fingerprint(file, whole=marks is not self._prints) != marks[number]:
                    raise ValueError("it has changed since the reader was made; restore it")
                self._stamps[number] = stamp
            return self._read(file, part, self._places[number])

    def describe(self, index: int) -> str:
        return self._files[self._locate(index)[0]].path

    def fingerprints(self) -> dict[str, str]:
        """By name within the files' common folder, so that a checkpoint survives a move."""
        if self._marks is None:  # only now, so that a run with no checkpoint reads nothing twice
            small = sum(file.system.size(file.path) for file in self._files) <= _READ_WHOLE
            with ThreadPoolExecutor(8, "unisample") as pool:
                whole = partial(fingerprint, whole=True)
                self._marks = list(pool.map(whole, self._files)) if small else self._prints
        return dict(zip(relative_names(self.paths), self._marks, strict=True))

    @abstractmethod
    def _survey(self, file: File) -> Survey: ...

    @abstractmethod
    def _read(self, file: File, part: int, places: Any) -> Tree: ...

    def _locate(self, index: int) -> tuple[int, int]:
        index = integer("index", index, maximum=self.chunk_count() - 1)
        number = int(self._firsts.searchsorted(index, "right")) - 1
        return number, index - int(self._firsts[number])

    def _open(self, file: File) -> tuple[Any, str, Survey]:
        with naming(file.path):
            stamp, mark, survey = (
                file.system.ukey(file.path),
                fingerprint(file),
                self._survey(file),
            )
        # An empty file's types are guesses, and it has no chunk worth reading.
        return stamp, mark, survey if any(survey.sizes) else Survey({}, [])

    def _agree(self, surveys: list[Survey]) -> dict[str, str]:
        """The columns to read with their types, once every file has them with one type."""
        filled = [(f.path, s.types) for f, s in zip(self._files, surveys, strict=True) if s.sizes]
        names = self._asked or list(filled[0][1] if filled else [])
        seen: dict[str, tuple[str, str]] = {}
        for path, types in filled:
            if not self._asked and types.keys() != set(names):
                raise ValueError(
                    f"{path} has the columns {list(types)}, but {filled[0][0]} has {names}; "
                    "choose the shared ones with columns="
                )
            for name in names:
                if name not in types:
                    raise ValueError(f"{path} has no column {name!r}; it has {list(types)}")
                if (kind := types[name]) and seen.setdefault(name, (kind, path))[0] != kind:
                    what = f"column {name!r}" if name else "the array"
                    raise ValueError(
                        f"{what} is {kind} in {path}, but {seen[name][0]} in {seen[name][1]}; "
                        "write all files with one schema"
                    )
        return {name: seen[name][0] if name in seen else "any type" for name in names}


def asked_columns(columns: Sequence[str] | None) -> list[str]:
    """The `columns=` of a reader. No names stand for all."""
    if columns is not None and (isinstance(columns, str) or not len(columns)):
        raise TypeError(f"columns must be a list of one or more names, got {show(columns)}")
    return [] if columns is None else list(columns)
