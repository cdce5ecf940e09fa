"""`read`: a written folder, mapped for random access."""

import copy
import os
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from unisample.arguments import Ints, show
from unisample.datasets.base import View
from unisample.datasets.collate.records import Collect, Rows, RowUse, copy_rows
from unisample.datasets.formats.stored import forms, manifest
from unisample.datasets.formats.stored.forms import PYTHON, SCALAR, TENSOR, VECTOR, Form
from unisample.datasets.formats.stored.manifest import MANIFEST, UNFINISHED, Part
from unisample.datasets.formats.stored.staging import DIGEST_KEY
from unisample.datasets.selection import Selection
from unisample.datasets.sources.base import RngContext, Source
from unisample.datasets.sources.concat import Concat
from unisample.datasets.sources.windows import Windows, check_token_type, spans_in, token_column
from unisample.files.opening import naming
from unisample.trees import Array, Tree


def read(folder: str | os.PathLike[str]) -> "StoredDataset":
    """The rows that `write` stored there."""
    return StoredDataset(manifest.local_folder(folder))


class StoredDataset(View):
    """What `read` returns. Rows are as they were written, with arrays in place of tensors."""

    def __init__(self, folder: Path) -> None:
        if (folder / UNFINISHED).exists():
            raise ValueError(
                f"the write to {folder} is not finished; run it again, and it goes on where it "
                f"stopped. To give it up, remove {folder / UNFINISHED}"
            )
        if not (folder / MANIFEST).exists():
            raise FileNotFoundError(
                f"{folder} is no folder that write has made, as it has no {MANIFEST}; for other "
                "Arrow files, use ChunkDataset(ArrowReader(paths), batch_size)"
            )
        listed = manifest.load(folder)
        self.folder, self._forms = folder, _columns_of(listed.form)
        self._files = [
            _PartFile(folder / name, part)
            for name, part in zip(listed.names(), listed.parts, strict=True)
        ]
        if missing := [file.name for file in self._files if not os.path.exists(file.name)]:
            raise FileNotFoundError(f"{missing[0]} is missing; restore it, or write again")
        sources = [(_PartRows(file, listed.form), Selection(file.rows)) for file in self._files]
        source = Concat(
            sources or [(_PartRows(_PartFile(folder, Part(0, "")), None), Selection(0))]
        )
        super().__init__(source, Selection(source.size))

    @property
    def columns(self) -> list[str]:
        """Their names in the files."""
        return list(self._forms)

    def windows(self, length: int, column: str | int | None = None) -> View:
        # Whole files need no look at their rows' edges.
        name = _sequence_column(self._forms, column)
        runs = [_TokenColumn(file, name) for file in self._files]
        source = Windows(runs, length, partial("{} in {}".format, name, self._files[-1].digest))
        return View(source, Selection(source.size))


def _sequence_column(columns: dict[str, Form], column: str | int | None) -> str:
    found = [
        name
        for name, form in columns.items()
        if form in (VECTOR, TENSOR) or (isinstance(form, dict) and "list" in form)
    ]
    column = token_column(found) if column is None else column
    if column is None or str(column) not in found:
        raise ValueError(
            f"column must name one of the columns of lists or arrays, {found}, got {show(column)}"
        )
    return str(column)


def _columns_of(form: Form) -> dict[str, Form]:
    return forms.fields_in(form) or {"value": form}


def _without_text(kind: Any) -> Any:
    """The type with bytes for text, whose validation would read all of it from the disk."""
    arrow = forms.pyarrow()
    if arrow.types.is_struct(kind):
        return arrow.struct([field.with_type(_without_text(field.type)) for field in kind])
    if arrow.types.is_large_list(kind):
        return arrow.large_list(_without_text(kind.value_type))
    return arrow.large_binary() if arrow.types.is_large_string(kind) else kind


