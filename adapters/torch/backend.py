"""The "torch" backend."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from operator import attrgetter, is_
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils import data

from unisample.adapters.torch import private_api, resuming
from unisample.adapters.torch.draws import GeneratorDraws
from unisample.arguments import show
from unisample.backends import (
    Bulletin,
    Converter,
    no_group,
    numeric,
    read_ahead,
    to_numpy,
    unsupported,
)
from unisample.datasets.sources import standard
from unisample.dialects.torch_backend import StandsForTorch, TorchFramework
from unisample.trees import WITH_LISTS, Array, Tree, map_columns

_BITS = {1: torch.uint8, 2: torch.int16}


class _Host(Converter):
    def tensor(self, array: Array) -> torch.Tensor:
        try:
            return torch.from_numpy(array)
        except TypeError:
            # bfloat16 and the 8-bit floats have the same names in ml_dtypes and in torch.
            dtype = getattr(torch, array.dtype.name, None)
            if not isinstance(dtype, torch.dtype):
                raise unsupported("torch", array) from None
            return torch.from_numpy(array.view(f"u{array.itemsize}")).view(dtype)


class _Moved(_Host):
    def __init__(self, device: torch.device) -> None:
        self._device = device

    def tensor(self, array: Array) -> torch.Tensor:
        return super().tensor(array).to(self._device)


class _Cuda(_Host):
    """Copies the next batch from pinned memory, on its own stream, while the step runs."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._copies = torch.cuda.Stream(device)

    def stream(self, batches: Iterator[Tree]) -> Iterator[Tree]:
        for batch, tensors, copied in read_ahead(map(self._send, batches), 1):
            consumer = torch.cuda.current_stream(self._device)
            consumer.wait_event(copied)
            for tensor in tensors:
                tensor.record_stream(consumer)  # or its memory could be reused under the step
            yield batch

    def _send(self, batch: Tree) -> tuple[Tree, list[torch.Tensor], Any]:
        tensors: list[torch.Tensor] = []
        with torch.cuda.stream(self._copies):
            batch = map_columns(numeric(partial(self._copy, tensors)), batch)
            return batch, tensors, self._copies.record_event()

    def _copy(self, tensors: list[torch.Tensor], array: Array) -> torch.Tensor:
        tensors.append(self.tensor(array).pin_memory().to(self._device, non_blocking=True))
        return tensors[-1]


