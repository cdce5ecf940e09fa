"""How the rest of unisample, and torch's own loader, get at the dialect's tensors."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from operator import attrgetter
from typing import Any, cast

import numpy as np

from unisample.backends import Converter, Framework, adapter, own_tensors
from unisample.dialects.torch.tensors import dtypes
from unisample.dialects.torch.tensors.core import Tensor, copied, from_numpy, wrap
from unisample.dialects.torch_backend import TorchFramework
from unisample.trees import Array
from unisample.workers.import_hooks import on_import


class _ToTensor(Converter):
    def tensor(self, array: Array) -> Tensor:
        return from_numpy(array)


class _Tensors(Framework):
    """Lets loaders, collators and `compare` treat these tensors as they treat a framework's."""

    name = "tensors"

    def __reduce__(self) -> str:
        return "FRAMEWORK"

    def converter(self, device: Any) -> Converter:
        return _ToTensor()

    def process_group(self, group: Any, device: Any) -> tuple[int, int]:
        raise ValueError("the dialect's tensors have no process group; pass num_replicas and rank")

    def to_numpy(self, value: Any) -> Any:
        return value._array if type(value) is Tensor else value

    def plain_array(self, value: Any) -> Array | None:
        return value._array if type(value) is Tensor else None

    def copy_of(self, value: Any) -> Any:
        return wrap(copied(value._array)) if type(value) is Tensor else value

    def editing(self, tensor: Any, dtype: np.dtype[Any]) -> AbstractContextManager[Array]:
        return nullcontext(tensor._array)

    def stack(self, tensors: Sequence[Any]) -> Array | None:
        arrays = list(map(attrgetter("_array"), tensors))
        alike = len(set(map(attrgetter("dtype", "shape"), arrays))) == 1
        return np.array(arrays, order="C") if alike else None


FRAMEWORK = own_tensors[Tensor] = own_tensors[dtypes.dtype] = _Tensors()

on_import(
    "torch", "collate", lambda: cast(TorchFramework, adapter("torch")).collate_as_tensors(Tensor)
)
