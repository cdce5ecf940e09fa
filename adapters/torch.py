"""PyTorch: the "torch" backend, `as_sampler` and `as_dataloader`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from unisample.arguments import Ints, show
from unisample.backends import Converter, needs_extra, no_group, numeric, read_ahead, unsupported
from unisample.order.keys import Words
from unisample.order.torch_draws import MAX_PERMUTATION
from unisample.trees import Array, Tree, map_columns

with needs_extra("torch"):
    import torch

from unisample.adapters._torch_loaders import as_dataloader, as_sampler

__all__ = ["as_dataloader", "as_sampler"]

_BITS = {1: torch.uint8, 2: torch.int16}


def converter(device: Any) -> Converter:
    if device is None:
        return _Host()
    try:
        place = torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise ValueError(
            f"device must be one that torch can use, got {show(device)}: {error}"
        ) from None
    return (
        _Cuda(place) if place.type == "cuda" else _Host() if place.type == "cpu" else _Moved(place)
    )


def process_group(group: Any, device: Any) -> tuple[int, int]:
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        raise no_group("torch.distributed.init_process_group")
    rank = torch.distributed.get_rank(group)
    if rank < 0:
        raise ValueError("group must include this process, but it does not")
    return torch.distributed.get_world_size(group), rank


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


def to_numpy(value: Any) -> Any:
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


def copy_of(value: Any) -> Any:
    # Deep-copying a view would copy all that it is a view of.
    return value.detach().clone() if isinstance(value, torch.Tensor) else deepcopy(value)


def stack(tensors: list[Any]) -> Array | None:
    """Rows of one type and shape as an array: several times as fast as converting each."""
    if len(set(map(attrgetter("dtype"), tensors))) > 1:
        return None
    try:
        return np.ascontiguousarray(to_numpy(torch.stack(tensors)))
    except RuntimeError:
        return None


def stack_as_is(tensors: Any) -> torch.Tensor:
    return torch.stack(tensors)


def is_dense(value: Any) -> bool:
    ordinary = type(value) is torch.Tensor and value.layout == torch.strided
    return ordinary and not (value.is_quantized or value.is_nested)


def is_plain(value: Any) -> bool:
    """Whether an array that shares this tensor's memory says all there is to say about it."""
    return is_dense(value) and value.is_cpu and not value.requires_grad


def placer(device: Any, pin: bool) -> Callable[[Any], Any] | None:
    """What pins a batch's leaf and moves it to `device`; None where neither is to be done."""
    pin = pin and torch.accelerator.is_available() and not torch.backends.mps.is_available()

    def place(leaf: Any) -> Any:
        if pin and hasattr(leaf, "pin_memory") and getattr(leaf, "is_cpu", True):
            leaf = leaf.pin_memory()
        movable = device is not None and isinstance(leaf, torch.Tensor)
        return leaf.to(device, non_blocking=pin and leaf.is_cpu) if movable else leaf

    return place if pin or device is not None else None


def columns_of(dataset: Any) -> Tree | None:
    """The tensors of a TensorDataset, so that it can be read a batch at a time."""
    plain = type(dataset).__getitem__ is torch.utils.data.TensorDataset.__getitem__
    # A subclass may change its rows through either of these.
    hooks = (getattr(dataset, name, None) for name in ("__getitems__", "set_epoch"))
    return tuple(dataset.tensors) if plain and not any(hooks) else None


def subset_of(dataset: Any) -> tuple[Any, Array] | None:
    """A Subset's dataset and indices, so that the dataset keeps its fastest way to be read."""
    if type(dataset) is not torch.utils.data.Subset:
        return None
    indices = np.asarray(to_numpy(dataset.indices))
    whole: Any = dataset.dataset
    return whole, np.where(indices < 0, indices + len(whole), indices)


def reduce_to_array(tensor: torch.Tensor) -> tuple[Any, ...] | None:
    """How to pickle a plain tensor as an array, which worker processes can share."""
    return (_Host().tensor, (to_numpy(tensor),)) if is_plain(tensor) else None


@contextmanager
def editing(tensor: torch.Tensor, dtype: np.dtype[Any]) -> Iterator[Array]:
    """An array to write, whose values the tensor then has."""
    if type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.is_cpu and not tensor.is_neg():
        yield to_numpy(tensor)
        torch.autograd.graph.increment_version(tensor)  # so that a stale backward is an error
    else:
        yield (array := np.empty(tensor.shape, dtype))
        with torch.no_grad():
            tensor.copy_(_Host().tensor(array))


def seed_globally(seed: int) -> None:
    torch.manual_seed(seed)


def seed_worker(key: int) -> None:
    torch.default_generator.manual_seed(key)


def worker_setting() -> Callable[[], None] | None:
    """What makes a fresh process compute as this one does."""
    dtype = torch.get_default_dtype()
    return None if dtype == torch.float32 else partial(torch.set_default_dtype, dtype)


def worker_info() -> Any:
    return torch.utils.data.get_worker_info()


def become_worker(**info: Any) -> None:
    """Set what `get_worker_info` returns, or clear it. torch has no public way."""
    module = torch.utils.data._utils.worker
    module._worker_info = module.WorkerInfo(**info) if info else None


def new_generator(device: Any) -> torch.Generator:
    return torch.Generator(device)


def global_generator() -> torch.Generator:
    return torch.default_generator


def was_seeded() -> bool:
    """Whether the program chose the global seed. torch starts with 64 bits of entropy."""
    seed = torch.initial_seed()
    if seed < 2**32:
        return True
    # manual_seed also seeds CUDA, or leaves a note to do so. That is its only trace.
    if torch.cuda.is_initialized():
        return torch.cuda.initial_seed() == seed
    return torch.cuda._lazy_seed_tracker.manual_seed_all_cb is not None


class GeneratorDraws:
    """The `Draws` of a real generator."""

    def __init__(self, generator: torch.Generator) -> None:
        self._generator, self._device = generator, generator.device

    def permutation(self, size: int) -> Ints:
        drawn = torch.randperm(size, generator=self._generator, device=self._device)
        return drawn.numpy(force=True)

    def skip_permutation(self, size: int) -> None:
        if self._device.type == "cpu" and 1000 < size <= MAX_PERMUTATION:
            self._blank(size - 1, torch.uint8).random_(generator=self._generator)  # a word each
        else:
            self.permutation(size)

    def integers(self, low: int, high: int, count: int) -> Ints:
        drawn = torch.randint(low, high, (count,), generator=self._generator, device=self._device)
        return drawn.numpy(force=True)

    def long_words(self, count: int) -> Words:
        drawn = self._blank(count).random_(-(2**63), None, generator=self._generator)
        return drawn.numpy(force=True).view(np.uint64)

    def next_seed(self) -> int:
        return int(self._blank(1).random_(generator=self._generator).item())

    def spawn(self, seed: int) -> "GeneratorDraws":
        return GeneratorDraws(torch.Generator().manual_seed(seed))

    def _blank(self, count: int, dtype: torch.dtype = torch.int64) -> torch.Tensor:
        return torch.empty(count, dtype=dtype, device=self._device)


def save_seeds() -> Callable[[], None]:
    """What puts the global generator back as it is now."""
    state = torch.get_rng_state()
    return lambda: torch.set_rng_state(state)


def use_one_thread() -> None:
    torch.set_num_threads(1)
