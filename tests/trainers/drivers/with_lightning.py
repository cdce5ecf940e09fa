"""Lightning's own recipe: a checkpoint at the end of a batch, and `fit(ckpt_path=...)`."""

import os

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment

from tests.trainers.jobs import EPOCHS, record
from tests.trainers.ranks import joined, on_two
from unisample.adapters.lightning import ResumeLoaders
from unisample.adapters.torch import as_dataloader

ACCUMULATES = True
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


def placement():
    """One process, or torchrun's two. Naming the environment turns cluster detection off."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return {"accelerator": "cpu", "devices": 1, "plugins": [LightningEnvironment()]}
    plugins = [TorchElasticEnvironment()]
    return {"accelerator": "cpu", "devices": 2, "strategy": "ddp", "plugins": plugins}


class Module(lightning.LightningModule):
    def __init__(self, job):
        super().__init__()
        self.job, self.loader = job, job.loader()
        self.layer, self.seen = torch.nn.Linear(1, 1), []

    def train_dataloader(self):
        return as_dataloader(self.loader)

    val_dataloader = train_dataloader

    def configure_optimizers(self):
        if self.job.curious:
            self.trainer.estimated_stepping_batches, self.loader.peek()
        return torch.optim.SGD(self.parameters(), 0)

    def training_step(self, batch):
        self.seen.append(record(batch))
        return self.layer(batch["x"][:, None]).sum()

    def on_train_batch_end(self, *_):
        if self.job.curious:
            len(self.trainer.train_dataloader), self.loader.peek()
        if len(self.seen) == self.job.stop_after:
            self.trainer.save_checkpoint(self.job.folder / "last.ckpt")
            self.trainer.should_stop = True

    def validation_step(self, batch):
        self.seen.append(record(batch))


def trainer(job, **options):
    return lightning.Trainer(
        default_root_dir=job.folder,
        max_epochs=EPOCHS,
        accumulate_grad_batches=job.accumulate,
        enable_checkpointing=False,
        callbacks=[ResumeLoaders()],
        **QUIET | placement() | options,
    )


def train(job):
    module, path = Module(job), job.folder / "last.ckpt" if job.resume else None
    trainer(job, limit_val_batches=0).fit(module, ckpt_path=path)
    return module.seen


def evaluate(job):
    module = Module(job)
    trainer(job).validate(module, verbose=False)
    return [row for batch in module.seen for row, _ in batch]


def train_on_two(job):
    return joined(on_two(train, job))


def evaluate_on_two(job):
    first, second = on_two(evaluate, job)
    return first + second
