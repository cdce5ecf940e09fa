"""A stream with a filter, a shuffle and batches, against Grain and Hugging Face."""

from collections.abc import Callable, Iterator
from functools import partial

import datasets
import grain
import numpy as np
import torch

import unisample as us
from benchmarks.timing import Result, drain, race

ROWS, PEER_ROWS, WINDOW, BATCH = 200_000, 50_000, 10_000, 256
_FEATURES = np.random.default_rng(0).random((1000, 32), np.float32)


def numbers(count: int) -> Iterator[dict]:
    for number in range(count):
        yield {"id": number, "score": number / 7, "label": number % 10}


def vectors(count: int) -> Iterator[dict]:
    for number in range(count):
        yield {"id": number, "x": _FEATURES[number % 1000], "label": number % 10}


def keeps(row: dict) -> bool:
    return row["label"] != 0


class _GrainRows(grain.IterDataset):
    """Grain's way to bring in a source that has no indices."""

    def __init__(self, rows: Callable[[], Iterator[dict]]) -> None:
        super().__init__()
        self._rows = rows

    def __iter__(self) -> "_GrainIterator":
        return _GrainIterator(self._rows())


class _GrainIterator(grain.DatasetIterator):
    def __init__(self, rows: Iterator[dict]) -> None:
        super().__init__()
        self._rows = rows

    def __next__(self) -> dict:
        return next(self._rows)

    def get_state(self) -> dict:
        return {}

    def set_state(self, state: dict) -> None:
        raise NotImplementedError


def cases() -> Iterator[Result]:
    yield from _races("A stream of numbers: filter, shuffle, batches", numbers)
    yield from _races("The same with a vector in each row", vectors)


def _races(work: str, source: Callable[[int], Iterator[dict]]) -> Iterator[Result]:
    def ours() -> None:
        rows = us.StreamDataset(partial(source, ROWS)).filter(keeps).shuffle(WINDOW)
        drain(us.Loader(rows, BATCH, backend="torch"))

    def with_grain() -> None:
        rows = _GrainRows(partial(source, PEER_ROWS)).filter(keeps)
        mixed = grain.experimental.WindowShuffleIterDataset(rows, window_size=WINDOW, seed=0)
        drain(mixed.batch(BATCH).map(_to_torch))

    streamed = datasets.IterableDataset.from_generator(source, gen_kwargs={"count": PEER_ROWS})

    def hugging_face() -> None:
        rows = streamed.filter(keeps).shuffle(seed=0, buffer_size=WINDOW)
        drain(torch.utils.data.DataLoader(rows, BATCH))

    for peer, theirs in {"Grain": with_grain, "Hugging Face streaming": hugging_face}.items():
        yield race(work, ours, ROWS, peer, theirs, 2, peer_items=PEER_ROWS, repeats=3)


def _to_torch(batch: dict) -> dict:
    return {name: torch.from_numpy(column) for name, column in batch.items()}
