"""What all file readers share: the survey, the schema check, and noticing a changed file."""

import io
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import IO, Any, ClassVar, NamedTuple

import numpy as np

from unisample.arguments import INT64_MAX, integer, show
from unisample.datasets.describing import count_of, listed
from unisample.files.digests import (
    are_worth_hashing,
    content_digest,
    digest,
    first_release_mark,
    version_mark,
)
from unisample.files.expansion import chunk_limit, past_limit
from unisample.files.identity import Stamp, distinct_names, relative_names
from unisample.files.opening import naming, open_random, read_spans
from unisample.files.paths import File, Paths, find
from unisample.files.progress import each_file, each_local_file
from unisample.trees import Tree

_SMALL = 1 << 20  # reading such a local file whole costs about as much as opening it
_ROW_BYTES = 8  # for its place in the order, even if it holds nothing


class Survey(NamedTuple):
    """What one file holds."""

    types: Mapping[str, Any]
    """Each column's type."""
    sizes: list[int]
    """The rows in each chunk."""
    places: Any = None
    """Whatever `_read` needs to find a chunk."""
    footer: str | None = None
    """The digest of the file's size and footer, if it has one that depends on its values."""


class FileReader(ABC):
    """A chunk reader over files. It checks all of them at construction, and reads no rows."""

    _suffixes: ClassVar[tuple[str, ...]]
    _needed_whole: ClassVar[bool] = False
    """Whether a chunk is a whole file, so that a server without ranges will do."""
    _has_checksums: ClassVar[bool] = False
    """Whether a footer covers every value, so that it tells one file from another."""

    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        *,
        max_unpacked: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._asked = asked_columns(columns)
        self._limit = None if max_unpacked is None else integer("max_unpacked", max_unpacked)
        self._files = find(paths, self._suffixes, storage_options or {})
        self.as_first_release = False
        """Whether it goes on with a run that 0.1.0 began, and so gives the rows that that gave."""
        self._survey_all()

    def _survey_all(self) -> None:
        each = each_local_file if all(file.is_local for file in self._files) else each_file
        opened = each(self._open, self._files, "Opening")
        self._stamps: list[Stamp]
        self._stamps, self._digests, surveys = map(list, zip(*opened, strict=True))
        self._footers = [survey.footer for survey in surveys]
        self._marks: dict[int, str] = {}
        self._looked_at: set[int] = set()
        self._column_types = self._agree(surveys)
        self.columns = list(self._column_types)
        self._places = [survey.places for survey in surveys]
        self._sizes = np.array([size for survey in surveys for size in survey.sizes], np.int64)
        self._firsts = np.cumsum([0, *(len(survey.sizes) for survey in surveys)])

    def __repr__(self) -> str:
        rows, chunks = count_of(int(self._sizes.sum()), "row"), count_of(len(self._sizes), "chunk")
        files = count_of(len(self._files), "file")
        types = listed(
            {n: "any type" if k is None else self._spell(k) for n, k in self._column_types.items()}
        )
        return f"<{type(self).__name__} of {rows} in {chunks} of {files} ({types})>"

    @property
    def paths(self) -> list[str]:
        return [file.plain_path for file in self._files]

    def chunk_count(self) -> int:
        return len(self._sizes)

    def chunk_sizes(self) -> list[int]:
        return list(self._sizes.tolist())

    def reset(self) -> None:
        self._looked_at = set()

    def read_chunk(self, index: int) -> Tree:
        number, part = self._locate(index)
        file = self._files[number]
        with naming(file.plain_path):
            stamp = self._confirmed(number)
            self._check_unpacked(int(self._sizes[index]) * _ROW_BYTES, stamp.size)
            chunk = self._read(file, stamp, part, self._places[number])
            if file.is_local:
                stamp.confirm(Stamp.of(file))
        return chunk

    def describe(self, index: int) -> str:
        return self._files[self._locate(index)[0]].plain_path

    def fingerprints(self) -> dict[str, str]:
        """By name within the files' common folder, so that a checkpoint survives a move."""
        versions = self._versions([n for n, footer in enumerate(self._footers) if not footer])
        marks = [footer or versions[number] for number, footer in enumerate(self._footers)]
        return dict(zip(distinct_names(self._files), marks, strict=True))

    def seals(self) -> tuple[str, list[str]]:
        """A place, and for each file what shows a change there that left its footer as it was."""
        if self._has_checksums or not any(self._footers):
            return "", []
        remote = [file for file in self._files if not file.is_local]
        addresses = [file.system.unstrip_protocol(file.plain_path) for file in remote]
        versions = self._versions([n for n, file in enumerate(self._files) if file.is_local])
        return posixpath.commonprefix(addresses) or "local", [
            versions[number] if file.is_local else str(file.is_durable and stamp.version)
            for number, (file, stamp) in enumerate(zip(self._files, self._stamps, strict=True))
        ]

    def first_release_fingerprints(self) -> dict[str, str]:
        """For states that 0.1.0 stored."""
        total = sum(stamp.size or 0 for stamp in self._stamps)
        marks = self._each(partial(first_release_mark, total=total), range(len(self._files)))
        return dict(zip(relative_names([file.path for file in self._files]), marks, strict=True))

    def follow_first_release(self) -> None:
        """For a run that has loaded a state from 0.1.0."""
        self.as_first_release = True
        self._limit = INT64_MAX if self._limit is None else self._limit

    @abstractmethod
    def _survey(self, file: File, source: IO[bytes], size: int) -> Survey: ...

    @abstractmethod
    def _read(self, file: File, stamp: Stamp, part: int, places: Any) -> Tree: ...

    @abstractmethod
    def _common(self, kinds: list[Any]) -> Any:
        """The type in which values of all these types go together, or None."""

    @abstractmethod
    def _spell(self, kind: Any) -> str: ...

    def _check_unpacked(self, size: int, file_size: int | None) -> None:
        """Refuse a chunk before it takes `size` bytes of memory."""
        if size > (limit := self._limit_in(file_size)):
            raise past_limit(limit, "pass a larger max_unpacked=, or write smaller chunks")

    def _limit_in(self, file_size: int | None) -> int:
        return chunk_limit(file_size or 0) if self._limit is None else self._limit

    def _locate(self, index: int) -> tuple[int, int]:
        index = integer("index", index, maximum=self.chunk_count() - 1)
        number = int(self._firsts.searchsorted(index, "right")) - 1
        return number, index - int(self._firsts[number])

    def _versions(self, numbers: list[int]) -> dict[int, str]:
        """`version_mark`s. They wait for a checkpoint, so a run with none reads nothing twice."""
        if numbers and not self._marks:
            hashed = are_worth_hashing((self._files[n], self._stamps[n]) for n in numbers)
            known = {n: content for n in numbers if (content := self._digests[n])}
            rest = [number for number in numbers if number not in known]
            marks = self._each(partial(version_mark, hashed=hashed), rest)
            self._marks = known | dict(zip(rest, marks, strict=True))
            if hashed:
                self._digests = [self._marks.get(n, one) for n, one in enumerate(self._digests)]
        return self._marks

    def _each(self, mark: Callable[[File, Stamp], str], numbers: Sequence[int]) -> list[str]:
        def one(number: int) -> str:
            with naming(self._files[number].plain_path):
                return mark(self._files[number], self._confirmed(number))

        return each_file(one, numbers, "Identifying")

    def _open(self, file: File) -> tuple[Stamp, str | None, Survey]:
        with naming(file.plain_path):
            if (stamp := Stamp.of(file)).size == 0:
                raise ValueError("it has no bytes, so it was not written to the end; remove it")
            size, content = stamp.size or 0, None
            if file.is_local and size <= _SMALL:
                (whole,) = read_spans(file, stamp, [(0, size)])
                content, survey = digest(size, whole), self._survey(file, io.BytesIO(whole), size)
            else:
                with open_random(file, stamp, needed_whole=self._needed_whole) as source:
                    survey = self._survey(file, source, size)
        # An empty file's types are guesses, and it has no chunk worth reading.
        return stamp, content, survey if any(survey.sizes) else survey._replace(types={}, sizes=[])

    def _confirmed(self, number: int) -> Stamp:
        """The file's stamp, if it is as it was. A remote one's is checked by each read."""
        file, stamp, footer = self._files[number], self._stamps[number], self._footers[number]
        if file.is_local and (now := Stamp.of(file)) != stamp:
            if (content := self._digests[number]) is None:
                stamp.confirm(now)
            elif content != content_digest(file, now):
                raise ValueError("it has changed since the reader was made; restore it")
            self._stamps[number] = now
            return now
        if stamp.version is None and footer and number not in self._looked_at:
            if self._open(file)[2].footer != footer:  # its server would not tell
                raise ValueError("it has changed since the reader was made; restore it")
            self._looked_at.add(number)
        return stamp

    def _agree(self, surveys: list[Survey]) -> dict[str, Any]:
        """The columns to read with their types, once every file has them in types that agree."""
        filled = [(p, s.types) for p, s in zip(self.paths, surveys, strict=True) if s.sizes]
        names = self._asked or list(filled[0][1] if filled else [])
        seen: dict[str, dict[str, tuple[Any, str]]] = {name: {} for name in names}
        # Files of one schema may share their `types`, and then need one look.
        firsts: dict[int, tuple[str, Mapping[str, Any]]] = {}
        for path, types in filled:
            firsts.setdefault(id(types), (path, types))
        for path, types in firsts.values():
            if not self._asked and types.keys() != set(names):
                raise ValueError(
                    f"{path} has the columns {list(types)}, but {filled[0][0]} has {names}; "
                    "choose the shared ones with columns="
                )
            for name in names:
                if name not in types:
                    raise ValueError(f"{path} has no column {name!r}; it has {list(types)}")
                seen[name].setdefault(self._spell(types[name]), (types[name], path))
        return {name: self._settle(name, list(found.values())) for name, found in seen.items()}

    def _settle(self, name: str, found: list[tuple[Any, str]]) -> Any:
        """A column's type, from each that it has and a file that has that."""
        if not found:
            return None
        if (common := self._common([kind for kind, _ in found])) is not None:
            return common
        pairs = (
            two for two in combinations(found, 2) if self._common([two[0][0], two[1][0]]) is None
        )
        (first, first_path), (other, path) = next(pairs, (found[0], found[-1]))
        what = f"column {name!r}" if name else "the array"
        raise ValueError(
            f"{what} is {self._spell(other)} in {path}, but {self._spell(first)} in "
            f"{first_path}; write all files with one schema"
        )


def widest(dtypes: Sequence[np.dtype[Any]]) -> int | None:
    """The place of the type of number that the others fit, as pandas makes floats of integers."""
    if not all(dtype.kind in "iuf" for dtype in dtypes):
        return None
    fits = (n for n, wide in enumerate(dtypes) if all(np.can_cast(one, wide) for one in dtypes))
    return next(fits, None)


def asked_columns(columns: Sequence[str] | None) -> list[str]:
    """The `columns=` of a reader. No names stand for all."""
    if columns is not None and (isinstance(columns, str) or not len(columns)):
        raise TypeError(f"columns must be a list of one or more names, got {show(columns)}")
    return [] if columns is None else list(columns)
