"""HDF5 and Zarr arrays as columns. They stay on disk, and are read a batch at a time."""

import sys
from typing import Any

import numpy as np

from unisample.arguments import Ints
from unisample.datasets.collate.records import native
from unisample.trees import Array, ColumnError


def is_on_disk(data: Any) -> bool:
    return isinstance(data, (_class("h5py", "Dataset"), _class("zarr", "Array")))


def _class(library: str, name: str) -> Any:
    return getattr(sys.modules.get(library), name, ())


class DiskColumn:
    """Workers get the library's own object, which each opens again."""

    def __init__(self, array: Any) -> None:
        if not array.shape:
            raise ColumnError(f"must have one entry per row, got the scalar {array}")
        self._array, self.shape = array, tuple(array.shape)
        plain = array.dtype.kind in "biufcmM"
        self.dtype = native(array.dtype) if plain else np.dtype(object)

    def __len__(self) -> int:
        return int(self.shape[0])

    def rows(self, ascending: Ints) -> Array:
        array = self._array
        if not isinstance(array, _class("h5py", "Dataset")):
            return np.asarray(array.oindex[ascending])
        if sys.modules["h5py"].check_string_dtype(array.dtype) and array.dtype.kind == "O":
            array = array.asstr("utf-8")
        return np.asarray(array[ascending])
