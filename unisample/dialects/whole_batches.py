"""Datasets that make a collated batch faster than its rows can be read and then collated.

`__getitems__` would not do. It gives rows, which are then copied; and a wrapper that forwards
unknown attributes would offer it too, and so lose its own `__getitem__`.
"""

from collections.abc import Sequence
from typing import Any

from unisample.datasets.sources import standard


class BatchReader:
    def _reads_batches(self) -> bool:
        """Whether `_read_batch` gives what its rows would, as the dataset is now."""
        raise NotImplementedError

    def _read_batch(self, indices: Sequence[Any], collator: Any, sent: bool) -> Any:
        raise NotImplementedError


def whole_batch(dataset: Any, indices: Any, collator: Any, sent: bool = False) -> Any:
    """The default collation of those rows, or None if they are to be read one by one.

    A batch that is `sent` from a worker, as NumPy arrays, need be complete only once unpickled.
    """
    subsets = []
    while standard.kind_of(dataset) == "Subset":
        subsets.append(dataset.indices)
        dataset = dataset.dataset
    own = issubclass(type(dataset), BatchReader) and not hasattr(dataset, "__getitems__")
    if not (own and dataset._reads_batches()):
        return None
    for chosen in subsets:
        indices = [chosen[index] for index in indices]
    return dataset._read_batch(list(indices), collator, sent)
