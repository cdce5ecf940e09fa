"""Whether two loaders, of any framework, read the same batches."""

from unisample.comparing.api import compare
from unisample.comparing.result import Column, Comparison, Difference, Side

__all__ = ["Column", "Comparison", "Difference", "Side", "compare"]
