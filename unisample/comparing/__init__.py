"""Whether two loaders, of any framework, read the same batches."""

from unisample.comparing.api import compare
from unisample.comparing.result import (
    Column,
    ColumnDifference,
    Comparison,
    Difference,
    RowDifference,
    Side,
)

__all__ = [
    "Column",
    "ColumnDifference",
    "Comparison",
    "Difference",
    "RowDifference",
    "Side",
    "compare",
]
