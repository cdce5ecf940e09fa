"""Streams whose ranks do not meet the same rows, under torchrun."""

import torch.distributed as dist
from report import write

import unisample as us

dist.init_process_group("gloo")
rank = dist.get_rank()


def fails_on_one_rank(number):
    if (number, rank) == (900, 1):
        raise KeyError(number)
    return number % 2


def outcome(stream):
    loader = us.Loader(stream, 8, backend="torch", distributed=True, skip_errors=1)
    try:
        return sum(map(len, loader))
    except ValueError as error:
        return str(error)
    finally:
        dist.barrier()


streams = {
    "whole": us.StreamDataset(range(1000)),
    "another": us.StreamDataset(range(5, 105)),
    "sharded": us.StreamDataset(range(rank, 1000, 2)),
    "short": us.StreamDataset(range(rank, 11, 2)),
    "filtered": us.StreamDataset(range(1000)).filter(fails_on_one_rank),
}
write(rank, {name: outcome(stream) for name, stream in streams.items()})
dist.destroy_process_group()
