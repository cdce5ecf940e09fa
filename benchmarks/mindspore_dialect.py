"""The MindSpore-shaped dialect beside MindSpore: the same program, giving the same batches."""

from collections.abc import Callable, Iterator
from typing import Any

import mindspore.dataset
import numpy as np

import unisample.dialects.mindspore
from benchmarks.arrays import Pairs
from benchmarks.timing import Result, drain, race

_ROWS = 20_000


def cases() -> Iterator[Result]:
    x = np.random.default_rng(0).random((_ROWS, 32), np.float32)
    y = np.arange(_ROWS, dtype=np.int32)[:, None]  # MindSpore refuses scalars under NumPy 2
    names = ["x", "y"]

    def slices(ds: Any, **options: Any) -> Any:
        return ds.NumpySlicesDataset((x, y), names, **options)

    def rows(ds: Any) -> Any:
        return ds.GeneratorDataset(Pairs(x, y), names)

    def chain(ds: Any) -> Any:
        train, _ = slices(ds, shuffle=False).split([_ROWS - 1, 1])
        return train.shuffle(1000).project("x").skip(1).batch(256)

    def generated(ds: Any) -> Any:
        return ds.GeneratorDataset(lambda: zip(x, y, strict=True), names).batch(256)

    unisample.dialects.mindspore.config.set_seed(0)
    yield _race("NumpySlicesDataset, shuffled batches", lambda ds: slices(ds).batch(256), 20)
    yield _race("NumpySlicesDataset, split, shuffle, project, skip", chain, 10)
    yield _race("A Python row source", lambda ds: rows(ds).batch(256), 2)
    yield _race("A Python row source, unbatched", rows, 2)
    yield _race("A map per row", lambda ds: rows(ds).map(lambda x: x * 2, "x").batch(256), 2)
    yield _race("A generator function", generated, 2)


def _race(work: str, program: Callable[[Any], Any], target: float) -> Result:
    ours, theirs = program(unisample.dialects.mindspore), program(mindspore.dataset)
    return race(
        work,
        lambda: drain(ours),
        _ROWS,
        "mindspore.dataset",
        lambda: drain(theirs),
        target,
        repeats=3,
    )
