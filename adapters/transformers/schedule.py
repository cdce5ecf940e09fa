"""How many optimizer steps and epochs are left of a run over a Loader."""

import math
import sys
from typing import NamedTuple

from transformers import TrainingArguments

from unisample.loading.loader import Loader
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.steps import UNKNOWN


class Schedule(NamedTuple):
    max_steps: int
    """The optimizer steps of the whole run, with those before its checkpoint."""
    epochs_left: int
    epochs: int
    """Of the whole run. Under `max_steps` it is an estimate, for reports."""


def count_batches(loader: Loader, start: Point) -> int | None:
    """From `start` to the end of its epoch. None where only reading would tell."""
    count: int = loader.engine.order.plan(start).count
    return None if count == UNKNOWN else count


def plan_run(loader: Loader, start: Point, steps_done: int, args: TrainingArguments) -> Schedule:
    """A resumed run may have another global batch size, so only the steps to come are counted."""
    whole, left = count_batches(loader, Point(start.epoch)), count_batches(loader, start)
    until_max_steps = sys.maxsize if steps_done < args.max_steps else 0
    if whole is None or left is None:
        if args.max_steps <= 0:
            raise ValueError("a Loader of unknown length needs max_steps in the TrainingArguments")
        return Schedule(args.max_steps, until_max_steps, sys.maxsize)
    if not whole:
        raise ValueError(
            f"the Loader has no batch in epoch {start.epoch}; give it rows, or if "
            "last_batch='drop' leaves out all of them, a smaller batch_size"
        )
    per_epoch, to_come = (math.ceil(n / args.gradient_accumulation_steps) for n in (whole, left))
    if args.max_steps > 0:
        return Schedule(args.max_steps, until_max_steps, math.ceil(args.max_steps / per_epoch))

    behind = (start.epoch + 1) * per_epoch - to_come
    steps_left = max(math.ceil(args.num_train_epochs * per_epoch) - behind, 0)
    if behind and not (steps_left or steps_done):
        raise ValueError(
            f"the Loader stands in epoch {start.epoch}, so num_train_epochs="
            f"{args.num_train_epochs} leaves nothing to train on; raise it, or call set_epoch(0)"
        )
    epochs = math.ceil(args.num_train_epochs)
    return Schedule(steps_done + steps_left, epochs - start.epoch if steps_left else 0, epochs)
