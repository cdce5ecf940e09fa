"""JSON Lines and CSV beside Hugging Face and MindSpore."""

import json
import os
import tempfile
from collections.abc import Iterator
from functools import partial

import datasets
import numpy as np
import torch
from torch.utils.data import DataLoader

import unisample as us
from benchmarks.timing import Result, best, drain, race

ROWS, CSV_ROWS, BATCH = 100_000, 100_000, 256


def cases() -> Iterator[Result]:
    datasets.disable_progress_bars()
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # a request to its servers on each load
    for group in jsonl_cases, csv_cases:
        with tempfile.TemporaryDirectory() as root:
            yield from group(root)


def _forget(root: str) -> None:
    os.environ["UNISAMPLE_CACHE"] = tempfile.mkdtemp(dir=root)


def _epoch(dataset: object) -> None:
    drain(us.Loader(dataset, BATCH, shuffle=True, backend="torch"))


def jsonl_cases(root: str) -> Iterator[Result]:
    rng, path = np.random.default_rng(0), f"{root}/rows.jsonl"
    words = np.array([rng.bytes(size).hex() for size in rng.integers(1, 5, 5000)], object)
    with open(path, "w") as file:
        for number in range(ROWS):
            text = " ".join(words[rng.integers(0, len(words), 160)])
            row = {"id": number, "text": text, "label": number % 10, "score": rng.random()}
            print(json.dumps(row), file=file)
    streamed = datasets.load_dataset("json", data_files=path, split="train", streaming=True)
    shuffled = streamed.shuffle(0, buffer_size=10_000)
    # Its docs advise the torch format, but it is faster if the DataLoader makes the tensors.
    for how, rows in {
        "in the torch format": shuffled.with_format("torch"),
        "unformatted": shuffled,
    }.items():
        yield race(
            "JSONL of 1 kB rows, shuffled, indexing included",
            lambda: (_forget(root), _epoch(us.JsonlDataset(path))),
            ROWS,
            f"Hugging Face streaming in a DataLoader, {how}",
            partial(drain, DataLoader(rows, BATCH)),
            8,
            repeats=3 if rows is shuffled else 1,
        )
    cached = datasets.load_dataset("json", data_files=path, split="train", cache_dir=root)
    yield race(
        "The same, indexed",
        lambda: _epoch(us.JsonlDataset(path)),
        ROWS,
        "Hugging Face from its Arrow cache",
        lambda: drain(DataLoader(cached, BATCH, shuffle=True)),
        2,
    )


def csv_cases(root: str) -> Iterator[Result]:
    import mindspore.dataset
    import pandas as pd

    rng, path = np.random.default_rng(0), f"{root}/rows.csv"
    columns = {f"x{n}": rng.normal(size=CSV_ROWS).round(6) for n in range(12)}
    columns |= {f"n{n}": rng.integers(0, 10_000, CSV_ROWS) for n in range(6)}
    columns |= {f"s{n}": rng.choice(["red", "green", "dark blue"], CSV_ROWS) for n in range(2)}
    pd.DataFrame(columns).to_csv(path, index=False)
    cached = datasets.load_dataset("csv", data_files=path, split="train", cache_dir=root)
    defaults = [0.0] * 12 + [0] * 6 + [""] * 2

    def with_mindspore() -> None:
        rows = mindspore.dataset.CSVDataset(path, column_defaults=defaults, num_parallel_workers=2)
        for batch in rows.batch(BATCH).create_tuple_iterator(num_epochs=1, output_numpy=True):
            drain(map(torch.from_numpy, batch[:18]))

    peers = {
        "Hugging Face from its Arrow cache, in a DataLoader": lambda: drain(
            DataLoader(cached, BATCH, shuffle=True)
        ),
        "Hugging Face from its Arrow cache, by `iter`": lambda: drain(
            cached.shuffle(keep_in_memory=True).with_format("torch").iter(BATCH)
        ),
        "MindSpore's CSVDataset": with_mindspore,
    }
    _, peer = min(zip(best(*peers.values(), repeats=1), peers, strict=True))
    runs = {
        "CSV of 20 columns, shuffled, indexing included": lambda: (
            _forget(root),
            _epoch(us.CsvDataset(path)),
        ),
        "The same CSV, indexed": lambda: _epoch(us.CsvDataset(path)),
    }
    for work, run in runs.items():
        yield race(work, run, CSV_ROWS, peer, peers[peer], 2, repeats=3)
