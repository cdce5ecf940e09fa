"""`Trainer`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.trainer_utils import EvalLoopOutput, TrainOutput, get_last_checkpoint

from unisample.adapters.transformers import private_api
from unisample.adapters.transformers.batches import Batches, share_out
from unisample.adapters.transformers.evaluation import EvalBatches, Evaluation
from unisample.adapters.transformers.schedule import count_batches
from unisample.adapters.transformers.training import Training, choose_start
from unisample.loading.loader import Loader
from unisample.samplers.checkpoint.progress import Point


class Trainer(transformers.Trainer):
    """transformers' Trainer, whose training, evaluation and test datasets may be Loaders.

    A Loader decides the order, the batch size and the workers, and is shared out among the
    processes. Its state is saved in each checkpoint. Other datasets are treated as ever.
    """

    _training: Training | None = None
    """Set while `train` runs over a Loader."""

    def train(
        self, resume_from_checkpoint: str | bool | None = None, *args: Any, **options: Any
    ) -> TrainOutput:
        loader: Any = self.train_dataset
        if not isinstance(loader, Loader):
            return super().train(resume_from_checkpoint, *args, **options)
        self._check_training(loader)
        checkpoint = self._find_checkpoint(resume_from_checkpoint)
        steps_done = choose_start(loader, checkpoint, self.args)
        share_out(loader, self)
        training = self._training = Training(loader, steps_done, self.args)
        self.callback_handler.callbacks.insert(0, training)  # the others read the epoch it sets
        try:
            return super().train(None if checkpoint is None else str(checkpoint), *args, **options)
        finally:
            self.remove_callback(training)
            self._training = None

    # The dataloaders

    def get_train_dataloader(self) -> Any:
        loader: Any = self.train_dataset
        if not isinstance(loader, Loader):
            return super().get_train_dataloader()
        return Batches(self._adopt(loader), self)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        own: Any = self.eval_dataset
        chosen = own[eval_dataset] if isinstance(eval_dataset, str) else eval_dataset
        chosen = own if chosen is None else chosen
        if not isinstance(chosen, Loader):
            return super().get_eval_dataloader(eval_dataset)
        return EvalBatches(self._adopt(chosen), self)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if not isinstance(test_dataset, Loader):
            return super().get_test_dataloader(test_dataset)
        return EvalBatches(self._adopt(test_dataset), self)

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if self._training is None:
            return super().get_resumed_dataloader(dataloader, num_batches)
        return dataloader  # its state has been loaded

    # Training

    def set_initial_training_values(
        self, args: transformers.TrainingArguments, dataloader: Any
    ) -> tuple[int, int, int, int, int, int | None, int]:
        if self._training is None:
            return super().set_initial_training_values(args, dataloader)
        if not isinstance(dataloader, Batches):
            raise TypeError(
                f"get_train_dataloader returned a {type(dataloader).__name__}, whose position is "
                "not the Loader's; change the batches in the Loader, and do not wrap it"
            )
        loader, schedule = dataloader.loader, self._training.schedule
        start = Point(loader.epoch)
        rows, per_batch = 0, (loader.batch_size or 0) * loader.num_replicas
        if batches := count_batches(loader, start):
            rows = loader.engine.order.plan(start).count_rows() * loader.num_replicas
            per_batch = per_batch or rows // batches
        per_step = per_batch * args.gradient_accumulation_steps
        samples = args.max_steps * per_step if args.max_steps > 0 else rows * args.num_train_epochs
        endless = sys.maxsize // args.gradient_accumulation_steps
        return (
            schedule.epochs_left,
            endless,
            rows,
            round(samples),
            per_step,
            endless * args.gradient_accumulation_steps,
            schedule.max_steps,
        )

    def get_batch_samples(
        self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device
    ) -> tuple[list[Any], torch.Tensor | int | None]:
        if self._training is None:
            return super().get_batch_samples(epoch_iterator, num_batches, device)
        self._training.before_fetch()
        batches, items = super().get_batch_samples(epoch_iterator, num_batches, device)
        self._training.after_fetch(len(batches), self.control)
        return batches, items

    def save_model(self, output_dir: str | None = None, *args: Any, **options: Any) -> None:
        """A checkpoint starts with this call, so one that is complete has the Loader's state."""
        super().save_model(output_dir, *args, **options)
        if self._training is not None and output_dir is not None and self.args.should_save:
            self._training.save(Path(output_dir), self.control)

    def create_model_card(self, *args: Any, **options: Any) -> None:
        """The card gives the batch sizes in the TrainingArguments, which a Loader overrules."""
        with ExitStack() as undo:
            for use, data in ("train", self.train_dataset), ("eval", self.eval_dataset):
                if isinstance(data, Loader) and data.batch_size is not None:
                    name = f"per_device_{use}_batch_size"
                    undo.callback(setattr, self.args, name, getattr(self.args, name))
                    setattr(self.args, name, data.batch_size)
            super().create_model_card(*args, **options)

    # Evaluation

    def evaluation_loop(self, dataloader: Any, *args: Any, **options: Any) -> EvalLoopOutput:
        if not isinstance(dataloader, EvalBatches):
            return super().evaluation_loop(dataloader, *args, **options)
        evaluation: Any = Evaluation(dataloader, self)
        with evaluation.hooks():
            output = super().evaluation_loop(evaluation, *args, **options)
        return output._replace(num_samples=evaluation.count_rows())

    # Checks

    def _adopt(self, loader: Loader) -> Loader:
        """The Loader with this Trainer's ranks, unless it would pass over the user's collator."""
        collator, evaluated = self.data_collator, self.eval_dataset
        datasets: list[Any] = [*evaluated.values()] if isinstance(evaluated, dict) else [evaluated]
        datasets.append(self.train_dataset)
        is_default = collator is transformers.default_data_collator or (
            type(collator) is transformers.DataCollatorWithPadding
        )
        if not is_default and all(one is None or isinstance(one, Loader) for one in datasets):
            raise ValueError(
                "data_collator would never be called, as a Loader makes its own batches; pass "
                "the collator as Loader(batchify=...)"
            )
        share_out(loader, self)
        return loader

    def _check_training(self, loader: Loader) -> None:
        private_api.check_training_loop()
        if loader.last_batch == "pad":
            raise ValueError(
                "the Trainer would train on the rows that last_batch='pad' repeats; give the "
                "training Loader last_batch='short' or 'drop'"
            )
        if self.args.auto_find_batch_size:
            raise ValueError(
                "auto_find_batch_size cannot change a Loader's batch_size; leave it out, and set "
                "the size on the Loader"
            )

    def _find_checkpoint(self, given: str | bool | None) -> Path | None:
        if given is not True:
            return Path(given) if given else None
        if (last := get_last_checkpoint(self.args.output_dir)) is None:
            raise ValueError(
                f"resume_from_checkpoint=True, but {self.args.output_dir} holds no checkpoint"
            )
        return Path(last)
