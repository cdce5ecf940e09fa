"""Reading what `torch.save` wrote: a ZIP file with one pickle, and a member for each storage."""

import codecs
import io
import math
import pickle
import zipfile
from collections import Counter, OrderedDict
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.dialects.torch.tensors.casting import TYPED
from unisample.dialects.torch.tensors.core import Size, Tensor, wrap
from unisample.dialects.torch.tensors.dtypes import DTYPES, NeedsTorch, numpy_type
from unisample.trees import Array


def load(f: Any, map_location: Any = None, *, weights_only: bool | None = None) -> Any:
    """Tensors, numbers and text, in lists, tuples, sets and dicts. No code in the file is run."""
    start = f.tell() if hasattr(f, "tell") else None
    try:
        return _load(f)
    except NeedsTorch:
        if start is not None:  # torch reads it next, if it is there
            f.seek(start)
        raise


def _load(f: Any) -> Any:
    try:
        archive = zipfile.ZipFile(f)
    except zipfile.BadZipFile:
        raise _unreadable(f, "is no ZIP file, as torch has written since 1.6") from None
    with archive:
        top = next((name for name in archive.namelist() if name.endswith("/data.pkl")), None)
        if top is None:
            raise _unreadable(f, "holds no data.pkl")
        return _Reader(f, archive, top.removesuffix("data.pkl")).load()


def _unreadable(file: Any, fault: str) -> NeedsTorch:
    return NeedsTorch(f"{show(file)} {fault}; load it with torch once, and save plain tensors")


def rebuilt_tensor(storage: Array, offset: int, shape: Any, steps: Any, *more: Any) -> Tensor:
    """`more` has `requires_grad`, the hooks and perhaps flags such as a pending negation."""
    if more[0] or any(more[2:]):
        raise NeedsTorch("a saved tensor has gradients or flags; save its detach().clone()")
    size = storage.itemsize
    start = offset * size if math.prod(shape) else 0
    strides = [step * size for step in steps]
    return wrap(np.ndarray(shape, storage.dtype, storage.view(np.uint8), start, strides))


_GLOBALS: dict[str, Any] = {
    "torch._utils._rebuild_tensor_v2": rebuilt_tensor,
    "torch.Size": Size,
    "collections.OrderedDict": OrderedDict,
    "collections.Counter": Counter,
    "__builtin__.set": set,
    "_codecs.encode": codecs.encode,
    **{f"torch.{name}": dtype for name, dtype in DTYPES.items()},
    **{one.__name__.replace("Tensor", "Storage"): one.dtype for one in TYPED.values()},
}


class _Reader(pickle.Unpickler):
    def __init__(self, file: Any, archive: zipfile.ZipFile, folder: str) -> None:
        super().__init__(io.BytesIO(archive.read(f"{folder}data.pkl")))
        self._file, self._archive, self._folder = file, archive, folder
        self._storages: dict[str, Array] = {}
        order = f"{folder}byteorder"
        if order in archive.namelist() and archive.read(order) != b"little":
            raise _unreadable(file, "is big-endian")

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _GLOBALS:
            raise _unreadable(self._file, f"holds a {module}.{name}")
        return _GLOBALS[f"{module}.{name}"]

    def persistent_load(self, saved: Any) -> Array:
        _, dtype, key, *_ = saved
        if key not in self._storages:
            content = bytearray(self._archive.read(f"{self._folder}data/{key}"))
            self._storages[key] = np.frombuffer(content, numpy_type(dtype))
        return self._storages[key]
