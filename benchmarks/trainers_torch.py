"""What Accelerate, Fabric and Lightning add to a Loader's time on image-sized batches."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import lightning
import numpy as np
import torch
from accelerate import Accelerator
from lightning.pytorch.plugins.environments import LightningEnvironment

import unisample as us
from benchmarks.timing import Result, epochs_of, race
from unisample.adapters.lightning import ResumeLoaders
from unisample.adapters.torch import as_dataloader

ROWS, SIZE, EPOCHS = 2048, 64, 8
TARGET = 1 / 1.1


def cases() -> Iterator[Result]:
    logging.disable(logging.INFO)
    warnings.filterwarnings("ignore", module="lightning")
    images = np.random.default_rng(0).integers(0, 256, (ROWS, 3, 224, 224), np.uint8)
    data = us.ArrayDataset(image=images, label=np.arange(ROWS))

    def loader() -> us.Loader:
        return us.Loader(data, SIZE, shuffle=True, backend="torch")

    def against_plain(work: str, ours: Any) -> Result:
        return race(work, ours, ROWS * EPOCHS, "plain Loader", epochs_of(loader(), EPOCHS), TARGET)

    fabric = lightning.Fabric(**_one_cpu())
    set_up = fabric.setup_dataloaders(as_dataloader(loader()))
    yield against_plain("Fabric's `setup_dataloaders`", epochs_of(set_up, EPOCHS))

    accelerator = Accelerator(cpu=True)
    prepared = accelerator.prepare(as_dataloader(loader()))
    yield against_plain("Accelerate's `prepare`", epochs_of(prepared, EPOCHS))
    skipped = accelerator.skip_first_batches(prepared, 0)
    yield against_plain("Accelerate's `skip_first_batches`", epochs_of(skipped, EPOCHS))

    # Lightning's loop has a cost of its own, so the plain Loader runs in it too.
    yield race(
        "Lightning's `fit`",
        lambda: _fit(as_dataloader(loader()), [ResumeLoaders()]),
        ROWS * EPOCHS,
        "plain Loader in `fit`",
        lambda: _fit(loader(), []),
        TARGET,
    )


class _Idle(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False

    def training_step(self, batch: Any) -> None:
        pass

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD([torch.zeros(1)], 0)


def _one_cpu() -> dict[str, Any]:
    return {"accelerator": "cpu", "devices": 1, "plugins": [LightningEnvironment()]}


def _fit(batches: Iterable[Any], callbacks: list[Any]) -> None:
    trainer = lightning.Trainer(
        max_epochs=EPOCHS, barebones=True, callbacks=callbacks, **_one_cpu()
    )
    trainer.fit(_Idle(), batches)
