"""`ArrayDataset`."""

from collections.abc import Mapping
from typing import Any

from unisample.datasets.base import View
from unisample.datasets.columns import is_table, table_columns
from unisample.datasets.selection import Selection
from unisample.datasets.sources.gather import Columns


class ArrayDataset(View):
    """Columns of equal length, read a whole batch at a time.

    Named columns give dict rows, and positional ones tuples. A column is an array, a memmap, a
    tensor, a list, or a column of a pandas, Polars or Arrow table. One whole table, or one dict,
    gives its columns by name; beside other columns a table becomes a matrix.

    >>> ArrayDataset(x=[[1, 2], [3, 4]], name=["a", "b"])[1]
    {'x': array([3, 4]), 'name': 'b'}
    """

    def __init__(self, /, *columns: Any, **named: Any) -> None:
        if columns and named:
            raise TypeError(
                f"columns must be all positional or all named, got {len(columns)} positional "
                f"and the names {list(named)}"
            )
        if len(columns) == 1 and is_table(columns[0]):
            data: Any = table_columns(columns[0])
        elif len(columns) == 1 and isinstance(columns[0], Mapping):
            data = columns[0]
        else:
            data = columns or named
        source = Columns(data)
        super().__init__(source, Selection(source.size))
