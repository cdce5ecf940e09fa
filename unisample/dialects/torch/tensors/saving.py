"""Writing the file that `torch.save` writes, as datasets do for their caches."""

import io
import pickle
import pickletools
import zipfile
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np

from unisample.dialects.torch.tensors.casting import TYPED
from unisample.dialects.torch.tensors.core import Size, is_tensor_class
from unisample.dialects.torch.tensors.dtypes import NeedsTorch
from unisample.dialects.torch.tensors.operands import array_of
from unisample.dialects.torch.tensors.saved import rebuilt_tensor
from unisample.trees import Array

# pickle names only what it can import, so it writes ours, and these are then put in their place.
_STAND_INS: dict[Any, str] = {
    rebuilt_tensor: "torch._utils\n_rebuild_tensor_v2",
    Size: "torch\nSize",
    **{one: f"torch\n{one.__qualname__.replace('Tensor', 'Storage')}" for one in TYPED.values()},
}
_TORCH_NAMES = {f"{ours.__module__} {ours.__qualname__}": name for ours, name in _STAND_INS.items()}


def save(obj: Any, f: Any) -> None:
    """To a path or an open file. Each tensor is stored by itself, so views come back as copies."""
    writer = _Writer(pickled := io.BytesIO())
    writer.dump(obj)
    with zipfile.ZipFile(f, "w") as archive:
        archive.writestr("archive/data.pkl", _with_torch_names(pickled.getvalue()))
        archive.writestr("archive/byteorder", "little")
        for key, values in enumerate(writer.storages):
            archive.writestr(f"archive/data/{key}", values.view(np.uint8).data)
        archive.writestr("archive/version", "3\n")


class _Storage(NamedTuple):
    tag: str
    kind: type
    key: str
    device: str
    size: int


class _Writer(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=2)
        self.storages: list[Array] = []

    def persistent_id(self, value: Any) -> Any:
        return tuple(value) if type(value) is _Storage else None

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Size:
            return Size, (tuple(value),)
        if not is_tensor_class(type(value)):
            return NotImplemented
        array = array_of(value)
        if array.dtype.name not in TYPED:
            raise NeedsTorch(f"only torch saves a tensor of {array.dtype}; convert it with .long()")
        kind, key = TYPED[array.dtype.name], str(len(self.storages))
        self.storages.append(array.ravel())
        steps = tuple(int(np.prod(array.shape[axis + 1 :])) for axis in range(array.ndim))
        storage = _Storage("storage", kind, key, "cpu", array.size)
        return rebuilt_tensor, (storage, 0, array.shape, steps, False, OrderedDict())


def _with_torch_names(pickled: bytes) -> bytes:
    parts, done = [], 0
    for operation, name, start in pickletools.genops(pickled):
        if operation.name == "GLOBAL" and name in _TORCH_NAMES and start is not None:
            parts += [pickled[done:start], f"c{_TORCH_NAMES[name]}\n".encode()]
            done = start + len(f"c{name}\n")
    return b"".join([*parts, pickled[done:]])
