"""Reading batches from a dataset's rows, and what a worker process does around that."""

import random
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unisample import backends, generators
from unisample.datasets.sources import standard
from unisample.datasets.sources.lookups import look_up
from unisample.dialects import replay
from unisample.dialects.seeds import seed_models
from unisample.dialects.torch.collation import TorchCollator
from unisample.dialects.torch.datasets import read_rows
from unisample.dialects.torch.generators import default_of, share_with_torch
from unisample.dialects.torch.ranks import Ranks, inherit
from unisample.dialects.torch.samplers import in_lists, started
from unisample.dialects.torch_backend import loaded_torch
from unisample.dialects.whole_batches import whole_batch
from unisample.workers import import_hooks
from unisample.workers.prefetch import WorkerExhausted


class Fetcher(NamedTuple):
    """How a loader makes a batch."""

    dataset: Any
    collate: Callable[[Any], Any] | TorchCollator
    """The user's function, or the collator that stands for `default_collate`."""
    batched: bool
    batch_size: int | None
    drop_last: bool

    def read(self, index: Any, sent: bool = False) -> Any:
        """The batch for what the sampler gave."""
        dataset, collate = self.dataset, self.collate
        if not self.batched:
            return collate(dataset[index])
        if not isinstance(collate, TorchCollator):
            return collate(read_rows(dataset, index))
        if (batch := whole_batch(dataset, index, collate, sent)) is not None:
            return batch
        if getattr(dataset, "__getitems__", None) and not standard.only_loops(dataset):
            return collate.collate(dataset.__getitems__(index))
        indices = index if type(index) is list else list(index)
        if len(indices) < 2:  # no later row can overwrite it
            return collate.collate([dataset[one] for one in indices])
        if (records := look_up(dataset, indices)) is None:
            records = collate.collect((dataset[one] for one in indices), len(indices))
        return collate.batch_of(records)

    def stream(self) -> Iterator[Any]:
        """The batches of an IterableDataset."""
        rows, collate = started(self.dataset), self.collate
        if self.batch_size is None:
            return map(collate, rows)
        if isinstance(collate, TorchCollator):
            rows, collate = map(collate.snapshot, rows), collate.collate
        return map(collate, in_lists(rows, self.batch_size, self.drop_last))


@dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    dataset: Any
    """This worker's own copy."""


_info: WorkerInfo | None = None


def get_worker_info() -> Any:
    """In a worker: its `id`, `num_workers`, `seed` and `dataset`. Elsewhere, None.

    >>> get_worker_info() is None
    True
    """
    if _info is not None:
        return _info
    torch = loaded_torch()
    return None if torch is None else torch.worker_info()  # under torch's own loader


class Answer(NamedTuple):
    batch: Any
    worker: int
    states: dict[str, Any]
    """Those of the worker's global generators that its rows have drawn from, for a checkpoint."""


@dataclass(eq=False)
class Worker:
    """What each worker process runs. A task is an index, or for a stream a pass's number."""

    fetcher: Fetcher
    streamed: bool
    worker_init_fn: Callable[[int], None] | None
    count: int
    base_seed: int
    resumed: dict[int, dict[str, str]]
    """Each worker's `Answer.states`, encoded, to go on from."""
    ranks: Ranks | None
    """Of the loader's process."""
    with_torch: bool
    """Whether that process's default generator stands for torch's."""

    def start(self, number: int) -> None:
        """Become worker `number`, with the seeds that torch would give it."""
        global _info
        seed = self.base_seed + number
        _info = WorkerInfo(number, self.count, seed, self.fetcher.dataset)
        inherit(self.ranks)
        weakref.finalize(self, _forget, id(_info))
        seed_models(seed, "numpy")
        share_with_torch(self.with_torch)
        default_of("numpy").manual_seed(seed)
        random.seed(seed)
        entropy = [number, self.base_seed & 0xFFFFFFFF, self.base_seed >> 32, 0]
        np.random.seed(np.random.SeedSequence(entropy).generate_state(4))
        import_hooks.on_import("torch", "seed", partial(_tell_torch, seed))
        if self.worker_init_fn is not None:
            self.worker_init_fn(number)

        self._number, self._pass, self._batches = number, -1, iter(())
        self._unused = {name: _marker(one) for name, one in backends.global_generators().items()}
        resumed = self.resumed.get(number, {})
        for name in resumed.keys() & backends.FRAMEWORKS:
            backends.adapter(name)
        replay.restore(backends.global_generators(), resumed)

    def __call__(self, task: Any) -> Answer | WorkerExhausted:
        if not self.streamed:
            batch = self.fetcher.read(task, sent=True)
        else:
            if task != self._pass:
                self._pass, self._batches = task, self.fetcher.stream()
            if type(batch := next(self._batches, WorkerExhausted())) is WorkerExhausted:
                return batch
        used = {}
        for name, generator in backends.global_generators().items():
            if name not in self._unused or _marker(generator) != self._unused[name]:
                self._unused.pop(name, None)
                used[name] = generators.get_state(generator)
        return Answer(batch, self._number, used)


def _marker(generator: Any) -> Any:
    """Its state, in a form that compares quickly."""
    state = generators.get_state(generator)
    if isinstance(state, dict):
        return replay.checksum(state)
    return state if isinstance(state, tuple) else backends.to_numpy(state).tobytes()


def _tell_torch(seed: int) -> None:
    """Unported libraries draw from torch, and ask it which worker they are in."""
    if _info is not None and (torch := loaded_torch()) is not None:
        torch.seed_globally(seed)
        torch.set_worker_info(**vars(_info))


def _forget(info_id: int) -> None:
    """A fresh interpreter outlives its pass, and must not keep the dataset's memory and files."""
    global _info
    if id(_info) == info_id:
        _info = None
        inherit(None)
        if (torch := loaded_torch()) is not None:
            torch.set_worker_info()


def unchanged(row: Any) -> Any:
    return row
