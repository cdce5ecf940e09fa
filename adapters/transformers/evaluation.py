"""Counting each row once in the Trainer's evaluation loop, whatever the sizes of the batches."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain, compress, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from accelerate.utils import gather_object, recursively_apply
from transformers.trainer_pt_utils import find_batch_size

from unisample.adapters.transformers import private_api
from unisample.adapters.transformers.batches import Batches
from unisample.loading.loader import Loader
from unisample.samplers.checkpoint.progress import Point
from unisample.trees import Array, ColumnError, Tree, map_columns


class EvalBatches(Batches):
    """The whole of the Loader's current epoch. Iterating it does not move the Loader."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (inputs for inputs, _ in self.with_rows())

    def with_rows(self) -> Iterator[tuple[dict[str, Any], int]]:
        """Each batch, with how many of its rows count: all, or none if all are padding."""
        engine, start = self.loader.engine, Point(self.loader.epoch)
        with closing(engine.produce(start, engine.order.plan(start))) as steps:
            for step in steps:
                batch, counts = _unpadded(*step) if _pads(self.loader) else (step, True)
                (inputs,) = map(self._inputs, self._converter.stream(iter([batch])))
                yield inputs, (find_batch_size(inputs) or 0) if counts else 0


class Evaluation:
    """One run of the evaluation loop, which iterates it as its dataloader."""

    def __init__(self, batches: EvalBatches, trainer: transformers.Trainer) -> None:
        private_api.check_evaluation_loop()
        self._batches, self._trainer = batches, trainer
        self.dataset, self.batch_size = batches.dataset, batches.batch_size
        self._rows, self._own_rows, self._is_last = 0, 0, False

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """For the loop alone. Callbacks are given the batches themselves."""
        self._trainer.callback_handler.eval_dataloader = self._batches
        for step, following in pairwise(chain(self._batches.with_rows(), [None])):
            assert step is not None
            inputs, self._rows = step
            self._own_rows += self._rows
            self._is_last = following is None
            yield inputs

    def count_rows(self) -> int:
        """Of all ranks together, once the loop has run."""
        return sum(self._of_each_rank(self._own_rows))

    @contextmanager
    def hooks(self) -> Iterator[None]:
        """Replace what assumes that all batches have the size in the TrainingArguments."""
        trainer, args = self._trainer, self._trainer.args
        with ExitStack() as undo:
            replace = partial(_replace, undo)
            replace(trainer, "gather_function", self._gather)
            replace(trainer, "prediction_step", partial(self._predict, trainer.prediction_step))
            if args.world_size > 1:  # each rank's loss is then the mean over its own batch
                replace(args, "average_tokens_across_devices", False)
            if args.batch_eval_metrics and trainer.compute_metrics is not None:
                replace(trainer, "compute_metrics", partial(self._measure, trainer.compute_metrics))
            yield

    def _predict(self, step: Callable[..., Any], *args: Any, **options: Any) -> tuple[Any, ...]:
        loss, *outputs = step(*args, **options)
        return None if loss is None else _BatchLoss(loss, self._rows), *outputs

    def _measure(self, metrics: Callable[..., Any], prediction: Any, compute_result: bool) -> Any:
        return metrics(prediction, compute_result=self._is_last)

    def _gather(self, values: Any) -> Any:
        args = self._trainer.args
        if args.world_size == 1:
            return values
        if args.eval_use_gather_object:
            return gather_object(values if self._rows else [])
        return recursively_apply(self._gather_tensor, values, error_on_other_type=True)

    def _gather_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        accelerator, tensor = self._trainer.accelerator, torch.atleast_1d(tensor)
        sizes = self._of_each_rank(len(tensor) if self._rows else 0)
        parts = accelerator.gather(accelerator.pad_across_processes(tensor)).chunk(len(sizes))
        return torch.cat([part[:size] for part, size in zip(parts, sizes, strict=True)])

    def _of_each_rank(self, number: int) -> list[int]:
        mine = torch.tensor([number], device=self._trainer.args.device)
        return list(self._trainer.accelerator.gather(mine).tolist())


class _BatchLoss(NamedTuple):
    """The loop repeats a loss `eval_batch_size` times. This one comes once for each row."""

    mean: torch.Tensor
    rows: int

    def repeat(self, eval_batch_size: int) -> torch.Tensor:
        return self.mean.repeat(self.rows)


def _replace(undo: ExitStack, owner: Any, name: str, value: Any) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    setattr(owner, name, value)


def _pads(loader: Loader) -> bool:
    return loader.last_batch == "pad"


def _unpadded(batch: Tree, real: Array) -> tuple[Tree, bool]:
    """The real rows, and whether there are any. With none, the rank still has to take its step."""
    if real.all() or not real.any():
        return batch, bool(real.any())
    packed = isinstance(batch, dict) and "position_ids" in batch and "use_cache" in batch

    def real_rows(column: Any) -> Any:
        if not isinstance(column, np.ndarray | list):
            return column
        if packed or len(column) != len(real):
            raise ColumnError(
                "the rows that last_batch='pad' added cannot be taken out of a column that has "
                "no entry for each row; use last_batch='short'"
            )
        return list(compress(column, real)) if isinstance(column, list) else column[real]

    return map_columns(real_rows, batch), True
