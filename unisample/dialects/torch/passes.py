"""What `iter(DataLoader)` returns."""

from collections.abc import Iterator, Sized
from itertools import repeat
from typing import Any, Self

from unisample.dialects.torch import worker
from unisample.dialects.torch.collation import Tensors
from unisample.dialects.torch.dispatch import Dispatch, Terms, ahead
from unisample.dialects.torch.gathering import columns_behind, gather
from unisample.dialects.torch.generators import draws_of
from unisample.dialects.torch.kinship import defined_by
from unisample.dialects.torch.samplers import started
from unisample.dialects.torch_backend import loaded_torch


class Pass:
    """A loader's iterator. With persistent workers there is one, and `restart` rewinds it."""

    def __init__(self, loader: Any) -> None:
        self._sampler: Sized = loader._index_sampler
        self._dispatch: Dispatch | None = None
        # torch starts the sampler before it draws the base seed, and with workers again after.
        indices = started(loader._index_sampler)
        self._base_seed = draws_of(loader.generator, loader._backend).next_seed()
        self.restart(loader, None if loader.num_workers else indices)

    def restart(self, loader: Any, indices: Iterator[Any] | None = None) -> None:
        if self._dispatch is not None:
            self._dispatch.close()
        if indices is None:
            indices = started(loader._index_sampler)
        tensors: Tensors = loader._tensors
        batched, role = loader.batch_sampler is not None, _role(loader.collate_fn)
        collate = {"collate": tensors.collate, "convert": tensors.convert}.get(role)
        job = worker.Job(
            loader.dataset,
            collate or loader.collate_fn,
            loader._streamed,
            batched,
            loader.batch_size,
            loader.drop_last,
        )
        window = loader.num_workers * (loader.prefetch_factor or 2)
        plain = batched and role == "collate" and not (window and loader.worker_init_fn)
        batches: Iterator[Any]
        if (
            plain
            and (window or not _tiny(loader))
            and (parts := columns_behind(loader.dataset)) is not None
        ):
            # A gather is quicker than fetching its result from another process.
            batches = gather(parts, loader.batch_sampler, indices, tensors, job.read)
            batches = ahead(batches, window) if window else batches
        elif window:
            batches = self._dispatched(loader, job, role, window, indices)
        else:
            batches = job.stream() if job.streamed else map(job.read, indices)
        finish = tensors.finisher(collate is None, loader.pin_memory)
        self._next = (batches if finish is None else map(finish, batches)).__next__

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self._next()

    def __len__(self) -> int:
        return len(self._sampler)

    def _dispatched(
        self, loader: Any, job: worker.Job, role: str, window: int, indices: Iterator[Any]
    ) -> Iterator[Any]:
        # Where the collation is ours, workers send NumPy arrays, and need not load the backend.
        there, here = {
            "collate": (worker.collate_arrays, loader._tensors.adopt),
            "convert": (worker.unchanged, loader._tensors.convert),
        }.get(role, (job.collate, worker.unchanged))
        self._dispatch = Dispatch(
            loader._staff,
            Terms(
                loader.num_workers,
                window,
                loader.timeout,
                loader.in_order,
                loader.persistent_workers,
            ),
            (job._replace(collate=there), loader.worker_init_fn),
            loaded_torch("torch" if job.streamed else loader._tensors.name) is not None,
            self._base_seed,
            repeat(None) if job.streamed else indices,
        )
        return map(here, self._dispatch)


def _tiny(loader: Any) -> bool:
    """Whether finding the columns behind some wrappers would take longer than reading the rows."""
    wrapped = defined_by(loader.dataset, "__len__") in ("Subset", "ConcatDataset")
    return wrapped and loader._tensors.name == "torch" and len(loader.dataset) <= 32


def _role(function: Any) -> str:
    """Which of our default functions this is, or "custom"."""
    module = getattr(function, "__module__", None) or ""
    name = getattr(function, "__name__", "")
    # torch's own may have been extended with types of the user's, so it is called as it is.
    ours = module.startswith(__package__) and name in ("default_collate", "default_convert")
    return name.removeprefix("default_") if ours else "custom"
