"""What the readers of Parquet and Arrow files share: partitions, types and nulls."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

from unisample.arguments import show
from unisample.datasets.columns import NullError, join_columns, read_columns
from unisample.datasets.formats import arrow_types
from unisample.datasets.formats.arrow_sizes import decoded_size
from unisample.datasets.formats.arrow_types import is_nan, pyarrow
from unisample.datasets.formats.base import FileReader
from unisample.files.identity import Stamp
from unisample.files.paths import File, Paths
from unisample.trees import Tree

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class TableReader(FileReader):
    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        *,
        fill_null: Mapping[str, Any] | float | None = None,
        max_unpacked: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        pyarrow()
        is_by_name = fill_null is None or isinstance(fill_null, Mapping)
        if not is_by_name and not isinstance(fill_null, Real):
            raise TypeError(
                f"fill_null must be a number or a dict by column, got {show(fill_null)}"
            )
        self._fill = dict(fill_null) if isinstance(fill_null, Mapping) else {}
        self._fill_all = None if is_by_name else fill_null
        self._last: tuple[Any, Any, dict[str, Any]] | None = None
        super().__init__(paths, columns, max_unpacked=max_unpacked, storage_options=storage_options)
        self._last = None
        if self.columns and (unknown := self._fill.keys() - set(self.columns)):
            raise ValueError(
                f"fill_null names {min(unknown)!r}, but the columns are {self.columns}"
            )
        # A partition key is a number only if every folder spells it as Python would: not "007".
        self._text_keys = {
            key
            for file in self._files
            for key, value in file.partition.items()
            if not re.fullmatch(f"0|-?[1-9][0-9]{{0,17}}|{_NO_VALUE}", value)
        }

    @abstractmethod
    def _tables(self, file: File, stamp: Stamp, part: int, places: Any) -> Iterator[Any]:
        """A chunk's stored columns, in one or more runs of rows."""

    def _types(self, file: File, schema: Any, with_nulls: Collection[str] = ()) -> dict[str, Any]:
        """For a `Survey`. Files in a row with one schema share the result."""
        rest = list(file.partition), with_nulls
        if (last := self._last) and last[1] == rest and last[0].equals(schema):
            return last[2]
        if len(set(schema.names)) < len(schema.names):
            raise ValueError(f"two of its columns have one name: {schema.names}")
        types = dict(zip(schema.names, schema.types, strict=True))
        for name in schema.names:
            if is_nan(self._fill.get(name, self._fill_all if name in with_nulls else None)):
                types[name] = arrow_types.with_floats(types[name])
            # The index that pandas stores when it is not 0, 1, 2, ...
            if re.fullmatch(r"__index_level_\d+__", name) and name not in self._asked:
                del types[name]
        types |= {key: pyarrow().null() for key in file.partition if key not in types}
        self._last = schema, rest, types
        return types

    def _common(self, kinds: list[Any]) -> Any:
        return arrow_types.common_type(kinds)

    def _spell(self, kind: Any) -> str:
        return arrow_types.spell(kind)

    def _read(self, file: File, stamp: Stamp, part: int, places: Any) -> Tree:
        pieces, size = [], 0
        for table in self._tables(file, stamp, part, places):
            stored = dict(zip(table.schema.names, table.columns, strict=True))
            size += sum(decoded_size(stored[name]) for name in stored.keys() & self._column_types)
            self._check_unpacked(size, stamp.size)
            pieces.append(self._columns(file, stored, len(table)))
        return pieces[0] if len(pieces) == 1 else join_columns(pieces)

    def _columns(self, file: File, stored: dict[str, Any], rows: int) -> Tree:
        named = {}
        for name, kind in self._column_types.items():
            if name in stored:
                column = arrow_types.converted(name, stored[name], kind)
            else:
                column = self._key(file, name, rows)
            if (value := self._fill.get(name, self._fill_all)) is not None:
                column = arrow_types.filled(name, column, value, must_fit=name in self._fill)
            named[name] = column
        try:
            return read_columns(named)
        except NullError as error:
            raise ValueError(f"{error}, as with fill_null={{{error.path[0]!r}: 0}}") from None

    def _key(self, file: File, name: str, rows: int) -> Any:
        arrow, value = pyarrow(), file.partition[name]
        kind = arrow.string() if name in self._text_keys else arrow.int64()
        return arrow.repeat(
            arrow.scalar(None if value == _NO_VALUE else value, arrow.string()).cast(kind), rows
        )
