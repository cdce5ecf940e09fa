"""`TextFileDataset` and `CSVDataset`."""

from typing import Any

from unisample.arguments import flag, show
from unisample.backends import Backend
from unisample.dialects.mindspore.mappable import SourceDataset
from unisample.dialects.mindspore.readers.csv_rows import CsvRows
from unisample.dialects.mindspore.readers.file_order import Interleaved
from unisample.dialects.mindspore.readers.lines import LineRows, TextRows
from unisample.dialects.mindspore.readers.paths import files_of
from unisample.dialects.mindspore.rows import names_of
from unisample.dialects.mindspore.samplers import Shuffle


class _TextSource(SourceDataset):
    def _read(self, rows: LineRows, readers: int, shuffle: Any) -> None:
        """`readers` decides the order, and starts no worker."""
        if not isinstance(shuffle, Shuffle):
            shuffle = Shuffle.GLOBAL if shuffle is None or flag("shuffle", shuffle) else None
        shard, shuffles = (self.num_shards, self.shard_id), (Shuffle.GLOBAL, Shuffle.FILES)
        node = Interleaved(
            rows, rows.names, rows.sizes, readers, shard, self.num_samples, shuffle in shuffles
        )
        self._node = node.through_buffer() if shuffle is Shuffle.GLOBAL else node


class TextFileDataset(_TextSource):
    """The column `text`, with each line of the files that is not empty.

    As in MindSpore, `num_parallel_workers` files take turns to give a row, and `num_samples` cuts
    that order before `Shuffle.GLOBAL` shuffles it.
    """

    def __init__(
        self,
        dataset_files: Any,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Any = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        *,
        backend: str | Backend | None = None,
        device: Any = None,
    ) -> None:
        self._begin(num_samples, num_parallel_workers, num_shards, shard_id, backend, device)
        self.dataset_files = files_of(dataset_files)
        self._read(TextRows(self.dataset_files), self._workers(), shuffle)


class CSVDataset(_TextSource):
    """The records of CSV files, in the order of a `TextFileDataset`.

    A column is int32, float32 or by default text, by the type of its value in `column_defaults`.
    With `column_names`, the files have no header.
    """

    def __init__(
        self,
        dataset_files: Any,
        field_delim: str | None = ",",
        column_defaults: Any = None,
        column_names: Any = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Any = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        *,
        backend: str | Backend | None = None,
        device: Any = None,
    ) -> None:
        self._begin(num_samples, num_parallel_workers, num_shards, shard_id, backend, device)
        self.dataset_files = files = files_of(dataset_files)
        self.field_delim = _delimiter("," if field_delim is None else field_delim)
        self.column_defaults = _defaults([] if column_defaults is None else column_defaults)
        self.column_names = names_of("column_names", column_names) if column_names else []
        rows = CsvRows(files, self.field_delim, self.column_names, self.column_defaults)
        self._read(rows, min(self._workers(), len(files)), shuffle)


def _delimiter(given: Any) -> str:
    if not isinstance(given, str) or len(given.encode()) != 1 or given in '"\r\n':
        raise ValueError(
            f"field_delim must be one ASCII character, and no quote or line end, got {show(given)}"
        )
    return given


def _defaults(given: Any) -> list[int | float | str]:
    if not isinstance(given, list | tuple) or not all(
        isinstance(value, int | float | str) for value in given
    ):
        raise TypeError(
            f"column_defaults must be a list with an int, a float or a str for each column, such "
            f"as [0, 0.0, ''], got {show(given)}"
        )
    return list(given)
