"""The "jax" backend."""

import enum
import io
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from unisample.adapters.jax import private_api
from unisample.adapters.jax.initializers import keyed
from unisample.adapters.jax.placement import Placer
from unisample.adapters.jax.sharding import ShardingLayout
from unisample.arguments import show
from unisample.backends import Bulletin, Converter, Framework, no_group
from unisample.trees import Array

# A worker computes on one CPU, so it takes no setting with one of these words in its name.
_HARDWARE = ("platform", "device", "collectives", "backend", "gpu")


class Jax(Framework):
    name = "jax"

    def converter(self, device: Any) -> Converter:
        return Placer(device, 0)

    def process_group(self, group: Any, device: Any) -> tuple[int, int]:
        # Asking for the process count would start the backend, after which initialize() fails.
        if not jax.distributed.is_initialized():
            raise no_group("jax.distributed.initialize")
        if group is not None:
            raise ValueError(
                f"JAX has no groups, got group={show(group)}; pass a sharding as device="
            )
        if isinstance(device, jax.NamedSharding) and not device.is_fully_addressable:
            layout = ShardingLayout(device)
            return layout.num_replicas, layout.rank
        return jax.process_count(), jax.process_index()

    def barrier(self, group: Any) -> None:
        multihost_utils.sync_global_devices("unisample barrier")

    def bulletin(self, num_replicas: int, rank: int) -> Bulletin | None:
        if not jax.distributed.is_initialized():
            return None
        return private_api.post if (num_replicas, rank) == self.process_group(None, None) else None

    def picklable_device(self, device: Any) -> Any:
        """What pickles, or deep-copies, into this device or sharding. JAX's devices do neither."""
        file = io.BytesIO()
        pickler = pickle.Pickler(file)
        pickler.dispatch_table = {jax.Device: lambda one: (_device, (one.platform, one.id))}
        pickler.dump(device)
        return _Pickled(file.getvalue())

    def to_numpy(self, value: Any) -> Any:
        return np.asarray(value) if isinstance(value, jax.Array) else value

    def copy_of(self, value: Any) -> Any:
        return value if isinstance(value, jax.Array) else deepcopy(value)

    def check_exact(self, dtype: np.dtype[Any]) -> None:
        """Rounded weights would differ from the other backends'."""
        if dtype.kind == "f" and jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise TypeError(f"dtype {dtype} needs jax.config.update('jax_enable_x64', True)")

    def editing(self, tensor: Any, dtype: np.dtype[Any]) -> AbstractContextManager[Array] | None:
        """Of all that JAX and Flax have, only an NNX variable can change."""
        nnx = sys.modules.get("flax.nnx")
        return _replacing(tensor, dtype) if nnx and isinstance(tensor, nnx.Variable) else None

    def keyed_initializer(self, deferred: Any) -> Callable[..., Any]:
        return keyed(deferred)

    def plain_array(self, value: Any) -> Array | None:
        is_array = isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)
        if is_array and isinstance(value.dtype, np.dtype):
            return np.asarray(value)
        return None

    def shares_memory(self, value: Any) -> bool:
        is_array = isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)
        return is_array and [device.platform for device in value.devices()] == ["cpu"]

    def from_numpy(self, array: Array) -> Any:
        return jax.device_put(array)

    def settings(self) -> dict[str, Any]:
        return {
            name: value.value if isinstance(value, enum.Enum) else value
            for name, value in jax.config.values.items()
            if isinstance(value, bool | int | float | str | enum.Enum | None)
            and not any(word in name for word in _HARDWARE)
        }

    def apply_settings(self, settings: dict[str, Any]) -> None:
        for name, value in self.settings().items():
            if settings.get(name, value) != value:
                jax.config.update(name, settings[name])


BACKEND = Jax()


@contextmanager
def _replacing(variable: Any, dtype: np.dtype[Any]) -> Iterator[Array]:
    old = variable[...]
    if isinstance(old, jax.core.Tracer):  # under vmap, every layer would get the same values
        raise TypeError(
            "a variable cannot be filled under a JAX transform; build the model outside it, or "
            "pass the layer unisample.adapters.jax.as_initializer(...)"
        )
    yield (array := np.empty(old.shape, dtype))
    variable[...] = jax.device_put(array, old.sharding if getattr(old, "committed", 0) else None)


class _Pickled(bytes):
    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return pickle.loads, (bytes(self),)


def _device(platform: str, number: int) -> Any:
    for device in jax.devices(platform):
        if device.id == number:
            return device
    raise ValueError(f"the Loader was on the device {platform}:{number}, which JAX lacks here")
