"""What each trainer's adapter costs beside the plain Loader, and how soon a Trainer resumes."""

import contextlib
import io
import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import unisample as us
from benchmarks.timing import Result, epochs_of, race
from unisample.adapters import mindspore as to_mindspore
from unisample.adapters.torch import as_dataloader
from unisample.adapters.transformers import Trainer

ROWS, BATCH_SIZE, EPOCHS = 2048, 64, 8
TARGET = 1 / 1.1
RESUMED_AT, RESUMED_BATCH_SIZE = 100_000, 8


def cases() -> Iterator[Result]:
    pixels = np.random.default_rng(0).integers(0, 256, (ROWS, 3, 224, 224), np.uint8)
    images = us.ArrayDataset(x=pixels, labels=np.zeros(ROWS, np.float32))

    def loader(backend: str = "numpy") -> us.Loader:
        return us.Loader(images, BATCH_SIZE, shuffle=True, backend=backend)

    def against(work: str, ours: Any, peer: str, theirs: Any) -> Result:
        return race(f"Images, {work}", ours, ROWS * EPOCHS, peer, theirs, TARGET, repeats=3)

    ours, plain = epochs_of(as_dataloader(loader()), EPOCHS), epochs_of(loader("torch"), EPOCHS)
    yield against("`as_dataloader`", ours, "the Loader", plain)

    ours = epochs_of(to_mindspore.as_dataset(loader()).create_tuple_iterator(), EPOCHS)
    plain = epochs_of(loader("mindspore"), EPOCHS)
    yield against("MindSpore's `as_dataset`", ours, "the Loader", plain)

    ours, plain = _keras_fits(loader(), loader())
    yield against("Keras's `as_dataset`", ours, "`fit` on the Loader's steps", plain)

    with tempfile.TemporaryDirectory() as folder:
        ours = _trainer(Trainer, loader(), folder, num_train_epochs=EPOCHS)
        plain = _trainer(_Unadapted, loader("torch"), folder, num_train_epochs=EPOCHS)
        with contextlib.redirect_stdout(io.StringIO()):
            results = [
                against("`Trainer`", ours.train, "the stock loop on the Loader", plain.train),
                _resume(Path(folder)),
            ]
    yield from results


def _keras_fits(adapted: us.Loader, plain: us.Loader) -> tuple[Any, Any]:
    os.environ.setdefault("KERAS_BACKEND", "jax")
    import keras

    from unisample.adapters.keras import as_dataset

    corner = keras.layers.Lambda(lambda x: keras.ops.cast(x[:, 0, 0, :1], "float32"))
    model = keras.Sequential([corner, keras.layers.Dense(1)])
    model.compile("sgd", "mae")
    options = {"epochs": EPOCHS, "shuffle": False, "verbose": 0}
    steps = ((batch["x"], batch["labels"]) for batch in plain.steps())
    return (
        lambda: model.fit(as_dataset(adapted, x="x", y="labels"), **options),
        lambda: model.fit(steps, steps_per_epoch=len(plain), **options),
    )


class _Model(torch.nn.Module):
    """It does next to nothing, and notes when it is first called."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.first_call: float | None = None

    def forward(self, x: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
        self.first_call = self.first_call or time.perf_counter()
        return {"loss": self.weight * labels.sum()}


class _Unadapted(transformers.Trainer):
    def get_train_dataloader(self) -> Any:
        return self.train_dataset


class _Rows:
    def __len__(self) -> int:
        return 2 * RESUMED_AT * RESUMED_BATCH_SIZE

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"x": np.full(128, index), "labels": 0.0}


def _trainer(kind: Any, data: Any, folder: Any, **options: Any) -> Any:
    options = {"save_strategy": "no", "disable_tqdm": True, "use_cpu": True} | options
    return kind(_Model(), transformers.TrainingArguments(str(folder), **options), None, data)


def _resume(folder: Path) -> Result:
    def loader() -> us.Loader:
        return us.Loader(_Rows(), RESUMED_BATCH_SIZE, shuffle=True)

    # A real checkpoint, moved on to the step in question.
    _trainer(Trainer, loader(), folder, max_steps=1, save_strategy="steps").train()
    checkpoint = folder / "checkpoint-1"
    state = json.loads((checkpoint / "trainer_state.json").read_text())
    (checkpoint / "trainer_state.json").write_text(json.dumps(state | {"global_step": RESUMED_AT}))
    next(iter(advanced := loader()))
    (checkpoint / "loader_state.json").write_text(
        json.dumps(advanced.state_dict(consumed=RESUMED_AT))
    )

    def seconds(kind: Any, data: Any) -> float:
        options = {"max_steps": RESUMED_AT + 1, "per_device_train_batch_size": RESUMED_BATCH_SIZE}
        trainer, start = _trainer(kind, data, folder, **options), time.perf_counter()
        trainer.train(resume_from_checkpoint=str(checkpoint))
        return trainer.model.first_call - start

    ours = min(seconds(Trainer, loader()) for _ in range(3))
    theirs = min(seconds(transformers.Trainer, _Rows()) for _ in range(3))
    work = f"First batch of a `Trainer` resumed at step {RESUMED_AT:,}"
    figures = f"{ours:.2f} s", "the stock Trainer", f"{theirs:.2f} s", f"{theirs / ours:.2f}x"
    return Result(work, *figures, "under 1 s", ours < 1)
