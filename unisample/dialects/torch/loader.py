"""`DataLoader`."""

import copy
import multiprocessing
from collections.abc import Callable, Iterable, Mapping
from itertools import repeat
from typing import Any, Generic, TypeVar

import msgspec

from unisample.arguments import choice, integer, show
from unisample.backends import Backend
from unisample.dialects.conflicts import refuse_given
from unisample.dialects.torch import checkpoint
from unisample.dialects.torch.collation import TorchCollator
from unisample.dialects.torch.datasets import IterableDataset
from unisample.dialects.torch.functions import functions_of
from unisample.dialects.torch.generators import draws_of, resume_sharing
from unisample.dialects.torch.iterator import DataLoaderIterator
from unisample.dialects.torch.metaclass import PassesForTorch, TorchShaped
from unisample.dialects.torch.passes import Passes
from unisample.dialects.torch.samplers import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    count_batches,
)
from unisample.dialects.torch_backend import loaded_torch
from unisample.workers.pool import WorkerPool

T_co = TypeVar("T_co", covariant=True)

_FIXED = ("batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers")


class DataLoader(PassesForTorch, Generic[T_co], metaclass=TorchShaped):
    """torch's DataLoader, with its arguments and its order, for any backend.

    Args:
        backend: Whose tensors to yield, in place of the backend that this module is bound to.
        device: Where the tensors go.

    Unlike torch's, it has `state_dict` and `load_state_dict`.

    >>> list(DataLoader([(1, "a"), (2, "b")], batch_size=2, backend="numpy"))
    [[array([1, 2]), ('a', 'b')]]
    """

    _backend = "torch"
    _torch_name = "DataLoader"
    _shuffler = RandomSampler
    __initialized = False  # subclasses in the wild clear this, by its mangled name

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Any = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        backend: str | Backend | None = None,
        device: Any = None,
    ) -> None:
        self.num_workers = integer("num_workers", num_workers or 0, maximum=1024)
        if not timeout >= 0:
            raise ValueError(f"timeout must be at least 0 seconds, got {timeout}")
        if not self.num_workers:
            refuse_given(
                "needs workers; leave it out, or pass num_workers",
                timeout=timeout or None,
                prefetch_factor=prefetch_factor,
                persistent_workers=persistent_workers or None,
                multiprocessing_context=multiprocessing_context,
            )
        else:
            prefetch_factor = 2 if prefetch_factor is None else prefetch_factor
            prefetch_factor = integer("prefetch_factor", prefetch_factor, 1, 2**16)
        if isinstance(multiprocessing_context, str):
            methods = ("fork", "spawn", "forkserver")
            choice("multiprocessing_context", multiprocessing_context, methods)
            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)
        self._streamed = isinstance(dataset, IterableDataset)
        _check_order(self._streamed, batch_size, shuffle, sampler, batch_sampler, drop_last)

        # Neither is an attribute: users' subclasses have a `device` of their own.
        backend = self._backend if backend is None else backend
        self._collator, self._pool = TorchCollator(backend, device), WorkerPool()
        self._iterator: DataLoaderIterator | None = None
        self._passes = Passes()
        draws_of(generator, self._backend)  # refuses what is no generator

        if self._streamed:
            sampler = repeat(None)
        elif sampler is None and shuffle:
            sampler = self._shuffler(dataset, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(dataset)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
            batch_size = batch_sampler.batch_size
        if collate_fn is None:
            own = functions_of(backend if isinstance(backend, str) else "numpy")
            collate_fn = own.default_convert if batch_sampler is None else own.default_collate

        self.dataset, self.collate_fn, self.generator = dataset, collate_fn, generator
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.batch_size, self.drop_last = batch_size, drop_last
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self.timeout, self.worker_init_fn, self.in_order = timeout, worker_init_fn, in_order
        self.prefetch_factor, self.persistent_workers = prefetch_factor, persistent_workers
        self.multiprocessing_context = multiprocessing_context
        self.__initialized = True

    def __iter__(self) -> DataLoaderIterator:
        saved = self._passes.start_of_next(self)
        if saved is None and self._iterator is not None:
            iterator = self._iterator
            iterator.restart(self)
        else:
            iterator = DataLoaderIterator(self, saved)
        self._passes.started(iterator.progress, saved)
        if self.persistent_workers and self.num_workers:
            self._iterator = iterator
        return iterator

    def state_dict(self) -> dict[str, Any]:
        """The order's generators and the batches received in this pass, as a JSON-ready dict."""
        if self._passes.loaded is not None:
            return dict(msgspec.to_builtins(self._passes.loaded))
        progress, seeds = self._passes.current() or (None, None)
        return checkpoint.encode(self, progress, seeds and seeds.saved())

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Put the generators back. The next pass is the rest of the saved one, if that was open."""
        saved = checkpoint.decode(self, state_dict)
        if checkpoint.OrderInputs(self).uses_default:
            resume_sharing(saved.now.with_torch)
        checkpoint.OrderInputs(self).go_to(saved.now)
        self._pool.close()
        self._passes.load(saved)
        self._iterator = None

    def __len__(self) -> int:
        if torch := loaded_torch(self._backend):
            torch.check_trainer()  # Lightning asks for this just before it makes an iterator
        if not self._streamed:
            return len(self._index_sampler)
        return count_batches(len(self.dataset), self.batch_size or 1, self.drop_last)

    def __setattr__(self, name: str, value: Any) -> None:
        if self.__initialized and name in _FIXED:
            raise ValueError(f"{name} cannot be set once a DataLoader is made; make a new one")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        own = {"_iterator": None, "_pool": WorkerPool(), "_passes": copy.copy(self._passes)}
        return vars(self) | own

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler


def _check_order(
    streamed: bool, size: Any, shuffle: Any, sampler: Any, batch_sampler: Any, drop_last: Any
) -> None:
    order = {"shuffle": shuffle or None, "sampler": sampler}
    if streamed:
        reason = "conflicts with an IterableDataset, which decides its own order"
        refuse_given(reason, **order, batch_sampler=batch_sampler)
    if sampler is not None:
        refuse_given("conflicts with sampler=, which decides the order", shuffle=shuffle or None)
    if batch_sampler is not None:
        reason = "conflicts with batch_sampler=, which makes the batches"
        if size != 1:
            raise ValueError(f"batch_size={show(size)} {reason}")
        refuse_given(reason, **order, drop_last=drop_last or None)
    if size is None:
        refuse_given("needs batches, but batch_size is None", drop_last=drop_last or None)
