"""Chunked data: in memory against a bare loop, and Parquet against streaming loaders."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import datasets
import grain
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

import unisample as us
from benchmarks.timing import Result, drain, race

ROWS, BATCH = 5000, 256


class InMemory:
    def __init__(self, count: int) -> None:
        rng = np.random.default_rng(0)
        self.chunks = [
            (rng.random((ROWS, 32), np.float32), rng.integers(0, 10, ROWS)) for _ in range(count)
        ]

    def chunk_count(self) -> int:
        return len(self.chunks)

    def read_chunk(self, index: int) -> tuple:
        return self.chunks[index]


def cases() -> Iterator[Result]:
    reader, rng = InMemory(200), np.random.default_rng(0)

    def bare() -> None:
        for chunk in rng.permutation(200):
            (x, y), order = reader.chunks[chunk], rng.permutation(ROWS)
            for start in range(0, ROWS, BATCH):
                chosen = order[start : start + BATCH]
                x.take(chosen, 0), y.take(chosen, 0)

    data, peer = us.ChunkDataset(reader, BATCH), "bare permute and `take`"
    yield race("200 chunks in memory", lambda: drain(data), 200 * ROWS, peer, bare, 0.6)
    loader = us.Loader(data, backend="torch")
    yield race("The same to torch", lambda: drain(loader), 200 * ROWS, peer, bare)

    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{number}.parquet" for number in range(50)]
        for number, path in enumerate(paths):
            x, y = map(
                np.concatenate, zip(*reader.chunks[4 * number : 4 * number + 4], strict=True)
            )
            vectors = pa.FixedSizeListArray.from_arrays(x.ravel(), 32)
            pq.write_table(pa.table({"x": vectors, "y": y}), path, row_group_size=ROWS)
        yield from _parquet(paths)
        yield _peak_memory(paths)


def _parquet(paths: list[str]) -> Iterator[Result]:
    def ours() -> None:
        data = us.ChunkDataset(us.ParquetReader(paths), BATCH, cross_chunk_shuffle_count=2)
        drain(us.Loader(data, backend="torch"))

    def hugging_face() -> None:
        rows = datasets.IterableDataset.from_parquet(paths[:2]).shuffle(0, buffer_size=2 * ROWS)
        drain(rows.with_format("torch").iter(BATCH))

    def with_grain() -> None:
        files = (
            grain.MapDataset.source(paths[:2]).shuffle(0).map(grain.experimental.ParquetIterDataset)
        )
        rows = grain.experimental.InterleaveIterDataset(files, cycle_length=2)
        mixed = grain.experimental.WindowShuffleIterDataset(rows, window_size=2 * ROWS, seed=0)
        drain(mixed.batch(BATCH, batch_fn=_to_torch))

    for peer, theirs in {"Hugging Face streaming": hugging_face, "Grain": with_grain}.items():
        yield race(
            "Shuffled Parquet to torch", ours, 200 * ROWS, peer, theirs, 2, peer_items=8 * ROWS
        )


def _to_torch(rows: list[dict]) -> dict:
    return {name: torch.from_numpy(np.array([row[name] for row in rows])) for name in rows[0]}


_PEAK = """
import sys, unisample as us
for _ in us.ChunkDataset(us.ParquetReader(sys.argv[1:]), 256, cross_chunk_shuffle_count=2):
    pass
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def _peak_memory(paths: list[str]) -> Result:
    root = Path(__file__).parents[1]
    small, large = (
        int(subprocess.check_output([sys.executable, "-c", _PEAK, *some], cwd=root)) / 1024
        for some in (paths[:5], paths)
    )
    figures = (
        f"{large:.0f} MiB",
        "a tenth of the files",
        f"{small:.0f} MiB",
        f"{large / small:.2f}x",
    )
    return Result("Peak memory of a process that reads them", *figures)
