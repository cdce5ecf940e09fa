"""Train from Parquet shards, stop in the middle of an epoch, and resume from the checkpoint."""

import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import load_digits

import unisample as us

EPOCHS = 8


def write_shards(folder):
    """Sorted by class, as exports often are: the hard case for a shuffle."""
    digits = load_digits()
    frame = pd.DataFrame({"image": list(np.float32(digits.data / 16)), "label": digits.target})
    frame[::5].to_parquet(folder / "test.parquet")
    train = frame.drop(frame.index[::5]).sort_values("label")
    for number, start in enumerate(range(0, len(train), 360)):
        train[start : start + 360].to_parquet(folder / f"train-{number}.parquet", row_group_size=30)


def make_loader(pattern, **options):
    return us.Loader(us.ChunkDataset(us.ParquetReader(pattern), 32, **options), backend="torch")


def main(folder):
    write_shards(folder)
    model = torch.nn.Linear(64, 10)
    optimizer = torch.optim.SGD(model.parameters(), 0.3)

    def train_on(batches):
        for batch in batches:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(batch["image"]), batch["label"]).backward()
            optimizer.step()

    def accuracy():
        test = make_loader(folder / "test.parquet", shuffle=False)
        hits = [model(batch["image"]).argmax(1) == batch["label"] for batch in test]
        return torch.cat(hits).float().mean().item()

    loader = make_loader(folder / "train-*", cross_chunk_shuffle_count=16)
    train_on(islice(loader, 20))
    state = loader.state_dict()
    print(f"Stopped after {state['position']} rows of epoch {state['epoch']}.")

    loader = make_loader(folder / "train-*", cross_chunk_shuffle_count=16)
    loader.load_state_dict(state)
    for epoch in range(loader.epoch, EPOCHS):
        train_on(loader)
        print(f"Epoch {epoch}: test accuracy {accuracy():.1%}")


if __name__ == "__main__":
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
