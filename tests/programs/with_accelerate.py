"""Each way to hand Accelerate a loader."""

import torch
from accelerate import Accelerator
from accelerate.data_loader import prepare_data_loader
from report import FOLDER, refusal, write
from torch.utils.data import DataLoader

import unisample as us
from unisample.adapters.torch import as_dataloader, as_sampler
from unisample.dialects import torch as dialect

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


def gathered(**options):
    prepared = accelerator.prepare(as_dataloader(us.Loader(range(21), 4, **options)))
    steps = (step[0] if prepared.loader.last_batch == "pad" else step for step in prepared)
    gather = accelerator.gather_for_metrics
    return [[gather({"x": x})["x"].tolist(), gather(x.tolist())] for x in steps]


def seeded(module, seedable):
    """Each rank has a seed of its own, so Accelerate has to make them agree."""
    torch.manual_seed(rank)
    accelerator.dataloader_config.use_seedable_sampler = seedable
    accelerator.dataloader_config.data_seed = 5
    accelerator.rng_types = ["generator"]
    return two_epochs(module.DataLoader(range(16), 2, shuffle=True))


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
        "gathered": [gathered(), gathered(last_batch="pad"), gathered(num_replicas=2, rank=rank)],
        "dialect": [
            [seeded(module, seedable) for module in (dialect, torch.utils.data)]
            for seedable in (False, True)
        ],
        "twice": [  # the sampler is seedable by now
            refusal(lambda: prepare_data_loader(recipe(16))),
            *[refusal(lambda form=form: two_epochs(stock(shard, form))) for form in forms],
        ],
    },
)
accelerator.end_training()
