"""The "mindspore" backend."""

import ctypes
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import mindspore
import numpy as np
from mindspore import communication
from mindspore.common import initializer as initializers
from mindspore.dataset import config

from unisample.adapters.mindspore import private_api
from unisample.arguments import show
from unisample.backends import Converter, no_group, unsupported
from unisample.dialects.mindspore_backend import MindSporeFramework
from unisample.generators import generators_kept
from unisample.trees import Array


class _WeightSeed(int):
    """A global seed with a stream for the initializers. The next `set_seed` puts it out of use."""

    @functools.cached_property
    def stream(self) -> np.random.Generator:
        return np.random.default_rng(int(self))


def _next_weight_seed() -> np.int64 | None:
    seed = mindspore.get_seed()
    return seed.stream.integers(1, 2**63) if isinstance(seed, _WeightSeed) else None


class _HostConverter(Converter):
    def tensor(self, array: Array) -> Any:
        if array.dtype.char not in "?bhilqBHILQefdFD" and array.dtype.name != "bfloat16":
            raise unsupported("MindSpore", array)
        return mindspore.Tensor.from_numpy(array)


class _DeviceConverter(_HostConverter):
    def __init__(self, target: str) -> None:
        self._target = target

    def tensor(self, array: Array) -> Any:
        return super().tensor(array).move_to(self._target)


class MindSpore(MindSporeFramework):
    name = "mindspore"

    def converter(self, device: Any) -> Converter:
        target = mindspore.get_context("device_target")
        name = device.lower() if isinstance(device, str) else device
        if name not in (None, "cpu", target.lower()):
            raise ValueError(
                f"device must be 'CPU' or MindSpore's current target, {target!r}, got "
                f"{show(device)}; call mindspore.set_device first"
            )
        return _HostConverter() if name in (None, "cpu") else _DeviceConverter(target)

    def process_group(self, group: Any, device: Any) -> tuple[int, int]:
        # Without init(), MindSpore answers from the environment, or with rank 0 of 1.
        if (world := private_api.world_group()) is None:
            raise no_group("mindspore.communication.init")
        name = world if group is None else group
        return communication.get_group_size(name), communication.get_rank(name)

    def to_numpy(self, value: Any) -> Any:
        if not isinstance(value, mindspore.Tensor):
            return value
        if value.dtype != mindspore.bfloat16:
            return value.asnumpy()
        import ml_dtypes

        return value.float().asnumpy().astype(ml_dtypes.bfloat16)  # asnumpy() refuses bfloat16

    def copy_of(self, value: Any) -> Any:
        if not isinstance(value, mindspore.Tensor):
            return deepcopy(value)
        return mindspore.Tensor.from_numpy(np.array(self.to_numpy(value)))

    @contextmanager
    def editing(self, tensor: Any, dtype: np.dtype[Any]) -> Iterator[Array]:
        """An array to write, whose values the tensor then has."""
        if private_api.has_pending_initializer(tensor):
            tensor.init_data()
        if tensor.device != "CPU" or not tensor.size:
            yield (array := np.empty(tensor.shape, dtype))
            if array.size:
                with private_api.no_grad():
                    tensor.copy_(_HostConverter().tensor(array))
            return
        # On the CPU, MindSpore's own in-place operations silently write a view's values to a copy.
        mindspore.runtime.synchronize()
        storage = tensor.untyped_storage()
        memory: Any = (ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr())
        strides = [stride * dtype.itemsize for stride in tensor.stride()]
        yield np.ndarray(
            tensor.shape, dtype, memory, tensor.storage_offset() * dtype.itemsize, strides
        )

    def initializer_base(self) -> type:
        base: type = initializers.Initializer
        return base

    def lazy_tensor(self, initializer: Any, shape: Any, dtype: Any) -> Any:
        return initializers.initializer(initializer, shape, dtype)

    def seed_globally(self, seed: int) -> None:
        """As in torch, weights follow the seed, and NumPy's and Python's generators do not."""
        private_api.seed_initializers_from(_next_weight_seed)
        with generators_kept():  # set_seed reseeds both
            mindspore.set_seed(_WeightSeed(seed % 2**32))

    def save_seeds(self) -> Callable[[], None]:
        """What puts the global generator and the dataset seed back as they are now."""
        state, seed = mindspore.get_rng_state(), self.dataset_seed()

        def restore() -> None:
            mindspore.set_rng_state(state)
            self.set_dataset_seed(seed)

        return restore

    def set_own_seed(self, seed: int) -> None:
        mindspore.set_seed(seed)

    def dataset_seed(self) -> int:
        seed: int = config.get_seed()
        return seed

    def set_dataset_seed(self, seed: int) -> None:
        private_api.set_dataset_seed(seed)

    def transforms_in(self, operation: Any) -> list[Any]:
        """A pipeline takes a Compose apart."""
        return private_api.decompose(operation)

    def call_transform(self, operation: Any, seed: int, values: tuple[Any, ...]) -> Any:
        """Called outside a pipeline, a random transform starts from the dataset seed every time."""
        if private_api.runs_in_cpp(operation):  # given a PIL image, it would run other code
            values = tuple(map(np.asarray, values))
        before = self.dataset_seed()
        self.set_dataset_seed(seed)
        try:
            return operation(*values)
        finally:
            self.set_dataset_seed(before)

    def plain_array(self, value: Any) -> Array | None:
        return self.to_numpy(value) if type(value) is mindspore.Tensor else None

    def shares_memory(self, value: Any) -> bool:
        on_host = type(value) is mindspore.Tensor and value.device == "CPU"
        return on_host and value.dtype != mindspore.bfloat16 and value.is_contiguous()


BACKEND = MindSpore()
