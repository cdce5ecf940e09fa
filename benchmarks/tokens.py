"""Token files, written folders and arrays on disk, shuffled and to torch."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets
import h5py
import numpy as np
import torch
from torch.utils import data

import unisample as us
from benchmarks.timing import Result, epochs_of, race

LENGTH, WINDOWS, DOCUMENTS, BATCH = 1024, 50_000, 100_000, 64


class Memmap:
    """The usual dataset over a token file."""

    def __init__(self, path: Path) -> None:
        self.tokens = np.memmap(path, np.uint16, "r")

    def __len__(self) -> int:
        return (len(self.tokens) - 1) // LENGTH

    def __getitem__(self, index: int) -> tuple:
        window = torch.from_numpy(self.tokens[index * LENGTH :][: LENGTH + 1].astype(np.int64))
        return window[:-1], window[1:]


def cases() -> Iterator[Result]:
    datasets.disable_progress_bars()
    with tempfile.TemporaryDirectory() as name:
        yield from _windows(Path(name))
        yield from _documents(Path(name))
        yield _hdf5(Path(name))


def _ours(dataset: Any, **options: Any) -> Any:
    return epochs_of(us.Loader(dataset, BATCH, shuffle=True, backend="torch", **options))


def _windows(work: Path) -> Iterator[Result]:
    tokens = np.random.default_rng(0).integers(0, 50_000, WINDOWS * LENGTH + 1, np.uint16)
    tokens.tofile(path := work / "tokens.bin")
    title, ours = "Token windows of 1,024", _ours(us.TokenDataset(path, LENGTH, dtype="uint16"))
    loop = epochs_of(data.DataLoader(Memmap(path), BATCH, shuffle=True))
    yield race(title, ours, WINDOWS, "a memmap, row by row", loop, 10)
    peer, count = _litdata(tokens, work / "litdata")
    yield race(title, ours, WINDOWS, "LitData's TokensLoader", peer, 2, peer_items=count, repeats=3)


def _litdata(tokens: np.ndarray, folder: Path) -> tuple[Any, int]:
    from litdata import StreamingDataLoader, StreamingDataset, TokensLoader
    from litdata.streaming import Cache

    folder.mkdir()
    cache = Cache(str(folder), chunk_size=(LENGTH + 1) * 8192, item_loader=TokensLoader())
    for number, part in enumerate(np.array_split(tokens, 1000)):
        cache[number] = part
    cache.done()
    cache.merge()
    windows = StreamingDataset(str(folder), item_loader=TokensLoader(LENGTH + 1), shuffle=True)

    def collate(rows: list[np.ndarray]) -> tuple:
        batch = torch.from_numpy(np.array(rows, np.int64))
        return batch[:, :-1], batch[:, 1:]

    return epochs_of(StreamingDataLoader(windows, batch_size=BATCH, collate_fn=collate)), len(
        windows
    )


def _documents(work: Path) -> Iterator[Result]:
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(5.5, 0.7, DOCUMENTS).astype(int).clip(1, 2048)
    rows = np.split(rng.integers(0, 50_000, lengths.sum(), np.int32), lengths.cumsum()[:-1])
    source, table = us.wrap([{"tokens": row} for row in rows]), {"tokens": rows}
    theirs = datasets.Dataset.from_dict(table)

    def write() -> None:
        us.write(source, work / "ours", overwrite=True)

    def save() -> None:
        datasets.Dataset.from_dict(table).save_to_disk(work / "again")

    yield race(
        "`write`, ragged token rows",
        write,
        DOCUMENTS,
        "Hugging Face's `save_to_disk`",
        save,
        repeats=2,
    )

    def pad(batch: list[dict]) -> torch.Tensor:
        return torch.nn.utils.rnn.pad_sequence([row["tokens"] for row in batch], batch_first=True)

    theirs.save_to_disk(work / "theirs")
    loaded = datasets.load_from_disk(work / "theirs").with_format("torch")
    peer = epochs_of(data.DataLoader(loaded, BATCH, shuffle=True, collate_fn=pad))
    ours = _ours(us.read(work / "ours"), batchify="pad")
    yield race(
        "`read`, the same, padded",
        ours,
        DOCUMENTS,
        "Hugging Face's `load_from_disk`",
        peer,
        3,
        repeats=2,
    )


def _hdf5(work: Path) -> Result:
    with h5py.File(work / "table.h5", "w") as file:
        file["x"] = np.ones((DOCUMENTS, 32), np.float32)
    with h5py.File(work / "table.h5") as file:
        ours, peer = _ours(us.ArrayDataset(x=file["x"])), data.DataLoader(file["x"], BATCH, True)
        return race("An HDF5 column", ours, DOCUMENTS, "DataLoader", epochs_of(peer), 2, repeats=3)
