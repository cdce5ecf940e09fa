import pickle
from unittest import mock

import torch
from transformers import TrainerCallback, TrainingArguments

from tests.integration.test_launchers import torchrun
from tests.trainers.jobs import EPOCHS, record
from unisample.adapters.transformers import Trainer

ACCUMULATES = True


class Model(torch.nn.Module):
    """It notes what it is trained on. In evaluation, its loss is the mean of the ids."""

    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(())), []

    def forward(self, id, x):
        if self.training:
            self.seen.append(record({"id": id, "x": x}))
        return {"loss": id.float().mean() * self.weight, "logits": x}


class Stop(TrainerCallback):
    def __init__(self, batches):
        self.batches = batches

    def on_step_end(self, args, state, control, model, **more):
        if len(model.seen) == self.batches:
            control.should_save = control.should_training_stop = True


class Curious(TrainerCallback):
    def on_train_begin(self, args, state, control, train_dataloader, **more):
        len(train_dataloader), train_dataloader.loader.peek(), next(iter(train_dataloader))

    on_epoch_begin = on_step_begin = on_step_end = on_train_begin


def arguments(folder, **options):
    quiet = {"save_strategy": "no", "disable_tqdm": True, "use_cpu": True, "label_names": ["id"]}
    return TrainingArguments(str(folder), **quiet | {"num_train_epochs": EPOCHS} | options)


def run(trainer, resume):
    with mock.patch("gc.collect"):  # the Trainer's would take most of such a short run
        trainer.train(resume_from_checkpoint=resume)


def train(job):
    trainer = Trainer(
        Model(),
        arguments(job.folder, gradient_accumulation_steps=job.accumulate),
        train_dataset=job.loader(),
        callbacks=[Stop(job.stop_after), *[Curious()] * job.curious],
    )
    run(trainer, job.resume)
    return trainer.model.seen


def evaluate(job):
    return count(job.loader(), job.folder)


def count(loader, folder):
    counted = []

    def metrics(prediction):
        counted.extend(prediction.label_ids.tolist())
        return {}

    args = arguments(folder)
    result = Trainer(Model(), args, eval_dataset=loader, compute_metrics=metrics).evaluate()
    torch.testing.assert_close(result["eval_loss"], sum(counted) / len(counted), atol=1e-5, rtol=0)
    return counted


def on_two(action, job):
    (job.folder / "job").write_bytes(pickle.dumps((action, job)))
    return torchrun(job.folder, "with_transformers.py")


def train_on_two(job):
    return [first + second for first, second in zip(*on_two("train", job), strict=True)]


def evaluate_on_two(job):
    first, second = on_two("evaluate", job)
    assert first == second
    return first
