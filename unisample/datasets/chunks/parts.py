"""`random_split` for chunked data: readers that each keep their part of every chunk."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import accumulate
from typing import Any

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.collate.records import as_objects, count_rows
from unisample.datasets.columns import to_columns
from unisample.datasets.sources.gather import gatherer
from unisample.datasets.splits import shares_of, split
from unisample.order.keys import derive_key, fractions
from unisample.trees import Tree, map_columns


def parts_of_reader(
    reader: Any, sizes: Ints | None, ratios: Iterable[Any], seed: int
) -> list["Part"]:
    shares = shares_of(ratios)
    if isinstance(reader, Part):  # or the same draws would decide both splits
        seed = derive_key(reader.name, seed)
    division = _Division(sizes, shares, seed)
    return [Part(reader, division, number) for number in range(len(shares))]


class _Division:
    """Which part each row is in. With known sizes the parts' are exact, and else near."""

    def __init__(self, sizes: Ints | None, shares: list[Fraction], seed: int) -> None:
        self.sizes, self._seed = sizes, seed
        self.name = f"{':'.join(map(str, shares))} by seed {seed}"
        self.counts: Ints | None = None
        """Each chunk's rows in each part."""
        self._ends = [float(end) for end in accumulate(shares[:-1])]
        if sizes is not None:
            self._order, parts = split(int(sizes.sum()), shares, seed, None, None)
            self._ends, self._firsts = [part.stop for part in parts[:-1]], np.cumsum(sizes) - sizes
            each = (self.parts(chunk, size) for chunk, size in enumerate(sizes.tolist()))
            counts = [np.bincount(one, minlength=len(shares)) for one in each]
            self.counts = np.array(counts, np.int64).reshape(-1, len(shares))

    def parts(self, chunk: int, size: int) -> Ints:
        rows = np.arange(size)
        places: Any
        if self.sizes is None:
            places = fractions(derive_key("chunk split", self._seed, chunk), rows)
        elif size == self.sizes[chunk]:
            places = self._order.locate(rows + self._firsts[chunk])
        else:
            raise ValueError(
                f"chunk {chunk} has {size} rows, but had {self.sizes[chunk]} when the data was "
                "split; split it again"
            )
        numbers: Ints = np.searchsorted(self._ends, places, "right")
        return numbers


class Part:
    """A reader of one part. In all else it is the reader that it was cut from."""

    def __init__(self, reader: Any, division: _Division, number: int) -> None:
        self.reader, self._division, self._number = reader, division, number
        self.name = f"part {number} of {division.name}"

    def __getattr__(self, name: str) -> Any:
        if name not in ("reset", "describe", "fingerprints", "seals"):
            raise AttributeError(name)
        return getattr(self.reader, name)

    def __repr__(self) -> str:
        return f"{self.name} of {type(self.reader).__name__}"

    def chunk_count(self) -> Any:
        return self.reader.chunk_count()

    def chunk_sizes(self) -> Ints | None:
        counts = self._division.counts
        return None if counts is None else counts[:, self._number]

    def read_chunk(self, index: int) -> Tree:
        records = to_columns(self.reader.read_chunk(index), None, "read_chunk")
        own = np.flatnonzero(self._division.parts(index, count_rows(records)) == self._number)
        return gatherer(map_columns(as_objects, records), len(own))(own)