class _CloningViews(TorchFunctionMode):
    """Under it, `deepcopy` of a row of a table copies that row, and not the whole table."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.__deepcopy__ and not (args[0].requires_grad or vars(args[0])):
            return args[0].clone()
        return func(*args, **(kwargs or {}))


def _real(value: Any) -> Any:
    """An argument with torch's own values for the dialect's. Tensors share their memory."""
    if type(value) is slice:
        return slice(*_real((value.start, value.stop, value.step)))
    if isinstance(value, list | tuple):
        items = list(map(_real, value))
        return value if all(map(is_, items, value)) else WITH_LISTS.rebuild(value, items)
    if not isinstance(value, StandsForTorch):
        return value
    if (array := to_numpy(value)) is not value:
        return _Host().tensor(array if array.flags.writeable else array.copy())
    name = str(value)
    return torch.device(name) if name == "cpu" else getattr(torch, name.removeprefix("torch."))


class Torch(TorchFramework):
    name = "torch"

    def converter(self, device: Any) -> Converter:
        if device is None:
            return _Host()
        try:
            place = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError, TypeError, ImportError) as error:
            raise ValueError(
                f"device must be one that torch can use, got {show(device)}: {error}"
            ) from None
        return (
            _Cuda(place)
            if place.type == "cuda"
            else _Host()
            if place.type == "cpu"
            else _Moved(place)
        )

    def process_group(self, group: Any, device: Any) -> tuple[int, int]:
        if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
            raise no_group("torch.distributed.init_process_group")
        rank = torch.distributed.get_rank(group)
        if rank < 0:
            raise ValueError("group must include this process, but it does not")
        return torch.distributed.get_world_size(group), rank

    def barrier(self, group: Any) -> None:
        torch.distributed.barrier(group)

    def bulletin(self, num_replicas: int, rank: int) -> Bulletin | None:
        distributed: Any = torch.distributed
        if not (distributed.is_available() and distributed.is_initialized()):
            return None
        if (num_replicas, rank) != self.process_group(None, None):
            return None
        if data.get_worker_info() is not None:  # it shares its parent's connection
            return None
        store = private_api.default_store()

        def post(key: str, value: str) -> str:
            try:
                return str(store.compare_set(key, "", value).decode())
            except distributed.DistError:  # the rank that hosts the store has finished
                return value

        return post

    def to_numpy(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        try:
            return value.numpy(force=True)
        except TypeError:
            if not value.is_floating_point() or value.layout != torch.strided:
                raise
            import ml_dtypes

            dtype = getattr(ml_dtypes, str(value.dtype).removeprefix("torch."))
            return value.detach().view(_BITS[value.element_size()]).numpy(force=True).view(dtype)

    def copy_of(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return (value.detach() if value.requires_grad else value).clone()
        with _CloningViews():
            return deepcopy(value)

    def plain_array(self, value: Any) -> Array | None:
        if type(value) is not torch.Tensor:
            return None
        try:
            return value.numpy()
        except (TypeError, RuntimeError):  # it is not plain, or of a type that NumPy lacks
            plain = self.is_dense(value) and value.is_cpu and not value.requires_grad
            return self.to_numpy(value) if plain and value.is_floating_point() else None

    def stack(self, tensors: Sequence[Any]) -> Array | None:
        """Rows of one type and shape as an array: several times as fast as converting each."""
        return self._joined(torch.stack, tensors)

    def concatenate(self, tensors: Sequence[Any]) -> Array | None:
        return self._joined(torch.cat, tensors)

    def _joined(self, join: Callable[[Any], Any], tensors: Sequence[Any]) -> Array | None:
        if len(set(map(attrgetter("dtype"), tensors))) > 1:
            return None
        try:
            return np.ascontiguousarray(self.to_numpy(join(list(tensors))))
        except RuntimeError:
            return None

    @contextmanager
    def editing(self, tensor: torch.Tensor, dtype: np.dtype[Any]) -> Iterator[Array]:
        """An array to write, whose values the tensor then has."""
        if (
            type(tensor) in (torch.Tensor, torch.nn.Parameter)
            and tensor.is_cpu
            and not tensor.is_neg()
        ):
            yield self.to_numpy(tensor)
            torch.autograd.graph.increment_version(tensor)  # so that a stale backward is an error
        else:
            yield (array := np.empty(tensor.shape, dtype))
            values = _Host().tensor(array)
            if hasattr(tensor, "device_mesh"):  # a DTensor: each rank keeps its own shard
                from torch.distributed.tensor import distribute_tensor

                layout = tensor.device_mesh, cast(Any, tensor).placements
                values = distribute_tensor(values, *layout, src_data_rank=None)
            with torch.no_grad():
                tensor.copy_(values)

    def seed_globally(self, seed: int) -> None:
        torch.manual_seed(seed)

    def save_seeds(self) -> Callable[[], None]:
        """What puts the global generator back as it is now."""
        state = torch.get_rng_state()
        return lambda: torch.set_rng_state(state)

    def global_generator(self) -> torch.Generator:
        return torch.default_generator

    def stack_as_is(self, tensors: Any) -> torch.Tensor:
        return torch.stack(tuple(tensors))

    def is_dense(self, value: Any) -> bool:
        ordinary = type(value) is torch.Tensor and value.layout == torch.strided
        return ordinary and not (value.is_quantized or value.is_nested)

    def placer(self, device: Any, pin: bool) -> Callable[[Any], Any] | None:
        """What pins a batch's leaf and moves it to `device`; None where neither is to be done."""
        pin = pin and torch.accelerator.is_available() and not torch.backends.mps.is_available()

        def place(leaf: Any) -> Any:
            if pin and hasattr(leaf, "pin_memory") and getattr(leaf, "is_cpu", True):
                leaf = leaf.pin_memory()
            movable = device is not None and isinstance(leaf, torch.Tensor)
            return leaf.to(device, non_blocking=pin and leaf.is_cpu) if movable else leaf

        return place if pin or device is not None else None

    def call(self, function: Callable[..., Any] | str, args: Any, kwargs: Any) -> Any:
        called = resolve_name(function) if isinstance(function, str) else function
        return called(*_real(args), **{name: _real(value) for name, value in kwargs.items()})

    def is_device(self, place: Any) -> bool:
        return isinstance(place, str | int | torch.device)

    def collate_as_tensors(self, kind: type) -> None:
        private_api.add_to_default_collate(
            kind, lambda rows, **_: data.default_collate(_real(rows))
        )

    def no_grad(self) -> torch.no_grad:
        return torch.no_grad()

    def check_trainer(self) -> None:
        resuming.check_dialect_iterator()

    def worker_info(self) -> Any:
        return torch.utils.data.get_worker_info()

    def new_generator(self, device: Any) -> torch.Generator:
        return torch.Generator(device)

    def was_seeded(self) -> bool:
        """Whether the program chose the global seed. torch starts with 64 bits of entropy."""
        seed = torch.initial_seed()
        if seed < 2**32:
            return True
        # manual_seed also seeds CUDA, or leaves a note to do so. That is its only trace.
        if torch.cuda.is_initialized():
            return torch.cuda.initial_seed() == seed
        return private_api.cuda_seed_is_pending()

    def is_on_accelerator(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor) and not (value.is_cpu or value.is_meta)

    def settings(self) -> dict[str, Any]:
        return {"default_dtype": str(torch.get_default_dtype()).removeprefix("torch.")}

    def apply_settings(self, settings: dict[str, Any]) -> None:
        torch.set_default_dtype(getattr(torch, settings["default_dtype"]))

    def after_fork(self) -> None:
        torch.set_num_threads(1)  # its pool of threads does not survive a fork

    def set_worker_info(self, **info: Any) -> None:
        private_api.set_worker_info(**info)

    def draws_of(self, generator: torch.Generator) -> GeneratorDraws:
        return GeneratorDraws(generator)


BACKEND = Torch()

standard.register(
    data.TensorDataset, data.Subset, data.ConcatDataset, data.StackDataset, data.BatchSampler
)
standard.IterableOnly.register(data.IterableDataset)  # type: ignore[type-abstract]