class _PartFile:
    """It is mapped on first use, in each process."""

    def __init__(self, path: Path, part: Part) -> None:
        self.name, self.rows, self.digest = str(path), part.rows, part.digest

    def __reduce__(self) -> tuple[Any, ...]:
        return _PartFile, (Path(self.name), Part(self.rows, self.digest))

    @cached_property
    def columns(self) -> dict[str, Any]:
        arrow = forms.pyarrow()
        with naming(self.name), arrow.memory_map(self.name) as file:
            batch = arrow.ipc.open_file(file).get_batch(0)
            if (batch.schema.metadata or {}).get(DIGEST_KEY) != self.digest.encode():
                raise ValueError("it has been replaced since the folder was opened or written")
            batch.validate()
            if batch.num_rows != self.rows:
                raise ValueError(f"it is damaged: it has {batch.num_rows} rows, not {self.rows}")
            for column in batch.columns:  # with damaged offsets, pyarrow would read any memory
                column.view(_without_text(column.type)).validate(full=True)
            return dict(zip(batch.schema.names, batch.columns, strict=True))

    @cached_property
    def numbers(self) -> dict[str, tuple[Array, Array | None]]:
        """For the columns of numbers, and of lists of numbers: the values, and the lists' edges."""
        types, found = forms.pyarrow().types, {}
        for name, column in self.columns.items():
            is_list = types.is_large_list(column.type)
            values = column.values if is_list else column
            numeric = types.is_integer(values.type) or types.is_floating(values.type)
            if numeric and not (column.null_count or values.null_count):
                found[name] = values.to_numpy(), column.offsets.to_numpy() if is_list else None
        return found

    def lengths(self, name: str) -> Array:
        column = self.columns[name]
        if forms.pyarrow().types.is_struct(column.type):  # of matrices: their first axis
            shapes = column.field("shape").to_pylist()
            return np.array([shape[0] if shape else 0 for shape in shapes])
        return np.diff(np.asarray(column.offsets))

    def tokens(self, name: str) -> tuple[Array, Array]:
        """All of a column's tokens, and the rows' edges among them."""
        values, edges = self.numbers.get(name, (None, None))
        if values is None or edges is None:
            raise TypeError(f"windows need flat lists of integers, with no None; {name!r} is not")
        check_token_type(values.dtype)
        return values, edges


class _PartRows(Source):
    releases_gil = False

    def __init__(self, file: _PartFile, form: Form) -> None:
        self._file, self._form, self._forms = file, form, _columns_of(form)
        self._as_written = set(self._forms)  # the others go straight into a batch

    def for_pass(self, use: RowUse) -> Source:
        source = copy.copy(self)
        if not use or (not use.whole_rows and "dict" in self._form):
            source._as_written = set(use.columns)
        return source

    def where(self, index: int) -> str:
        return f"{self._file.name}, row {index}"

    def lengths(self, indices: Ints, column: Any) -> Ints:
        return self._file.lengths(_sequence_column(self._forms, column)).take(indices)

    def sequences(self, indices: Ints, column: Any) -> list[Array]:
        return list(_cut(*self._file.tokens(_sequence_column(self._forms, column)), indices))

    def split_identity(self) -> list[str]:
        return [self._file.digest]

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        numbers = self._file.numbers
        with naming(self._file.name):
            columns = {name: self._column(name, numbers.get(name), indices) for name in self._forms}
        if forms.fields_in(self._form) is None:
            return columns["value"]
        return columns if "dict" in self._form else tuple(columns.values())

    def _column(self, name: str, numbers: tuple[Array, Array | None] | None, indices: Ints) -> Any:
        form = self._forms[name]
        if numbers is None or (form == {"list": SCALAR} and name in self._as_written):
            return Rows(forms.decode(self._file.columns[name].take(indices), form))
        values, edges = numbers
        as_python = name in self._as_written and form in (PYTHON, {"list": PYTHON})
        if edges is None:
            return Rows(values.take(indices).tolist()) if as_python else values.take(indices)
        rows = _cut(values, edges, indices)
        return Rows(map(np.ndarray.tolist, rows) if as_python else rows)


def _cut(values: Array, edges: Array, indices: Ints) -> Iterator[Array]:
    spans = map(slice, edges.take(indices).tolist(), edges.take(indices + 1).tolist())
    return map(values.__getitem__, spans)


class _TokenColumn:
    def __init__(self, file: _PartFile, column: str) -> None:
        self._file, self._column, self.name = file, column, file.name
        self.token_count = len(file.tokens(column)[0])

    def spans(self, starts: Ints, width: int) -> Array:
        return spans_in(self._file.numbers[self._column][0], starts, width)
