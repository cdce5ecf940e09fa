"""Each way to hand Lightning a loader."""

import os

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.environments import TorchElasticEnvironment
from report import FOLDER, refusal, write
from torch.utils.data import DataLoader

import unisample as us
from unisample.adapters.lightning import ResumeLoaders
from unisample.adapters.torch import as_dataloader, as_sampler
from unisample.dialects import torch as dialect

rank = int(os.environ["RANK"])


class Module(lightning.LightningModule):
    def __init__(self, make):
        super().__init__()
        self.make, self.layer, self.epochs = make, torch.nn.Linear(1, 1), {}

    def train_dataloader(self):
        return self.make()

    def training_step(self, batch):
        self.epochs.setdefault(self.current_epoch, []).append(batch.tolist())
        return self.layer(batch[:, None].float()).sum()

    def predict_step(self, batch):
        return batch.tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0)


def trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        plugins=[TorchElasticEnvironment()],
        max_epochs=2,
        enable_checkpointing=any(
            isinstance(one, ModelCheckpoint) for one in options.get("callbacks", [])
        ),
        **quiet | options,
    )


def fit(make, ckpt_path=None, **options):
    module = Module(make)
    trainer(**options).fit(module, ckpt_path=ckpt_path)
    return list(module.epochs.values())


def ours(**options):
    return lambda: as_dataloader(us.Loader(range(21), 2, shuffle=True, backend="torch", **options))


def stock(sampler):
    return lambda: DataLoader(range(16), 2, sampler=as_sampler(sampler))


def shuffled(module):
    return lambda: module.DataLoader(range(16), 2, shuffle=True)


def on_fabric(make):
    fabric = lightning.Fabric(
        accelerator="cpu", strategy="ddp", devices=2, plugins=[TorchElasticEnvironment()]
    )
    fabric.launch()
    batches = fabric.setup_dataloaders(make())
    return [[batch.tolist() for batch in batches] for _ in range(2)]


def varying():
    return as_dataloader(us.Loader(range(7), batch_sampler=[[0], [1, 2], [3, 4, 5], [6]]))


ported = ModelCheckpoint(FOLDER, "ported-{step}", every_n_train_steps=1, save_top_k=-1)
recipe, shard = ours(distributed=True), us.RandomSampler(16).shard(2, rank, uneven="pad")
saver = ModelCheckpoint(FOLDER, "{step}", every_n_train_steps=1, save_top_k=-1)
by_epoch = ModelCheckpoint(FOLDER, "{epoch}", save_top_k=-1)
limited = ModelCheckpoint(FOLDER, "limited-{step}", every_n_train_steps=1, save_top_k=-1)
write(
    rank,
    {
        "limited": [
            fit(recipe, limit_train_batches=2, callbacks=[limited]),
            fit(recipe, FOLDER / "limited-step=2.ckpt", limit_train_batches=2),
        ],
        "epochs": fit(recipe, callbacks=[saver, by_epoch]),
        "resumed": {
            name: fit(recipe, FOLDER / f"{name}.ckpt")
            for name in ("step=1", "step=6", "step=8", "epoch=0")
        },
        "unsharded": fit(ours()),
        "varying": fit(varying),
        "dialect": {
            "lightning": [
                fit(shuffled(dialect), callbacks=[ported]),
                fit(shuffled(torch.utils.data)),
            ],
            "fabric": [on_fabric(shuffled(dialect)), on_fabric(shuffled(torch.utils.data))],
        },
        "dialect resumed": [
            fit(shuffled(dialect), FOLDER / f"ported-step={step}.ckpt", callbacks=[ResumeLoaders()])
            for step in (2, 4)
        ],
        "predicted": trainer().predict(Module(None), as_dataloader(us.Loader(range(21), 2))),
        "stock": [fit(stock(us.RandomSampler(16))), fit(stock(shard))],
        "batch_sampler": refusal(
            lambda: fit(lambda: DataLoader(range(16), batch_sampler=as_sampler(shard.batch(2))))
        ),
    },
)
