"""Keras's BackupAndRestore callback, with the Loader's state in the backup."""

import json
from collections import deque
from typing import Any

import fsspec
import keras

from unisample.adapters.keras import private_api
from unisample.adapters.keras.dataset import Dataset, Served


class BackupAndRestore(private_api.ObservedBackup):
    """`keras.callbacks.BackupAndRestore`, which also resumes the Loader at the batch that is due.

    Args:
        dataset: What `fit` is given, from `as_dataset`.
        backup_dir: As in Keras, and so are the other arguments.
    """

    def __init__(self, dataset: Dataset, backup_dir: Any, *args: Any, **options: Any) -> None:
        if not isinstance(dataset, Dataset):
            raise TypeError(f"dataset must come from as_dataset, got {type(dataset).__name__}")
        super().__init__(str(backup_dir), *args, **options)
        self._dataset = dataset
        self._files, self._folder = fsspec.url_to_fs(str(backup_dir))
        self._path = f"{self._folder}/loader_state.json"
        self._served: deque[Served] = deque()
        self._epoch = self._steps_before = 0
        self._place: dict[str, Any] = {}
        self._saved: list[dict[str, Any]] = []

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        self._saved, self._dataset.epochs.steps_done = [], 0
        if self._files.exists(self._path):
            self._restore(json.loads(self._files.cat_file(self._path)))
        elif self._files.glob(f"{self._folder}/*.weights.h5"):
            raise ValueError(
                f"the backup in {self.backup_dir} was made without the Loader's state; resume it "
                "with Keras's own callback, or delete it"
            )
        self._served = self._dataset.served = deque()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        super().on_epoch_begin(epoch, logs)
        self._epoch, self._steps_before = epoch, self._dataset.epochs.steps_done

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._dataset.served is not self._served or not self._served:
            raise ValueError(
                "BackupAndRestore needs the very dataset that fit trains on, used for nothing "
                "else meanwhile; give validation and callbacks a Loader of their own"
            )
        for _ in range(min(self.model.steps_per_execution, len(self._served))):
            trained = self._served.popleft()
        if trained.ends_pass or batch + 1 >= (self._dataset.epochs.steps or float("inf")):
            epoch, steps = self._epoch + 1, 0
        else:
            epoch, steps = self._epoch, self._steps_before + batch + 1
        self._place = {"epoch": epoch, "steps": steps, "loader": trained.state}
        super().on_train_batch_end(batch, logs)

    def before_saving(self) -> None:
        """The last place is kept too, as the weights that follow may never be written."""
        self._saved = [*self._saved[-1:], self._place | {"iterations": self._iterations()}]
        self._files.makedirs(self._folder, exist_ok=True)
        self._files.pipe_file(f"{self._path}.new", json.dumps(self._saved).encode())
        self._files.mv(f"{self._path}.new", self._path)

    def _restore(self, places: list[dict[str, Any]]) -> None:
        self._saved = [place for place in places if place["iterations"] == self._iterations()][-1:]
        if not self._saved:
            raise ValueError(
                f"the backup in {self.backup_dir} has no Loader state for its weights, which are "
                f"from optimizer step {self._iterations()}; delete it to start afresh"
            )
        self._dataset.loader.load_state_dict(self._saved[0]["loader"])
        private_api.set_initial_epoch(self.model, self._saved[0]["epoch"])
        self._dataset.epochs.steps_done = self._saved[0].get("steps", 0)

    def _iterations(self) -> int:
        return int(keras.ops.convert_to_numpy(self.model.optimizer.iterations))
