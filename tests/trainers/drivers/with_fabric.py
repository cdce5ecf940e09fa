"""Fabric's own recipe: the loader is one of the objects in `fabric.save` and `fabric.load`."""

import torch
from lightning import Fabric

from tests.trainers.drivers.with_lightning import placement
from tests.trainers.jobs import EPOCHS, record
from tests.trainers.ranks import joined, on_two
from unisample.adapters.torch import as_dataloader

ACCUMULATES = True


def set_up(loader):
    fabric = Fabric(**placement())
    fabric.launch()
    return fabric, fabric.setup_dataloaders(as_dataloader(loader))


def train(job):
    loader, model = job.loader(), torch.nn.Linear(1, 1)
    fabric, batches = set_up(loader)
    model, optimizer = fabric.setup(model, torch.optim.SGD(model.parameters(), 0))
    state, seen = {"model": model, "optimizer": optimizer, "batches": batches}, []
    if job.resume:
        fabric.load(job.folder / "last.ckpt", state)
    if job.curious:
        next(iter(batches))
    for _ in range(loader.epoch, EPOCHS):
        for batch in batches:
            fabric.backward(model(batch["x"][:, None]).sum())
            seen.append(record(batch))
            if not len(seen) % job.accumulate:
                optimizer.step()
                optimizer.zero_grad()
            if job.curious:
                len(batches), loader.peek()
            if len(seen) == job.stop_after:
                fabric.save(job.folder / "last.ckpt", state)
                return seen
    return seen


def evaluate(job):
    return [row for batch in set_up(job.loader())[1] for row, _ in record(batch)]


def train_on_two(job):
    return joined(on_two(train, job))


def evaluate_on_two(job):
    first, second = on_two(evaluate, job)
    return first + second
