"""Plot how well class-sorted chunks are mixed as cross_chunk_shuffle_count grows."""

import sys

import numpy as np
from matplotlib.figure import Figure

import unisample as us

CHUNKS, ROWS, CLASSES, BATCH_SIZE, EPOCHS = 256, 512, 16, 128, 5
COUNTS = [2**power for power in range(9)]


class SortedLabels:
    def chunk_count(self):
        return CHUNKS

    def read_chunk(self, index):
        return np.full(ROWS, index * CLASSES // CHUNKS)


def imbalance(loader):
    """The mean share of a batch that would have to change class for all to be equally common."""
    shares = [np.bincount(b, minlength=CLASSES) / len(b) for _ in range(EPOCHS) for b in loader]
    return 100 * np.abs(np.array(shares) - 1 / CLASSES).sum(1).mean() / 2


def main(path):
    chunked = [
        imbalance(us.ChunkDataset(SortedLabels(), BATCH_SIZE, cross_chunk_shuffle_count=count))
        for count in COUNTS
    ]
    labels = np.arange(CLASSES).repeat(CHUNKS * ROWS // CLASSES)
    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.semilogx(COUNTS, chunked, "o-", label="ChunkDataset")
    full = imbalance(us.Loader(labels, BATCH_SIZE, shuffle=True))
    axes.axhline(full, color="grey", linestyle="--", label="A full shuffle")
    axes.set_xticks(COUNTS, map(str, COUNTS))
    axes.minorticks_off()
    axes.set(
        xlabel="cross_chunk_shuffle_count", ylabel="Class imbalance of a batch (%)", ylim=(0, 100)
    )
    axes.legend()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "docs/shuffle_quality.png")
