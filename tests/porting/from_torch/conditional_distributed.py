from torch.utils.data import DataLoader, SequentialSampler
from torch.utils.data.distributed import DistributedSampler


def build(rows, rank, ranks):
    if ranks > 1:
        sampler = DistributedSampler(rows, num_replicas=ranks, rank=rank, seed=5)
    else:
        sampler = SequentialSampler(rows)
    return DataLoader(rows, 3, sampler=sampler, shuffle=False)


for loader in build(range(11), 0, 1), build(range(11), 0, 3), build(range(11), 2, 3):
    for epoch in range(3):
        if hasattr(loader.sampler, "set_epoch"):
            loader.sampler.set_epoch(epoch)
        print([batch.tolist() for batch in loader])
