"""Shuffled in-memory arrays to each framework, against that framework's loaders."""

from collections.abc import Iterable, Iterator
from typing import Any

import grain
import jax
import jax_dataloader
import mindspore.dataset as ds
import numpy as np
import torch
from torch.utils import data

import unisample as us
from benchmarks.timing import Result, drain, race
from unisample.adapters.jax import batches
from unisample.adapters.mindspore import as_dataset


def table() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.random((1_000_000, 32), np.float32), rng.integers(0, 10, 1_000_000)


def images() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.integers(0, 256, (50_000, 3, 32, 32), np.uint8), rng.integers(0, 10, 50_000)


def cases() -> Iterator[Result]:
    yield from _cases("Table", *table(), 256, (40, 5, 200, 50, 50, 2))
    yield from _cases("Images", *images(), 128, (7, 4, 60, 30, 15, 2))


def _cases(name: str, x: np.ndarray, y: np.ndarray, size: int, targets: tuple) -> Iterator[Result]:
    n, target = len(x), iter(targets)
    part = 25_000  # the rows that the row-by-row peers get: shuffling fewer only helps them

    def loader(backend: str) -> us.Loader:
        return us.Loader(us.ArrayDataset(x, y), size, shuffle=True, backend=backend)

    def against(work: str, ours: Any, peer: str, theirs: Any, rows: int = n) -> Result:
        return race(f"{name} {work}", ours, n, peer, theirs, next(target), peer_items=rows)

    def bare() -> None:
        for start in range(0, n, size):
            chosen = order[start : start + size]
            x.take(chosen, 0), y.take(chosen, 0)

    order, plain = np.random.default_rng(0).permutation(n), loader("numpy")
    yield race(f"{name} to NumPy", lambda: drain(plain), n, "bare `take`, order given", bare)

    ours = loader("torch")
    tensors = data.TensorDataset(torch.from_numpy(x), torch.from_numpy(y))
    some = data.TensorDataset(*tensors[:part])
    by_row = data.DataLoader(some, size, shuffle=True)
    indices = data.BatchSampler(data.RandomSampler(tensors), size, False)
    by_batch = data.DataLoader(tensors, batch_size=None, sampler=indices)
    run = lambda: drain(ours)  # noqa: E731
    yield against("to torch", run, "DataLoader(TensorDataset)", lambda: drain(by_row), part)
    yield against("to torch", run, "DataLoader(sampler=BatchSampler)", lambda: drain(by_batch))

    # Under NumPy 2, NumpySlicesDataset fails on a column of scalars.
    slices = ds.NumpySlicesDataset((x[:part], y[:part, None]), ["x", "y"]).batch(size)
    direct, piped = loader("mindspore"), as_dataset(loader("numpy"))
    peer = "NumpySlicesDataset.batch", lambda: drain(slices), part
    yield against("to MindSpore", lambda: drain(direct), *peer)
    yield against("through `as_dataset`", lambda: drain(piped), *peer)

    source = grain.MapDataset.source(Pairs(x[:part], y[:part])).shuffle(0).batch(size)
    read = source.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
    other = jax_dataloader.DataLoader(jax_dataloader.ArrayDataset(x, y), "jax", size, shuffle=True)
    run = lambda: _wait(batches(plain))  # noqa: E731
    yield against("to JAX", run, "Grain", lambda: _wait(map(jax.device_put, read)), part)
    yield against("to JAX", run, "jax-dataloader", lambda: _wait(map(jax.device_put, other)))


class Pairs:
    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.x, self.y = x, y

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: int) -> tuple:
        index = int(index)  # with any call in it, it must be run for each row
        return self.x[index], self.y[index]


class Lookups(Pairs):
    def __getitem__(self, index: int) -> tuple:
        return self.x[index], self.y[index]


def _wait(steps: Iterable[Any]) -> None:
    last = None
    for last in steps:  # noqa: B007
        pass
    jax.block_until_ready(last)
