"""The Loader on awkward inputs, on each backend, against the best that the framework offers."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import mindspore.dataset as ds
import numpy as np
from torch.utils import data

import unisample as us
from benchmarks.timing import Result, drain, epochs_of, growth, race
from unisample.trees import columns, map_columns


def cases() -> Iterator[Result]:
    rng = np.random.default_rng(1)

    def table(rows: int, width: int = 24) -> dict[str, np.ndarray]:
        return {"x": rng.random((rows, width), np.float32), "y": np.arange(rows, dtype=np.int32)}

    big = table(400_000)
    yield from _cases("10 rows, 1,000 epochs, batches of 4", table(10), 4, epochs=1000)
    yield from _cases("Batches of 1", table(10_000), 1)
    yield from _cases("Batches of 8,192", big, 8192)
    wide = {f"c{number}": rng.random(30_000, np.float32) for number in range(200)}
    yield from _cases("200 columns", wide, 128)
    nested = {"a": table(200_000, 4), "b": {"c": table(200_000, 8), "d": big["y"][:200_000]}}
    yield from _cases("Nested dicts", nested, 128)
    yield from _cases("Fortran order", big | {"x": np.asfortranarray(big["x"])}, 128)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "x.npy"), big["x"])
        yield from _cases("Memory-mapped", big | {"x": np.load(path, "r")}, 128)

    words = [f"word {number}" for number in range(100_000)]
    yield _rows("A list of strings", words)
    yield _rows("Rows of nested dicts", [{"a": {"b": n, "c": (0.5, "d")}} for n in range(50_000)])
    yield _rows("Rows of 200 numbers", [dict.fromkeys(wide, 0.5) for _ in range(5000)])
    texts = us.Loader(us.ArrayDataset(words, big["y"][:100_000]), 128, shuffle=True)
    theirs = data.DataLoader(list(zip(words, range(100_000), strict=True)), 128, shuffle=True)
    yield race("A column of strings", epochs_of(texts), 100_000, "DataLoader", epochs_of(theirs), 2)

    ids = np.arange(10**8, dtype=np.int32)
    large, small = (us.Loader(part, 1024, shuffle=True) for part in (ids, ids[: 10**7]))
    bare = _Batches(ids, 1024)
    yield race(
        "1e8 rows to NumPy", epochs_of(large), 10**8, _BARE, epochs_of(bare), 0.75, repeats=1
    )
    yield growth("The Loader on 1e8 rows", epochs_of(large), "1e7 rows", epochs_of(small), 10**7)


_BARE = "bare permute and index"


class _Batches:
    """The loop that one writes by hand."""

    def __init__(self, arrays: Any, size: int) -> None:
        self.arrays, self.size, self.rng = arrays, size, np.random.default_rng(0)
        self.rows = len(next(columns(arrays))[1])

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, indices: Any) -> Any:
        chosen = np.asarray(indices)
        return map_columns(lambda array: np.asarray(array[chosen]), self.arrays)

    def __iter__(self) -> Iterator[Any]:
        order = self.rng.permutation(self.rows)
        return (self[order[at : at + self.size]] for at in range(0, self.rows, self.size))


def _cases(name: str, arrays: Any, size: int, epochs: int = 1) -> Iterator[Result]:
    """Each peer is handed whole batches, which is its fastest way."""
    bare = _Batches(arrays, size)
    indices = data.BatchSampler(data.RandomSampler(bare), size, drop_last=False)
    names = [".".join(path) for path, _ in columns(arrays)]
    flat = ds.GeneratorDataset(
        lambda: (tuple(array for _, array in columns(batch)) for batch in bare), names
    ).create_tuple_iterator()

    def placed() -> None:
        for _ in range(epochs):
            drain(map(jax.device_put, bare))

    peers = {
        "torch": (
            "DataLoader of batches",
            epochs_of(data.DataLoader(bare, None, None, indices), epochs),
        ),
        "mindspore": ("GeneratorDataset of batches", epochs_of(flat, epochs)),
        "jax": ("bare loop and `device_put`", placed),
    }
    for backend, peer in peers.items():
        ours = us.Loader(us.ArrayDataset(arrays), size, shuffle=True, backend=backend)
        yield race(
            f"{name}, to {backend}", epochs_of(ours, epochs), len(bare) * epochs, *peer, repeats=3
        )


def _rows(name: str, rows: list[Any]) -> Result:
    ours = us.Loader(rows, 128, shuffle=True, backend="torch")
    theirs = data.DataLoader(rows, 128, shuffle=True)
    return race(
        f"{name}, to torch",
        epochs_of(ours),
        len(rows),
        "DataLoader",
        epochs_of(theirs),
        2,
        repeats=3,
    )
