"""Batches to a CUDA device, with and without a training step to overlap."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch.utils import data

import unisample as us
from benchmarks.timing import Result, race


def cases() -> Iterator[Result]:
    x = np.random.default_rng(0).integers(0, 256, (8192, 3, 224, 224), np.uint8)
    ours = us.Loader(x, 256, shuffle=True, backend="torch", device="cuda")
    rows = data.TensorDataset(torch.from_numpy(x))
    theirs = data.DataLoader(rows, 256, shuffle=True, pin_memory=True)
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)

    def train(batches: Iterable, products: int) -> None:
        loss = None
        for batch in batches:
            if loss is not None:
                loss.item()  # as a loop that logs the previous step does
            loss = batch.sum()
            for _ in range(products):
                loss = loss + (matrix @ matrix)[0, 0]
        torch.cuda.synchronize()

    def stock() -> Iterator:
        return (batch.to("cuda", non_blocking=True) for (batch,) in theirs)

    resident = [torch.from_numpy(x[:256]).cuda()] * len(ours)
    work, peer, n = "224 x 224 images to CUDA", "DataLoader, pinned", len(x)
    yield race(work, lambda: train(ours, 0), n, peer, lambda: train(stock(), 0))
    work += ", with a step"
    yield race(work, lambda: train(ours, 16), n, "the step alone", lambda: train(resident, 16))
