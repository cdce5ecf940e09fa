"""Each way to hand Accelerate a loader."""

import torch
from accelerate import Accelerator
from accelerate.data_loader import prepare_data_loader
from report import FOLDER, refusal, write
from torch.utils.data import DataLoader

import unisample as us
from unisample.adapters.torch import as_dataloader, as_sampler

accelerator = Accelerator(cpu=True)
ranks, rank = accelerator.num_processes, accelerator.process_index


def recipe(size):
    loader = us.Loader(
        range(size),
        2,
        shuffle=True,
        num_replicas=ranks,
        rank=rank,
        backend="torch",
        device=accelerator.device,
    )
    return as_dataloader(loader)


def two_epochs(loader):
    prepared = accelerator.prepare(loader)
    return [[batch.tolist() for batch in prepared] for _ in range(2)]


def stock(sampler, form):
    if form == "sampler":
        return DataLoader(range(16), 2, sampler=as_sampler(sampler))
    if form == "batch_sampler":
        return DataLoader(range(16), batch_sampler=as_sampler(sampler.batch(2)))
    return DataLoader(torch.arange(16), None, sampler=as_sampler(sampler.batch(2)))


first = accelerator.prepare(recipe(21))
head = [batch.tolist() for _, batch in zip(range(3), first, strict=False)]
accelerator.save_state(FOLDER / "checkpoint")
accelerator.wait_for_everyone()
list(first)
accelerator.load_state(FOLDER / "checkpoint")

forms = "sampler", "batch_sampler", "whole_batches"
shard = us.RandomSampler(16).shard(ranks, rank, uneven="pad")
write(
    rank,
    {
        "resumed": [head + [batch.tolist() for batch in first], [b.tolist() for b in first]],
        "epochs": two_epochs(recipe(21)),
        "unsharded": [
            two_epochs(as_dataloader(us.Loader(range(16), 2, shuffle=True))),
            *[two_epochs(stock(us.RandomSampler(16), form)) for form in forms],
        ],
        "twice": [
            refusal(lambda: prepare_data_loader(recipe(16))),
            *[refusal(lambda form=form: two_epochs(stock(shard, form))) for form in forms],
        ],
    },
)
accelerator.end_training()
