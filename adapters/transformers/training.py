"""Where one call of `Trainer.train` stands in its Loader.

The Trainer derives its place in the data from its step count, which holds only while the length
of an epoch is known, none is cut short, and the global batch size never changes. So it is told of
an epoch without end, which this callback ends when the Loader's does.
"""

import json
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer import TRAINER_STATE_NAME

from unisample.adapters.transformers.schedule import count_batches, plan_run
from unisample.loading.loader import Loader
from unisample.samplers.checkpoint.progress import Point

STATE_NAME = "loader_state.json"


def choose_start(loader: Loader, checkpoint: Path | None, args: TrainingArguments) -> int:
    """Move the Loader to where the run starts. Returns the optimizer steps that lie before."""
    saved = TrainerState()
    if checkpoint is not None:
        saved = TrainerState.load_from_json(str(checkpoint / TRAINER_STATE_NAME))
    cursor = loader.engine.order.epoch_cursor
    placed_by_user = cursor.origin().loaded or (cursor.latest() is None and not cursor.untouched)
    if checkpoint is not None and not args.ignore_data_skip:
        if not (checkpoint / STATE_NAME).exists():
            raise ValueError(
                f"{checkpoint} has no {STATE_NAME}, so it was not saved from a Loader; pass "
                "ignore_data_skip=True to go on from the start of its epoch"
            )
        loader.load_state_dict(json.loads((checkpoint / STATE_NAME).read_text()))
    elif not placed_by_user:
        cursor.jump(Point(int(saved.epoch or 0)))
    return int(saved.global_step)


class Training(TrainerCallback):
    """It keeps a place of its own, so other callbacks may iterate the Loader as they like."""

    def __init__(self, loader: Loader, steps_done: int, args: TrainingArguments) -> None:
        self._loader, self._cursor = loader, loader.engine.order.epoch_cursor
        self._start = self._next_start = self._cursor.upcoming()
        self.schedule = plan_run(loader, self._start, steps_done, args)
        self._cursor.jump(self._start)
        self._fetched = self._trained = loader.state_dict()
        self._begun = False
        self._epoch_batches: int | None = None
        self._batches_behind = 0

    def before_fetch(self) -> None:
        """An epoch's first fetch starts the Loader's pass."""
        if not self._begun:
            self._begun = True
            self._cursor.jump(self._start)

    def after_fetch(self, batches: int, control: TrainerControl) -> None:
        self._fetched = self._loader.state_dict()
        self._batches_behind += batches
        if not batches:
            control.should_epoch_stop = True

    def save(self, folder: Path, control: TrainerControl) -> None:
        """Write the state that goes with the weights."""
        state = self._trained
        if control.should_epoch_stop and not control.should_training_stop:
            self._cursor.jump(self._next_start)  # also where a callback cuts the epoch short
            state = self._loader.state_dict()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / STATE_NAME).write_text(json.dumps(state))

    def on_train_begin(self, args: Any, state: TrainerState, control: Any, **more: Any) -> None:
        state.num_train_epochs = self.schedule.epochs

    def on_epoch_begin(self, args: Any, state: TrainerState, control: Any, **more: Any) -> None:
        start = self._start = self._next_start
        self._next_start, self._begun = Point(start.epoch + 1), False
        self._epoch_batches = count_batches(self._loader, Point(start.epoch))
        left = count_batches(self._loader, start)
        self._batches_behind = max((self._epoch_batches or 0) - (left or 0), 0)

    def on_step_end(self, args: Any, state: TrainerState, control: Any, **more: Any) -> None:
        self._trained = self._fetched
        share = self._batches_behind / self._epoch_batches if self._epoch_batches else 0
        state.epoch = self._start.epoch + share

    def on_epoch_end(self, args: Any, state: TrainerState, control: Any, **more: Any) -> None:
        if self._epoch_batches is None and not control.should_training_stop:
            state.epoch = self._next_start.epoch
