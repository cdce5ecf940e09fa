"""Row datasets, views and transforms."""

from collections.abc import Iterator
from typing import Any

import datasets
import grain
import numpy as np
from torch.utils import data

import unisample as us
from benchmarks.arrays import Pairs, table
from benchmarks.timing import Result, drain, race


def cases() -> Iterator[Result]:
    x, y = table()
    rows = Pairs(x[:100_000], y[:100_000])
    ours, theirs = _to_torch(rows, 256), data.DataLoader(rows, 256, shuffle=True)
    yield _loaders("A Python row dataset to torch", ours, "DataLoader", theirs, 2)
    yield from _views(x, y)
    yield _random_map(x[:50_000], y[:50_000])
    yield _hugging_face(x[:20_000], y[:20_000])


def _to_torch(dataset: Any, batch_size: int, **options: Any) -> us.Loader:
    return us.Loader(dataset, batch_size, shuffle=True, backend="torch", **options)


def _loaders(work: str, ours: us.Loader, peer: str, theirs: Any, target: float) -> Result:
    return race(work, lambda: drain(ours), len(ours.dataset), peer, lambda: drain(theirs), target)


def _views(x: np.ndarray, y: np.ndarray) -> Iterator[Result]:
    whole, half = us.ArrayDataset(x, y), len(x) // 2
    views = {
        "slice": whole[1:],
        "subset": whole.subset(np.random.default_rng(0).permutation(len(x))),
        "random_split": whole.random_split([999, 1])[0],
        "concat": us.ArrayDataset(x[:half], y[:half]) + us.ArrayDataset(x[half:], y[half:]),
    }
    for name, view in views.items():
        work = f"Table through `{name}`"
        yield _loaders(work, _to_torch(view, 256), "no view", _to_torch(whole, 256), 1 / 1.2)


def _jitter(row: tuple, rng: np.random.Generator) -> tuple:
    return row[0] * rng.random(), row[1]


def _random_map(x: np.ndarray, y: np.ndarray) -> Result:
    ours = us.Loader(us.ArrayDataset(x, y).random_map(_jitter), 256, shuffle=True)
    theirs = grain.MapDataset.source(Pairs(x, y)).shuffle(0).random_map(_jitter, seed=0).batch(256)
    read = theirs.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
    return _loaders("A cheap `random_map` per row", ours, "Grain", read, 2)


def _hugging_face(x: np.ndarray, y: np.ndarray) -> Result:
    rows = datasets.Dataset.from_dict({"x": x, "y": y})
    theirs = data.DataLoader(rows.with_format("torch"), 256, shuffle=True)
    peer = 'DataLoader, `with_format("torch")`'
    return _loaders("A Hugging Face dataset to torch", _to_torch(rows, 256), peer, theirs, 2)
