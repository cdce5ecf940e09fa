"""The data and the runs that every trainer is tested on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import unisample as us
from tests.reading import plain

ROWS, EPOCHS = 22, 3


class Rows:
    """It logs each row that is read, in whichever process."""

    def __init__(self, log):
        self.log = log

    def __len__(self):
        return ROWS

    def __getitem__(self, index):
        with open(self.log, "a") as file:
            file.write(f"{index}\n")
        return {"id": np.int32(index), "x": np.float32(0)}


def noisy(row, rng):
    return row | {"x": np.float32(rng.integers(1000))}


@dataclass(frozen=True)
class Job:
    folder: Path
    """For checkpoints. A resumed job has the folder of the one that was stopped."""
    batch_size: int = 4
    """Per rank."""
    accumulate: int = 1
    stop_after: int | None = None
    """Save and stop once this many batches have been trained on, at an optimizer step."""
    resume: bool = False
    curious: bool = False
    """Have a callback ask for the Loader's length, and peek, before training and at each step."""
    ranks: tuple[int, int] = (1, 0)
    """`num_replicas` and `rank`, for a trainer that does not share a Loader out by itself."""

    def loader(self, **options):
        options = dict(zip(("num_replicas", "rank"), self.ranks, strict=True)) | options
        data = us.wrap(Rows(self.folder / "reads")).random_map(noisy)
        return us.Loader(data, self.batch_size, shuffle=True, seed=3, **options)

    def rows_read(self):
        """Since the last call."""
        log = self.folder / "reads"
        rows = list(map(int, log.read_text().split())) if log.exists() else []
        log.unlink(missing_ok=True)
        return rows


def record(batch):
    """[[id, x], ...] for a batch in any backend's tensors."""
    return [[int(n), int(x)] for n, x in zip(plain(batch["id"]), plain(batch["x"]), strict=True)]
