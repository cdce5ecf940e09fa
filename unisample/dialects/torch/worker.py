"""Reading batches from a dataset's rows, and what a worker process does around that."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from unisample.backends import adapter
from unisample.dialects.seeds import seed_models
from unisample.dialects.torch.collation import Tensors
from unisample.dialects.torch.datasets import read_rows
from unisample.dialects.torch.generators import default_of
from unisample.dialects.torch.samplers import in_lists, started
from unisample.dialects.torch_backend import loaded_torch
from unisample.loading import sharing
from unisample.loading.inheritance import Estate


class Job(NamedTuple):
    """How a loader makes a batch."""

    dataset: Any
    collate: Callable[[Any], Any]
    streamed: bool
    batched: bool
    batch_size: int | None
    drop_last: bool

    def read(self, index: Any) -> Any:
        """The batch for what the sampler gave."""
        return self.collate(read_rows(self.dataset, index) if self.batched else self.dataset[index])

    def stream(self) -> Iterator[Any]:
        """The batches of an IterableDataset."""
        rows = started(self.dataset)
        size = self.batch_size
        return map(self.collate, rows if size is None else in_lists(rows, size, self.drop_last))


Cargo = tuple[Job, Callable[[int], None] | None]
"""What a worker needs: the job, and the `worker_init_fn`."""


@dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    dataset: Any
    """This worker's own copy."""


class Exhausted:
    """A worker's answer once its stream has ended."""


@dataclass
class _State:
    job: Job
    setup: Callable[[int], None] | None
    info: WorkerInfo | None = None
    fetch: Callable[[Any], Any] | None = None


_state: _State | None = None
_ARRAYS = Tensors("numpy")


def get_worker_info() -> Any:
    """In a worker: its `id`, `num_workers`, `seed` and `dataset`. Elsewhere, None.

    >>> get_worker_info() is None
    True
    """
    if _state is not None:
        return _state.info
    torch = loaded_torch()
    return None if torch is None else torch.worker_info()  # under torch's own loader


def load(path: Path, with_torch: bool) -> None:
    """Take up a new copy of the dataset."""
    global _state
    _state = None
    if with_torch:  # a later import would miss the seeding
        adapter("torch")
    estate: Estate
    cargo, estate = sharing.subscribe(path)[0]
    estate.inherit()
    _state = _State(*cargo)


def adopt(cargo: Cargo) -> None:
    """Take up the dataset that came with a fork."""
    global _state
    _state = _State(*cargo)
    if (torch := loaded_torch()) is not None:
        torch.after_fork()  # its pool of threads does not survive a fork


def begin(number: int, count: int, base_seed: int) -> None:
    """Become worker `number`, with the seeds that torch would give it."""
    assert _state is not None
    seed = base_seed + number
    seed_models(seed, "numpy")
    default_of("numpy").manual_seed(seed)
    random.seed(seed)
    entropy = [number, base_seed & 0xFFFFFFFF, base_seed >> 32, 0]
    np.random.seed(np.random.SeedSequence(entropy).generate_state(4))
    _state.info = WorkerInfo(number, count, seed, _state.job.dataset)
    if (
        torch := loaded_torch()
    ) is not None:  # unported libraries ask torch which worker they are in
        torch.set_worker_info(**vars(_state.info))
    if _state.setup is not None:
        _state.setup(number)
    rewind()


def rewind() -> None:
    assert _state is not None
    job = _state.job
    _state.fetch = partial(_following, job.stream()) if job.streamed else job.read


def fetch(index: Any) -> Any:
    if _state is None or _state.fetch is None:
        raise RuntimeError("this worker failed to start; see the earlier error")
    return _state.fetch(index)


def end() -> None:
    """Let go of the dataset, so that its memory is freed and its files are closed."""
    global _state
    _state = None


def unchanged(row: Any) -> Any:
    return row


def collate_arrays(rows: Any) -> Any:
    return _ARRAYS.collate(rows)


def _following(batches: Iterator[Any], index: Any) -> Any:
    return next(batches, Exhausted())
