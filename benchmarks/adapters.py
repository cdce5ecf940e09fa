"""Our samplers inside each framework's own loader, against that framework's samplers."""

from collections.abc import Iterator
from typing import Any

import mindspore.dataset as ds
import numpy as np
from torch.utils import data

import unisample as us
from benchmarks.arrays import Pairs
from benchmarks.timing import Result, epochs_of, race
from unisample.adapters import mindspore as to_mindspore
from unisample.adapters import torch as to_torch


def cases() -> Iterator[Result]:
    yield from _inside(20_000, 64, 1)
    yield from _inside(10, 4, 200)


def _inside(rows: int, size: int, epochs: int) -> Iterator[Result]:
    x = np.random.default_rng(0).random((rows, 8), np.float32)
    pairs, label = Pairs(x, x[:, :1].copy()), f"{rows:,} rows"
    order = us.RandomSampler(rows)

    def against(work: str, ours: Any, peer: str, theirs: Any) -> Result:
        runs = epochs_of(ours, epochs), rows * epochs, peer, epochs_of(theirs, epochs)
        return race(f"{work}, {label}", *runs, repeats=3)

    native = "its own shuffle", data.DataLoader(pairs, size, shuffle=True)
    inside = data.DataLoader(pairs, size, sampler=to_torch.as_sampler(order))
    yield against("`as_sampler` in DataLoader", inside, *native)
    whole = to_torch.as_dataloader(us.Loader(pairs, size, shuffle=True))
    yield against("`as_dataloader`", whole, "DataLoader", native[1])

    def pipeline(source: Any, **options: Any) -> Any:
        dataset = ds.GeneratorDataset(source, ["x", "y"], **options)
        return dataset.batch(size).create_tuple_iterator()

    native = "its own shuffle", pipeline(pairs)
    inside = pipeline(pairs, sampler=to_mindspore.as_sampler(order))
    yield against("`as_sampler` in GeneratorDataset", inside, *native)
    converted = pipeline(to_mindspore.as_source(pairs))
    yield against("`as_source` in GeneratorDataset", converted, "the plain source", native[1])
    whole = to_mindspore.as_dataset(us.Loader(pairs, size, shuffle=True))
    yield against("`as_dataset`", whole.create_tuple_iterator(), "GeneratorDataset", native[1])
