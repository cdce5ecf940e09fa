"""The torch-shaped DataLoader against torch's, shuffled, in the same order."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.utils import data

from benchmarks.arrays import Lookups, Pairs
from benchmarks.timing import Result, drain, epochs_of, race
from unisample.dialects import torch as dialect


def cases() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    x, y = rng.random((100_000, 32), np.float32), rng.integers(0, 10, 100_000)
    tensors = torch.from_numpy(x), torch.from_numpy(y)

    def table(api: Any, n: int) -> Any:
        return api.TensorDataset(*(tensor[:n] for tensor in tensors))

    def split(api: Any, n: int) -> Any:
        return api.random_split(table(api, n), [0.9, 0.1], torch.Generator())[0]

    for size in (1, 32, 256, 4096):
        n = min(len(x), 10_000 * size)
        yield _case("Python rows", lambda api, n: Pairs(x[:n], y[:n]), n, size, 2)
        yield _case("TensorDataset", table, n, size, 5)
    n = len(x)
    yield _case("Dict rows", lambda api, n: Records(x, y.tolist()), n, 64, 2)
    yield _case("Rows of tensors", lambda api, n: Pairs(*tensors), n, 64, 2)
    yield _against_indexing(Pairs(*tensors))
    yield _case(
        "Rows of tensors that are only looked up", lambda api, n: Lookups(*tensors), n, 64, 2
    )
    yield _case("random_split", split, n, 64, 5)
    yield _case("ConcatDataset", lambda api, n: table(api, n) + split(api, n), n // 2, 64, 5)
    yield _case("8 rows, 2000 epochs", table, 8, 4, 1, epochs=2000)
    yield _case("8 Python rows, 2000 epochs", lambda api, n: Pairs(x[:n], y[:n]), 8, 4, 1, 2000)
    yield _case("Python rows, 2 workers", lambda api, n: Pairs(x, y), n, 256, None, num_workers=2)


def _against_indexing(rows: Pairs) -> Result:
    """The dataset's own indexing and `torch.stack` are all that no loader can spare."""

    def bare() -> None:
        for chosen in torch.randperm(len(rows)).split(64):
            drain(map(torch.stack, zip(*map(rows.__getitem__, chosen.tolist()), strict=True)))

    ours = epochs_of(dialect.DataLoader(rows, 64, shuffle=True))
    work = "Rows of tensors, batches of 64"
    return race(work, ours, len(rows), "bare indexing and `stack`", bare, 0.75, repeats=3)


class Records(Pairs):
    def __getitem__(self, index: int) -> Any:
        index = int(index)
        return {"x": self.x[index], "y": self.y[index]}


def _case(
    name: str,
    dataset: Callable[[Any, int], Any],
    n: int,
    size: int,
    target: float | None,
    epochs: int = 1,
    **options: Any,
) -> Result:
    ours, theirs = (
        api.DataLoader(dataset(api, n), size, shuffle=True, **options) for api in (dialect, data)
    )

    work, rows = f"{name}, batches of {size}", len(ours.dataset) * epochs
    return race(
        work,
        epochs_of(ours, epochs),
        rows,
        "torch's DataLoader",
        epochs_of(theirs, epochs),
        target,
        repeats=3,
    )
